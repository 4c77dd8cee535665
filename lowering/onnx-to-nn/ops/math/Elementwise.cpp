//===- Elementwise.cpp - Arithmetic, comparison and logic -----------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/math/Cast.h"

namespace onnxc::lowering {

static constexpr std::pair<llvm::StringLiteral, Fn> unary[] = {
    {"Abs", Fn::Abs},     {"Acos", Fn::Acos},      {"Acosh", Fn::Acosh},
    {"Asin", Fn::Asin},   {"Asinh", Fn::Asinh},    {"Atan", Fn::Atan},
    {"Atanh", Fn::Atanh}, {"BitwiseNot", Fn::Not}, {"Ceil", Fn::Ceil},
    {"Cos", Fn::Cos},     {"Cosh", Fn::Cosh},      {"Exp", Fn::Exp},
    {"Expm1", Fn::Expm1}, {"Floor", Fn::Floor},    {"Log", Fn::Log},
    {"Log1p", Fn::Log1p}, {"Neg", Fn::Neg},        {"Not", Fn::Not},
    {"Round", Fn::Round}, {"Sin", Fn::Sin},        {"Sinh", Fn::Sinh},
    {"Sqrt", Fn::Sqrt},   {"Tan", Fn::Tan}};

/// These combine their inputs from left to right, however many there are.
static constexpr std::pair<llvm::StringLiteral, Fn> binary[] = {
    {"Add", Fn::Add},        {"And", Fn::And},
    {"BitwiseAnd", Fn::And}, {"BitwiseOr", Fn::Or},
    {"BitwiseXor", Fn::Xor}, {"Div", Fn::Div},
    {"Less", Fn::Less},      {"LessOrEqual", Fn::LessEqual},
    {"Max", Fn::Max},        {"Min", Fn::Min},
    {"Mul", Fn::Mul},        {"Or", Fn::Or},
    {"Sub", Fn::Sub},        {"Xor", Fn::Xor}};

/// From left to right, but a long list is halved. Its inputs may have
/// differently named extents, and each step nests those one broadcast deeper.
static Tensor combine(Fn fn, TensorsRef inputs) {
  constexpr size_t kLongestChain = 8;
  if (size_t half = inputs.size() / 2; inputs.size() > kLongestChain)
    return map(fn, {combine(fn, inputs.take_front(half)),
                    combine(fn, inputs.drop_front(half))});
  Tensor result = inputs.front();
  for (Tensor input : inputs.drop_front())
    result = map(fn, {result, input});
  return result;
}

static Tensor combineInputs(Fn fn, Node &node) {
  Tensors inputs = {node.input(0)};
  llvm::append_range(inputs, node.inputs(1));
  return combine(fn, inputs);
}

/// By squaring, since an f64 lacks the bits. Past an exponent of 63 only the
/// powers of 0, 1 and -1 are in range, and those repeat.
static Tensor wholePower(Tensor base, Tensor exponent) {
  Tensor bits =
      where((exponent < 0) | (exponent > 63), 62 + (exponent & 1), exponent);
  Tensor power = base.builder().scalar(1, base.elementType()), square = base;
  for (int64_t bit = 1; bit < 64; bit *= 2, square = square * square)
    power = power * where((bits & bit) > 0, square, 1);
  return where((exponent < 0) & (abs(base) > 1), 0, power);
}

static Tensor lowerPow(Node &node) {
  Tensor x = node.input(0), y = node.input(1);
  if (isFloat(x))
    return pow(x, cast(y, x.elementType()));
  return isFloat(y) ? cast(pow(toF64(x), toF64(y)), x.elementType())
                    : wholePower(x, toI64(y));
}

static Tensor lowerMod(Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  return node.getFlag("fmod") ? a % b : floorMod(a, b);
}

static Tensor lowerIsInf(Node &node) {
  Tensor x = decode(node.input(0));
  bool negative = node.getFlag("detect_negative");
  bool positive = node.getFlag("detect_positive");
  if (!negative && !positive)
    return node.builder.full(x.shape(), 0, node.builder.getI1Type());
  return equal(negative && positive ? abs(x) : x,
               positive ? kInfinity : -kInfinity);
}

void addElementwise(OperatorTable &table) {
  for (auto [name, fn] : unary)
    table.add(name, [fn](Node &node) { return map(fn, {node.input(0)}); });
  for (auto [name, fn] : binary)
    table.add(name, [fn](Node &node) { return combineInputs(fn, node); });
  table.addWidened("Sum",
                   [](Node &node) { return combineInputs(Fn::Add, node); });
  table.addWidened("Mean", [](Node &node) {
    return combineInputs(Fn::Add, node) / node.values.size();
  });
  table.add("Equal", [](Node &node) {
    return isString(node.input(0))
               ? equalStrings(node, node.input(0), node.input(1))
               : combineInputs(Fn::Equal, node);
  });
  table.add("Greater",
            [](Node &node) { return node.input(0) > node.input(1); });
  table.add("GreaterOrEqual",
            [](Node &node) { return node.input(0) >= node.input(1); });
  table.add("Where", [](Node &node) {
    return where(node.input(0), node.input(1), node.input(2));
  });
  table.add("BitShift", [](Node &node) {
    bool left = node.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return left ? node.input(0) << node.input(1)
                : node.input(0) >> node.input(1);
  });
  table.add("Erf", [](Node &node) {
    Tensor x = node.input(0);
    return isFloat(x) ? erf(x) : cast(erf(toF64(x)), x.elementType());
  });
  table.add("Reciprocal", [](Node &node) { return 1 / node.input(0); });
  table.addWidened("Sign", [](Node &node) {
    Tensor x = node.input(0);
    return isFloat(x) ? where(x > 0, 1, where(x < 0, -1, x))
           : x.elementType().isUnsignedInteger() ? minimum(x, 1)
                                                 : clip(x, -1, 1);
  });
  table.add("IsNaN", [](Node &node) { return isNaN(decode(node.input(0))); });
  table.add("IsInf", lowerIsInf);
  table.addWidened("Pow", lowerPow);
  table.addWidened("Mod", lowerMod);
}

} // namespace onnxc::lowering
