//===- Packing.cpp - Lays weights out in panels, in primitives ------------===//

#include "codegen/cpu/configure/Packing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

Tensor toPanels(Tensor weights, int64_t panel) {
  return moveAxis(cut(weights, -1, panel), -2, -3);
}

int64_t perWord(Tensor x) { return 4 / byteWidth(x.elementType()); }

Tensor padToWords(Tensor x, int64_t axis) {
  return padToMultiple(x, axis, perWord(x));
}

Tensor toWords(Tensor weights) {
  return mergeAxes(moveAxis(cut(weights, -2, perWord(weights)), -2, -1), -2,
                   -1);
}

} // namespace onnxc::cpu
