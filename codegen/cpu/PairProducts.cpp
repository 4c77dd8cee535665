//===- PairProducts.cpp - Readies weights to be multiplied in pairs -------===//

#include "codegen/cpu/Pairs.h"
#include "codegen/cpu/Passes.h"
#include "dialects/nn/Array.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/IR/DialectResourceBlobManager.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_PAIRPRODUCTS
#include "codegen/cpu/Passes.h.inc"

namespace {

/// With fewer, preparing the rows and the sums costs what the pairs gain.
constexpr int64_t kFewestColumns = 192, kLeastDepth = 96;

Extent rowsOf(Operation *product) {
  Shape rows = shapeOf(product->getResult(0));
  rows.pop_back();
  return isa<ConvOp>(product) ? nn::product(rows) : rows.back();
}

/// The constant that holds the packed weights of `op`, if pairs would pay.
ConstantOp weightsToPair(Operation *op) {
  if (!isa<MatmulOp, ConvOp>(op) || !op->hasAttr("tile") ||
      op->hasAttr("winograd"))
    return {};
  Value weights = op->getOperand(1);
  auto constant = dyn_cast_if_present<ConstantOp>(sourceOfViews(weights));
  Shape panels(ShapeRef(shapeOf(weights)).take_back(3));
  if (!constant || !elementTypeOf(constant).isF32() ||
      !provesLessEqual(kFewestColumns, shapeOf(op->getResult(0)).back()) ||
      !provesLessEqual(kLeastDepth, panels[1]) ||
      mod(panels[1], kPairedSteps) != 0 ||
      provesLess(rowsOf(op), kFewestPairedRows))
    return {};
  // One matrix must serve the whole batch, and be all of the constant.
  std::optional<Strided> strided = asStrided(weights);
  if (!strided || product(panels) != constant.getType().getNumElements())
    return {};
  strided->strides = Shape(ShapeRef(strided->strides).take_back(3));
  return strided->isDense(panels) ? constant : nullptr;
}

/// A column of [panels, depth, width].
struct Column {
  Column(const Array &panels, int64_t number)
      : step(panels.shape[2]),
        first(reinterpret_cast<float *>(panels.data) +
              number / step * panels.shape[1] * step + number % step) {}
  float &operator[](int64_t k) const { return first[k * step]; }

  int64_t step;
  float *first;
};

/// Weights whose columns are about 1 long, and what each was divided by.
struct Normalized {
  ElementsAttr weights, factors;
};

/// Pairs err in proportion to the length of a row times that of a column, and
/// plain sums in proportion to their terms. The two agree unless an input can
/// be huge without showing in a result. So there must be no step of the depth
/// whose weights are all faint, and no step or column with many holes.
class Survey {
public:
  explicit Survey(int64_t depth)
      : squares(depth), holes(depth), typical(1 / double(depth)) {}

  void add(const Column &normal) {
    size_t own = 0;
    for (size_t k = 0; k < squares.size(); ++k) {
      double square = normal[int64_t(k)] * normal[int64_t(k)];
      bool isHole = square < kHole * kHole * typical;
      squares[k] += square;
      holes[k] += isHole;
      own += isHole;
    }
    hasSparseColumn |= own * kWeightsPerHole > squares.size();
    ++columns;
  }

  bool isSafe() const {
    return !hasSparseColumn &&
           *llvm::max_element(holes) * kWeightsPerHole <= columns &&
           *llvm::min_element(squares) >
               kFaint * kFaint * typical * double(columns);
  }

private:
  /// As shares of a typical weight.
  static constexpr double kFaint = 0x1p-5, kHole = 0x1p-12;
  static constexpr size_t kWeightsPerHole = 32;

