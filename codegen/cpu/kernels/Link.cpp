//===- Link.cpp - From one stage of a chain to the next -------------------===//

#include "codegen/cpu/kernels/Link.h"

#include "dialects/nn/Indexing.h"

using namespace onnxc::nn;

namespace onnxc::cpu {

Sink Link::sink() const {
  return [*this](ShapeRef index, Val value, const Lanes &lanes) {
    if (!holdsGiven)
      value = tensors.read(taken,
                           reshapeIndex(index, shapeOf(given), shapeOf(taken)),
                           lanes, {given, value});
    lanes.store(scratch, offsetOf(index), value);
  };
}

Reader Link::reader() const {
  return [*this](ShapeRef index, const Lanes &lanes) {
    Val value = lanes.load(scratch, offsetOf(index));
    return holdsGiven ? tensors.read(taken, index, lanes, {given, value})
                      : value;
  };
}

} // namespace onnxc::cpu
