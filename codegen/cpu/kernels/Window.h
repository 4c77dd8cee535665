//===- Window.h - Depthwise convolution and pooling, in parts ---*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H
#define ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H

#include "codegen/cpu/kernels/Generators.h"

namespace onnxc::cpu {

/// The channels that a window is to compute, with their source and destination.
struct Channels {
  Extent first, count;
  Reader reader;
  Sink sink;
};

/// The results of a depthwise convolution or a pool along the last spatial
/// axis. `row` is their index on the axes before it.
void emitWindowRow(const KernelContext &context, mlir::Operation *op,
                   ConfigAttr config, ShapeRef row, const Channels &channels);
Extent windowCycles(const KernelContext &context, mlir::Operation *op);
/// A run of at most `most` outputs, such that all in a row are about as long.
int64_t evenRun(mlir::Operation *op, int64_t most);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_WINDOW_H