  std::vector<double> squares;
  std::vector<size_t> holes;
  double typical;
  size_t columns = 0;
  bool hasSparseColumn = false;
};

/// Gives nothing for weights that pairs could lose accuracy on.
std::optional<Normalized> normalize(const Array &packed, int64_t columns,
                                    int64_t panel) {
  int64_t depth = packed.shape[1];
  Array scaled = Array::allocate(
      {llvm::divideCeilSigned(columns, panel), depth, panel}, packed.element);
  Array factors = Array::allocate(columns, packed.element);
  Survey survey(depth);
  for (int64_t number = 0; number < columns; ++number) {
    Column from(packed, number), to(scaled, number);
    double squares = 0;
    for (int64_t k = 0; k < depth; ++k)
      squares += double(from[k]) * from[k];
    if (squares == 0)
      continue;
    if (!(squares > kLeastSquares && squares < kMostSquares))
      return std::nullopt;
    auto factor = float(std::exp2(std::round(std::log2(squares) / 2)));
    reinterpret_cast<float *>(factors.data)[number] = factor;
    for (int64_t k = 0; k < depth; ++k)
      to[k] = from[k] * (1 / factor);
    survey.add(to);
  }
  if (!survey.isSafe())
    return std::nullopt;
  return Normalized{scaled.toAttr(), factors.toAttr()};
}

class Pairer {
public:
  Pairer(const Target &target, ArrayRef<Operation *> ops) : target(target) {
    for (Operation *op : ops)
      if (auto constant = dyn_cast<ConstantOp>(op))
        ++readers[constant.getValue()];
  }

  void pair(Operation *op, ConstantOp weights) {
    TileShape tile = choosePairedTile(target);
    Value result = op->getResult(0), old = op->getOperand(1);
    Shape packed = shapeOf(old);
    int64_t columns = shapeOf(result).back().value();
    auto [entry, isNew] =
        known.try_emplace({weights.getValue(), old.getType(), columns});
    if (isNew) {
      Array::Sizes panels(llvm::map_range(ShapeRef(packed).take_back(3),
                                          std::mem_fn(&Extent::value)));
      entry->second =
          normalize(Array::of(weights.getValue())->dense().reshaped(panels),
                    columns, tile.panel);
    }
    if (!entry->second)
      return;

    nn::Builder builder(op->getLoc(), op);
    packed.back() = tile.panel;
    packed.end()[-3] = ceilDiv(Extent(columns), tile.panel);
    op->setOperand(
        1,
        broadcastTo(builder.constant(entry->second->weights), packed).value());
    op->setAttr("tile", builder.getDenseI64ArrayAttr(
                            {tile.rows, tile.columns, tile.panel}));
    builder.setInsertionPointAfter(op);
    Value whole =
        (builder.wrap(result) * builder.constant(entry->second->factors))
            .value();
    result.replaceAllUsesExcept(whole, whole.getDefiningOp());
    if (isMarkedStored(op))
      markStored(whole);
    op->setDiscardableAttrs(
        {builder.getNamedAttr(kPairedAttr, builder.getUnitAttr())});
    release(old.getDefiningOp());
  }

private:
  /// Frees weights once nothing reads them, so the model is not held twice.
  void release(Operation *op) {
    if (!op->use_empty())
      return;
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      auto blob = dyn_cast<DenseResourceElementsAttr>(constant.getValue());
      if (blob && --readers[blob] == 0)
        blob.getRawHandle().getResource()->setBlob(AsmResourceBlob());
      return;
    }
    Operation *source = op->getOperand(0).getDefiningOp();
    op->erase();
    release(source);
  }

  const Target &target;
  DenseMap<Attribute, int64_t> readers;
  DenseMap<std::tuple<Attribute, Type, int64_t>, std::optional<Normalized>>
      known;
};

struct PairProducts : impl::PairProductsBase<PairProducts> {
  void runOnOperation() override {
    Target target = Target::of(getOperation());
    // A build for several CPUs gains a level for those that have adders.
    if (!target.hasAdders &&
        (target.fallbacks.empty() || !mayHaveAdders(target)))
      return;
    SmallVector<Operation *> ops = graphOps(getOperation());
    Pairer pairer(target, ops);
    for (Operation *op : ops)
      if (ConstantOp weights = weightsToPair(op))
        pairer.pair(op, weights);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::cpu
