//===- Maps.h - Maps as a list of keys and a list of values -----*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_MAPS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_MAPS_H

#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Node.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

/// Two vectors of one length, in the caller's order.
struct Map : Composite {
  Map(Tensor keys, Tensor values) : keys(keys), values(values) {}
  Type type() const override {
    return onnxir::MapType::get(declaredElement(keys.elementType()),
                                declaredElement(values.elementType()));
  }

  Tensor keys, values;
};

/// The map that an onnxc_tensor holds. The run fails unless it has `type`.
Lowered readMap(StringPool &pool, Tensor box, onnxir::MapType type);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_MAPS_H
