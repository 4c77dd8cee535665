//===- Team.cpp - Threads that work on one item together ------------------===//

#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

Team::Team(KernelContext &context, const Extent &items)
    : context(context), size(context.config.getTeam()),
      interleave(context.config.getInterleave()),
      unroll(context.config.getUnroll()) {
  int64_t threads = threadsInBlock(context.config), teams = threads / size;
  context.launch(ceilDiv(items, teams), threads);
  const Extent &thread = context.thread;
  Extent number = size == 1 ? thread
                            : floorDiv(thread, size * interleave) * interleave +
                                  mod(thread, interleave);
  item = clampBelow(context.code, context.block * teams + number, items);
  rank = mod(floorDiv(thread, interleave), size);
}

bool Team::takesOneTrip(const Extent &count) const {
  return ceilDiv(count, size * unroll) == 1;
}

Vals Team::share(const Extent &count, ValsRef inits,
                 function_ref<Vals(ArrayRef<Clamped>, ValsRef)> body) const {
  return context.code.loop(
      ceilDiv(count, size * unroll), inits,
      [&](const Extent &trip, ValsRef carried) {
        SmallVector<Clamped> steps;
        for (int64_t i = 0; i < unroll; ++i)
          steps.push_back(clampBelow(context.code,
                                     (trip * unroll + i) * size + rank, count));
        return body(steps, carried);
      });
}

Val Team::combine(const Combiner &combiner, Val value) const {
  int64_t inWarp = std::min(size, kWarpSize / interleave);
  value = combineInWarp(value, inWarp, interleave, combiner);
  return size == inWarp ? value : combineWarps(combiner, value, size / inWarp);
}

/// Each warp leaves its part for each of its teams in shared memory. Then every
/// member reads all the parts of its own team.
Val Team::combineWarps(const Combiner &combiner, Val value,
                       int64_t warps) const {
  int64_t lanes = value.lanes();
  int64_t slots = context.threads / kWarpSize * interleave;
  Buffer parts = context.shared(context.sharedBytes, combiner.element);
  context.sharedBytes +=
      roundUp(slots * lanes * byteWidth(combiner.element), kChunkBytes).value();
  auto slotOf = [&](const Extent &warp) {
    return (warp * interleave + mod(context.thread, interleave)) * lanes;
  };
  context.code.when(context.code.lessEqual(context.lane() + 1, interleave),
                    [&] { parts.store(slotOf(context.warp()), value); });
  context.barrier();
  Extent first = floorDiv(context.warp(), warps) * warps;
  value = parts.load(slotOf(first), lanes);
  for (int64_t i = 1; i < warps; ++i)
    value = combiner(value, parts.load(slotOf(first + i), lanes));
  return value;
}

} // namespace onnxc::gpu
