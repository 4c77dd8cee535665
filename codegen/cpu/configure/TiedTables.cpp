//===- TiedTables.cpp - Looks rows up in a product's weights --------------===//

#include "codegen/cpu/configure/TiedTables.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "dialects/nn/SameElements.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

//===----------------------------------------------------------------------===//
// Recognizing one matrix in two expressions
//===----------------------------------------------------------------------===//

/// Of `tensor`, at an index that is a formula of a row and a column.
struct Element {
  Value tensor;
  Shape index;

  Operation *op() const { return tensor.getDefiningOp(); }
  /// The same value, before views and before it was widened from a half.
  Element source() const {
    if (isView(op()))
      return Element{op()->getOperand(0), indexIntoInput(op(), index)}.source();
    if (isWidening(op()) &&
        isa<FloatType>(elementTypeOf(op()->getOperand(0))) &&
        isa<FloatType>(elementTypeOf(tensor)))
      return Element{op()->getOperand(0), index}.source();
    return *this;
  }
};

class Comparison {
public:
  Comparison(int64_t rows, int64_t columns)
      : row(Extent::counter("%row", rows)),
        column(Extent::counter("%column", columns)), shape{rows, columns} {}

  /// Whether they are equal for every row and column.
  bool areEqual(Element a, Element b) const {
    a = a.source();
    b = b.source();
    if (a.tensor == b.tensor)
      return a.index == b.index;
    if (auto first = dyn_cast<MapOp>(a.op()))
      return isMap(b.op(), first.getFn()) &&
             elementTypeOf(a.tensor) == elementTypeOf(b.tensor) &&
             llvm::equal(a.op()->getOperands(), b.op()->getOperands(),
                         [&](Value x, Value y) {
                           return areEqual({x, a.index}, {y, b.index});
                         });
    // Some exporters write the transposed matrix out again.
    std::optional<Array> first = asMatrix(a), second = asMatrix(b);
    return first && second && haveSameElements(*first, *second);
  }

  Extent row, column;

private:
  std::optional<Array> asMatrix(const Element &element) const {
    auto constant = dyn_cast<ConstantOp>(element.op());
    std::optional<Array> stored =
        constant ? Array::of(constant.getValue()) : std::nullopt;
    if (!stored)
      return std::nullopt;
    Extent offset = dot(element.index, toShape(stored->strides));
    auto at = [&](int64_t i, int64_t j) {
      return substitute(substitute(offset, row, i), column, j).value();
    };
    if (offset != row * at(1, 0) + column * at(0, 1))
      return std::nullopt;
    stored->shape = shape;
    stored->strides = {at(1, 0), at(0, 1)};
    return stored;
  }

  Array::Sizes shape;
};

/// The axis of the table that the indices select from.
int64_t indexedAxis(GatherOp gather) { return gather.getAxes()[0] < 0 ? 0 : 1; }
/// The axis of the result along which a row lies.
int64_t rowAxis(GatherOp gather) {
  return gather.getAxes()[1 - indexedAxis(gather)];
}

bool takesRowsOfConstant(GatherOp gather) {
  Shape table = shapeOf(gather.getInput());
  return table.size() == 2 && gather.getIndices().size() == 1 &&
         isKnownEarly(gather.getInput()) && !isKnownEarly(gather) &&
         provesLess(1, table[0]) && provesLess(1, table[1]);
}

bool areTied(GatherOp gather, Value weights) {
  Shape table = shapeOf(gather.getInput());
  bool hasRowsFirst = indexedAxis(gather) == 0;
  Extent rows = table[!hasRowsFirst], columns = table[hasRowsFirst];
  if (shapeOf(weights) != Shape{columns, rows} || !isKnownEarly(weights))
    return false;
  Comparison comparison(rows.value(), columns.value());
  Extent row = comparison.row, column = comparison.column;
  return comparison.areEqual({gather.getInput(), hasRowsFirst
                                                     ? Shape{row, column}
                                                     : Shape{column, row}},
                             {weights, {column, row}});
}

//===----------------------------------------------------------------------===//
// Reading packed weights
//===----------------------------------------------------------------------===//

