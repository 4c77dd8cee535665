//===- Standardize.cpp - Makes the graph fit to be written as ONNX --------===//
//
// Each walk begins with a trial lowering, and folds, rewrites and merges nodes
// in order. What it builds has no types until the next, so they repeat until
// one changes nothing.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx/Passes.h"
#include "lowering/onnx/standardize/Rewriter.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_STANDARDIZE
#include "lowering/onnx/Passes.h.inc"

namespace standardize {
namespace {

using onnxir::constantValue;
using onnxir::operatorName;

/// Whether equal inputs give equal outputs.
bool isRepeatable(Operation *op) {
  StringRef name = operatorName(op);
  return op->getNumResults() && !op->getNumRegions() &&
         !op->hasAttr(onnxir::externAttr) && !name.starts_with("Random") &&
         !llvm::is_contained({"Bernoulli", "Multinomial", "Dropout"}, name);
}

class Walk {
public:
  Walk(func::FuncOp main, int opset) : main(main), r(main, opset) {}
  /// Returns whether anything changed.
  bool run();

private:
  bool shouldFold(Operation *op);
  bool postpone(Operation *op);
  void evaluateOperands(Operation *op);
  bool hoist(Operation *op);
  bool apply(const Rule &rule, Operation *op);
  bool applyRules(Operation *op);
  void merge(Operation *op);

