//===- Diagnostics.cpp - Problems with stable codes -----------------------===//

#include "support/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"

using namespace mlir;

namespace onnxc {

static constexpr ProblemInfo problems[] = {
#define PROBLEM(Name, code, title, remedy) {Problem::Name, code, title, remedy},
#include "support/Problems.def"
};

const ProblemInfo &describe(Problem problem) {
  return problems[static_cast<size_t>(problem)];
}

ArrayRef<ProblemInfo> allProblems() { return problems; }

static DiagnosticSeverity severityOf(Problem problem) {
  switch (describe(problem).code.front()) {
  case 'E':
    return DiagnosticSeverity::Error;
  case 'W':
    return DiagnosticSeverity::Warning;
  default:
    return DiagnosticSeverity::Remark;
  }
}

InFlightDiagnostic report(Location loc, Problem problem) {
  InFlightDiagnostic diagnostic =
      loc.getContext()->getDiagEngine().emit(loc, severityOf(problem));
  diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      static_cast<int64_t>(problem));
  return diagnostic;
}

Problem problemOf(Diagnostic &diagnostic) {
  if (diagnostic.getMetadata().empty())
    return Problem::Internal;
  return static_cast<Problem>(diagnostic.getMetadata().front().getAsInteger());
}

Location nodeLocation(MLIRContext *context, NodeName node) {
  return NameLoc::get(StringAttr::get(context, node.name),
                      NameLoc::get(StringAttr::get(context, node.opType)));
}

SmallVector<NodeName> nodesOf(Location loc) {
  SmallVector<NodeName> nodes;
  AttrTypeWalker walker;
  walker.addWalk([&](NameLoc node) {
    auto type = dyn_cast<NameLoc>(node.getChildLoc());
    nodes.push_back({node.getName(), type ? type.getName().strref() : ""});
    return WalkResult::skip();
  });
  walker.walk<WalkOrder::PreOrder>(Attribute(LocationAttr(loc)));
  return nodes;
}

} // namespace onnxc
