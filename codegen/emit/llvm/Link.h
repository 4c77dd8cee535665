//===- Link.h - Merged objects, archives and shared libraries ---*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_LINK_H
#define ONNXC_CODEGEN_EMIT_LLVM_LINK_H

#include "codegen/emit/Emit.h"
#include "codegen/target/Target.h"

namespace onnxc::emit {

/// Merges ELF objects into one, as `ld -r` does.
mlir::LogicalResult linkRelocatable(mlir::Location loc,
                                    llvm::ArrayRef<std::string> objects,
                                    llvm::StringRef path);

/// Each of these turns the file `object` into the file `path`.
mlir::LogicalResult archive(mlir::Location loc, const Options &options,
                            llvm::StringRef object, llvm::StringRef path);
mlir::LogicalResult linkShared(mlir::Location loc, const Target &target,
                               llvm::StringRef object, llvm::StringRef path,
                               bool needsShim);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_LINK_H
