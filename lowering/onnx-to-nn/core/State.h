//===- State.h - What one node's lowering leaves for the next ---*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_STATE_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_STATE_H

#include "dialects/nn/Builder.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace onnxc::lowering {

/// The bytes of all strings so far; see Strings.h. It only ever grows.
class StringPool {
public:
  StringPool() = default;
  explicit StringPool(nn::Tensor bytes) : all(bytes) {}

  nn::Tensor bytes(nn::Builder &builder) const;
  /// Adds bytes, and returns the strings that lie at `starts` within them.
  nn::Tensor add(nn::Tensor bytes, nn::Tensor starts, nn::Tensor lengths);
  bool operator==(const StringPool &other) const {
    return all.value() == other.all.value();
  }

private:
  nn::Tensor all;
};

class Lowered;

struct State {
  mlir::ModuleOp module;
  /// If set, it is told what each ONNX value becomes.
  std::function<void(mlir::Value, const Lowered &)> observe;
  StringPool strings;
  /// The counters of the loops around the node.
  nn::Shape trips;
  int64_t randomStreams = 0;
  /// How many forks are open around the node; see Forks.h.
  int64_t openForks = 0;
  /// The side that was compiled, for each If or fork that lost the other.
  llvm::DenseMap<mlir::Operation *, unsigned> choices;
  /// Why an If lost a branch. It is reported once, at the end.
  llvm::MapVector<mlir::Location, std::string> droppedBranches;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_STATE_H
