//===- SameElements.h - Recognizes two copies of one matrix -----*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_SAMEELEMENTS_H
#define ONNXC_DIALECTS_NN_SAMEELEMENTS_H

#include "dialects/nn/Array.h"

namespace onnxc::nn {

/// Whether they agree in type, shape and every bit, whatever their strides.
bool haveSameElements(const Array &a, const Array &b);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_SAMEELEMENTS_H
