//===- Config.cpp - Every choice about a GPU kernel -----------------------===//

#include "codegen/gpu/Config.h"

#include "dialects/nn/Indexing.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "codegen/gpu/ConfigDialect.cpp.inc"
#include "codegen/gpu/ConfigEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "codegen/gpu/ConfigAttributes.cpp.inc"

using namespace mlir;

namespace onnxc::gpu {

void GpuDialect::initialize() { addAttributes<ConfigAttr>(); }

LogicalResult ConfigAttr::verify(
    function_ref<InFlightDiagnostic()> emitError, AlgorithmKind algorithm,
    MultiplierKind, int64_t rows, int64_t columns, int64_t depth,
    int64_t warpRows, int64_t warpColumns, int64_t slices, int64_t stages,
    int64_t lookahead, int64_t residentBlocks, int64_t split, bool expands,
    int64_t team, int64_t interleave, int64_t run, int64_t windowLoops,
    int64_t threadAxis, int64_t width, int64_t unroll, bool) {
  if (std::min({rows, columns, stages, lookahead, split, run, unroll}) < 1 ||
      std::min({residentBlocks, windowLoops, threadAxis + 1}) < 0)
    return emitError() << "sizes must be positive, and indices not negative";
  for (int64_t size :
       {depth, warpRows, warpColumns, slices, team, interleave, width})
    if (size < 1 || !llvm::isPowerOf2_64(size))
      return emitError() << size << " is not a power of two";
  if (algorithm == AlgorithmKind::Tiles && lookahead >= stages)
    return emitError() << "a copy would overwrite the stage that is in use";
  if (expands && split > 1)
    return emitError() << "scratch memory holds either weights or sums";
  return success();
}

bool hasCompressedWeights(Operation *product) {
  return isa<nn::MatmulOp>(product) &&
         isa_and_present<nn::MapOp>(nn::sourceOfViews(product->getOperand(1)));
}

Gpu gpuOf(ModuleOp module) {
  return Gpu::of(module).value_or(*Gpu::get(module.getLoc(), "sm_80"));
}

} // namespace onnxc::gpu
