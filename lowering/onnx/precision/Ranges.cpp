//===- Ranges.cpp - Which tensors a half can hold -------------------------===//

#include "lowering/onnx/precision/Ranges.h"

#include "lowering/onnx/Matching.h"
#include "lowering/onnx/precision/Roles.h"

using namespace mlir;

namespace onnxc {

static constexpr double kInfinite = std::numeric_limits<double>::infinity();
/// How large a value that is taken to be about 1 may really be.
static constexpr double kHeadroom = 16;
/// A larger constant, added to an activation, leaves it no digits in a half.
static constexpr double kLargestAddend = 4096;
/// The guess for a sum whose length is dynamic.
static constexpr double kLongSum = 1024;

namespace {
/// Of the elements that are finite and not zero.
struct Magnitudes {
  explicit Magnitudes(const nn::Array &elements) {
    nn::ElementCodec codec(elements.element);
    nn::forEachRow(elements, [&](const nn::Row &row) {
      for (int64_t i = 0; i < (row.steps[0] ? row.length : 1); ++i)
        if (double x = std::abs(codec.readFloat(row.at(0, i)));
            x > 0 && x < kInfinite) {
          least = std::min(least, x);
          greatest = std::max(greatest, x);
        }
    });
  }

  double least = kInfinite, greatest = 0;
};
} // namespace

static const llvm::fltSemantics &formatOf(Type half) {
  return cast<FloatType>(half).getFloatSemantics();
}

static double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

Ranges::Ranges(func::FuncOp main, const lowering::Trial &trial, Type half)
    : trial(trial),
      smallest(
          APFloat::getSmallestNormalized(formatOf(half)).convertToDouble()),
      largest(APFloat::getLargest(formatOf(half)).convertToDouble() /
              kHeadroom) {
  SmallVector<Operation *> ops = nodesOf(main);
  for (Operation *op : ops)
    if (roleOf(op) == Role::Product || afterProduct.contains(op))
      for (Value result : op->getResults())
        if (isa_and_present<FloatType>(trial.elementOf(result)))
          afterProduct.insert_range(result.getUsers());
  for (Operation *op : llvm::reverse(ops))
    traceBack(op);
  for (Operation *op : ops)
    visit(op);
}

/// Tells the ops that `op` reads from what becomes of their results.
void Ranges::traceBack(Operation *op) {
  Role role = roleOf(op);
  if (llvm::is_contained({"Shape", "Size"}, onnxir::operatorName(op)))
    return;
  // A layer's result is inexact anyway, so what it reads may be rounded. But a
  // product of positions and frequencies is exact, and must stay so.
  if (role == Role::Product && afterProduct.contains(op))
    needDigits.erase(op);
  bool isExact = needDigits.contains(op) && role != Role::Bound;
  bool leadsOn = role == Role::Product || beforeProduct.contains(op);
  for (Region &region : op->getRegions()) {
    if (leadsOn || onnxir::operatorName(op) != "If")
      beforeProduct.insert(&region.front().back());
    if (isExact)
      needDigits.insert(&region.front().back());
  }
  for (OpOperand &operand : op->getOpOperands()) {
    Operation *source = operand.get().getDefiningOp();
    if (source && leadsOn)
      beforeProduct.insert(source);
    if (source &&
        isa_and_present<Float32Type>(trial.elementOf(operand.get())) &&
        (isExact || needsAllDigits(operand)))
      needDigits.insert(source);
  }
}

bool Ranges::fits(double size) const {
  return size == 0 || (size >= smallest && size <= largest);
}

bool Ranges::overflows(Value value, Type half) const {
  double size = estimates.lookup(value).size;
  return size < kInfinite &&
         size > APFloat::getLargest(formatOf(half)).convertToDouble();
}

Ranges::Estimate Ranges::ofConstant(const nn::Array &elements) const {
  double size = Magnitudes(elements).greatest;
  return {size, fits(size) && size <= kLargestAddend};
}

Ranges::Estimate Ranges::ofProduct(Operation *op, ArrayRef<Estimate> operands) {
  double size = std::abs(floatAttr(op, "alpha", 1));
  bool allFit = !needDigits.contains(op);
  for (const Estimate &factor : operands.take_front(2)) {
    size = times(size, factor.size);
    allFit &= fits(factor.size);
  }
  // A bias may vanish.
  for (size_t i = 2; i < operands.size(); ++i)
    size = std::max(size, operands[i].size);
  // These are for the integer kernels.
  bool isQuantized = llvm::all_of(op->getOperands().take_front(2), [](Value v) {
    return onnxir::operatorName(v.getDefiningOp())
        .ends_with("DequantizeLinear");
  });
  if (isQuantized || size == kInfinite)
    return {};
  if (!allFit || !fits(size))
    return {size, false};
  allowed.insert(op);
  return {1, true};
}

Ranges::Estimate Ranges::ofQuotient(Operation *op, Estimate dividend,
                                    Estimate divisor) {
  if (trial.isConstant(op->getOperand(1))) {
    double least = Magnitudes(trial.evaluate(op->getOperand(1))).least;
    return {times(dividend.size, 1 / least), dividend.mayRound && fits(least)};
  }
  // A large divisor is most likely the dividend's sum or norm.
  return {divisor.size > 1 ? std::min(dividend.size, 1.0) : dividend.size};
}

/// How many terms go into each element of a sum.
static double termsOf(Operation *op, const lowering::Trial &trial) {
  auto terms = dyn_cast<RankedTensorType>(trial.typeOf(op->getOperand(0)));
  auto sums = dyn_cast<RankedTensorType>(trial.typeOf(op->getResult(0)));
  if (!terms || !sums || sums.getNumDynamicDims() < terms.getNumDynamicDims())
    return kLongSum;
  auto fixedCount = [](RankedTensorType type) {
    double count = 1;
    for (int64_t extent : type.getShape())
      count *= double(std::max<int64_t>(extent, 1));
    return count;
  };
  return fixedCount(terms) / fixedCount(sums);
}

Ranges::Estimate Ranges::estimate(Operation *op, ArrayRef<Estimate> operands) {
  if (onnxir::operatorName(op) == "ConstantOfShape")
    if (auto value = op->getAttrOfType<ElementsAttr>("value"))
      return ofConstant(*nn::Array::of(value));
  if (operands.empty()) {
    Type from =
        op->getNumOperands() ? trial.elementOf(op->getOperand(0)) : Type();
    return {1, producer(op->getResult(0), "Cast") && from.isInteger(1)};
  }
  Estimate all{0, true};
  for (const Estimate &operand : operands)
    all = {std::max(all.size, operand.size), all.mayRound && operand.mayRound};
  switch (roleOf(op)) {
  case Role::Product:
    return ofProduct(op, operands);
  case Role::Move:
  case Role::Follow:
    return all;
  case Role::Clip:
    if (operands.size() == 3)
      return {std::min(operands[0].size,
                       std::max(operands[1].size, operands[2].size)),
              all.mayRound};
    return {operands[0].size, all.mayRound};
  case Role::Multiply: {
    auto scales = [&](unsigned i) {
      return operands[i].mayRound || trial.isConstant(op->getOperand(i));
    };
    return {times(operands[0].size, operands[1].size), scales(0) && scales(1)};
  }
  case Role::Divide:
    return ofQuotient(op, operands[0], operands[1]);
  case Role::Bound:
    return {1, true};
  case Role::Sum:
    return {all.size * termsOf(op, trial), all.mayRound};
  case Role::Explode:
    return {kInfinite};
  case Role::Shrink:
    return {};
  case Role::Other:
    break;
  }
  return {all.size, all.mayRound && producer(op->getResult(0), "Cast")};
}

void Ranges::visit(Operation *op) {
  if (llvm::none_of(op->getResults(), [&](Value v) { return trial.typeOf(v); }))
    return;
  // Sequences pass sizes on as well.
  auto isReal = [&](Value value) {
    Type element = trial.elementOf(value);
    return trial.typeOf(value) && (!element || isa<FloatType>(element));
  };
  auto estimateOf = [&](Value value) {
    if (!estimates.contains(value) && trial.isConstant(value))
      estimates[value] = ofConstant(trial.evaluate(value));
    return estimates.lookup(value);
  };
  if (op->getNumResults() == 1 && trial.isConstant(op->getResult(0)))
    return;
  SmallVector<Estimate> operands;
  for (OpOperand &operand : op->getOpOperands())
    if (isReal(operand.get()) && isData(operand) && !isMask(operand))
      operands.push_back(estimateOf(operand.get()));
  for (Region &region : op->getRegions())
    for (Value yielded : region.front().back().getOperands())
      if (isReal(yielded))
        operands.push_back(estimateOf(yielded));
  if (onnxir::operatorName(op) == "CastLike")
    operands.truncate(isReal(op->getOperand(0)));

  Estimate result = estimate(op, operands);
  for (Value value : op->getResults())
    estimates[value] = result;
  auto isSafe = [&](Estimate e) { return e.mayRound && fits(e.size); };
  Role role = roleOf(op);
  if (role != Role::Product && role <= Role::Bound &&
      beforeProduct.contains(op) && !needDigits.contains(op) &&
      isSafe(result) && llvm::all_of(operands, isSafe))
    allowed.insert(op);
}

} // namespace onnxc
