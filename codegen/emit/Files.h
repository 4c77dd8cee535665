//===- Files.h - Writes a file and reports what went wrong ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_FILES_H
#define ONNXC_CODEGEN_EMIT_FILES_H

#include "support/Diagnostics.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

namespace onnxc::emit {

inline mlir::LogicalResult cannotWrite(mlir::Location loc, llvm::StringRef path,
                                       const llvm::Twine &cause) {
  return report(mlir::FileLineColLoc::get(loc.getContext(), path, 0, 0),
                Problem::CannotWrite)
         << "cannot write: " << cause;
}

inline mlir::LogicalResult writeFile(
    mlir::Location loc, llvm::StringRef path,
    llvm::function_ref<void(llvm::raw_fd_ostream &)> write,
    llvm::sys::fs::CreationDisposition how = llvm::sys::fs::CD_CreateAlways) {
  std::error_code error;
  llvm::raw_fd_ostream os(path, error, how);
  if (!error) {
    os.SetBufferSize(1 << 18);
    write(os);
    os.close();
    error = os.error();
    os.clear_error();
  }
  return error ? cannotWrite(loc, path, error.message()) : mlir::success();
}

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_FILES_H
