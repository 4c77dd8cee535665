//===- BuildControlFlow.cpp - Branches and loops --------------------------===//

#include "dialects/nn/BuilderSupport.h"

using namespace mlir;

namespace onnxc::nn {

/// Builds a region that belongs to no op yet, and returns what it yields.
static Tensors fill(Builder &builder, Region &region, TypeRange arguments,
                    function_ref<Tensors(TensorsRef)> body) {
  OpBuilder::InsertionGuard guard(builder);
  Location loc = builder.getLoc();
  Block *block = builder.createBlock(
      &region, {}, arguments, SmallVector<Location>(arguments.size(), loc));
  Tensors wrapped;
  for (Value argument : block->getArguments())
    wrapped.push_back(builder.wrap(argument));
  Tensors results = body(wrapped);
  builder.setLoc(loc);
  YieldOp::create(builder, valuesOf(results));
  return results;
}

/// `type`, with a new symbol for each extent in which `other` differs.
static Type join(Builder &builder, Type type, Tensor other, Shape &binds) {
  Shape shape = shapeOf(type);
  if (int64_t(shape.size()) != other.rank())
    fail(Problem::DynamicRank, "a value has the shape " + pretty(shape) +
                                   " or " + pretty(other.shape()) +
                                   ", depending on run-time values");
  Type element = llvm::cast<ShapedType>(type).getElementType();
  if (element != other.elementType())
    fail(Problem::TypeMismatch, "a value has the type " + toString(element) +
                                    " or " + toString(other.elementType()));
  for (auto [extent, alternative] : llvm::zip(shape, other.shape()))
    if (extent != alternative && !llvm::is_contained(binds, extent))
      extent = binds.emplace_back(Extent::symbol(builder.freshName()));
  return tensorType(shape, element);
}

static Tensors resultsOf(Builder &builder, Operation *op) {
  return llvm::map_to_vector<4>(
      op->getResults(), [&](Value result) { return builder.wrap(result); });
}

Tensors Builder::ifElse(Tensor condition, function_ref<Tensors()> onTrue,
                        function_ref<Tensors()> onFalse) {
  condition = scalar(condition, getI1Type());
  if (std::optional<double> known = condition.splat())
    return *known != 0 ? onTrue() : onFalse();

  Region thenRegion, elseRegion;
  Tensors first = fill(*this, thenRegion, {}, [&](auto) { return onTrue(); });
  Tensors second = fill(*this, elseRegion, {}, [&](auto) { return onFalse(); });
  if (first.size() != second.size())
    fail(Problem::MalformedGraph, "the branches give " + Twine(first.size()) +
                                      " and " + Twine(second.size()) +
                                      " results");
  Shape binds;
  SmallVector<Type> types;
  for (auto [a, b] : llvm::zip(first, second))
    types.push_back(join(*this, a.value().getType(), b, binds));
  auto op = IfOp::create(*this, types, condition.value(), binds);
  op.getThenRegion().takeBody(thenRegion);
  op.getElseRegion().takeBody(elseRegion);
  return resultsOf(*this, op);
}

Tensors Builder::loop(const Extent &trips, TensorsRef inits, LoopBody body,
                      bool conditional) {
  int64_t firstInnerSymbol = symbolCount;
  Extent counter = Extent::counter(freshName(), trips);
  SmallVector<Value> operands = valuesOf(inits);
  SmallVector<Type> types(ValueRange(operands).getTypes());
  Shape binds;
  Tensors yielded;
  std::unique_ptr<Region> region;
  // Each round frees at least one more extent, so this ends.
  for (size_t known = -1; std::exchange(known, binds.size()) != binds.size();) {
    region = std::make_unique<Region>();
    yielded = fill(*this, *region, types,
                   [&](TensorsRef carried) { return body(counter, carried); });
    if (yielded.size() < inits.size())
      fail(Problem::MalformedGraph, "the loop's body gives too few results");
    for (auto [type, next] : llvm::zip(types, yielded))
      type = join(*this, type, next, binds);
  }

  auto isInner = [&](const Atom &symbol) {
    StringRef name = symbol.name;
    int64_t number = 0;
    return name.consume_front("$") && !name.getAsInteger(10, number) &&
           number >= firstInnerSymbol;
  };
  auto bindNew = [&] {
    return binds.emplace_back(Extent::symbol(freshName()));
  };
  std::optional<Extent> length;
  for (Tensor element : llvm::drop_begin(yielded, inits.size())) {
    if (!length)
      length = conditional ? bindNew() : trips;
    Shape shape = {*length};
    for (const Extent &extent : element.shape())
      shape.push_back(extent.anySymbol(isInner) ? bindNew() : extent);
    types.push_back(checkedType(*this, shape, element.elementType()));
  }
  auto op = LoopOp::create(*this, types, operands, counter, trips, binds,
                           conditional);
  op.getRegion().takeBody(*region);
  return resultsOf(*this, op);
}

} // namespace onnxc::nn
