//===- HoistProducts.cpp - One product for all trips ----------------------===//
//
// A recurrent cell that is written as a loop multiplies one step of its input
// by the same weights on each trip. That reads all the weights for a row or
// two. One product before the loop reads them once, and runs at full speed:
//
//     for t:                               products = x @ w
//       h = f(x[t] @ w + h @ r)    becomes for t:
//                                            h = f(products[t] + h @ r)
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_HOISTPRODUCTS
#include "lowering/nn/Passes.h.inc"

namespace {

bool isInvariant(Value value, LoopOp loop) {
  return !loop.getRegion().isAncestor(value.getParentRegion());
}

/// Whether `index` is computed from the trip's number alone, or from a carried
/// value that counts the trips. An index that depends on data, such as the last
/// token, may pick only a few rows of a huge table.
bool followsTrips(Value index, LoopOp loop) {
  constexpr size_t kMostOps = 32;
  SetVector<Value> sources;
  sources.insert(index);
  bool counts = false;
  for (size_t i = 0; i < sources.size() && i < kMostOps; ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isInvariant(sources[i], loop) || isa_and_present<ConstantOp>(op))
      continue;
    if (auto carried = dyn_cast<BlockArgument>(sources[i])) {
      counts = true;
      sources.insert(
          loop.getBody()->getTerminator()->getOperand(carried.getArgNumber()));
    } else if (auto extents = dyn_cast<ExtentsOp>(op)) {
      counts |= llvm::any_of(extents.getValues(), [&](const Extent &value) {
        return value.uses(loop.getCounter());
      });
    } else if (isView(op) || isa<MapOp>(op)) {
      sources.insert_range(op->getOperands());
    } else {
      return false;
    }
  }
  return counts && sources.size() <= kMostOps;
}

/// Whether `op` takes whole rows of its input, and others on each trip.
bool picksRowsByTrip(Builder &builder, Operation *op, LoopOp loop) {
  if (!isa_and_present<SliceOp, GatherOp>(op))
    return false;
  Shape input = shapeOf(op->getOperand(0)), result = shapeOf(op->getResult(0));
  if (input.size() < 2 || result.empty() || input.back() != result.back())
    return false;
  if (auto slice = dyn_cast<SliceOp>(op))
    return slice.getSteps().back() == 1 && slice.getStarts().back() == 0 &&
           llvm::any_of(slice.getStarts(), [&](const Extent &start) {
             return start.uses(loop.getCounter());
           });
  auto gather = llvm::cast<GatherOp>(op);
  return gather.getAxes().back() == std::ssize(result) - 1 &&
         llvm::count(gather.getAxes(), gather.getAxes().back()) == 1 &&
         gather.getIndices().size() == 1 &&
         unbroadcast(builder.wrap(gather.getIndices()[0])).dim(-1) == 1 &&
         followsTrips(gather.getIndices()[0], loop);
}

/// The rows of `x` that `picker` takes of its input.
Tensor pickLike(Operation *picker, Tensor x) {
  Shape shape = shapeOf(picker->getResult(0));
  shape.back() = x.dim(-1);
  if (auto op = dyn_cast<SliceOp>(picker))
    return slice(x, op.getStarts(), shape, op.getSteps());
  auto op = llvm::cast<GatherOp>(picker);
  return gather(x, unbroadcast(x.builder().wrap(op.getIndices()[0])),
                op.getAxes(), shape);
}

Tensor hoist(Builder &builder, Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  auto loop = dyn_cast<LoopOp>(op->getParentOp());
  if (!product || !loop || shapeOf(product.getWeights()).size() != 2 ||
      !isa<FloatType>(elementTypeOf(product)) ||
      !isInvariant(product.getWeights(), loop))
    return {};
  Operation *picker = product.getInput().getDefiningOp();
  if (isa_and_present<ReshapeOp>(picker))
    picker = picker->getOperand(0).getDefiningOp();
  if (!picksRowsByTrip(builder, picker, loop) || picker->getParentOp() != loop)
    return {};
  Tensor rows = builder.wrap(picker->getOperand(0)),
         weights = builder.wrap(product.getWeights());
  if (!isInvariant(rows.value(), loop) || rows.dim(-1) != weights.dim(0) ||
      isKnownEarly(rows.value()))
    return {};
  // The products of all trips are held at once, so they must not dwarf the
  // input.
  constexpr int64_t kMostGrowth = 32;
  if (!provesLessEqual(weights.dim(1), weights.dim(0) * kMostGrowth))
    return {};
  builder.setInsertionPoint(loop);
  Tensor all = matmul(rows, weights);
  builder.setInsertionPoint(op);
  return pickLike(picker, all);
}

struct HoistProducts : impl::HoistProductsBase<HoistProducts> {
  void runOnOperation() override {
    if (failed(rewriteGraph(getOperation(), hoist)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
