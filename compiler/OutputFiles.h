//===- OutputFiles.h - Writes all outputs or none ---------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_OUTPUTFILES_H
#define ONNXC_COMPILER_OUTPUTFILES_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/ToolOutputFile.h"

#include <string>
#include <vector>

namespace onnxc {

/// Each output is written to a temporary file beside it. `commit` renames them
/// into place; without it, or after an interrupt, they are removed.
class OutputFiles {
public:
  /// `inputs` are files that no output may replace. The list may still grow.
  OutputFiles(mlir::MLIRContext *context,
              const std::vector<std::string> &inputs);
  OutputFiles(mlir::MLIRContext *, std::vector<std::string> &&) = delete;
  OutputFiles(const OutputFiles &) = delete;

  /// Returns the temporary file to write in place of `path`.
  mlir::FailureOr<std::string> add(llvm::StringRef path);
  /// The same, but replaces an existing file only if onnxc generated it.
  mlir::FailureOr<std::string> addSideFile(llvm::StringRef path);
  using Contents = llvm::function_ref<mlir::LogicalResult(llvm::raw_ostream &)>;
  /// These add `path` and write it.
  mlir::LogicalResult write(llvm::StringRef path, Contents contents) {
    return fill(add(path), path, contents);
  }
  mlir::LogicalResult writeSideFile(llvm::StringRef path, Contents contents) {
    return fill(addSideFile(path), path, contents);
  }

  mlir::LogicalResult commit();

private:
  mlir::LogicalResult fill(const mlir::FailureOr<std::string> &temporary,
                           llvm::StringRef path, Contents contents);

  mlir::LogicalResult reportAtOutput(mlir::Diagnostic &diagnostic);

  struct Pending {
    std::string path;
    std::unique_ptr<llvm::CleanupInstaller> temporary;
  };

  mlir::MLIRContext *context;
  const std::vector<std::string> &inputs;
  std::vector<Pending> pending;
  mlir::ScopedDiagnosticHandler handler;
};

/// Works for files that do not exist yet, too.
bool isSameFolder(llvm::StringRef a, llvm::StringRef b);

} // namespace onnxc

#endif // ONNXC_COMPILER_OUTPUTFILES_H
