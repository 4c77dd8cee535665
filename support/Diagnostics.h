//===- Diagnostics.h - Problems with stable codes ---------------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_DIAGNOSTICS_H
#define ONNXC_SUPPORT_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Location.h"

namespace onnxc {

enum class Problem : uint8_t {
#define PROBLEM(Name, code, title, remedy) Name,
#include "support/Problems.def"
};

struct ProblemInfo {
  Problem problem;
  llvm::StringLiteral code, title, remedy;
};

const ProblemInfo &describe(Problem problem);
llvm::ArrayRef<ProblemInfo> allProblems();

/// Starts a diagnostic whose severity follows from the code. Stream the cause
/// into it; the printer adds the file, the node and the remedy:
///
///   return report(loc, Problem::BadAttribute) << "axis 5 is out of range";
mlir::InFlightDiagnostic report(mlir::Location loc, Problem problem);

/// The problem given to `report`; Internal for any other diagnostic.
Problem problemOf(mlir::Diagnostic &diagnostic);

/// An ONNX node, as locations remember it after its op is gone.
struct NodeName {
  llvm::StringRef name, opType;
};

/// `loc("name"("opType"))`.
mlir::Location nodeLocation(mlir::MLIRContext *context, NodeName node);

/// The nodes behind a location: several if it is fused.
llvm::SmallVector<NodeName> nodesOf(mlir::Location loc);

} // namespace onnxc

#endif // ONNXC_SUPPORT_DIAGNOSTICS_H
