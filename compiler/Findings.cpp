//===- Findings.cpp - Collects diagnostics and prints them ----------------===//

#include "compiler/Findings.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace onnxc {

/// A damaged model can have a fault at every node, so only so many are printed.
static constexpr size_t maxPrintedPerCode = 20;

static StringRef severityName(Problem problem) {
  char letter = describe(problem).code.front();
  return letter == 'E' ? "error" : letter == 'W' ? "warning" : "note";
}

Location fileLocation(MLIRContext *context, StringRef path) {
  return FileLineColLoc::get(context, path, 0, 0);
}

InFlightDiagnostic report(Location loc, Problem problem, StringRef remedy) {
  InFlightDiagnostic diagnostic = report(loc, problem);
  diagnostic.attachNote() << Twine(remedy);
  return diagnostic;
}

static std::string remedyOf(Diagnostic &diagnostic) {
  Problem problem = problemOf(diagnostic);
  // MLIR's own diagnostics have notes of another kind.
  if (problem == Problem::Internal || diagnostic.getNotes().empty())
    return describe(problem).remedy.str();
  return diagnostic.getNotes().begin()->str();
}

std::string printable(StringRef text) {
  std::string result;
  for (unsigned char c : text)
    if (c < ' ' || c == 0x7f)
      result += "\\x" + llvm::utohexstr(c, /*LowerCase=*/true, 2);
    else
      result += static_cast<char>(c);
  return result;
}

Findings::Findings(MLIRContext *context, std::string model)
    : ScopedDiagnosticHandler(context), model(std::move(model)) {
  setHandler([this](Diagnostic &diagnostic) { add(diagnostic); });
}

void Findings::add(Diagnostic &diagnostic) {
  Problem problem = problemOf(diagnostic);
  if (problem == Problem::Internal &&
      diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return;
  Finding finding{model, diagnostic.str(), remedyOf(diagnostic), {}};
  if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation())) {
    finding.file = place.getFilename().str();
    if (place.getLine() > 0)
      finding.file += ":" + std::to_string(place.getLine());
  }
  std::vector<Finding> &group = groups[problem];
  auto [position, isNew] = positions.try_emplace(
      {problem, finding.file, finding.message}, group.size());
  if (isNew)
    group.push_back(std::move(finding));
  // One node may become several ops, which follow each other.
  SmallVector<NodeName> nodes = nodesOf(diagnostic.getLocation());
  SmallVector<NodeName> &known = group[position->second].nodes;
  if (!nodes.empty() && (known.empty() || known.back().name != nodes[0].name))
    known.push_back(nodes[0]);
}

void Findings::forget(Problem problem) {
  groups.erase(problem);
  std::erase_if(positions, [&](const auto &position) {
    return std::get<Problem>(position.first) == problem;
  });
}

bool Findings::hasErrors() const {
  return !groups.empty() && severityName(groups.begin()->first) == "error";
}

static std::string describeNodes(ArrayRef<NodeName> nodes) {
  if (nodes.empty())
    return "";
  auto [name, type] = nodes.front();
  std::string text =
      type.empty() ? name.str() : ("node '" + name + "' (" + type + ")").str();
  if (nodes.size() > 1)
    text += " and " + std::to_string(nodes.size() - 1) + " more";
  return text + ": ";
}

void Findings::repeatErrors(MLIRContext *context) const {
  for (const auto &[problem, group] : groups)
    for (const Finding &finding : group)
      if (severityName(problem) == "error")
        report(fileLocation(context, finding.file), problem, finding.remedy)
            << describeNodes(finding.nodes) + finding.message;
}

void Findings::print(raw_ostream &os, bool everything) const {
  for (const auto &[problem, group] : groups) {
    // The other warnings are advice, which only `onnxc doctor` gives.
    bool needsAttention = llvm::is_contained(
        {Problem::WeightsMoved, Problem::BranchDropped, Problem::NotQuantized,
         Problem::SampleSkipped, Problem::SlowPath, Problem::StaleTuning,
         Problem::OtherMetadata},
        problem);
    if (!everything && severityName(problem) != "error" && !needsAttention)
      continue;
    size_t count = everything || problem == Problem::UnsupportedOperator
                       ? group.size()
                       : std::min(group.size(), maxPrintedPerCode);
    // A remedy follows the findings that share it.
    StringRef remedy = group.front().remedy;
    for (const Finding &finding : ArrayRef(group).take_front(count)) {
      if (finding.remedy != remedy)
        os << "  remedy: " << std::exchange(remedy, finding.remedy) << "\n";
      os << printable(finding.file) << ": " << severityName(problem) << "["
         << describe(problem).code
         << "]: " << printable(describeNodes(finding.nodes) + finding.message)
         << "\n";
    }
    if (count < group.size())
      os << "  and " << group.size() - count << " more like these\n";
    os << "  remedy: " << remedy << "\n";
  }
}

std::string utf8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

void Findings::printJson(raw_ostream &os) const {
  llvm::json::Array findings;
  for (const auto &[problem, group] : groups)
    for (const Finding &finding : group) {
      llvm::json::Array nodes;
      for (auto [name, type] : finding.nodes)
        nodes.push_back(
            llvm::json::Object{{"name", utf8(name)}, {"op_type", utf8(type)}});
      const ProblemInfo &info = describe(problem);
      findings.push_back(llvm::json::Object{{"code", info.code},
                                            {"severity", severityName(problem)},
                                            {"title", info.title},
                                            {"file", utf8(finding.file)},
                                            {"nodes", std::move(nodes)},
                                            {"message", utf8(finding.message)},
                                            {"remedy", finding.remedy}});
    }
  llvm::json::OStream(os, 2).value(
      llvm::json::Object{{"version", 1},
                         {"model", utf8(model)},
                         {"compiles", !hasErrors()},
                         {"findings", std::move(findings)}});
  os << "\n";
}

} // namespace onnxc
