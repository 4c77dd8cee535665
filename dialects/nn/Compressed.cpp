//===- Compressed.cpp - Rearranges weights without expanding them ---------===//

#include "dialects/nn/Compressed.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/CodeTable.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

Tensor padToMultiple(Tensor x, int64_t axis, int64_t factor) {
  return padAxis(x, axis, 0, roundUp(x.dim(axis), factor) - x.dim(axis));
}

Tensor cut(Tensor x, int64_t axis, int64_t length) {
  return splitAxis(padToMultiple(x, axis, length), axis,
                   {ceilDiv(x.dim(axis), length), length});
}

namespace {
/// A scale or zero point of [K, N] weights, which is the same for `length`
/// neighbouring k.
class BlockParameter {
public:
  explicit BlockParameter(Tensor whole) : whole(whole) {}

  /// The lengths that it might have, longest first.
  Ints candidates() const {
    Ints lengths = {whole.dim(0).value()};
    for (Operation *op = whole.value().getDefiningOp(); isView(op);
         op = op->getOperand(0).getDefiningOp())
      if (isa<BroadcastOp>(op))
        llvm::append_range(lengths, *toConstants(shapeOf(op->getResult(0))));
    llvm::erase_if(lengths, [&](int64_t length) {
      return length < 2 || length > whole.dim(0).value();
    });
    llvm::sort(lengths, std::greater());
    return lengths;
  }

  /// [blocks, N], or a scalar; null unless it is stored as one of those.
  Tensor perBlock(int64_t length) const {
    Extent blocks = ceilDiv(whole.dim(0), length), columns = whole.dim(1);
    auto counter = [](StringRef name, const Extent &limit) {
      return limit == 1 ? 0 : Extent::counter(name.str(), limit);
    };
    Extent block = counter("%block", blocks),
           column = counter("%column", columns);
    Shape index = {block * length + counter("%k", length), column};
    Value source = whole.value();
    // The parameters may be a slice of more, such as one expert's.
    auto isOwnSlice = [&](Value view) {
      return view.getDefiningOp<SliceOp>() &&
             product(shapeOf(view)) == blocks * columns;
    };
    for (; isView(source.getDefiningOp()) && !isOwnSlice(source);
         source = source.getDefiningOp()->getOperand(0))
      index = indexIntoInput(source.getDefiningOp(), index);
    Tensor stored = whole.builder().wrap(source);
    if (std::optional<double> value = uniformValue(stored))
      return whole.builder().scalar(*value, stored.elementType());
    Extent offset = linearize(index, stored.shape());
    if (stored.count() != blocks * columns)
      return {};
    if (offset == block * columns + column)
      return reshape(stored, {blocks, columns});
    if (offset == column * blocks + block)
      return moveAxis(reshape(stored, {columns, blocks}), 0, 1);
    return {};
  }

private:
  Tensor whole;
};
} // namespace

/// `x` has [K, N] codes, and parameters for each `length` of k.
static Tensor arrangeBlocks(Quantized x, int64_t length, Arrange arrange) {
  Extent depth = x.codes.dim(0);
  x.codes = cut(arrange(x.codes), -2, length);
  bool packs = x.bits() == 4 && length % 2 == 0;
  if (packs)
    x.codes = cut(x.codes, -2, 2);
  for (Tensor *parameter : {&x.scale, &x.zero}) {
    if (parameter->rank() == 0)
      continue;
    Tensor halves =
        parameter == &x.scale ? beforeWidening(*parameter) : Tensor();
    *parameter =
        halves ? recomputed(cast(arrange(halves), parameter->elementType()))
               : arrange(*parameter);
    while (parameter->rank() < x.codes.rank())
      *parameter = unsqueeze(*parameter, -2);
  }
  Tensor values = recomputed((packs ? packNibbles(x, -2) : x).value());
  return sliceAxis(mergeAxes(values, packs ? -4 : -3, -2), -2, 0, depth);
}

static std::optional<Quantized> asConstantCodes(Tensor weights) {
  std::optional<Quantized> x = asQuantized(weights);
  if (!x)
    x = asScaledLookup(weights);
  return x && x->bits() <= 16 && weights.elementType().isF32() &&
                 isKnownEarly(weights.value())
             ? std::optional(findTable(*x))
             : std::nullopt;
}

static Tensor asConstantHalves(Tensor weights) {
  Tensor halves =
      isKnownEarly(weights.value()) ? beforeWidening(weights) : Tensor();
  return halves && isNarrowFloat(halves.elementType()) ? halves : Tensor();
}

bool isCompressed(Tensor weights) {
  return asConstantCodes(weights) || asConstantHalves(weights);
}

std::optional<QuantizedBlocks> asBlocks(Tensor matrix) {
  std::optional<Quantized> x = asConstantCodes(matrix);
  if (!x || matrix.rank() != 2)
    return std::nullopt;
  BlockParameter scale(x->scale), zero(x->zero);
  for (int64_t length : scale.candidates())
    if (Tensor scales = scale.perBlock(length), zeros = zero.perBlock(length);
        scales && zeros)
      return QuantizedBlocks{{x->codes, scales, zeros, x->table}, length};
  return std::nullopt;
}

Tensor arrangeCompressed(Tensor matrix, Arrange arrange) {
  if (std::optional<QuantizedBlocks> blocks = asBlocks(matrix))
    return arrangeBlocks(blocks->x, blocks->length, arrange);
  if (Tensor halves = asConstantHalves(matrix))
    return recomputed(cast(arrange(halves), matrix.elementType()));
  return arrange(matrix);
}

} // namespace onnxc::nn
