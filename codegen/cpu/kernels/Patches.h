//===- Patches.h - Cuts a convolution into patches --------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_PATCHES_H
#define ONNXC_CODEGEN_CPU_KERNELS_PATCHES_H

#include "codegen/cpu/kernels/WinogradScheme.h"

namespace onnxc::cpu {

using symbolic::Extent;

/// How patches cover one axis. With a dilation of 2 and an edge of 3, they have
/// the outputs {0, 2, 4}, {1, 3, 5}, {6, 8, 10} and so on.
struct PatchAxis {
  /// Where the window has only one tap, a patch has only one output.
  PatchAxis(nn::ConvOp op, int64_t axis, int64_t edge);

  int64_t size() const { return scheme.size(); }
  Extent patches() const {
    return ceilDiv(outputs, scheme.edge * dilation) * dilation;
  }
  /// The position of a patch's `i`th output, and of its `i`th input.
  Extent outputAt(const Extent &patch, const Extent &i) const {
    return (floorDiv(patch, dilation) * scheme.edge + i) * dilation +
           mod(patch, dilation);
  }
  Extent inputAt(const Extent &patch, const Extent &i) const {
    return outputAt(patch, i) - padding;
  }
  /// How many outputs there are from the patch's first on, in its own steps.
  Extent outputsFrom(const Extent &patch) const {
    return ceilDiv(outputs - outputAt(patch, 0), dilation);
  }

  /// Of the input and the result.
  int64_t axis;
  WinogradScheme scheme;
  int64_t dilation;
  Extent padding, inputs, outputs;
};

/// The patches of a convolution whose window is long on one or two axes. If on
/// only one, that is `across`, and `down` is the batch.
struct Patches {
  Patches(nn::ConvOp op, int64_t edge);
  /// The edges that Winograd's algorithm can have for the op's window; none if
  /// it cannot compute that.
  static llvm::SmallVector<int64_t, 3> edgesFor(nn::ConvOp op);

  int64_t points() const { return down.size() * across.size(); }
  int64_t taps() const { return down.scheme.taps * across.scheme.taps; }
  int64_t denominator() const {
    return down.scheme.denominator * across.scheme.denominator;
  }
  Extent count() const { return product(grid); }
  /// `place` in the grid, with other positions on the two axes, and a channel.
  nn::Shape indexOf(nn::ShapeRef place, const Extent &row, const Extent &column,
                    const Extent &channel) const;

  PatchAxis down, across;
  /// The number of patches along each axis but the channels.
  nn::Shape grid;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_PATCHES_H
