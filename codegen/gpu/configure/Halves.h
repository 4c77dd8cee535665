//===- Halves.h - Which work is on halves -----------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_HALVES_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_HALVES_H

#include "dialects/nn/Rewriting.h"

namespace onnxc::gpu {

/// Whether `result` is rounded to `half` at once, or after a bias is added. It
/// then comes from an operator on halves, which may round its factors too.
inline bool endsInHalves(mlir::Value result, mlir::Type half) {
  constexpr int64_t kMostSteps = 5;
  for (int64_t i = 0; i < kMostSteps && result.hasOneUse(); ++i) {
    mlir::Operation *user = *result.user_begin();
    if (nn::isMap(user, nn::Fn::Cast))
      return nn::elementTypeOf(user->getResult(0)) == half;
    if (!nn::isView(user) && !nn::isMap(user, nn::Fn::Add))
      break;
    result = user->getResult(0);
  }
  return false;
}

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_HALVES_H
