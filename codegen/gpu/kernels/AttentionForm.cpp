//===- AttentionForm.cpp - The two ways in which a graph has attention ----===//

#include "codegen/gpu/kernels/AttentionForm.h"

#include "codegen/elemental/Product.h"
#include "codegen/elemental/RowFormulas.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

void copyRows(const KernelContext &context, Matrix matrix, const Extent &first,
              const Extent &end, const SharedTile &tile) {
  matrix.rows.count = end;
  TileCopier(context, std::move(matrix), tile, first).copy(0, tile);
}

class Chain : public AttentionForm {
public:
  Chain(const KernelContext &context, ArrayRef<Operation *> anchors,
        ShapeRef batch)
      : context(context), tensors(*context.tensors), code(context.code),
        first(anchors[0]), softmax(anchors[1]), second(anchors[2]),
        batch(batch) {}

  Matrix queries() const override { return matrixOf(first, 0); }
  void copy(Operand operand, const Extent &start, const Extent &end,
            const SharedTile &tile) const override {
    copyRows(context,
             operand == Keys ? matrixOf(first, 1)
                             : matrixOf(second, 1).transposed(),
             start, end, tile);
  }

  int64_t keysAtOnce() const override {
    return std::gcd<int64_t>(2, commonFactor(first.columns));
  }
  Val scores(Val products, const Extent &query, const Extent &key,
             const Lanes &lanes) const override {
    return follow({first.op->getResult(0), products}, softmax, query, key,
                  lanes);
  }
  Val weights(Val probabilities, const Extent &query, const Extent &key,
              const Lanes &lanes) const override {
    return follow({softmax->getResult(0), probabilities}, second.op, query, key,
                  lanes);
  }

  /// With no keys the result is an empty sum.
  Scaling scalingOf(const Extent &, Val, Val total) const override {
    return {1 / total, code.lessEqual(first.columns, 0)};
  }
  Shape resultIndex(const Extent &query, const Extent &column) const override {
    return second.resultIndex(batch, query, column);
  }

private:
  Matrix matrixOf(const Product &product, unsigned operand) const {
    return Matrix::of(tensors, product.op->getOperand(operand), batch);
  }

  /// Takes an anchor's result through the elementwise work, such as a mask,
  /// that leads to the anchor `next`.
  Val follow(Elemental::Given given, Operation *next, const Extent &query,
             const Extent &key, const Lanes &lanes) const {
    Value tensor = next->getOperand(0);
    Shape index =
        reshapeIndex(first.resultIndex(batch, query, key),
                     shapeOf(first.op->getResult(0)), shapeOf(tensor));
    Val x = tensors.read(tensor, index, lanes, given);
    Type type = elementTypeOf(tensor);
    return type.isF32() ? x
                        : kernel::apply(Fn::Cast, x, type, code.getF32Type());
  }

  const KernelContext &context;
  const Elemental &tensors;
  Code &code;
  Product first;
  Operation *softmax;
  Product second;
  Shape batch;
};

/// With three heads in a group, query 7 is position 2 of the group's head 1. So
/// a tile has few positions, whose ranges of keys are much the same.
class Primitive : public AttentionForm {
public:
  Primitive(const KernelContext &context, AttentionOp op, ShapeRef batch)
      : context(context), tensors(*context.tensors), code(context.code), op(op),
        batch(batch), shape(op.getOperation()),
        group(floorDiv(shapeOf(op.getQuery())[1], shape.batch[1])) {}

  Matrix queries() const override {
    auto [buffer, strides] = tensors.locate(op.getQuery());
    auto rowPart = [this, strides = strides](const Extent &query) {
      return Matrix::Part{dot(resultIndex(query, 0), strides), {}};
    };
    auto columnPart = [stride = strides.back()](const Extent &column) {
      return Matrix::Part{column * stride, {}};
    };
    return {buffer, {shape.queries, rowPart}, {shape.keyWidth, columnPart}, {}};
  }
  void copy(Operand operand, const Extent &first, const Extent &end,
            const SharedTile &tile) const override {
    Value tensor = op->getOperand(operand);
    if (std::optional<Strided> view = asStrided(tensor);
        view && isa<BlockArgument>(view->base))
      return copyRows(context, Matrix::of(tensors, tensor, batch), first, end,
                      tile);
    computeTile(context, tensor, {batch[0], batch[1], first, 0}, end, tile);
  }

  Vals rangeOf(const Extent &query) const override {
    auto bound = [&](Value tensor) {
      return minimum(maximum(read(tensor, query, 0), 0), shape.keys)
          .to(code.getIndexType());
    };
    return {bound(op.getBegin()), bound(op.getEnd())};
  }

  Val scores(Val products, const Extent &query, const Extent &key,
             const Lanes &) const override {
    Val x = products * op.getScale().convertToDouble();
    if (double cap = op.getSoftcap().convertToDouble(); cap > 0)
      x = kernel::apply(Fn::Tanh, x / cap, x.type(), x.type()) * cap;
    return x + read(op.getBias(), query, key);
  }

  Scaling scalingOf(const Extent &query, Val largest,
                    Val total) const override {
    Val sink = read(op.getSink(), query, 0);
    Val shift = shiftFor(largestOf(largest, sink));
    Val share = flushingExp(largest - shift);
    total = total * share + flushingExp(sink - shift);
    Val hasNoKeys = code.lessEqual(shape.keys, 0);
    return {share / total, op.getGuarded() ? ~(total > 0) : hasNoKeys};
  }

  Shape resultIndex(const Extent &query, const Extent &column) const override {
    return {batch[0], batch[1] * group + mod(query, group),
            floorDiv(query, group), column};
  }

private:
  Val read(Value tensor, const Extent &query, const Extent &column) const {
    return tensors.read(tensor, resultIndex(query, column), {});
  }

  const KernelContext &context;
  const Elemental &tensors;
  Code &code;
  mutable AttentionOp op;
  Shape batch;
  AttentionShape shape;
  Extent group;
};

} // namespace

std::unique_ptr<AttentionForm>
AttentionForm::create(const KernelContext &context,
                      ArrayRef<Operation *> anchors, ShapeRef batch) {
  if (auto op = dyn_cast<AttentionOp>(anchors.front()))
    return std::make_unique<Primitive>(context, op, batch);
  return std::make_unique<Chain>(context, anchors, batch);
}

} // namespace onnxc::gpu
