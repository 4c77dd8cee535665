//===- Windows.h - The geometry of convolutions and pools -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_WINDOWS_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_WINDOWS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// [N, C, space...] to [N, space..., C], and back.
inline Tensor channelsLast(Tensor x) { return moveAxis(x, 1, -1); }
inline Tensor channelsFirst(Tensor x) { return moveAxis(x, -1, 1); }

/// The extent that a window covers along a spatial axis.
inline int64_t reach(const Window &window, size_t axis) {
  return (window.size[axis] - 1) * window.dilations[axis] + 1;
}

/// A list of `count` integers of at least `least`; all `least` if it is absent.
Ints spatialAttribute(const Node &node, StringRef name, size_t count,
                      int64_t least);

/// The node's `auto_pad`.
StringRef paddingRule(const Node &node);

/// A window of `size` over the [N, C, space...] tensor `x`, with the node's
/// strides, dilations and explicit pads.
Window writtenWindow(const Node &node, Tensor x, Ints size);

/// The same, with the pads that `auto_pad` asks for.
Window paddedWindow(const Node &node, Tensor x, Ints size);

/// The same for a `size` that is known only at run time, which the window then
/// leaves out.
Window dynamicWindow(const Node &node, Tensor x, ShapeRef size);

/// Moves the far end of the padding, so that `count` windows fit along an axis
/// of `extent`.
void fitWindows(Window &window, size_t axis, const Extent &extent,
                const Extent &count);

/// The node's convolution of [N, C, space...] with [M, C / group, size...].
Tensor convolve(const Node &node, Tensor x, Tensor weights, Tensor bias = {});

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_WINDOWS_H
