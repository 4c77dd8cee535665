//===- Axes.h - Lists of axes that are known only at run time ---*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_AXES_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_AXES_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// For each axis of a tensor of `rank`, whether `axes` lists it.
Tensor axisMask(Tensor axes, int64_t rank);

/// `x` without the `count` axes that `mask` marks, which have extent 1.
Tensor squeezeMasked(Tensor x, Tensor mask, int64_t count);

/// `x` with an axis of extent 1 at each place of the result that `mask` marks.
Tensor unsqueezeMasked(Tensor x, Tensor mask);

/// One entry for each axis of a tensor of `rank`: that of `values` where `axes`
/// lists it, and `others` elsewhere. Null `axes` are the leading ones. Unlike
/// a scatter, this keeps known entries known.
Shape perAxis(ShapeRef values, Tensor axes, int64_t rank, const Extent &others);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_AXES_H
