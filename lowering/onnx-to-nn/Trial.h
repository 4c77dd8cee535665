//===- Trial.h - What lowering would find out about a graph -----*- C++ -*-===//
//
// The onnx dialect has no types, and its constants may be expressions. A pass
// that needs either lowers the graph aside, and throws the result away.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_TRIAL_H
#define ONNXC_LOWERING_ONNX_TO_NN_TRIAL_H

#include "dialects/nn/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc::lowering {

/// Speaks of the values that `model` had when the trial was made. So erase none
/// while asking about new ones, which could take their addresses.
class Trial {
public:
  /// Reports nothing: a faulty model fails again in the real lowering.
  explicit Trial(mlir::func::FuncOp model);
  /// For `getDependentDialects` of a pass that lowers.
  static void addDialects(mlir::DialectRegistry &registry);

  bool succeeded() const { return isComplete; }

  /// A tensor, sequence or optional. A tensor is unranked if its shape depends
  /// on the path taken. Null if the value is absent or never computed.
  mlir::Type typeOf(mlir::Value value) const { return types.lookup(value); }
  /// The same, but unranked too if lowering had to guess at a branch or a rank.
  mlir::Type certainTypeOf(mlir::Value value) const;
  /// The elements of a small integer tensor that follows from extents.
  std::optional<nn::Shape> extentsOf(mlir::Value value) const;
  /// Null unless the value is a tensor.
  mlir::Type elementOf(mlir::Value value) const;

  /// What every run checks not to be negative.
  nn::Shape margins() const;

  /// Whether `evaluate` can give the value.
  bool isConstant(mlir::Value value) const;
  /// Computes the elements anew, unless they are a Constant's own.
  nn::Array evaluate(mlir::Value value) const;

private:
  void record(mlir::Value value, mlir::Type type, mlir::Value primitive);
  void findConstants(mlir::Block &entry);

  mlir::OwningOpRef<mlir::ModuleOp> scratch;
  bool isComplete = false;
  llvm::DenseMap<mlir::Value, mlir::Type> types;
  /// What the values outside branches and loops were lowered to.
  llvm::DenseMap<mlir::Value, mlir::Value> primitives;
  llvm::DenseSet<mlir::Value> constants;
  /// The values that were lowered after a guess, or may have been.
  llvm::DenseSet<mlir::Value> doubtful;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_TRIAL_H
