//===- Verifiers.cpp - What makes an nn op well formed --------------------===//
//
// Extents that merely might differ pass: run-time checks cover those.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/NN.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace onnxc::nn;

static bool mayEqual(const Extent &a, const Extent &b) {
  return a == b || !provesDifferent(a, b);
}

static bool mayEqual(ShapeRef a, ShapeRef b) {
  return llvm::equal(a, b, [](auto &x, auto &y) { return mayEqual(x, y); });
}

static size_t rankOf(Value tensor) { return shapeOf(tensor).size(); }

static LogicalResult expect(Operation *op, bool holds, StringRef what) {
  return holds ? success() : op->emitOpError("needs ") << what;
}

/// The result is like the first operand in element type and rank. The sums of a
/// product may be wider.
static LogicalResult verifyLikeInput(Operation *op) {
  Value input = op->getOperand(0), result = op->getResult(0);
  bool widens =
      isa<MatmulOp, ConvOp>(op) &&
      byteWidth(elementTypeOf(input)) < byteWidth(elementTypeOf(result));
  return expect(op,
                (widens || elementTypeOf(input) == elementTypeOf(result)) &&
                    rankOf(input) == rankOf(result),
                "a result of its input's rank and element type");
}

/// The same, and `holds` is asked about the two shapes.
static LogicalResult verifyShapes(Operation *op, StringRef what,
                                  function_ref<bool(Shape, Shape)> holds) {
  if (failed(verifyLikeInput(op)))
    return failure();
  return expect(
      op, holds(shapeOf(op->getOperand(0)), shapeOf(op->getResult(0))), what);
}

LogicalResult NNDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name != kStoredAttr && name != kRecomputedAttr)
    return success();
  bool fits = name == kStoredAttr ? op->getNumResults() != 0 : isElemental(op);
  if (!fits || !isa<UnitAttr>(attribute.getValue()))
    return op->emitOpError("cannot take this ") << name;
  return success();
}

LogicalResult PackingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  WeightLayout layout, int64_t panel,
                                  int64_t group, int64_t edge) {
  if (panel < 1 || group < 1)
    return emitError() << "a panel and a group hold at least one element";
  if (layout == WeightLayout::Winograd ? edge < 2 : edge != 0)
    return emitError() << "just Winograd's packing has an edge, of at least 2";
  return success();
}

LogicalResult ExtentsOp::verify() {
  return expect(*this,
                product(shapeOf(getType())) == int64_t(getValues().size()),
                "one value per element");
}

LogicalResult IotaOp::verify() {
  return expect(*this, getAxis() < rankOf(*this), "an axis of its result");
}

LogicalResult MapOp::verify() {
  if (failed(expect(*this, getInputs().size() == arity(getFn()),
                    "as many operands as its function takes")))
    return failure();
  auto fits = [&](Type input) { return shapeOf(input) == shapeOf(getType()); };
  return expect(*this, llvm::all_of(getOperandTypes(), fits),
                "operands of its result's shape");
}

LogicalResult BroadcastOp::verify() {
  return verifyShapes(*this, "extents that stay or are 1",
                      [](auto in, auto out) {
                        return llvm::equal(in, out, [](auto &from, auto &to) {
                          return mayEqual(from, to) || mayEqual(from, 1);
                        });
                      });
}

LogicalResult ReshapeOp::verify() {
  return expect(
      *this,
      mayEqual(product(shapeOf(getInput())), product(shapeOf(getType()))),
      "as many elements as its input has");
}

LogicalResult TransposeOp::verify() {
  return verifyShapes(
      *this, "a permutation of its input's axes", [&](auto in, auto out) {
        return getOrder().size() == in.size() &&
               isPermutationVector(getOrder()) &&
               ShapeRef(applyPermutation(in, getOrder())) == ShapeRef(out);
      });
}

LogicalResult SliceOp::verify() {
  return verifyShapes(*this, "a start and a step per axis", [&](auto in, auto) {
    return getStarts().size() == in.size() && getSteps().size() == in.size();
  });
}

