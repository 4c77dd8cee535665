//===- Generators.h - One loop nest for each kind of anchor -----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H
#define ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H

#include "codegen/cpu/configure/CostModel.h"
#include "codegen/elemental/Elemental.h"

namespace onnxc::cpu {

using namespace elemental;

/// What a generator works with.
struct Stage {
  Code &code;
  const Elemental &tensors;
  const Target &target;
  /// Memory that is this worker's alone.
  Val scratch;
  /// The item that this worker did last in this launch, and which left the
  /// scratch memory as it is; or -1. It is known to work that `remembers`.
  Val previousItem;
  /// A guess at the cycles for one register's worth of the elementwise ops.
  int64_t elementalCycles;

  /// Whether `item` is in another run of `length` items than the previous one.
  Val startsRun(const Extent &item, const Extent &length) const {
    Extent first = floorDiv(item, length) * length;
    return (previousItem < first) | (previousItem >= first + length);
  }

  /// How many elements fill a register.
  int64_t lanesOf(mlir::Type element) const {
    return cpu::lanesOf(target, nn::byteWidth(element));
  }
  /// The lanes of so many registers, where the target has vectors at all.
  int64_t lanesOf(mlir::Type element, int64_t registers) const {
    return lanesOf(element) == 1 ? 1 : lanesOf(element) * registers;
  }
};

/// A kernel's output, cut into items that depend on its shapes alone: so
/// results never depend on the number of threads. The caller owns the loop over
/// them.
struct Work {
  Extent items;
  /// A guess at one core's time for all items.
  Extent cycles;
  std::function<void(Extent item)> emitItem;
  Extent scratchBytes = 0;
  /// Whether items make use of what earlier ones left in the scratch memory.
  bool remembers = false;
};

/// For a kernel without an anchor.
Work elementwise(const Stage &stage);
/// The same, where the inputs are adjacent along `axis` of the result.
Work transposing(const Stage &stage, size_t axis);
/// The same, where all that follows `axis` is 2 to 4 elements: a pixel.
Work interleaving(const Stage &stage, size_t axis);
Work generate(const Stage &stage, nn::ScatterOp op);
Work generate(const Stage &stage, nn::ReduceOp op);
Work generate(const Stage &stage, nn::SoftmaxOp op);
Work generate(const Stage &stage, nn::NormalizeOp op);
Work generate(const Stage &stage, nn::MatmulOp op);
Work attention(const Stage &stage, nn::MatmulOp first, nn::SoftmaxOp softmax,
               nn::MatmulOp second);
Work denseConv(const Stage &stage, nn::ConvOp op);
Work winogradConv(const Stage &stage, nn::ConvOp op);
/// For a depthwise convolution or a pool.
Work slideWindow(const Stage &stage, mlir::Operation *op);
/// For a 1x1 convolution, and one of those after it.
Work chain(const Stage &stage, nn::ConvOp first, mlir::Operation *second);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H
