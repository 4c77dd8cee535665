//===- WinogradScheme.h - Winograd's matrices -------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H
#define ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H

#include "dialects/kernel/Code.h"

namespace onnxc::cpu {

/// F(edge, 3) gives `edge` outputs of a 3-tap filter with `edge + 2` products,
/// by Toom and Cook's method: evaluate at so many points, multiply,
/// interpolate. In two dimensions an edge of 4 takes 36 products in place of
/// 144.
///
/// The points are 0, then pairs of opposite sign, then infinity.
struct WinogradScheme {
  using Row = llvm::SmallVector<double, 6>;

  explicit WinogradScheme(int64_t edge);

  int64_t size() const { return edge + 2; }
  /// The factors that take the 3 taps to a point.
  Row filterRow(int64_t point) const;
  /// The factors that take `size()` inputs to a point.
  Row inputRow(int64_t point) const;

  /// Emits the transform from a line of inputs to the points.
  kernel::Vals transformInput(kernel::ValsRef inputs) const;
  /// Emits the transform from the products at the points to `edge` outputs.
  kernel::Vals transformOutput(kernel::ValsRef products) const;

  int64_t edge;
  /// All but the last.
  Row points;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H
