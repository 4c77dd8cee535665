//===- Quantized.cpp - Tensors that are held as a few bits ----------------===//

#include "dialects/nn/Quantized.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/CodeTable.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

Tensor quantize(Tensor x, Tensor scale, Tensor zero) {
  requireSameType({x, scale});
  return buildMap(Fn::Quantize, {scale, zero, x}, zero.elementType());
}

Tensor dequantize(Tensor codes, Tensor scale, Tensor zero) {
  requireSameType({codes, zero});
  return buildMap(Fn::Dequantize, {scale, zero, codes}, scale.elementType());
}

Tensor centered(Tensor codes, Tensor zero) {
  Builder &builder = codes.builder();
  return dequantize(codes, builder.scalar(1, builder.getI32Type()), zero);
}

Tensor Quantized::value() const {
  if (!table)
    return dequantize(codes, scale, zero);
  Type byte = codes.builder().getIntegerType(8, false);
  return lookUpCodes(table, bits() == 4 ? bitcast(codes, byte) : codes) * scale;
}

bool Quantized::isUniformAlong(int64_t axis) const {
  return unbroadcast(scale).dim(axis) == 1 && unbroadcast(zero).dim(axis) == 1;
}

bool Quantized::isPerTensor() const {
  return unbroadcast(scale).count() == 1 && unbroadcast(zero).count() == 1;
}

std::optional<Quantized> asQuantized(Tensor x) {
  Builder &builder = x.builder();
  Operation *op = x.value().getDefiningOp();
  auto operand = [&](unsigned i) { return builder.wrap(op->getOperand(i)); };
  if (isMap(op, Fn::Dequantize))
    return Quantized{operand(2), operand(0), operand(1)};
  if (isMap(op, Fn::Cast) && llvm::isa<FloatType>(x.elementType()) &&
      llvm::isa<FloatType>(operand(0).elementType()))
    return asQuantized(operand(0));
  std::optional<Quantized> inner =
      isView(op) ? asQuantized(operand(0)) : std::nullopt;
  if (!inner)
    return std::nullopt;
  auto parameter = [&](Tensor whole) {
    Tensor distinct = unbroadcast(whole);
    return distinct.count() == 1 ? broadcastTo(reshape(distinct, {}), x.shape())
                                 : viewLike(op, whole);
  };
  return Quantized{viewLike(op, inner->codes), parameter(inner->scale),
                   parameter(inner->zero)};
}

std::optional<double> uniformValue(Tensor x) {
  std::optional<SmallVector<double>> values = unbroadcast(x).floats();
  if (!values || values->empty() || !llvm::all_equal(*values))
    return std::nullopt;
  return values->front();
}

void allowQuantizing(Tensor product) {
  if (auto op = dyn_cast_if_present<MatmulOp>(sourceOfViews(product.value())))
    op.setMayQuantize(true);
}

Tensor recomputed(Tensor x) {
  markRecomputed(x.value());
  return x;
}

Quantized packNibbles(const Quantized &x, int64_t axis) {
  Builder &builder = x.codes.builder();
  Type byte = builder.getIntegerType(8, false), i32 = builder.getI32Type();
  Extent half = floorDiv(x.codes.dim(axis), 2);
  Tensor codes = bitcast(x.codes, byte), zero = bitcast(x.zero, byte);
  Tensor low = sliceAxis(codes, axis, 0, half),
         high = sliceAxis(codes, axis, half, half) << 4;
  // Unsigned nibbles unpack in one step each.
  bool isSigned = !x.codes.elementType().isUnsignedInteger();
  Tensor bytes = isSigned ? ((low & 15) | high) ^ 0x88 : low | high;
  zero = isSigned ? zero + 8 : zero;

  Tensor words = recomputed(cast(bytes, i32));
  return {recomputed(
              concat({recomputed(words & 15), recomputed(words >> 4)}, axis)),
          x.scale, recomputed(cast(zero, i32)), x.table};
}

} // namespace onnxc::nn
