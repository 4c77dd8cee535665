//===- Signature.h - Names an op by what it computes ------------*- C++ -*-===//
//
//     matmul f32[s0,384] const f32[384,1536] -> f32[s0,1536]
//
// A signature holds no node's name, no dim's name and no weight. So ops that
// are alike share one, and it outlasts a new export of the model. Signatures
// are the keys of tuning files: to spell one differently makes those stale.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_SCHEDULE_SIGNATURE_H
#define ONNXC_CODEGEN_SCHEDULE_SIGNATURE_H

#include "mlir/IR/Operation.h"

namespace onnxc::schedule {

/// Of an anchor, or of a kernel without any.
std::string signatureOf(mlir::Operation *op);

/// Writes the signature of `anchor` into its location, and returns that. An
/// anchor that is built there keeps the signature, whatever its packing.
mlir::Location pinSignature(mlir::Operation *anchor);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_SIGNATURE_H
