//===- VendorQuantization.cpp - ONNX Runtime's integer products -----------===//

#include "lowering/onnx-to-nn/ops/vendor/Bodies.h"
#include "lowering/onnx/standardize/Rewriter.h"

using namespace mlir;

namespace onnxc::standardize {
namespace {

Values renamed(Rewriter &r) {
  return {r.standard(onnxir::operatorName(r.node).rsplit('.').second,
                     {r.x(), r.input(1), r.input(2)})};
}

Values gemm(Rewriter &r) {
  auto matrix = [&](unsigned index, StringRef flag) {
    return r.getInt(flag) ? r.transpose(r.input(index), {1, 0})
                          : r.input(index);
  };
  Value sums = r.op("MatMulInteger", {matrix(0, "transA"), matrix(3, "transB"),
                                      r.input(2), r.input(5)});
  Value y = r.times(
      vendor::scaleSums(r, r.plus(sums, r.input(6)), r.input(1), r.input(4)),
      r.getFloat("alpha", 1));
  Value step = r.input(7) ? r.input(7) : r.real(1);
  return {r.input(8) ? r.op("QuantizeLinear", {y, step, r.input(8)})
                     : r.op("Div", {y, step})};
}

/// The weights are [directions, inputs, gates], with a scale and a zero point
/// for each direction or for each of its gates.
Values dynamicLSTM(Rewriter &r) {
  Values inputs(r.node->getOperands().take_front(8));
  for (unsigned index : {1, 2}) {
    auto parameter = [&](unsigned input) {
      Value given = r.cast(r.input(input), r.getF32Type());
      return r.op("Reshape", {given, r.integers({0, 1, -1})});
    };
    Value steps = r.op("Sub", {r.cast(r.input(index), r.getF32Type()),
                               parameter(7 + 2 * index)});
    inputs[index] =
        r.transpose(r.op("Mul", {steps, parameter(6 + 2 * index)}), {0, 2, 1});
  }
  onnxir::Node node = r.copyAs("LSTM", inputs);
  return r.build(node);
}

/// The first `count` fields of each of `rows` rows of bytes, lowest first.
Value unpack(Rewriter &r, Value bytes, int64_t rows, int64_t count) {
  int64_t bits = r.getInt("bits", 4);
  Ints divisors;
  for (int64_t shift = 0; shift < 8; shift += bits)
    divisors.push_back(1 << shift);
  Value column = r.reshape(bytes, r.integers({rows, -1, 1}));
  Value fields =
      bits == 8
          ? column
          : r.op("Mod", {r.op("Div", {column,
                                      r.castLike(r.integers(divisors), bytes)}),
                         r.number(1 << bits, bytes)});
  fields =
      r.op("Slice", {r.reshape(fields, r.integers({rows, -1})), r.integers({0}),
                     r.integers({count}), r.integers({1})});
  return r.transpose(r.cast(fields, r.getIntegerType(bits == 8 ? 8 : 4, false)),
                     {1, 0});
}

Values blockedMatMul(Rewriter &r) {
  int64_t depth = r.getInt("K"), columns = r.getInt("N"),
          block = r.getInt("block_size");
  int64_t blocks = llvm::divideCeilSigned(depth, block),
          bits = r.getInt("bits", 4);
  Value stated = r.input(3);
  if (r.input(4) || (stated && r.elementOf(stated) != r.elementOf(r.input(1))))
    return {};
  if (!stated) // The middle of the range, in each field.
    stated = r.op("Expand",
                  {r.number(255 / ((1 << bits) - 1) << (bits - 1), r.input(1)),
                   r.integers({columns, blocks})});
  Value scales =
      r.transpose(r.reshape(r.input(2), r.integers({columns, blocks})), {1, 0});
  Value weights = r.op("DequantizeLinear",
                       {unpack(r, r.input(1), columns, depth), scales,
                        unpack(r, stated, columns, blocks)},
                       {r.intAttr("axis", 0), r.intAttr("block_size", block)});
  return {r.plus(r.op("MatMul", {r.x(), weights}), r.input(5))};
}

} // namespace

ArrayRef<Rule> vendorQuantizationRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear", renamed},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.DynamicQuantizeLSTM", dynamicLSTM},
      {"com.microsoft.MatMulNBits", blockedMatMul},
  };
  return rules;
}

} // namespace onnxc::standardize
