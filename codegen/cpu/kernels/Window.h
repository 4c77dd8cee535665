//===- Window.h - Depthwise convolution and pooling, in parts ---*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H
#define ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H

#include "codegen/cpu/kernels/Generators.h"

namespace onnxc::cpu {

/// Some channels of a window's input, and how to read them.
struct Channels {
  std::function<Val(ShapeRef index, const Lanes &)> read;
  Extent first, count;
};

/// The results of a depthwise convolution or a pool along the last spatial
/// axis. `row` is their index on the axes before it.
void emitWindowRow(const KernelContext &context, mlir::Operation *op,
                   ConfigAttr config, ShapeRef row, const Channels &channels);
Extent windowCycles(const KernelContext &context, mlir::Operation *op);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H
