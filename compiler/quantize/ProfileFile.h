//===- ProfileFile.h - A calibration profile as a file ----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_QUANTIZE_PROFILEFILE_H
#define ONNXC_COMPILER_QUANTIZE_PROFILEFILE_H

#include "lowering/onnx/quantize/Profile.h"
#include "mlir/IR/Location.h"

namespace onnxc {

mlir::FailureOr<Profile> readProfile(llvm::StringRef path,
                                     mlir::MLIRContext *context);
std::string encodeProfile(const Profile &profile);

} // namespace onnxc

#endif // ONNXC_COMPILER_QUANTIZE_PROFILEFILE_H
