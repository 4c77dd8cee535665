//===- Operators.h - The table of lowerings ---------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_OPERATORS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_OPERATORS_H

#include "lowering/onnx-to-nn/core/Node.h"

#include "llvm/ADT/StringMap.h"

#include <functional>

namespace onnxc::lowering {

using Lowering = std::function<Values(Node &)>;

/// Lowerings by `onnxir::operatorName`. An operator that has none is expanded
/// from the standard's function body. Families.def lists who fills the table.
class OperatorTable {
public:
  static const OperatorTable &get();

  void add(StringRef name, Lowering lowering);
  /// For a definition in several steps, which should round only once: f16 and
  /// bf16 inputs arrive as f32, and the first `narrowed` outputs go back to the
  /// first input's type. The inputs in `caches` arrive as they are.
  void addWidened(StringRef name, Lowering lowering, unsigned narrowed = ~0U,
                  ArrayRef<size_t> caches = {});

  /// Null if there is none.
  const Lowering *find(StringRef name) const;
  auto names() const { return lowerings.keys(); }

private:
  llvm::StringMap<Lowering> lowerings;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_OPERATORS_H
