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

/// Turns the file `object` into the file `path`.
mlir::LogicalResult archive(mlir::Location loc, const Options &options,
                            llvm::StringRef object, llvm::StringRef path);

struct SharedLibrary {
  /// The file to link, and those to write. Only a DLL has an import library.
  llvm::StringRef object, path, importLibrary;
  /// The name, without folders, by which `path` will be known.
  std::string name;
  /// Functions that the program defines, for `--extern-op`.
  llvm::SmallVector<llvm::StringRef> externs;
  bool needsShim = false;
};

/// Links a .so, a .dll or a .dylib, whichever the target's system has.
mlir::LogicalResult linkShared(mlir::Location loc, const Target &target,
                               const SharedLibrary &library);
mlir::LogicalResult linkDllOrDylib(mlir::Location loc, const Target &target,
                                   const SharedLibrary &library);

/// Runs lld. The first argument, such as `ld.lld`, picks the format.
mlir::LogicalResult runLinker(mlir::Location loc,
                              llvm::ArrayRef<std::string> arguments);
/// The same with `-o path`.
mlir::LogicalResult linkTo(mlir::Location loc,
                           llvm::SmallVector<std::string> arguments,
                           llvm::StringRef path);
/// `path`, spelled so that the linker cannot take it for an option.
std::string asInput(llvm::StringRef path);

/// Copies to `path` what `write` writes to the file that it is given, which is
/// a pipe. Given a regular file, LLVM and lld map a temporary one beside it:
/// that crashes on a full disk, and fails in a folder with a % in its name.
mlir::LogicalResult writeThroughPipe(
    mlir::Location loc, llvm::StringRef path,
    llvm::function_ref<mlir::LogicalResult(llvm::StringRef)> write);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_LINK_H
