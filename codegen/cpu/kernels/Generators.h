//===- Generators.h - One loop nest for each kind of anchor -----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H
#define ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H

#include "codegen/cpu/Config.h"
#include "codegen/cpu/microkernels/Microkernel.h"
#include "codegen/elemental/Elemental.h"

namespace onnxc::cpu {

using namespace elemental;

/// What a generator works with.
struct KernelContext {
  Code &code;
  const Elemental &tensors;
  const Target &target;
  /// Memory that is this worker's alone.
  Val scratch;
  /// The item that this worker did last in this launch, or -1. The scratch
  /// memory is as that item left it. Null unless the work `reusesScratch`.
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
  bool reusesScratch = false;
};

/// Calls whichever of the generators below the configurations name.
Work describeKernel(const KernelContext &context, nn::KernelOp kernel,
                    llvm::ArrayRef<ConfigAttr> configs);

/// For a kernel without an anchor.
Work elementwise(const KernelContext &context, ConfigAttr config);
Work scatter(const KernelContext &context, nn::ScatterOp op);
Work reduceRows(const KernelContext &context, nn::ReduceOp op,
                ConfigAttr config);
Work reduceColumns(const KernelContext &context, nn::ReduceOp op,
                   ConfigAttr config);
/// For a softmax or a normalization.
Work rowwise(const KernelContext &context, mlir::Operation *op,
             ConfigAttr config);
/// For a matmul or a dense convolution.
Work directProduct(const KernelContext &context, mlir::Operation *op,
                   ConfigAttr config);
/// For a matmul with the packing `blocks`.
Work blockwiseProduct(const KernelContext &context, nn::MatmulOp op,
                      ConfigAttr config);
/// For a partial attention.
Work attention(const KernelContext &context, nn::AttentionOp op,
               ConfigAttr config);
/// For a convolution with Winograd's packing.
Work floatWinograd(const KernelContext &context, nn::ConvOp op,
                   ConfigAttr config);
/// For a convolution of bytes in panels.
Work integerWinograd(const KernelContext &context, nn::ConvOp op,
                     ConfigAttr config);
/// For a depthwise convolution or a pool.
Work slideWindow(const KernelContext &context, mlir::Operation *op,
                 ConfigAttr config);

/// For a matmul, and any matmuls, softmaxes and normalizations after it.
Work rowChain(const KernelContext &context,
              llvm::ArrayRef<mlir::Operation *> anchors,
              llvm::ArrayRef<ConfigAttr> configs);
/// For a 1x1 convolution, and a depthwise convolution or a pool after it.
Work windowChain(const KernelContext &context,
                 llvm::ArrayRef<mlir::Operation *> anchors,
                 llvm::ArrayRef<ConfigAttr> configs);

/// A guess at the cycles for one register's worth of a kernel's elementwise
/// ops.
int64_t elementalCycles(nn::KernelOp kernel);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_GENERATORS_H
