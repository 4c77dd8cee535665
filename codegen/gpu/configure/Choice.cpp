//===- Choice.cpp - A configuration, as a tuning file names it ------------===//

#include "codegen/gpu/configure/Choice.h"

#include "llvm/ADT/StringExtras.h"

namespace onnxc::gpu {

schedule::Choice choiceOf(ConfigAttr config) {
  bool isWindow = config.getAlgorithm() == AlgorithmKind::Window;
  const std::tuple<llvm::StringRef, int64_t, int64_t> fields[] = {
      {"rows", config.getRows(), 1},
      {"columns", config.getColumns(), 1},
      {"stages", config.getStages(), 1},
      {"split", config.getSplit(), 1},
      {"expands", config.getExpands(), 0},
      {"team", config.getTeam(), 1},
      {"interleave", config.getInterleave(), 1},
      {"run", config.getRun(), 1},
      {"width", isWindow ? config.getWidth() : 1, 1},
      {"thread_axis", config.getThreadAxis(), -1}};
  llvm::SmallVector<std::string> words;
  for (auto [name, value, usual] : fields)
    if (value != usual)
      words.push_back((name + "=" + llvm::Twine(value)).str());
  return {stringifyAlgorithmKind(config.getAlgorithm()).str(),
          llvm::join(words, " ")};
}

} // namespace onnxc::gpu
