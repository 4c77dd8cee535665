//===- Quantization.cpp - Linear quantization and integer products --------===//

#include "lowering/onnx-to-nn/Cast.h"
#include "lowering/onnx-to-nn/Helpers.h"
#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Windows.h"

namespace onnxc::lowering {

/// A scale or zero point, ready to broadcast against `x`: it has one value, one
/// for each position along `axis`, or one for each `block` of them.
static Tensor spread(Tensor parameter, Tensor x, int64_t axis,
                     int64_t block = 0) {
  if (parameter.count() == 1)
    return toScalar(parameter);
  if (block == 0) {
    requireShape(parameter, {x.dim(axis)}, "a scale or zero point");
    return alongAxis(parameter, axis, x.rank());
  }
  if (block < 0)
    fail(Problem::BadAttribute, "the block size must be positive");
  Shape blocks = x.shape();
  blocks[x.axis(axis)] = ceilDiv(x.dim(axis), block);
  requireShape(parameter, blocks, "a scale or zero point");
  return sliceAxis(repeat(parameter, axis, block), axis, 0, x.dim(axis));
}

/// Input `index` of a QuantizeLinear or DequantizeLinear, as `element`.
static Tensor parameter(const Node &node, unsigned index, Type element) {
  Tensor value = node.optional(index);
  if (!value)
    return node.builder.scalar(0, element);
  return spread(convert(value, element), node.input(0), node.getInt("axis", 1),
                node.getInt("block_size", 0));
}

/// Ties go to even before the zero point is added.
static Tensor toLevels(Tensor steps, Tensor zeroPoint, Type integer) {
  return saturate(round(steps) + cast(zeroPoint, steps.elementType()), integer);
}

static Tensor lowerQuantize(Node &node) {
  Builder &b = node.builder;
  Tensor zeroPoint = node.optional(2);
  Type target = zeroPoint ? zeroPoint.elementType()
                          : node.getElementType("output_dtype",
                                                b.getIntegerType(8, false));
  if (node.getElementType("output_dtype", target) != target)
    fail(Problem::TypeMismatch, "output_dtype is not the zero point's type");
  Type scale = node.input(1).elementType();
  Type precision =
      node.getElementType("precision", isHalf(scale) ? scale : b.getF32Type());
  Tensor steps =
      widen(cast(node.input(0), precision) / parameter(node, 1, precision));
  Tensor offset = parameter(node, 2, steps.elementType());
  if (target.isInteger())
    return toLevels(steps, offset, target);
  return convert(where(equal(offset, 0), steps, steps + offset), target,
                 {.saturate = node.getInt("saturate", 1) != 0});
}

static Tensor lowerDequantize(Node &node) {
  Type f32 = node.builder.getF32Type(), scale = node.input(1).elementType();
  Tensor steps = convert(node.input(0), f32) - parameter(node, 2, f32);
  return cast(steps * parameter(node, 1, f32),
              node.getElementType("output_dtype", isHalf(scale) ? scale : f32));
}

static Values lowerDynamicQuantize(Node &node) {
  Tensor x = node.input(0);
  Type byte = node.builder.getIntegerType(8, false);
  auto bound = [&](Fn fn) {
    return map(fn, {toScalar(reduce(fn, flatten(x), {0})), 0});
  };
  Tensor low = bound(Fn::Min), range = bound(Fn::Max) - low;
  Tensor scale = where(equal(range, 0), 1, range / 255);
  Tensor zeroPoint = saturate(round(-low / scale), byte);
  return {toLevels(x / scale, zeroPoint, byte), scale, zeroPoint};
}

/// A parameter of a product's left operand, which may have one value per row.
static Tensor perRow(Tensor parameter) {
  if (parameter && parameter.count() == 1)
    return toScalar(parameter);
  return parameter && parameter.rank() == 1 ? unsqueeze(parameter, 1)
                                            : parameter;
}

/// x - zeroPoint, in the type that products of such values are summed in.
static Tensor centered(Tensor x, Tensor zeroPoint) {
  Builder &b = x.builder();
  Type type = isFloat(x) ? Type(b.getF32Type()) : b.getI32Type();
  x = convert(x, type);
  return zeroPoint ? x - broadcastTo(convert(zeroPoint, type), x.shape()) : x;
}

static Tensor integerConv(const Node &node, Tensor x, Tensor xZero,
                          Tensor weights, Tensor weightZero, Tensor bias = {}) {
  return convolve(node, centered(x, xZero ? toScalar(xZero) : xZero),
                  centered(weights, weightZero ? spread(weightZero, weights, 0)
                                               : weightZero),
                  bias);
}

/// The end of a QLinear operator, whose inputs 6 and 7 describe its output.
static Tensor requantize(const Node &node, Tensor sums, Tensor scale) {
  Tensor zeroPoint = perRow(node.input(7));
  Tensor steps = toF32(sums) * (scale / toF32(perRow(node.input(6))));
  if (isFloat(zeroPoint))
    return convert(steps + decode(zeroPoint), zeroPoint.elementType());
  return toLevels(steps, zeroPoint, zeroPoint.elementType());
}

void addQuantization(OperatorTable &table) {
  for (std::string domain : {"", "com.microsoft."}) {
    table.add(domain + "QuantizeLinear", lowerQuantize);
    table.add(domain + "DequantizeLinear", lowerDequantize);
  }
  table.add("DynamicQuantizeLinear", lowerDynamicQuantize);
  table.add("MatMulInteger", [](Node &node) {
    return matmul(centered(node.input(0), perRow(node.optional(2))),
                  centered(node.input(1), node.optional(3)));
  });
  table.add("QLinearMatMul", [](Node &node) {
    Tensor sums = matmul(centered(node.input(0), perRow(node.input(2))),
                         centered(node.input(3), node.input(5)));
    return requantize(node, sums,
                      toF32(perRow(node.input(1))) * toF32(node.input(4)));
  });
  table.add("ConvInteger", [](Node &node) {
    return integerConv(node, node.input(0), node.optional(2), node.input(1),
                       node.optional(3));
  });
  table.add("QLinearConv", [](Node &node) {
    Tensor sums = integerConv(node, node.input(0), node.input(2), node.input(3),
                              node.input(5), node.optional(8));
    return requantize(node, sums,
                      toScalar(node.input(1)) * spread(node.input(4), sums, 1));
  });
}

} // namespace onnxc::lowering