/// Whether `out` is `in`, but for the extent of its first axis other than 1.
static bool differsOnlyInLength(ShapeRef in, ShapeRef out) {
  while (!in.empty() && in.front() == 1 && out.front() == 1) {
    in = in.drop_front();
    out = out.drop_front();
  }
  return in.empty() || in.drop_front() == out.drop_front();
}

LogicalResult InsertOp::verify() {
  return verifyShapes(
      *this, "its input's shape, and a start and a step per axis of the part",
      [&](Shape in, Shape out) {
        return llvm::all_equal({in.size(), out.size(), rankOf(getPart()),
                                getStarts().size(), getSteps().size()}) &&
               differsOnlyInLength(in, out);
      });
}

LogicalResult PadOp::verify() {
  return verifyShapes(
      *this, "an amount per axis and a scalar fill", [&](auto in, auto) {
        return getLow().size() == in.size() && rankOf(getFill()) == 0;
      });
}

LogicalResult ConcatOp::verify() {
  Shape shape = shapeOf(getType());
  Extent total = 0;
  for (Value input : getInputs()) {
    Shape part = shapeOf(input);
    if (getAxis() >= shape.size() || part.size() != shape.size())
      return expect(*this, false, "inputs of its result's rank");
    total += part[getAxis()];
  }
  return expect(*this, !getInputs().empty() && total == shape[getAxis()],
                "inputs that add up to its result");
}

static LogicalResult verifyIndexing(Operation *op, Value table, Value domain,
                                    ValueRange indices,
                                    ArrayRef<int64_t> axes) {
  auto isAxis = [&](int64_t axis) {
    return axis >= -1 && axis < int64_t(rankOf(domain));
  };
  auto spansDomain = [&](Value index) {
    return shapeOf(index) == shapeOf(domain);
  };
  return expect(op,
                axes.size() == rankOf(table) && llvm::all_of(axes, isAxis) &&
                    size_t(llvm::count(axes, -1)) == indices.size() &&
                    llvm::all_of(indices, spansDomain),
                "an axis or a full index tensor for each axis of its input");
}

LogicalResult GatherOp::verify() {
  return verifyIndexing(*this, getInput(), *this, getIndices(), getAxes());
}

LogicalResult ScatterOp::verify() {
  return verifyIndexing(*this, getInput(), getUpdates(), getIndices(),
                        getAxes());
}

LogicalResult ReduceOp::verify() {
  return verifyShapes(*this, "an extent of 1 on just the reduced axes",
                      [&](auto in, auto out) {
                        for (int64_t axis : getAxes()) {
                          if (size_t(axis) >= in.size())
                            return false;
                          in[axis] = 1;
                        }
                        return in == out;
                      });
}

static LogicalResult verifyRowwise(Operation *op) {
  return verifyShapes(
      op, "a last axis, and its input's shape",
      [](auto in, auto out) { return !in.empty() && in == out; });
}

LogicalResult SoftmaxOp::verify() { return verifyRowwise(*this); }
LogicalResult NormalizeOp::verify() { return verifyRowwise(*this); }

/// The shape of a `depth` by `columns` matrix with `packing`, which may be
/// null.
static Shape packedShape(PackingAttr packing, const Extent &depth,
                         const Extent &columns) {
  if (!packing)
    return {depth, columns};
  if (packing.getLayout() == WeightLayout::Transposed)
    return {columns, depth};
  return {ceilDiv(columns, packing.getPanel()),
          floorDiv(depth, packing.getGroup()),
          packing.getPanel() * packing.getGroup()};
}

LogicalResult MatmulOp::verify() {
  return verifyShapes(
      *this, "[..., M, K] and [..., K, N]", [&](Shape in, Shape out) {
        if (in.size() < 2)
          return false;
        if (getPacking() && getPacking()->getLayout() == WeightLayout::Blocks)
          return in.size() == 2 && in[0] == out[0] &&
                 llvm::is_contained({2U, 3U}, getParameters().size());
        Shape weights(ShapeRef(in).drop_back(2));
        weights.append(packedShape(getPackingAttr(), in.back(), out.back()));
        return mayEqual(weights, shapeOf(getWeights())) &&
               getParameters().empty() &&
               ShapeRef(in).drop_back() == ShapeRef(out).drop_back();
      });
}

