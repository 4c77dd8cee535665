//===- State.cpp - Inputs and outputs that share a buffer -----------------===//

#include "compiler/State.h"

#include "dialects/kernel/Routine.h"
#include "dialects/nn/Interface.h"
#include "dialects/onnx/TypeText.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Diagnostics.h"
#include "support/Suggest.h"

using namespace mlir;

namespace onnxc {

static FailureOr<unsigned> findTensor(ArrayAttr all, StringRef name,
                                      StringRef kind, Location loc) {
  SmallVector<StringRef> known;
  for (unsigned index = 0; all && index < all.size(); ++index) {
    auto attributes = cast<DictionaryAttr>(all[index]);
    if (known.emplace_back(attributes.getAs<StringAttr>(nn::kNameAttr)) != name)
      continue;
    if (attributes.contains(nn::kStateAttr))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is in two --state pairs";
    if (attributes.contains(nn::kDeclaredAttr))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is not a tensor of whole bytes";
    return index;
  }
  return report(loc, Problem::UnknownName)
         << "--state names '" << name << "', but the model has no such " << kind
         << suggest(name, known);
}

/// An axis may differ only if it is a bounded extent of the input: it grows.
static LogicalResult checkPair(const StateOption &state, ShapedType input,
                               ShapedType output, Location loc) {
  nn::Shape before = nn::shapeOf(input), after = nn::shapeOf(output);
  auto refuse = [&](Problem problem) {
    return report(loc, problem)
           << "--state pairs '" << state.input << "', " << typeText(input)
           << ", with '" << state.output << "', " << typeText(output) << ": ";
  };
  if (input.getElementType() != output.getElementType() ||
      before.size() != after.size())
    return refuse(Problem::BadState) << "their types or ranks differ";
  for (auto [axis, old, grown] : llvm::enumerate(before, after)) {
    if (old == grown)
      continue;
    if (dependsOnValues(grown))
      return refuse(Problem::BadState)
             << "axis " << axis << " depends on tensor values";
    if (!old.asSymbol())
      return refuse(Problem::BadState) << "axis " << axis << " differs";
    if (old.range().max >= nn::kUnbounded)
      return refuse(Problem::NeedsBound)
             << "'" << old.pretty() << "' grows, so it needs a bound: --dim "
             << old.pretty() << "=0..MAX";
  }
  return success();
}

/// `state` with `part` written at `start`. As a result of the model this is
/// computed in the caller's buffer, where all else stays as it was.
static nn::Tensor overwrite(nn::Tensor state, nn::Tensor part,
                            nn::ShapeRef start) {
  nn::Shape shape = part.shape(), rows(nn::ShapeRef(shape).drop_back());
  auto copyRow = [&](kernel::RoutineScope &s) {
    nn::Shape index = nn::delinearize(s.item, rows);
    index.push_back(0);
    for (auto [position, offset] : llvm::zip(index, start))
      position += offset;
    nn::Extent first = nn::linearize(index, state.shape());
    s.code.loop(shape.back(), [&](const nn::Extent &i) {
      s.outputs[0].store(first + i,
                         s.inputs[0].load(s.item * shape.back() + i));
    });
  };
  // `state` is not read, but tells this routine from that of another state.
  return kernel::routine(state.builder(), {part, state},
                         state.value().getType(), nn::product(rows),
                         copyRow)[0];
}

/// Gives the axes that grow the room of their bounds. If the output is the
/// input and a bit more, as a cache is, only that bit is ever written.
static void layOutAtBounds(func::FuncOp main, unsigned input, unsigned output) {
  BlockArgument argument = main.getArgument(input);
  OpOperand &result = main.front().getTerminator()->getOpOperand(output);
  nn::Shape before = nn::shapeOf(argument), after = nn::shapeOf(result.get());
  if (before == after)
    return;
  main.setArgAttr(input, nn::kDeclaredAttr, TypeAttr::get(argument.getType()));
  main.setResultAttr(output, nn::kDeclaredAttr,
                     TypeAttr::get(result.get().getType()));
  auto concat = result.get().getDefiningOp<nn::ConcatOp>();
  bool appends = concat && concat.getInputs().size() == 2 &&
                 concat.getInputs()[0] == argument;

  nn::Shape bounds = before, origin(before.size(), 0), steps(before.size(), 1);
  for (auto [bound, grown] : llvm::zip(bounds, after))
    if (bound != grown)
      bound = bound.range().max;
  auto b = nn::Builder(main.getLoc(), main.getContext());
  b.setInsertionPointToStart(&main.front());
  for (auto [grown, bound] : llvm::zip(after, bounds))
    b.requireLessEqual(grown, bound, "the state's new extent and its bound");
  auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  argument.setType(nn::tensorType(bounds, nn::elementTypeOf(argument)));
  nn::Tensor state = b.wrap(argument),
             past = nn::slice(state, origin, before, steps);
  for (OpOperand *use : uses)
    use->set(past.value());

  b.setInsertionPoint(appends ? concat : result.getOwner());
  if (appends) {
    nn::Shape end = origin;
    end[concat.getAxis()] = before[concat.getAxis()];
    state = overwrite(state, b.wrap(concat.getInputs()[1]), end);
    concat.replaceAllUsesWith(nn::slice(state, origin, after, steps).value());
    concat.erase();
    main.setArgAttr(input, nn::kAppendsAttr, b.getUnitAttr());
  } else {
    state = overwrite(state, b.wrap(result.get()), origin);
  }
  result.set(state.value());
  main.setType(b.getFunctionType(main.front().getArgumentTypes(),
                                 result.getOwner()->getOperandTypes()));
}

LogicalResult pairStates(ModuleOp module, ArrayRef<StateOption> states) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  Builder b(module.getContext());
  Location loc = module.getLoc();
  for (const StateOption &state : states) {
    auto input = findTensor(main.getAllArgAttrs(), state.input, "input", loc);
    auto output =
        findTensor(main.getAllResultAttrs(), state.output, "output", loc);
    if (failed(input) || failed(output) ||
        failed(
            checkPair(state, cast<ShapedType>(main.getArgumentTypes()[*input]),
                      cast<ShapedType>(main.getResultTypes()[*output]), loc)))
      return failure();
    main.setArgAttr(*input, nn::kStateAttr, b.getI64IntegerAttr(*output));
    main.setResultAttr(*output, nn::kStateAttr, b.getI64IntegerAttr(*input));
    try {
      layOutAtBounds(main, *input, *output);
    } catch (const nn::BuildError &error) {
      return report(loc, Problem::BadState)
             << "--state " << state.input << "=" << state.output << ": "
             << error.message;
    }
  }
  return success();
}

} // namespace onnxc