/// The weights at [k, n], from a product with a packing. See nn::PackingAttr.
class PackedWeights {
public:
  PackedWeights(MatmulOp product, Tensor k, Tensor n, Shape shape)
      : product(product), packing(product.getPackingAttr()), k(k), n(n),
        shape(std::move(shape)) {}

  Tensor read() const {
    int64_t group = packing.getGroup();
    if (packing.getLayout() == WeightLayout::Transposed)
      return at(product.getWeights(), {n, k});
    if (packing.getLayout() == WeightLayout::Panels)
      return at(product.getWeights(),
                {panel(), k / group, lane() * group + k % group});

    Tensor run = k / floorDiv(shapeOf(product.getWeights())[1] * group,
                              shapeOf(product.getParameters()[0])[1]);
    auto parameter = [&](unsigned which) {
      return at(product.getParameters()[which], {panel(), run, lane()});
    };
    Tensor zero = parameter(1), scale = parameter(0);
    return cast(cast(codes(), zero.elementType()) - zero, scale.elementType()) *
           scale;
  }

private:
  Tensor panel() const { return n / packing.getPanel(); }
  Tensor lane() const { return n % packing.getPanel(); }
  Tensor at(Value tensor, TensorsRef index) const {
    return gather(k.builder().wrap(tensor), index, Ints(index.size(), -1),
                  shape);
  }

  Tensor codes() const {
    nn::Builder &b = k.builder();
    int64_t group = packing.getGroup();
    Tensor bytes =
        at(product.getWeights(), {panel(), k / group, lane() * 4 + k % 4});
    if (group == 4)
      return bytes;
    Tensor nibbles =
        (cast(bytes, b.getI32Type()) >> cast(k & 4, b.getI32Type())) & 15;
    return product.getParameters().size() > 2
               ? at(product.getParameters()[2], {nibbles})
               : nibbles;
  }

  mutable MatmulOp product;
  PackingAttr packing;
  Tensor k, n;
  Shape shape;
};

/// Moves the expression of a constant to the start of its function.
void hoist(Value constant, DenseSet<Operation *> &hoisted, Operation *&last) {
  Operation *op = constant.getDefiningOp();
  if (!hoisted.insert(op).second)
    return;
  for (Value operand : op->getOperands())
    hoist(operand, hoisted, last);
  Block &entry = op->getParentOfType<FunctionOpInterface>().front();
  if (last)
    op->moveAfter(last);
  else if (op != &entry.front())
    op->moveBefore(&entry.front());
  last = op;
}

} // namespace

TiedTables::TiedTables(Operation *root) {
  for (Operation *op : graphOps(root))
    if (auto gather = dyn_cast<GatherOp>(op);
        gather && takesRowsOfConstant(gather))
      gathers.push_back(gather);
}

void TiedTables::share(Operation *product, Tensor packed) {
  auto successor = dyn_cast_if_present<MatmulOp>(sourceOfViews(packed.value()));
  if (!isa<MatmulOp>(product) || !successor || !successor.getPacking() ||
      successor.getType() != product->getResult(0).getType())
    return;
  nn::Builder &b = packed.builder();
  for (GatherOp gather : gathers) {
    if (gather->use_empty() || !areTied(gather, product->getOperand(1)))
      continue;
    DenseSet<Operation *> hoisted;
    Operation *last = nullptr;
    for (Value weights : successor->getOperands().drop_front())
      hoist(weights, hoisted, last);

    OpBuilder::InsertionGuard guard(b);
    Location productLoc = b.getLoc();
    b.setInsertionPoint(gather);
    b.setLoc(gather.getLoc());
    Shape shape = shapeOf(gather.getType()), alongRow(shape.size(), 1);
    alongRow[rowAxis(gather)] = shape[rowAxis(gather)];
    Tensor k = b.iota(alongRow, rowAxis(gather)),
           n = b.wrap(gather.getIndices()[0]);
    Tensor rows = PackedWeights(successor, k, n, shape).read();
    gather.replaceAllUsesWith(cast(rows, elementTypeOf(gather)).value());
    b.setLoc(productLoc);
  }
}

} // namespace onnxc::cpu
