//===- CodeTable.cpp - 4-bit codes that stand for uneven steps ------------===//

#include "dialects/nn/CodeTable.h"

#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

Tensor asNibbles(Tensor integers) {
  Operation *op = integers.value().getDefiningOp();
  if (!integers.elementType().isInteger() ||
      integers.elementType().isInteger(1))
    return {};
  if (integers.elementType().isUnsignedInteger(4))
    return integers;
  bool keepsValues =
      isMap(op, Fn::Cast) ||
      (isMap(op, Fn::Bitcast) && integers.elementType().isUnsignedInteger(8));
  return keepsValues ? asNibbles(integers.builder().wrap(op->getOperand(0)))
                     : Tensor();
}

namespace {
struct Lookup {
  Tensor table, nibbles;
};
} // namespace

/// Looks through views, and through the padding of a last block.
static std::optional<Lookup> asLookup(Tensor codes) {
  Operation *op = codes.value().getDefiningOp();
  Builder &b = codes.builder();
  auto operand = [&](unsigned index) { return b.wrap(op->getOperand(index)); };
  if (auto gather = dyn_cast_if_present<GatherOp>(op)) {
    if (operand(0).shape() != Shape{16} || gather.getIndices().size() != 1 ||
        !operand(0).floats())
      return std::nullopt;
    Tensor nibbles = asNibbles(operand(1));
    return nibbles ? std::optional<Lookup>({operand(0), nibbles})
                   : std::nullopt;
  }
  auto pad = dyn_cast_if_present<PadOp>(op);
  std::optional<Lookup> inner =
      pad || isView(op) ? asLookup(operand(0)) : std::nullopt;
  if (!inner)
    return std::nullopt;
  if (!pad)
    return Lookup{inner->table, viewLike(op, inner->nibbles)};
  SmallVector<double> entries = *inner->table.floats();
  const double *fill = llvm::find(entries, operand(1).splat());
  if (fill == entries.end())
    return std::nullopt;
  Type nibble = inner->nibbles.elementType();
  Value code = b.scalar(fill - entries.begin(), nibble).value();
  return Lookup{
      inner->table,
      b.wrap(cloneWith(b, op, {inner->nibbles.value(), code}, nibble))};
}

static Quantized scaled(const Lookup &lookup, Tensor scale) {
  Tensor zero =
      scale.builder().full(scale.shape(), 0, lookup.nibbles.elementType());
  return {lookup.nibbles, scale, zero, lookup.table};
}

Quantized findTable(const Quantized &x) {
  std::optional<Lookup> lookup = x.codes.elementType().isSignlessInteger(8)
                                     ? asLookup(x.codes)
                                     : std::nullopt;
  return lookup && uniformValue(x.zero) == 0 ? scaled(*lookup, x.scale) : x;
}

std::optional<Quantized> asScaledLookup(Tensor x) {
  Operation *op = x.value().getDefiningOp();
  auto operand = [&](unsigned i) {
    return x.builder().wrap(op->getOperand(i));
  };
  if (isMap(op, Fn::Mul) && x.elementType().isF32())
    if (std::optional<Lookup> lookup = asLookup(operand(0)))
      return scaled(*lookup, operand(1));
  std::optional<Quantized> inner =
      isView(op) ? asScaledLookup(operand(0)) : std::nullopt;
  if (!inner)
    return std::nullopt;
  return scaled({inner->table, viewLike(op, inner->codes)},
                viewLike(op, inner->scale));
}

Tensor lookUpCodes(Tensor table, Tensor codes) {
  Type f32 = codes.builder().getF32Type();
  if (!llvm::equal(*table.floats(), kQuadraticTable))
    return recomputed(take(cast(table, f32), codes, 0));
  Tensor q = recomputed(recomputed(cast(codes, f32)) - 8);
  return recomputed(q * recomputed(recomputed(abs(q)) + 8));
}

} // namespace onnxc::nn
