//===- Choice.cpp - A configuration, as a tuning file names it ------------===//

#include "codegen/cpu/configure/Choice.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace onnxc::cpu {

schedule::Choice choiceOf(ConfigAttr config) {
  std::string algorithm = stringifyAlgorithmKind(config.getAlgorithm()).str();
  if (nn::PackingAttr packing = config.getPacking();
      packing && packing.getEdge() > 0)
    algorithm += " edge=" + std::to_string(packing.getEdge());

  llvm::SmallVector<std::string> fields;
  auto addUnless = [&](bool isUsual, llvm::StringRef name, auto value) {
    if (!isUsual)
      fields.push_back(llvm::formatv("{0}={1}", name, value));
  };
  addUnless(config.getAxis() == 0, "axis", config.getAxis());
  addUnless(config.getRows() == 1, "rows", config.getRows());
  addUnless(config.getColumns() == 1, "columns", config.getColumns());
  addUnless(config.getMicrokernel().empty(), "microkernel",
            config.getMicrokernel());
  addUnless(config.getStaging() == StagingKind::None, "staging",
            stringifyStagingKind(config.getStaging()));
  return {algorithm, llvm::join(fields, " ")};
}

} // namespace onnxc::cpu
