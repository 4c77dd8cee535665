//===- Im2col.h - Products of bytes on a microcontroller --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_IM2COL_H
#define ONNXC_CODEGEN_CPU_KERNELS_IM2COL_H

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/elemental/Product.h"
#include "dialects/nn/Builder.h"

namespace onnxc::cpu {

/// Where the rows of a product lie. A convolution's row is one pixel's window.
/// A matmul's counts as a window of no axes.
struct Windows {
  /// `input` is the product's first operand, as bytes.
  Windows(const Product &product, mlir::Value input);

  /// Whether each row is one run of adjacent bytes, with no padding.
  bool areRuns() const;
  /// Whether that holds for the taps along the window's last axis.
  bool hasAdjacentTaps() const;

  /// The input without its padding, and the scalar that this is filled with.
  /// The latter is null if there is none.
  mlir::Value source, fill;
  Shape shape, strides;
  /// Its `low` is the padding of `source`.
  nn::Window window;
  /// Those of one group, and those of all taps.
  int64_t channels, depth;
};

Work im2colProduct(const KernelContext &context, mlir::Operation *op,
                   ConfigAttr config);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_IM2COL_H
