//===- Algorithm.cpp - Candidates, and what they cost ---------------------===//

#include "codegen/gpu/configure/Algorithm.h"

#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// Whether the rounding of the results to halves hides a small error on the way
/// there. A step function, such as floor, could make that error large.
static bool hidesSmallErrors(KernelOp kernel) {
  auto isHalf = [](Value result) {
    return isNarrowFloat(elementTypeOf(result));
  };
  auto isSmooth = [](MapOp map) {
    return isa<FloatType>(elementTypeOf(map)) &&
           !llvm::is_contained({Fn::Floor, Fn::Ceil, Fn::Round, Fn::Rem},
                               map.getFn());
  };
  return llvm::all_of(kernel.getResults(), isHalf) &&
         llvm::all_of(kernel.getOps<MapOp>(), isSmooth);
}

Workload::Workload(Operation *source, const Gpu &gpu, bool tf32)
    : gpu(gpu), tf32(tf32), narrowestBytes(kChunkBytes) {
  auto kernel = dyn_cast<KernelOp>(source);
  if (kernel)
    stages = anchorsOf(kernel);
  if (stages.empty())
    stages = {source};
  op = stages.front();
  fastMath = kernel && hidesSmallErrors(kernel);

  // A vector fills a chunk, unless that takes too many registers.
  constexpr int64_t kMostLanes = 8;
  for (Value tensor :
       llvm::concat<Value>(source->getOperands(), source->getResults()))
    narrowestBytes = std::min(narrowestBytes, byteWidth(elementTypeOf(tensor)));
  widest = std::min(kChunkBytes / narrowestBytes, kMostLanes);
}

ConfigAttr Workload::configure(const Choices &choices) const {
  return ConfigAttr::get(
      op->getContext(), choices.algorithm, choices.multiplier, choices.rows,
      choices.columns, choices.depth, choices.warpRows, choices.warpColumns,
      choices.slices, choices.stages, choices.lookahead, choices.residentBlocks,
      choices.split, choices.expands, choices.team, choices.interleave,
      choices.run, choices.windowLoops, choices.threadAxis, choices.width,
      choices.unroll, fastMath);
}

Candidates::Candidates(const Workload &workload, int64_t forced) {
  for (auto create :
       {createTiles, createAttention, createDotProducts, createQuadDotProducts,
        createReduction, createRowPasses, createScatter, createSlidingWindow,
        createElementwise, createRoutine})
    add(create(workload));
  force(forced);
}

} // namespace onnxc::gpu
