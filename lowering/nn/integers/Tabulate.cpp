//===- Tabulate.cpp - Functions of one byte become tables -----------------===//
//
// quantize(sigmoid(dequantize(x))) has only 256 different results if x is a
// byte. They are computed at compile time, and the chain becomes table[x].
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_TABULATE
#include "lowering/nn/Passes.h.inc"

namespace {

/// Whether the last bits of the result may differ from target to target.
bool isInexact(MapOp op) {
  Fn fn = op.getFn();
  return (fn >= Fn::Exp && fn <= Fn::Atanh) || fn == Fn::Pow || fn == Fn::Fma;
}

/// A chain of elementwise ops whose only input, besides scalars, is one tensor
/// of bytes.
class Function {
public:
  explicit Function(Builder &builder) : builder(&builder) {}

  /// Adds the ops behind `x` to the chain, as far back as they go. Returns
  /// false if `x` depends on anything but one tensor of bytes.
  bool collect(Value x, int depth = 24) {
    if (x == input || builder->wrap(x).splat() || maps.contains(x))
      return true;
    Function before = *this;
    auto op = x.getDefiningOp<MapOp>();
    auto follow = [&](Value operand) { return collect(operand, depth - 1); };
    if (op && depth > 0 && llvm::all_of(op.getInputs(), follow))
      return maps.insert(x);
    *this = before;
    if (input || !elementTypeOf(x).isInteger(8))
      return false;
    input = x;
    return true;
  }

  bool isWorthATable(bool always) const {
    return input && llvm::any_of(maps, [&](Value x) {
             return always || isInexact(x.getDefiningOp<MapOp>());
           });
  }

  /// The chain's result for each of the 256 bytes.
  Tensor table() const {
    DenseMap<Value, Tensor> known;
    known[input] = cast(builder->arange(256), elementTypeOf(input));
    for (Value x : maps) {
      auto op = x.getDefiningOp<MapOp>();
      Tensors operands;
      for (Value operand : op.getInputs()) {
        Tensor values = known.lookup(operand);
        operands.push_back(
            values ? values
                   : builder->scalar(*builder->wrap(operand).splat(),
                                     elementTypeOf(operand)));
      }
      known[x] = buildMap(op.getFn(), operands, elementTypeOf(x));
    }
    return known[maps.back()];
  }

  Value input;

private:
  Builder *builder;
  SetVector<Value> maps;
};

/// Replaces the result of a `quantize` by a look-up, where that pays.
LogicalResult tabulate(Operation *quantize, bool always) {
  Builder builder(quantize->getLoc(), quantize);
  Function function(builder);
  try {
    if (!function.collect(quantize->getResult(0)) ||
        !function.isWorthATable(always))
      return success();
    Tensor bytes = bitcast(builder.wrap(function.input),
                           builder.getIntegerType(8, /*isSigned=*/false));
    Tensor entries = take(function.table(), bytes, 0);
    // A look-up is quickest alone, a byte at a time.
    markStored(function.input);
    markStored(entries.value());
    quantize->getResult(0).replaceAllUsesWith(entries.value());
    return success();
  } catch (const BuildError &error) {
    return report(quantize->getLoc(), error.problem) << error.message;
  }
}

struct Tabulate : impl::TabulateBase<Tabulate> {
  using TabulateBase::TabulateBase;

  /// Backwards, so that one table takes in a whole chain.
  void runOnOperation() override {
    SmallVector<Operation *> ops = graphOps(getOperation());
    for (Operation *op : llvm::reverse(ops)) {
      if (isMap(op, Fn::Quantize) && !op->use_empty() &&
          failed(tabulate(op, all)))
        return signalPassFailure();
      if (isOpTriviallyDead(op))
        op->erase();
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
