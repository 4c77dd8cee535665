//===- PairStates.cpp - Inputs and outputs that share a buffer ------------===//
//
// With `--state past=present --dim n=0..512`, a cache
//
//   present: [n + 1, 64] = concat(past: [n, 64], row: [1, 64])
//
// becomes one buffer of [512, 64]. `past` and `present` are slices of it, and a
// run writes only `row`. Scatters into a state are done in place likewise. A
// state whose shape stays is merely marked.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Builder.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/States.h"
#include "dialects/onnx/TypeText.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/state/Updates.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "support/Diagnostics.h"
#include "support/Suggest.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_PAIRSTATES
#include "lowering/nn/Passes.h.inc"

namespace {

FailureOr<unsigned> findTensor(ArrayAttr all, StringRef name, StringRef kind,
                               Location loc) {
  SmallVector<StringRef> known;
  for (unsigned index = 0; all && index < all.size(); ++index) {
    auto attributes = cast<DictionaryAttr>(all[index]);
    if (known.emplace_back(attributes.getAs<StringAttr>(kNameAttr)) != name)
      continue;
    if (attributes.contains(kStateAttr))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is in two --state pairs";
    if (attributes.contains(kDeclaredAttr))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is not a tensor of whole bytes";
    return index;
  }
  return report(loc, Problem::UnknownName)
         << "--state names '" << name << "', but the model has no such " << kind
         << suggest(name, known);
}

/// An axis may differ only if it is a bounded extent of the input: it grows.
LogicalResult checkPair(const StateNames &state, Type input, Type output,
                        Location loc) {
  Shape before = shapeOf(input), after = shapeOf(output);
  auto refuse = [&](Problem problem) {
    return report(loc, problem)
           << "--state pairs '" << state.input << "', " << typeText(input)
           << ", with '" << state.output << "', " << typeText(output) << ": ";
  };
  if (getElementTypeOrSelf(input) != getElementTypeOrSelf(output) ||
      before.size() != after.size())
    return refuse(Problem::BadState) << "their types or ranks differ";
  for (auto [axis, old, grown] : llvm::enumerate(before, after)) {
    if (old == grown)
      continue;
    if (dependsOnValues(grown))
      return refuse(Problem::BadState)
             << "axis " << axis
             << " depends on tensor values; if the model is a merged decoder, "
                "compile the one with a past instead";
    if (!old.asSymbol())
      return refuse(Problem::BadState) << "axis " << axis << " differs";
    if (old.range().max >= kUnbounded)
      return refuse(Problem::NeedsBound)
             << "'" << old.pretty()
             << "' grows, so it needs a bound: --context MAX, or --dim "
             << old.pretty() << "=0..MAX";
  }
  return success();
}

void setResult(func::FuncOp main, OpOperand &result, Tensor state) {
  result.set(state.value());
  main.setType(state.builder().getFunctionType(
      main.front().getArgumentTypes(), result.getOwner()->getOperandTypes()));
}

/// A cache is a state of f32 that changes in place.
void halveIfCache(func::FuncOp main, unsigned input, unsigned output) {
  OpOperand &result = main.front().getTerminator()->getOpOperand(output);
  Builder b(main.getLoc(), main.getContext());
  if (Updates updates(main.getArgument(input), result.get());
      updates.areInPlace() && elementTypeOf(result.get()).isF32())
    setResult(main, result, updates.redoAs(b, b.getF16Type()));
}

/// The caller cannot know how far a tensor's values would grow a state. So such
/// a state keeps its shape, which has to be large enough.
void keepShapeIfUnforeseeable(func::FuncOp main, unsigned input,
                              unsigned output) {
  OpOperand &result = main.front().getTerminator()->getOpOperand(output);
  Builder b(main.getLoc(), main.getContext());
  if (Updates updates(main.getArgument(input), result.get());
      updates.makeRoom())
    setResult(main, result,
              updates.redoOn(b.wrap(main.getArgument(input)), /*grows=*/false));
}

/// Lays out each axis that grows at its upper bound. If the output is the
/// input with a bit added or changed, as a cache is, only that bit is written.
void layOutAtBounds(func::FuncOp main, unsigned input, unsigned output) {
  BlockArgument argument = main.getArgument(input);
  OpOperand &result = main.front().getTerminator()->getOpOperand(output);
  Shape before = shapeOf(argument), after = shapeOf(result.get());
  Updates updates(argument, result.get());
  // Some exports return cross-attention's caches as they came.
  if (updates.areInPlace() || result.get() == argument)
    main.setArgAttr(input, kAppendsAttr, UnitAttr::get(main.getContext()));
  if (before == after)
    return;
  main.setArgAttr(input, kDeclaredAttr, TypeAttr::get(argument.getType()));
  main.setResultAttr(output, kDeclaredAttr,
                     TypeAttr::get(result.get().getType()));

  Shape bounds = before, origin(before.size(), 0), steps(before.size(), 1);
  for (auto [bound, grown] : llvm::zip(bounds, after))
    if (bound != grown)
      bound = bound.range().max;
  Builder b(main.getLoc(), main.getContext());
  b.setInsertionPointToStart(&main.front());
  for (auto [grown, bound] : llvm::zip(after, bounds))
    b.requireLessEqual(grown, bound, "the state's new extent and its bound");
  auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  argument.setType(tensorType(bounds, elementTypeOf(argument)));
  Tensor state = b.wrap(argument), past = slice(state, origin, before, steps);
  for (OpOperand *use : uses)
    use->set(past.value());

  if (updates.areInPlace()) {
    state = updates.redoOn(state, /*grows=*/true);
  } else {
    b.setInsertionPoint(result.getOwner());
    Tensor room = b.wrap(EmptyOp::create(b, argument.getType()));
    state = insert(room, b.wrap(result.get()), origin);
  }
  setResult(main, result, state);
}

LogicalResult pair(func::FuncOp main, const StateNames &state,
                   bool halvesCaches, Location loc) {
  auto input = findTensor(main.getAllArgAttrs(), state.input, "input", loc);
  auto output =
      findTensor(main.getAllResultAttrs(), state.output, "output", loc);
  if (failed(input) || failed(output))
    return failure();
  try {
    if (halvesCaches)
      halveIfCache(main, *input, *output);
    keepShapeIfUnforeseeable(main, *input, *output);
    if (failed(checkPair(state, main.getArgumentTypes()[*input],
                         main.getResultTypes()[*output], loc)))
      return failure();
    mlir::Builder b(main.getContext());
    main.setArgAttr(*input, kStateAttr, b.getI64IntegerAttr(*output));
    main.setResultAttr(*output, kStateAttr, b.getI64IntegerAttr(*input));
    layOutAtBounds(main, *input, *output);
    return success();
  } catch (const BuildError &error) {
    return report(loc, Problem::BadState)
           << "--state " << state.input << "=" << state.output << ": "
           << error.message;
  }
}

struct PairStates : impl::PairStatesBase<PairStates> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto main = module.lookupSymbol<func::FuncOp>("main");
    if (!main || inputs.size() != outputs.size()) {
      report(module.getLoc(), Problem::BadState)
          << "this needs a @main, and as many inputs as outputs";
      return signalPassFailure();
    }
    for (const StateNames &state : stateNames(main, inputs, outputs, automatic))
      if (failed(pair(main, state, halvesCaches, module.getLoc())))
        return signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
