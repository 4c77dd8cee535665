//===- Tables.cpp - Functions of one byte, as tables ----------------------===//
//
// Approximations and fused multiply-adds differ from target to target in their
// last bits. That shows only in a result that is close to a tie, so most
// functions keep their vector code, which is quicker than a look-up.
//
//===----------------------------------------------------------------------===//

#include "lowering/nn/Tables.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {
namespace {

/// In steps: ten units in the last place of the highest level.
constexpr double kCloseToTie = 3e-4;

/// Evaluates maps for all 256 levels of their one input.
struct Function {
  Tensor at(Tensor x, int depth = 8) {
    Builder &builder = x.builder();
    if (std::optional<double> value = x.splat())
      return builder.scalar(*value, x.elementType());
    auto op = x.value().getDefiningOp<MapOp>();
    if (!op || depth == 0 || op.getFn() == Fn::Quantize)
      return {};
    Tensors operands = llvm::map_to_vector<4>(
        op.getInputs(), [&](Value input) { return builder.wrap(input); });
    if (op.getFn() == Fn::Dequantize) {
      Tensor levels = operands.pop_back_val();
      if (!levels.elementType().isInteger(8) ||
          (input && input.value() != levels.value()))
        return {};
      input = levels;
    }
    for (Tensor &operand : operands)
      if (!(operand = at(operand, depth - 1)))
        return {};
    if (op.getFn() == Fn::Dequantize)
      operands.push_back(cast(builder.arange(256), input.elementType()));
    mayDiffer |= dependsOnTarget(op);
    return buildMap(op.getFn(), operands, x.elementType());
  }

  static bool dependsOnTarget(MapOp op) {
    Fn fn = op.getFn();
    if (fn != Fn::Add && fn != Fn::Sub)
      return (fn >= Fn::Exp && fn <= Fn::Atanh) || fn == Fn::Pow;
    return llvm::any_of(op.getInputs(), [](Value term) {
      return isMap(term.getDefiningOp(), Fn::Mul);
    });
  }

  Tensor input;
  bool mayDiffer = false;
};

} // namespace

Tensor tabulate(Tensor x, Tensor scale, Tensor zero) {
  Function function;
  Tensor values = function.at(x);
  if (!values || !function.mayDiffer || !function.input ||
      !zero.elementType().isInteger(8))
    return {};
  std::optional<double> step = scale.splat(), offset = zero.splat();
  std::optional<SmallVector<double>> known = values.floats();
  auto isCloseToTie = [&](double value) {
    double steps = value / *step;
    return std::abs(steps) < 256 &&
           std::abs(steps - std::floor(steps) - 0.5) < kCloseToTie;
  };
  if (!step || !offset || !known || llvm::none_of(*known, isCloseToTie))
    return {};
  Builder &builder = x.builder();
  Tensor table = quantize(values, builder.scalar(*step, x.elementType()),
                          builder.scalar(*offset, zero.elementType()));
  return take(table, bitcast(function.input, builder.getIntegerType(8, false)),
              0);
}

} // namespace onnxc::nn
