//===- Trial.cpp - What lowering would find out about a graph -------------===//

#include "lowering/onnx-to-nn/Trial.h"

#include "dialects/nn/Evaluate.h"
#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Boundary.h"
#include "lowering/onnx-to-nn/core/Graph.h"

namespace onnxc::lowering {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

/// A larger tensor counts as a constant only if its operands are about as big.
static constexpr int64_t kMostGenerated = 1 << 22;

void Trial::addDialects(mlir::DialectRegistry &registry) {
  createLowerOnnxToNNPass()->getDependentDialects(registry);
}

Trial::Trial(FuncOp model) : scratch(mlir::ModuleOp::create(model.getLoc())) {
  mlir::ScopedDiagnosticHandler quiet(model.getContext(),
                                      [](mlir::Diagnostic &) {});
  Builder builder(model.getLoc(), model.getContext());
  builder.setInsertionPointToEnd(scratch->getBody());
  mlir::Block &entry =
      *FuncOp::create(builder, "main", builder.getFunctionType({}, {}))
           .addEntryBlock();
  builder.setInsertionPointToEnd(&entry);

  State state;
  state.module = *scratch;
  auto hasGuessed = [&] { return !state.choices.empty(); };
  state.observe = [&](Value value, const Lowered &lowered) {
    // The values of an operator's function body do not last.
    Operation *parent = value.getParentBlock()->getParentOp();
    if (!lowered || !parent || !model->isAncestor(parent))
      return;
    if (hasGuessed())
      doubtful.insert(value);
    bool lasts = lowered.isTensor() && builder.getInsertionBlock() == &entry;
    record(value, lowered.type(), lasts ? lowered.tensor().value() : Value());
  };
  Boundary boundary(builder, entry, state.strings);
  Values inputs;
  try {
    for (Type type : model.getArgumentTypes())
      inputs.push_back(boundary.addInput(type, {}));
  } catch (const BuildError &) {
    return;
  }
  isComplete =
      mlir::succeeded(Graph(builder, state).lowerModel(model.front(), inputs));
  findConstants(entry);
  for (Value value : llvm::make_first_range(types))
    if (hasGuessed() && value.getParentBlock() != &model.front())
      doubtful.insert(value);
}

void Trial::record(Value value, Type type, Value primitive) {
  auto [known, isNew] = types.try_emplace(value, type);
  if (auto tensor = llvm::dyn_cast<mlir::TensorType>(type);
      tensor && known->second != type)
    known->second = mlir::UnrankedTensorType::get(tensor.getElementType());
  primitives[value] = isNew ? primitive : Value();
}

void Trial::findConstants(mlir::Block &entry) {
  auto count = [](Value value) {
    return llvm::cast<mlir::ShapedType>(value.getType()).getNumElements();
  };
  for (Operation &op : entry) {
    auto isKnown = [&](Value value) { return constants.contains(value); };
    if (op.getNumResults() != 1 || !llvm::all_of(op.getOperands(), isKnown) ||
        !canEvaluate(&op))
      continue;
    int64_t limit = kMostGenerated;
    for (Value operand : op.getOperands())
      if (!operand.getDefiningOp<BroadcastOp>())
        limit += 2 * count(operand);
    if (llvm::isa<ConstantOp>(op) || count(op.getResult(0)) <= limit)
      constants.insert(op.getResult(0));
  }
}

Type Trial::certainTypeOf(Value value) const {
  Type element = elementOf(value);
  return element && doubtful.contains(value)
             ? mlir::UnrankedTensorType::get(element)
             : typeOf(value);
}

std::optional<Shape> Trial::extentsOf(Value value) const {
  Value primitive = primitives.lookup(value);
  return primitive ? knownExtents(primitive) : std::nullopt;
}

Shape Trial::margins() const {
  auto main = *scratch.get().getOps<FuncOp>().begin();
  Shape distinct;
  llvm::DenseSet<mlir::Attribute> seen;
  for (CheckOp check : main.getOps<CheckOp>())
    if (seen.insert(check.getMarginAttr()).second)
      distinct.push_back(check.getMargin());
  return distinct;
}

Type Trial::elementOf(Value value) const {
  auto tensor = llvm::dyn_cast_if_present<mlir::TensorType>(typeOf(value));
  return tensor ? tensor.getElementType() : Type();
}

bool Trial::isConstant(Value value) const {
  Type element = elementOf(value);
  return element && element.isIntOrFloat() &&
         (onnxir::constantValue(value) ||
          constants.contains(primitives.lookup(value)));
}

static Array compute(Value value, llvm::DenseMap<Value, Array> &shared) {
  if (auto known = shared.find(value); known != shared.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  Array result =
      evaluate(op, llvm::map_to_vector(op->getOperands(), [&](Value v) {
                 return compute(v, shared);
               }));
  if (!value.hasOneUse())
    shared[value] = result;
  return result;
}

Array Trial::evaluate(Value value) const {
  if (mlir::ElementsAttr stored = onnxir::constantValue(value))
    return *Array::of(stored);
  llvm::DenseMap<Value, Array> shared;
  return compute(primitives.lookup(value), shared);
}

} // namespace onnxc::lowering
