//===- WinogradScheme.h - Winograd's matrices -------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H
#define ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H

#include "dialects/kernel/Code.h"

namespace onnxc::cpu {

/// F(edge, taps) gives `edge` outputs of a filter with `edge + taps - 1`
/// products, by Toom and Cook's method: evaluate at so many points, multiply,
/// interpolate. F(4, 3) along two axes takes 36 products in place of 144, and
/// F(4, 5) along one takes 8 in place of 20.
///
/// There are 4, 6 or 8 points: 0, then pairs of opposite sign, then infinity.
/// F(1, 1) has just one, and changes nothing.
struct WinogradScheme {
  using Row = llvm::SmallVector<double, 8>;

  /// A scheme for integers has whole factors only, and at most 6 points.
  WinogradScheme(int64_t edge, int64_t taps, bool isWhole = false);

  int64_t size() const { return edge + taps - 1; }
  /// The factors that take the taps to a point.
  Row filterRow(int64_t point) const;
  /// The factors that take `size()` inputs to a point.
  Row inputRow(int64_t point) const;

  /// Emits the transform from the taps to the points, for a whole scheme. It
  /// leaves the fractions of `filterRow` to `transformOutput`.
  kernel::Vals transformFilter(kernel::ValsRef values) const;
  /// Emits the transform from a line of inputs to the points.
  kernel::Vals transformInput(kernel::ValsRef inputs) const;
  /// Emits the transform from the products at the points to `edge` outputs.
  kernel::Vals transformOutput(kernel::ValsRef products) const;

  int64_t edge, taps;
  /// A whole scheme's outputs are so many times too large.
  int64_t denominator = 1;
  /// All but the last.
  Row points;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_WINOGRADSCHEME_H
