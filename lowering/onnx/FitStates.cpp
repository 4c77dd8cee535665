//===- FitStates.cpp - The extents of a decoder's caches ------------------===//
//
// An exporter may leave every extent of every cache open:
//
//     ids:    [batch, new]           mask:   [batch, total]
//     past.0: [b0, 3, length0, d0]   past.1: [b1, 3, length1, d1]
//
// A trial lowering shows that b0 and b1 must equal batch, that d0 and d1 must
// be 64, and that both lengths grow by `new`. With `--state auto --context 512`
// the inputs become
//
//     ids:    [batch, new <= 512]    mask:   [batch, total <= 512]
//     past.0 and past.1: [batch, 3, length0 <= 512, 64]
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/NN.h"
#include "dialects/nn/States.h"
#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"
#include "support/Diagnostics.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/IntEqClasses.h"

#include <map>

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_FITSTATES
#include "lowering/onnx/Passes.h.inc"

namespace {

using nn::Extent;
using nn::Shape;

Shape shapeIfRanked(Type type) {
  return isa_and_present<RankedTensorType>(type) ? nn::shapeOf(type) : Shape();
}

Shape symbolsOf(const Extent &extent) {
  Shape symbols;
  extent.collectSymbols(symbols);
  return symbols;
}

/// The dynamic extents of a model's inputs, which can be joined and narrowed.
/// Other extents, such as constants, are ignored.
class Dims {
public:
  explicit Dims(func::FuncOp main) : main(main) {
    for (Type type : main.getArgumentTypes())
      for (const Extent &extent : shapeIfRanked(type))
        if (extent.asSymbol() && !indexOf(extent)) {
          symbols.push_back(extent);
          ranges.push_back(extent.range());
        }
    equal.grow(symbols.size());
  }

  void join(const Extent &a, const Extent &b) {
    if (auto first = indexOf(a), second = indexOf(b); first && second)
      equal.join(*first, *second);
  }
  void narrow(const Extent &symbol, symbolic::Interval range) {
    if (auto index = indexOf(symbol))
      ranges[*index] = overlap(ranges[*index], range);
  }

  /// Rewrites the model's types. Joined dims take the name of the first.
  LogicalResult apply() {
    for (auto [index, range] : llvm::enumerate(ranges)) {
      unsigned first = equal.findLeader(index);
      ranges[first] = overlap(ranges[first], range);
      if (ranges[first].min > ranges[first].max)
        return report(main.getLoc(), Problem::BadState)
               << "no size of '" << symbols[index].pretty()
               << "' suits all the caches, --dim and --context";
    }
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](RankedTensorType type) -> Type {
      if (!type.getEncoding())
        return type;
      Shape shape = nn::shapeOf(type);
      for (Extent &extent : shape)
        extent = settled(extent);
      return nn::tensorType(shape, type.getElementType());
    });
    replacer.recursivelyReplaceElementsIn(main, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    return success();
  }

private:
  static symbolic::Interval overlap(symbolic::Interval a,
                                    symbolic::Interval b) {
    return {std::max(a.min, b.min), std::min(a.max, b.max)};
  }
  std::optional<unsigned> indexOf(const Extent &extent) const {
    const Extent *found = llvm::find(symbols, extent);
    return found == symbols.end() ? std::nullopt
                                  : std::optional(found - symbols.begin());
  }
  Extent settled(const Extent &extent) const {
    std::optional<unsigned> index = indexOf(extent);
    if (!index)
      return extent;
    unsigned first = equal.findLeader(*index);
    auto [min, max] = ranges[first];
    return min == max
               ? min
               : Extent::symbol(symbols[first].asSymbol()->name, min, max);
  }

  func::FuncOp main;
  Shape symbols;
  SmallVector<symbolic::Interval> ranges;
  llvm::IntEqClasses equal;
};

/// A dynamic axis of a state's input, and its extent in the output.
struct Axis {
  Extent before, after;
};

/// What a trial lowering shows of a model's states.
class Decoder {
public:
  Decoder(func::FuncOp main, ArrayRef<nn::StateNames> states)
      : trial(main), margins(trial.margins()) {
    auto names = nn::tensorNames(main.getAllArgAttrs()),
         outputs = nn::tensorNames(main.getAllResultAttrs());
    for (auto [name, type] : llvm::zip(names, main.getArgumentTypes()))
      for (const Extent &extent :
           inputs.emplace_back(name, shapeIfRanked(type)).second)
        if (nn::isNamedAsState(name))
          extent.collectSymbols(cacheDims);
    for (const nn::StateNames &state : states) {
      size_t input = llvm::find(names, state.input) - names.begin(),
             output = llvm::find(outputs, state.output) - outputs.begin();
      // nn-pair-states reports unknown names, and shapes that do not fit.
      if (input < names.size() && output < outputs.size())
        addAxes(main.getArgument(input),
                main.front().back().getOperand(output));
    }
  }

  bool isValid() const { return trial.succeeded(); }

