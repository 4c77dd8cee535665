//===- Maps.h - Maps as a list of keys and a list of values -----*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_MAPS_H
#define ONNXC_LOWERING_ONNX_TO_NN_MAPS_H

#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/Node.h"

namespace onnxc::lowering {

/// The map that an onnxc_tensor holds. The run fails unless it has `type`.
Lowered readMap(StringPool &pool, Tensor box, onnxir::MapType type);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_MAPS_H
