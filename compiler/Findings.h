//===- Findings.h - Collects diagnostics and prints them --------*- C++ -*-===//

#ifndef ONNXC_COMPILER_FINDINGS_H
#define ONNXC_COMPILER_FINDINGS_H

#include "support/Diagnostics.h"

#include <map>

namespace onnxc {

/// Blames a file other than the model.
mlir::Location fileLocation(mlir::MLIRContext *context, llvm::StringRef path);

/// Like `report`, with a remedy that is more to the point than the code's own.
mlir::InFlightDiagnostic report(mlir::Location loc, Problem problem,
                                llvm::StringRef remedy);

/// Text from a file, with its control characters made visible.
std::string printable(llvm::StringRef text);

/// Text from a file, made fit for JSON.
std::string utf8(llvm::StringRef text);

/// Gathers a context's diagnostics, merging those that differ only in the node.
class Findings : mlir::ScopedDiagnosticHandler {
public:
  Findings(mlir::MLIRContext *context, std::string model);

  bool hasErrors() const;
  void forget(Problem problem);
  bool has(Problem problem) const { return groups.contains(problem); }

  /// Reports the errors again, to another context.
  void repeatErrors(mlir::MLIRContext *context) const;

  /// Prints, grouped by code and with the remedies,
  ///
  ///   model.onnx: error[E208]: node 'x' (Conv): attribute 'group' is 0
  ///
  /// Without `everything`, only what a compile must not keep quiet about.
  void print(llvm::raw_ostream &os, bool everything) const;
  void printJson(llvm::raw_ostream &os) const;

private:
  struct Finding {
    std::string file, message, remedy;
    llvm::SmallVector<NodeName> nodes;
  };

  void add(mlir::Diagnostic &diagnostic);

  std::string model;
  /// By problem, and so errors first.
  std::map<Problem, std::vector<Finding>> groups;
  std::map<std::tuple<Problem, std::string, std::string>, size_t> positions;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_FINDINGS_H
