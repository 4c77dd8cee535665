//===- Team.cpp - Threads that work on one item together ------------------===//

#include "codegen/gpu/kernels/Team.h"

#include "codegen/gpu/configure/CostModel.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

constexpr int64_t kFewestThreads = 128, kMostThreads = 512;
/// The steps whose loads a thread has under way at once.
constexpr int64_t kStepsAtOnce = 4;

Team::Team(KernelContext &context, const Extent &items, int64_t size,
           int64_t stride)
    : context(context), size(size), stride(stride) {
  int64_t threads = std::max(size * stride, kFewestThreads);
  context.launch(ceilDiv(items, threads / size), threads);
  Extent number = size == 1 ? context.thread
                            : floorDiv(context.thread, size * stride) * stride +
                                  mod(context.thread, stride);
  item = clampBelow(context.code, context.block * (threads / size) + number,
                    items);
  rank = mod(floorDiv(context.thread, stride), size);
}

int64_t Team::sizeFor(const Gpu &gpu, const Extent &items, const Extent &steps,
                      int64_t stride) {
  int64_t size = 1, count = typical(steps);
  auto isStarved = [&] { return typical(items) * size < threadsToFill(gpu); };
  // Members that are neighbours read neighbouring memory.
  auto gainsFromMore = [&] {
    return (isStarved() && size < count) ||
           (stride == 1 && size * kStepsAtOnce < count &&
            size < kFewestThreads);
  };
  while (size * stride < kMostThreads && gainsFromMore())
    size *= 2;
  // Beyond a warp they meet in shared memory, which costs a few steps.
  return size * stride > kWarpSize && count * stride <= kWarpSize * kStepsAtOnce
             ? std::max<int64_t>(kWarpSize / stride, 1)
             : size;
}

bool Team::takesAtOnce(const Extent &count) const {
  return provesLessEqual(count, size * kStepsAtOnce);
}

Vals Team::share(const Extent &count, ValsRef inits,
                 function_ref<Vals(ArrayRef<Clamped>, ValsRef)> body) const {
  int64_t atOnce =
      std::clamp<int64_t>(ceilDiv(count, size).range().max, 1, kStepsAtOnce);
  return context.code.loop(
      ceilDiv(count, size * atOnce), inits,
      [&](const Extent &trip, ValsRef carried) {
        SmallVector<Clamped> steps;
        for (int64_t i = 0; i < atOnce; ++i)
          steps.push_back(clampBelow(context.code,
                                     (trip * atOnce + i) * size + rank, count));
        return body(steps, carried);
      });
}

Val Team::combine(Fn fn, Val value, Type element) const {
  auto merge = [&](Val a, Val b) {
    return kernel::apply(fn, {a, b}, element, element);
  };
  int64_t inWarp = std::min(size, kWarpSize / stride), warps = size / inWarp;
  value = combineInWarp(value, inWarp, stride, merge);
  if (warps == 1)
    return value;

  int64_t lanes = value.lanes();
  Buffer parts = context.shared(context.sharedBytes, element);
  context.sharedBytes +=
      roundUp(context.threads / inWarp * lanes * byteWidth(element),
              kChunkBytes)
          .value();
  auto slotOf = [&](const Extent &warp) {
    return (warp * stride + mod(context.thread, stride)) * lanes;
  };
  context.code.when(context.code.lessEqual(context.lane() + 1, stride),
                    [&] { parts.store(slotOf(context.warp()), value); });
  context.barrier();
  Extent first = floorDiv(context.warp(), warps) * warps;
  value = parts.load(slotOf(first), lanes);
  for (int64_t i = 1; i < warps; ++i)
    value = merge(value, parts.load(slotOf(first + i), lanes));
  return value;
}

} // namespace onnxc::gpu