LogicalResult AttentionOp::verify() {
  auto hasFourAxes = [](Value tensor) { return rankOf(tensor) == 4; };
  return expect(*this,
                llvm::all_of(getOperands(), hasFourAxes) &&
                    rankOf(*this) == (getPartial() ? 5 : 4),
                "four axes in each tensor, and one more for any pieces");
}

template <typename Op>
static LogicalResult verifyWindow(Op op) {
  return verifyShapes(op, "a size, stride, dilation and pad per spatial axis",
                      [&](Shape in, Shape) {
                        return llvm::all_equal(
                            {in.size() - 2, op.getWindow().size(),
                             op.getStrides().size(), op.getDilations().size(),
                             op.getLow().size()});
                      });
}

LogicalResult ConvOp::verify() {
  if (failed(expect(*this, getFallback().size() == (isWinograd() ? 2 : 0),
                    "two fallback tensors with winograd, and else none")))
    return failure();
  return verifyWindow(*this);
}

LogicalResult PoolOp::verify() { return verifyWindow(*this); }

LogicalResult BindOp::verify() {
  auto isSymbol = [](const Extent &extent) { return extent.asSymbol(); };
  return expect(*this,
                product(shapeOf(getInput())) == int64_t(getSymbols().size()) &&
                    llvm::all_of(getSymbols(), isSymbol),
                "one symbol per element");
}

static LogicalResult verifyYield(Operation *op, Region &region) {
  Operation *yield = region.front().getTerminator();
  return expect(
      op, isa<YieldOp>(yield) && yield->getNumOperands() == op->getNumResults(),
      "a yield of one value per result");
}

static LogicalResult verifyVariants(Operation *op, size_t configs) {
  SmallVector<VariantAttr> variants = variantsOf(op);
  for (auto [i, variant] : llvm::enumerate(variants))
    if (failed(expect(op, !variant.getWhen() == (i + 1 == variants.size()),
                      "a condition on each variant but the last")) ||
        failed(expect(op, variant.getConfigs().size() == configs,
                      "a configuration per anchor in each variant")))
      return failure();
  return success();
}

LogicalResult RoutineOp::verify() { return verifyVariants(*this, 1); }

LogicalResult KernelOp::verifyRegions() {
  if (failed(expect(*this, getBody()->getArgumentTypes() == getOperandTypes(),
                    "a block argument for each operand")))
    return failure();
  size_t anchors =
      llvm::count_if(llvm::make_pointer_range(*getBody()), isAnchor);
  if (failed(verifyVariants(*this, std::max<size_t>(anchors, 1))) ||
      failed(verifyYield(*this, getRegion())))
    return failure();
  for (ScatterOp scatter : getOps<ScatterOp>())
    if (failed(expect(*this, isa<BlockArgument>(scatter.getInput()),
                      "a scatter to write into an input")))
      return failure();
  Value whole =
      getNumResults() ? getBody()->getTerminator()->getOperand(0) : nullptr;
  int64_t inserts = llvm::range_size(getOps<InsertOp>());
  for (; inserts > 0 && whole && whole.getDefiningOp<InsertOp>(); --inserts)
    whole = whole.getDefiningOp<InsertOp>().getInput();
  bool endsInInput = isa_and_present<BlockArgument>(whole);
  return expect(*this,
                inserts == 0 && (getOps<InsertOp>().empty() || endsInInput),
                "any inserts to lead from an input to its first result");
}

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(verifyYield(*this, getThenRegion())) &&
                 succeeded(verifyYield(*this, getElseRegion())));
}

LogicalResult LoopOp::verifyRegions() {
  if (failed(expect(*this, getBody()->getNumArguments() == getNumOperands(),
                    "a block argument for each operand")))
    return failure();
  return verifyYield(*this, getRegion());
}
