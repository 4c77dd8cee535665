//===- State.cpp - Inputs and outputs that share a buffer -----------------===//

#include "compiler/State.h"

#include "dialects/nn/NN.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {

static constexpr StringLiteral stateAttr = "nn.state";

static FailureOr<unsigned> findTensor(ArrayAttr all, StringRef name,
                                      StringRef kind, Location loc) {
  for (unsigned index = 0; all && index < all.size(); ++index) {
    auto attributes = cast<DictionaryAttr>(all[index]);
    if (attributes.getAs<StringAttr>(nn::kNameAttr) != name)
      continue;
    if (attributes.contains(stateAttr))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is in two --state pairs";
    if (attributes.contains("nn.declared"))
      return report(loc, Problem::BadState)
             << kind << " '" << name << "' is not a tensor of whole bytes";
    return index;
  }
  return report(loc, Problem::UnknownName)
         << "--state names '" << name << "', but the model has no such "
         << kind;
}

/// An axis may differ only if it is a bounded extent of the input: it grows.
static LogicalResult checkPair(const StateOption &state, ShapedType input,
                               ShapedType output, Location loc) {
  nn::Shape before = nn::shapeOf(input), after = nn::shapeOf(output);
  auto refuse = [&](Problem problem) {
    return report(loc, problem)
           << "--state pairs '" << state.input << "', "
           << input.getElementType() << nn::pretty(before) << ", with '"
           << state.output << "', " << output.getElementType()
           << nn::pretty(after) << ": ";
  };
  if (input.getElementType() != output.getElementType() ||
      before.size() != after.size())
    return refuse(Problem::BadState) << "their types or ranks differ";
  for (auto [axis, old, grown] : llvm::enumerate(before, after)) {
    if (old == grown)
      continue;
    if (!old.asSymbol())
      return refuse(Problem::BadState) << "axis " << axis << " differs";
    if (old.range().max >= nn::kUnbounded)
      return refuse(Problem::NeedsBound)
             << "'" << old.pretty() << "' grows, so it needs a bound";
  }
  return success();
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
    main.setArgAttr(*input, stateAttr, b.getI64IntegerAttr(*output));
    main.setResultAttr(*output, stateAttr, b.getI64IntegerAttr(*input));
  }
  return success();
}

} // namespace onnxc
