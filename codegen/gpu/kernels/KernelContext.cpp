//===- KernelContext.cpp - One kernel, as a thread sees it ----------------===//

#include "codegen/gpu/kernels/KernelContext.h"

using namespace mlir;

namespace onnxc::gpu {

Clamped clampBelow(Code &code, const Extent &index, const Extent &limit) {
  Val inRange = code.lessEqual(index + 1, limit);
  if (limit == 1 || kernel::knownTruth(inRange) == true)
    return {limit == 1 ? 0 : index, inRange};
  return {code.name(minimum(code.eval(index), limit - 1), limit), inRange};
}

void KernelContext::launch(const Extent &blockCount, int64_t threadCount) {
  blocks = blockCount;
  threads = threadCount;
  block = blocks == 1 ? 0 : code.name(code.make<cuda::BlockOp>(), blocks);
  thread = code.name(code.make<cuda::ThreadOp>(), threads);
}

void KernelContext::finish(ArrayRef<Result> results, const Lanes &lanes) const {
  auto concluded = llvm::map_to_vector(results, [&](const Result &result) {
    return tensors->conclude(result.index, result.value, lanes);
  });
  for (auto [result, element] : llvm::zip(results, concluded))
    code.when(result.inRange,
              [&] { tensors->write(element.index, element.value, lanes); });
}

Buffer KernelContext::shared(const Extent &offset, Type element) const {
  Buffer bytes =
      Buffer(code.make<cuda::SharedOp>(), code.getI8Type(), kChunkBytes)
          .advance(offset);
  return {bytes.base, element, bytes.alignment};
}

Buffer KernelContext::scratch(const Extent &count, Type element) {
  scratchBytes = count * nn::byteWidth(element);
  return {scratchPointer, element, kChunkBytes};
}

void KernelContext::awaitPreviousKernel() const {
  Block *here = code.getInsertionBlock();
  auto waits = here->getOps<cuda::AwaitPreviousOp>();
  if (!waits.empty())
    (*waits.begin())->moveBefore(here, here->end());
}

/// `x` of the lane `lane ^ distance`, in pieces of the 32 bits that shfl moves.
static Val shuffle(Val x, int64_t distance) {
  Code &code = x.code();
  unsigned width = x.type().getIntOrFloatBitWidth();
  Val bits = x.bitcast(code.getIntegerType(width));
  auto move = [&](Val word) {
    return code
        .make<cuda::ShuffleOp>(word.to(code.getI32Type()).value(), distance)
        .to(bits.type(), /*isUnsigned=*/true);
  };
  Val moved = move(bits);
  if (width == 64)
    moved = moved | (move(bits >> 32) << 32);
  return moved.bitcast(x.type());
}

Val shuffleInWarp(Val value, int64_t distance) {
  return eachLane(value, [&](Val x) { return shuffle(x, distance); });
}

Val combineInWarp(Val value, int64_t count, int64_t stride,
                  function_ref<Val(Val, Val)> combine) {
  for (int64_t distance = stride; distance < stride * count; distance *= 2)
    value = combine(value, shuffleInWarp(value, distance));
  return value;
}

} // namespace onnxc::gpu