  func::FuncOp main;
  Rewriter r;
  /// Constants that are computed only if something that stays reads them, and
  /// those that stay expressions.
  DenseSet<Value> postponed, kept;
  DenseMap<std::pair<Block *, Attribute>, Operation *> seen;
};

/// Weights stay as small as they were stored, and quantized ones quantized.
bool Walk::shouldFold(Operation *op) {
  constexpr int64_t kMostGrowth = 1 << 20;
  StringRef name = operatorName(op);
  if (name == "Shape" || name == "Size")
    return true;
  auto dequantizes = [](Operation *user) {
    return operatorName(user) == "DequantizeLinear";
  };
  // Codes that index a table, and scales in halves.
  if (Type from = name == "Cast" ? r.elementOf(op->getOperand(0)) : Type();
      from && (from.isUnsignedInteger(4) ||
               (from.isF16() && llvm::all_of(op->getUsers(), dequantizes))))
    return false;
  auto isKept = [&](Value value) { return kept.contains(value); };
  if (name.contains("Dequantize") || op->getNumRegions() ||
      llvm::any_of(op->getOperands().take_front(
                       name == "CastLike" ? 1 : op->getNumOperands()),
                   isKept))
    return false;
  auto bytes = [&](ValueRange values) {
    int64_t total = 0;
    for (Value value : values)
      if (r.shapeOf(value) && r.elementOf(value).isIntOrFloat())
        total += nn::byteSize(r.typeOf(value)).constant().value_or(0);
    return total;
  };
  return bytes(op->getResults()) <= bytes(op->getOperands()) + kMostGrowth;
}

bool Walk::postpone(Operation *op) {
  auto isKnown = [&](Value value) {
    return constantValue(value) || onnxir::isAbsent(value) ||
           postponed.contains(value);
  };
  auto isConstant = [&](Value result) {
    return result.use_empty() ||
           (r.trial.isConstant(result) &&
            (r.shapeOf(result) || llvm::all_of(op->getOperands(), isKnown)));
  };
  if (op->use_empty() || constantValue(op->getResult(0)) ||
      !llvm::all_of(op->getResults(), isConstant))
    return false;
  bool folds = shouldFold(op);
  (folds ? postponed : kept).insert_range(op->getResults());
  return folds;
}

void Walk::evaluateOperands(Operation *op) {
  for (unsigned i = 0; i < op->getNumOperands(); ++i) {
    if (!postponed.contains(op->getOperand(i)))
      continue;
    Operation *source = op->getOperand(i).getDefiningOp();
    r.visit(source);
    r.replace(source,
              llvm::map_to_vector(source->getResults(), [&](Value value) {
                return value.use_empty()
                           ? Value()
                           : r.constant(r.trial.evaluate(value).toAttr());
              }));
  }
}

/// Only the main graph's constants can be evaluated, so the others move there.
bool Walk::hoist(Operation *op) {
  Operation *outermost = main.front().findAncestorOpInBlock(*op);
  auto isOutside = [&](Value value) {
    return value.getParentBlock() == &main.front() &&
           (constantValue(value) || onnxir::isAbsent(value));
  };
  if (op == outermost || !isRepeatable(op) ||
      operatorName(op).contains("Dequantize") ||
      !llvm::all_of(op->getOperands(), isOutside) ||
      (!onnxir::isAbsent(op->getResult(0)) && !r.elementOf(op->getResult(0))))
    return false;
  op->moveBefore(outermost);
  return r.changed = true;
}

/// A faulty node stays as it is. It can only be in a branch that the trial
/// lowering dropped.
bool Walk::apply(const Rule &rule, Operation *op) {
  r.visit(op);
  try {
    return r.replace(op, rule.apply(r));
  } catch (const nn::BuildError &) {
    return false;
  }
}

bool Walk::applyRules(Operation *op) {
  static const auto kRules = [] {
    llvm::StringMap<SmallVector<Rule>> byName;
    for (ArrayRef<Rule> family :
         {shorteningRules(), vendorRules(), vendorAttentionRules(),
          vendorQuantizationRules(), spellingRules()})
      for (const Rule &rule : family)
        for (StringRef name : llvm::split(rule.names, ' '))
          byName[name].push_back(rule);
    return byName;
  }();
  if (op->hasAttr(onnxir::externAttr))
    return false;
  for (StringRef key : {operatorName(op), StringRef("*")})
    for (const Rule &rule : kRules.lookup(key))
      if (r.opset < rule.below && apply(rule, op))
        return true;
  return false;
}

/// Replaces `op` by an earlier node that is alike, or gives the same extents.
void Walk::merge(Operation *op) {
  if (!isRepeatable(op))
    return;
  SmallVector<Attribute> key = {op->getName().getIdentifier(),
                                r.getIndexAttr(op->getNumResults())};
  for (Value operand : op->getOperands())
    key.push_back(
        r.getIndexAttr(reinterpret_cast<intptr_t>(operand.getImpl())));
  for (NamedAttribute attribute : op->getAttrs())
    if (!attribute.getName().strref().contains('.'))
      key.append({attribute.getName(), attribute.getValue()});
  Value result = op->getResult(0);
  if (std::optional<nn::Shape> extents = r.trial.extentsOf(result);
      extents && op->getNumResults() == 1 && r.shapeOf(result))
    key = {TypeAttr::get(r.typeOf(result)),
           nn::ShapeAttr::get(op->getContext(), *extents)};
  Operation *&earlier = seen[{op->getBlock(), r.getArrayAttr(key)}];
  if (earlier && !r.isRemoved(earlier))
    r.replace(op, Values(earlier->getResults()));
  else
    earlier = op;
}

bool Walk::run() {
  if (!r.trial.succeeded())
    return false;
  for (Operation *op : nodesOf(main)) {
    if (r.isRemoved(op) || postpone(op))
      continue;
    evaluateOperands(op);
    if (!hoist(op) && (!op->getNumResults() || !applyRules(op)))
      merge(op);
  }
  return r.changed;
}

} // namespace
} // namespace standardize

namespace {

struct Standardize : impl::StandardizeBase<Standardize> {
  using Base::Base;
  void getDependentDialects(DialectRegistry &registry) const override {
    lowering::Trial::addDialects(registry);
  }

  void runOnOperation() override {
    constexpr int kMostWalks = 32;
    func::FuncOp main = mainOf(getOperation());
    bool changed = main != nullptr;
    for (int walks = 0; changed; ++walks) {
      onnxir::eraseUnusedNodes(main.front());
      changed = walks < kMostWalks && standardize::Walk(main, opset).run();
      onnxir::eraseUnusedNodes(main.front());
      updateSignature(main);
    }
  }
};

} // namespace
} // namespace onnxc
