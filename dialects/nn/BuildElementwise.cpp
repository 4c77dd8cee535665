//===- BuildElementwise.cpp - Maps and casts ------------------------------===//

#include "dialects/nn/BuilderSupport.h"

#include <cmath>

using namespace mlir;

namespace onnxc::nn {

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

Tensor widened(Tensor x) {
  return isHalf(x.elementType()) ? cast(x, x.builder().getF32Type()) : x;
}

Tensor unbroadcast(Tensor x) {
  auto broadcast = x.value().getDefiningOp<BroadcastOp>();
  return broadcast ? x.builder().wrap(broadcast.getInput()) : x;
}

Tensor buildMap(Fn fn, Tensors operands, Type element) {
  Builder &builder = operands.front().builder();
  Shape shape;
  for (Tensor operand : operands)
    shape = broadcastShapes(builder, shape, operand.shape());
  Shape varying(shape.size(), 1);
  for (Tensor &operand : operands) {
    operand = unbroadcast(operand);
    for (int64_t back = 1; back <= operand.rank(); ++back)
      if (operand.dim(-back) != 1)
        varying.end()[-back] = shape.end()[-back];
  }
  for (Tensor &operand : operands)
    operand = broadcastTo(operand, varying);
  return broadcastTo(
      build<MapOp>(builder, varying, element, fn, valuesOf(operands)), shape);
}

static bool isComputable(Type type) {
  return type.isF32() || type.isF64() || type.isInteger(1) ||
         (type.isInteger() && !type.isSignedInteger() && // Those are strings.
          type.getIntOrFloatBitWidth() >= 8);
}

static bool accepts(Fn fn, Type type) {
  bool isFloat = isa<FloatType>(type);
  if (!isComputable(type))
    return false;
  if (fn == Fn::Not || (fn >= Fn::And && fn <= Fn::Xor))
    return !isFloat;
  if (fn == Fn::ShiftLeft || fn == Fn::ShiftRight)
    return !isFloat && !type.isInteger(1);
  if ((fn >= Fn::Floor && fn <= Fn::Atanh) || fn == Fn::Pow || fn == Fn::Fma)
    return isFloat;
  return fn >= Fn::Min || !type.isInteger(1);
}

/// Whether `x` leaves the other operand of `fn` as it is, when on the right.
static bool isNeutral(Fn fn, Tensor x) {
  std::optional<double> value = x.splat();
  if (fn == Fn::Mul || fn == Fn::Div || fn == Fn::Pow ||
      (fn == Fn::And && x.elementType().isInteger(1)))
    return value == 1;
  if (value != 0 || (fn != Fn::Add && fn != Fn::Sub && fn != Fn::Or))
    return false;
  // -0 + 0 is 0, and so is -0 - -0.
  return !isa<FloatType>(x.elementType()) ||
         std::signbit(*value) == (fn == Fn::Add);
}

/// x to a common power without a call to pow, or null for any other power.
static Tensor simplePower(Tensor x, double exponent) {
  if (exponent == 2 || exponent == 3 || exponent == 4)
    return x * pow(x, exponent - 1);
  if (exponent == 0.5) // Unlike sqrt, pow takes -0 to 0 and -inf to inf.
    return where(equal(x, -HUGE_VAL), HUGE_VAL, abs(sqrt(x)));
  if (exponent == -0.5)
    return 1 / pow(x, 0.5);
  return exponent == -1 || exponent == -2 ? pow(1 / x, -exponent) : Tensor();
}

/// A cheaper way to the same value, which may still need broadcasting. Each
/// rule holds for NaN, infinity and -0 too.
static Tensor simplify(Fn fn, TensorsRef x) {
  if (fn == Fn::Select) {
    std::optional<double> condition = x[0].splat();
    return condition ? x[*condition != 0 ? 1 : 2] : Tensor();
  }
  if (x.size() != 2)
    return {};
  if (isNeutral(fn, x[1]))
    return x[0];
  if (fn != Fn::Sub && fn != Fn::Div && fn != Fn::Pow && isNeutral(fn, x[0]))
    return x[1];
  std::optional<double> exponent = x[1].splat();
  return fn == Fn::Pow && exponent ? simplePower(x[0], *exponent) : Tensor();
}

Tensor map(Fn fn, ArrayRef<Operand> operands) {
  ArrayRef<Operand> data = operands.drop_front(fn == Fn::Select);
  const Operand *typed = llvm::find_if(
      data, [](const Operand &operand) { return bool(operand.tensor); });
  if (typed == data.end() || operands.size() != arity(fn))
    fail(Problem::BadOperands, "an operand is missing");
  Builder &builder = typed->tensor.builder();
  Type type = typed->tensor.elementType();
  bool widens = isHalf(type) && fn != Fn::Select;

  Tensors tensors;
  for (const Operand &operand : operands)
    if (operand.tensor)
      tensors.push_back(operand.tensor);
  requireSameType(TensorsRef(tensors).drop_front(fn == Fn::Select));
  if (fn == Fn::Select && !tensors[0].elementType().isInteger(1))
    fail(Problem::TypeMismatch, "the condition must be bool");
  Type computed = widens ? builder.getF32Type() : type;
  if (fn != Fn::Select && !accepts(fn, computed))
    fail(Problem::UnsupportedType,
         stringifyFn(fn) + " is not defined for " + toString(type));

  tensors.clear();
  for (const Operand &operand : operands)
    tensors.push_back(!operand.tensor ? builder.scalar(operand, computed)
                      : widens        ? widened(operand.tensor)
                                      : operand.tensor);
  if (fn >= Fn::Equal && fn <= Fn::LessEqual)
    return buildMap(fn, tensors, builder.getI1Type());
  Tensor result = simplify(fn, tensors);
  if (!result)
    return cast(buildMap(fn, tensors, computed), type);
  for (Tensor operand : tensors)
    result = broadcastTo(
        result, broadcastShapes(builder, result.shape(), operand.shape()));
  return cast(result, type);
}

/// An f64 as an f32 whose last bit is set if any was lost, so that narrowing it
/// further rounds only once.
static Tensor roundToOdd(Tensor x) {
  Type f32 = x.builder().getF32Type(), i32 = x.builder().getI32Type();
  Tensor nearest = cast(x, f32), back = cast(nearest, x.elementType());
  Tensor truncated = bitcast(nearest, i32) - cast(abs(back) > abs(x), i32);
  return bitcast(truncated | cast(~equal(back, x), i32), f32);
}

Tensor cast(Tensor x, Type element) {
  Type from = x.elementType(), f32 = x.builder().getF32Type();
  if (from == element)
    return x;
  if (from.isF64() && isHalf(element))
    return cast(roundToOdd(x), element);
  if ((isHalf(from) && element != f32) || (isHalf(element) && from != f32))
    return cast(cast(x, f32), element);
  for (Type type : {from, element})
    if (!isComputable(type) && !isHalf(type))
      fail(Problem::UnsupportedType,
           "cannot convert " + toString(from) + " to " + toString(element));
  return buildMap(Fn::Cast, {x}, element);
}

Tensor strictCast(Tensor x, Type element) {
  if (!isHalf(element) || x.elementType() == element)
    return cast(x, element);
  Tensor wide = x.elementType().isF64() ? roundToOdd(x)
                                        : cast(x, x.builder().getF32Type());
  return buildMap(Fn::Narrow, {wide}, element);
}

Tensor bitcast(Tensor x, Type element) {
  Type from = x.elementType();
  if (from == element)
    return x;
  if (!from.isIntOrFloat() || !element.isIntOrFloat() ||
      byteWidth(from) != byteWidth(element))
    fail(Problem::TypeMismatch,
         toString(from) + " and " + toString(element) + " differ in width");
  return buildMap(Fn::Bitcast, {x}, element);
}

} // namespace onnxc::nn