  /// Pins and joins the dims of the caches as the model's checks demand. A
  /// check of `a == b` is a pair of margins, `a - b` and `b - a`.
  void followChecks(Dims &dims) const {
    for (const Extent &margin : margins) {
      Shape symbols = symbolsOf(margin);
      if (!llvm::any_of(symbols, [&](auto &s) { return isSteady(s); }) ||
          !llvm::is_contained(margins, -margin))
        continue;
      if (auto size = (symbols[0] - margin).constant())
        dims.narrow(symbols[0], {*size, *size});
      else if (symbols.size() == 2 && margin == symbols[0] - symbols[1])
        dims.join(symbols[0], symbols[1]);
    }
  }

  /// Caches that start empty and grow by the same formula are equally long.
  void joinLengths(Dims &dims) const {
    std::map<std::string, Extent> firstWithFormula;
    for (const Axis &axis : growing) {
      Extent formula = symbolic::substitute(axis.after, axis.before,
                                            Extent::symbol("%past"));
      dims.join(
          axis.before,
          firstWithFormula.emplace(formula.str(), axis.before).first->second);
    }
  }

  /// Caches of one rank hold the same batch. Those whose names differ only in
  /// the layer's number also hold the same encoder's positions.
  void joinLayers(Dims &dims) const {
    auto joinSteady = [&](const Extent &a, const Extent &b) {
      if (isSteady(a) && isSteady(b))
        dims.join(a, b);
    };
    std::map<size_t, Extent> batchOfRank;
    llvm::StringMap<Shape> firstOfKind;
    for (auto [name, shape] : inputs) {
      if (!nn::isNamedAsState(name) || shape.size() < 2)
        continue;
      if (shape.size() > 2)
        joinSteady(shape[0],
                   batchOfRank.emplace(shape.size(), shape[0]).first->second);
      std::string kind = name.str();
      llvm::erase_if(kind, llvm::isDigit);
      const Shape &first = firstOfKind.try_emplace(kind, shape).first->second;
      if (shape.size() == first.size())
        for (auto [ours, theirs] : llvm::zip(shape, first))
          joinSteady(ours, theirs);
    }
  }

  /// Bounds the caches' lengths, the tokens that a run adds to them, and what
  /// is compared with those lengths, such as a mask's.
  void bound(Dims &dims, int64_t context) const {
    for (const Axis &axis : growing) {
      dims.narrow(axis.before, {0, context});
      for (const Extent &added : symbolsOf(axis.after))
        if (!isLength(added) && !isSteady(added))
          dims.narrow(added, {1, context});
    }
    for (auto [name, shape] : inputs)
      if (shape.size() >= 2 &&
          (name.ends_with("input_ids") || name == "inputs_embeds"))
        dims.narrow(shape[1], {1, context});
    for (const Extent &margin : margins) {
      Shape symbols = symbolsOf(margin);
      bool isLinear =
          !margin.isConstant() && margin.terms()[0].factors.size() == 1;
      if (isLinear &&
          llvm::any_of(symbols, [&](auto &s) { return isLength(s); }))
        for (const Extent &symbol : symbols)
          if (!isSteady(symbol))
            dims.narrow(symbol, {0, context});
    }
  }

private:
  void addAxes(Value input, Value output) {
    Shape before = shapeIfRanked(input.getType()),
          after = shapeIfRanked(trial.typeOf(output));
    for (auto [old, grown] : llvm::zip(before, after))
      if (old.asSymbol() && old != grown && !isCheckedEqual(old, grown))
        growing.push_back({old, grown});
  }
  bool isCheckedEqual(const Extent &a, const Extent &b) const {
    return (b.isConstant() || b.asSymbol()) &&
           llvm::is_contained(margins, a - b) &&
           llvm::is_contained(margins, b - a);
  }
  bool isLength(const Extent &symbol) const {
    return llvm::any_of(
        growing, [&](const Axis &axis) { return axis.before == symbol; });
  }
  /// Whether it is a dim of a cache that does not grow, such as the batch.
  bool isSteady(const Extent &symbol) const {
    return llvm::is_contained(cacheDims, symbol) && !isLength(symbol);
  }

  lowering::Trial trial;
  Shape margins, cacheDims;
  SmallVector<std::pair<StringRef, Shape>, 0> inputs;
  SmallVector<Axis> growing;
};

struct FitStates : impl::FitStatesBase<FitStates> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    lowering::Trial::addDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp main = mainOf(getOperation());
    if (main && failed(fit(main)))
      signalPassFailure();
  }

  LogicalResult fit(func::FuncOp main) {
    auto states = nn::stateNames(main, inputs, outputs, automatic);
    if (automatic && states.empty())
      return report(main.getLoc(), Problem::BadState)
             << "--state auto finds no input and output with names such as "
                "'past.0.key' and 'present.0.key'; name them with --state "
                "IN=OUT, or export the model with its cache";
    if (states.empty())
      return report(main.getLoc(), Problem::BadOption)
             << "--context bounds the states that grow, and there are none; "
                "add --state auto";
    Decoder decoder(main, states);
    if (!decoder.isValid()) // Lowering will say why.
      return success();
    Dims dims(main);
    if (automatic) {
      decoder.followChecks(dims);
      decoder.joinLengths(dims);
      decoder.joinLayers(dims);
    }
    if (context)
      decoder.bound(dims, context);
    return dims.apply();
  }
};

} // namespace
} // namespace onnxc
