//===- Activations.h - Activation functions ---------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ACTIVATIONS_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ACTIVATIONS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// A function that recurrent and fused operators name in an attribute.
struct Activation {
  llvm::StringLiteral name;
  /// The defaults of the parameters that it has.
  std::optional<double> alpha, beta;
  Tensor (*function)(Tensor x, double alpha, double beta);
  /// The attribute that holds `beta`.
  llvm::StringLiteral betaName = "beta";

  Tensor operator()(Tensor x) const {
    return function(x, alpha.value_or(0), beta.value_or(0));
  }
};

/// GELU, approximated with tanh.
Tensor tanhGelu(Tensor x);

/// Ignores case, and fails for an unknown name.
Activation activationNamed(StringRef name);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ACTIVATIONS_H
