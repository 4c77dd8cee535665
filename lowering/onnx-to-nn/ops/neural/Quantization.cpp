//===- Quantization.cpp - Linear quantization and integer products --------===//

#include "lowering/onnx-to-nn/ops/neural/Quantization.h"

#include "dialects/nn/Quantized.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/math/Cast.h"
#include "lowering/onnx-to-nn/ops/neural/Windows.h"

namespace onnxc::lowering {

static void requireBlocks(Tensor parameter, Tensor x, int64_t axis,
                          int64_t block) {
  if (block <= 0)
    fail(Problem::BadAttribute, "the block size must be positive");
  Shape blocks = x.shape();
  blocks[x.axis(axis)] = ceilDiv(x.dim(axis), block);
  requireShape(parameter, blocks, "a scale or zero point");
}

/// A scale or zero point, ready to broadcast against `x`: it has one value, one
/// for each position along `axis`, or one for each `block` of them.
static Tensor spread(Tensor parameter, Tensor x, int64_t axis,
                     int64_t block = 0) {
  if (!parameter)
    return {};
  if (parameter.count() == 1)
    return toScalar(parameter);
  if (block == 0) {
    requireShape(parameter, {x.dim(axis)}, "a scale or zero point");
    return alongAxis(parameter, axis, x.rank());
  }
  requireBlocks(parameter, x, axis, block);
  return sliceAxis(repeat(parameter, axis, block), axis, 0, x.dim(axis));
}

/// Input `index` of a QuantizeLinear or DequantizeLinear.
static Tensor parameter(const Node &node, unsigned index) {
  return spread(node.optional(index), node.input(0), node.getInt("axis", 1),
                node.getInt("block_size", 0));
}

static Tensor orZero(Tensor zeroPoint, Builder &builder, Type element) {
  if (!zeroPoint)
    return convert(builder.scalar(0, builder.getF32Type()), element);
  if (zeroPoint.elementType() != element)
    fail(Problem::TypeMismatch,
         "a zero point lacks the type of its quantized values");
  return zeroPoint;
}

static bool isInteger(Tensor x) {
  return x.elementType().isInteger() && !x.elementType().isInteger(1);
}

/// Integers below 8 bits as nibbles that the rest of their byte extends.
static Tensor extended(Tensor codes) {
  Type type = codes.elementType();
  if (type.getIntOrFloatBitWidth() >= 8)
    return codes;
  Builder &b = codes.builder();
  return bitcast(decode(codes), type.isUnsignedInteger()
                                    ? b.getIntegerType(4, false)
                                    : b.getIntegerType(4));
}

Tensor dequantizeAny(Tensor x, Tensor scale, Tensor zeroPoint) {
  Type f32 = x.builder().getF32Type();
  scale = convert(scale, f32);
  if (isInteger(x) && (!zeroPoint || isInteger(zeroPoint)))
    return dequantize(
        extended(x), scale,
        extended(orZero(zeroPoint, x.builder(), x.elementType())));
  x = convert(x, f32);
  return (zeroPoint ? x - convert(zeroPoint, f32) : x) * scale;
}

Tensor fromBlocks(Tensor x, Tensor scale, Tensor zeroPoint, int64_t axis,
                  int64_t block) {
  axis = x.axis(axis);
  auto perBlock = [&](Tensor parameter) {
    if (!parameter || parameter.count() == 1)
      return spread(parameter, x, axis);
    requireBlocks(parameter, x, axis, block);
    return unsqueeze(parameter, axis + 1);
  };
  zeroPoint = perBlock(zeroPoint);
  scale = perBlock(scale);
  if (block <= 0)
    fail(Problem::BadAttribute, "the block size must be positive");
  Extent length = x.dim(axis);
  block = std::min(block, std::max<int64_t>(length.range().max, 1));
  Extent count = ceilDiv(length, block);
  Tensor whole = padAxis(x, axis, 0, count * block - length,
                         orZero({}, x.builder(), x.elementType()));
  Tensor blocks =
      dequantizeAny(splitAxis(whole, axis, {count, block}), scale, zeroPoint);
  return sliceAxis(mergeAxes(blocks, axis, axis + 1), axis, 0, length);
}

Tensor quantizeAny(Tensor x, Tensor scale, Tensor zeroPoint) {
  Type integer = zeroPoint.elementType();
  scale = convert(scale, x.elementType());
  if (integer.isInteger(8) || integer.isInteger(16))
    return quantize(x, scale, zeroPoint);
  return saturate(round(x / scale) + convert(zeroPoint, x.elementType()),
                  integer);
}

static Tensor lowerQuantize(Node &node) {
  Builder &b = node.builder;
  Tensor zeroPoint = parameter(node, 2), scale = parameter(node, 1);
  Type target = zeroPoint ? zeroPoint.elementType()
                          : node.getElementType("output_dtype",
                                                b.getIntegerType(8, false));
  if (node.getElementType("output_dtype", target) != target)
    fail(Problem::TypeMismatch, "output_dtype is not the zero point's type");
  Type stated = node.input(1).elementType();
  Type precision = node.getElementType(
      "precision", isHalf(stated) ? stated : b.getF32Type());
  Tensor x = strictCast(node.input(0), precision);
  scale = convert(scale, precision);
  zeroPoint = orZero(zeroPoint, b, target);
  if (target.isInteger() && precision.isF32())
    return quantizeAny(x, scale, zeroPoint);
  Tensor steps = widen(strictCast(widen(x) / widen(scale), precision));
  if (target.isInteger())
    return quantizeAny(toF32(round(steps)), b.scalar(1, b.getF32Type()),
                       zeroPoint);
  Tensor offset = convert(zeroPoint, steps.elementType());
  return convert(where(equal(offset, 0), steps, steps + offset), target,
                 {.saturate = node.getInt("saturate", 1) != 0});
}

static Tensor lowerDequantize(Node &node) {
  Tensor x = node.input(0), scale = node.input(1), zeroPoint = node.optional(2);
  int64_t block = node.getInt("block_size", 0);
  bool isBlocked = block != 0 && (scale.count() != 1 ||
                                  (zeroPoint && zeroPoint.count() != 1));
  Tensor y =
      isBlocked ? fromBlocks(x, scale, zeroPoint, node.getInt("axis", 1), block)
                : dequantizeAny(x, parameter(node, 1), parameter(node, 2));
  Type stated = scale.elementType();
  return cast(y,
              node.getElementType("output_dtype",
                                  isHalf(stated) ? stated : y.elementType()));
}

/// DynamicQuantizeLinear: codes, scale and zero point.
static Tensors quantizeByRange(Tensor x) {
  Type byte = x.builder().getIntegerType(8, false);
  auto bound = [&](Fn fn) {
    return map(fn, {toScalar(reduce(fn, flatten(x), {0})), 0});
  };
  Tensor low = bound(Fn::Min), range = bound(Fn::Max) - low;
  Tensor scale = where(equal(range, 0), 1, range / 255);
  Tensor zeroPoint = saturate(round(-low / scale), byte);
  return {quantizeAny(x, scale, zeroPoint), scale, zeroPoint};
}

Tensor perRow(Tensor parameter) {
  if (parameter && parameter.count() == 1)
    return toScalar(parameter);
  return parameter && parameter.rank() == 1 ? unsqueeze(parameter, 1)
                                            : parameter;
}

/// x - zeroPoint, in the type that products of such values are summed in.
static Tensor centeredOperand(Tensor x, Tensor zeroPoint) {
  Builder &b = x.builder();
  if (zeroPoint)
    zeroPoint = broadcastTo(zeroPoint, x.shape());
  if (!isInteger(x))
    return dequantizeAny(x, b.scalar(1, b.getF32Type()), zeroPoint);
  return centered(extended(x), extended(orZero(zeroPoint, b, x.elementType())));
}

Tensor integerMatmul(Tensor a, Tensor aZero, Tensor b, Tensor bZero) {
  if (bZero && bZero.count() == 1)
    bZero = toScalar(bZero);
  return matmul(centeredOperand(a, perRow(aZero)), centeredOperand(b, bZero));
}

Tensor scaleSums(Tensor sums, Tensor scale) {
  return dequantizeAny(sums, scale.count() == 1 ? toScalar(scale) : scale, {});
}

Tensor requantize(Tensor sums, Tensor scale, Tensor outputScale,
                  Tensor zeroPoint) {
  zeroPoint = perRow(zeroPoint);
  Tensor steps = toF32(sums) * (scale / toF32(perRow(outputScale)));
  if (isFloat(zeroPoint))
    return convert(steps + decode(zeroPoint), zeroPoint.elementType());
  return quantizeAny(steps, sums.builder().scalar(1, steps.elementType()),
                     zeroPoint);
}

static Tensor integerConv(const Node &node, Tensor x, Tensor xZero,
                          Tensor weights, Tensor weightZero, Tensor bias = {}) {
  return convolve(node, centeredOperand(x, xZero ? toScalar(xZero) : xZero),
                  centeredOperand(weights, spread(weightZero, weights, 0)),
                  bias);
}

static Tensor lowerQLinearConv(Node &node) {
  Tensor sums = integerConv(node, node.input(0), node.input(2), node.input(3),
                            node.input(5), node.optional(8));
  return requantize(sums,
                    toScalar(node.input(1)) * spread(node.input(4), sums, 1),
                    node.input(6), node.input(7));
}

void addQuantization(OperatorTable &table) {
  for (std::string domain : {"", "com.microsoft."}) {
    table.add(domain + "QuantizeLinear", lowerQuantize);
    table.add(domain + "DequantizeLinear", lowerDequantize);
  }
  table.add("DynamicQuantizeLinear",
            [](Node &node) { return quantizeByRange(node.input(0)); });
  table.add("MatMulInteger", [](Node &node) {
    return integerMatmul(node.input(0), node.optional(2), node.input(1),
                         node.optional(3));
  });
  table.add("QLinearMatMul", [](Node &node) {
    Tensor sums = integerMatmul(node.input(0), node.input(2), node.input(3),
                                node.input(5));
    return requantize(sums, toF32(perRow(node.input(1))) * toF32(node.input(4)),
                      node.input(6), node.input(7));
  });
  table.add("ConvInteger", [](Node &node) {
    return integerConv(node, node.input(0), node.optional(2), node.input(1),
                       node.optional(3));
  });
  table.add("QLinearConv", lowerQLinearConv);
}

} // namespace onnxc::lowering
