//===- EvaluateSymbolic.cpp - Runs primitives on extents ------------------===//

#include "dialects/nn/Evaluate.h"

using namespace mlir;
using namespace onnxc::nn;

/// Shapes are short; anything longer is data.
constexpr int64_t kMostExtents = 64;

static bool canHoldExtents(Value value) {
  auto type = cast<ShapedType>(value.getType());
  return type.hasStaticShape() && type.getNumElements() <= kMostExtents &&
         isa<IntegerType>(type.getElementType());
}

std::optional<Shape> onnxc::nn::knownExtents(Value value) {
  if (auto extents = value.getDefiningOp<ExtentsOp>())
    return Shape(extents.getValues());
  if (!isa<IntegerType>(elementTypeOf(value)))
    return std::nullopt;
  if (std::optional<Array> array = knownValue(value))
    return toShape(array->ints());
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return evaluateSymbolically(broadcast);
  return std::nullopt;
}

static Extent isEqual(const Extent &a, const Extent &b) {
  return indicator(a, b) * indicator(b, a);
}

static std::optional<Extent> apply(Fn fn, ShapeRef x, bool toBool) {
  const Extent &a = x.front(), &b = x.back();
  auto truncated = [&]() -> std::optional<Extent> {
    if (b == 0 || !provesLessEqual(0, b))
      return std::nullopt;
    return floorDiv(max(a, 0), b) - floorDiv(max(-a, 0), b);
  };
  // clang-format off
  switch (fn) {
  case Fn::Cast: return toBool ? 1 - isEqual(a, 0) : a;
  case Fn::Neg: return -a;
  case Fn::Abs: return max(a, -a);
  case Fn::Add: return a + b;
  case Fn::Sub: return a - b;
  case Fn::Mul: return a * b;
  case Fn::Div: return truncated();
  case Fn::Min: return min(a, b);
  case Fn::Max: return max(a, b);
  case Fn::Equal: return isEqual(a, b);
  case Fn::Less: return indicator(a + 1, b);
  case Fn::LessEqual: return indicator(a, b);
  default: break;
  }
  // clang-format on
  // The difference of the two must not have saturated.
  if (fn == Fn::Select && x[1] - b + b == x[1])
    return a * x[1] + (1 - a) * b;
  if (fn == Fn::Rem && provesLessEqual(0, a) && provesLessEqual(1, b))
    return mod(a, b);
  if (toBool && fn == Fn::Not)
    return 1 - a;
  if (toBool && (fn == Fn::And || fn == Fn::Or))
    return fn == Fn::And ? min(a, b) : max(a, b);
  if (toBool && fn == Fn::Xor)
    return max(a, b) - min(a, b);
  return std::nullopt;
}

static std::optional<Shape> evaluateMap(MapOp op, ArrayRef<Shape> operands) {
  Shape result;
  for (size_t i = 0; i < operands.front().size(); ++i) {
    Shape elements;
    for (const Shape &operand : operands)
      elements.push_back(operand[i]);
    std::optional<Extent> value =
        apply(op.getFn(), elements, elementTypeOf(op).isInteger(1));
    // Repeated squaring would otherwise grow without limit.
    if (!value || value->str().size() > 400)
      return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

/// Runs an op that only moves data on each element's number in `pool`.
static std::optional<Shape> evaluateMove(Operation *op, size_t dataOperands,
                                         ArrayRef<Shape> operands) {
  Shape pool;
  SmallVector<Array> arrays;
  auto i64 = IntegerType::get(op->getContext(), 64);
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    Type element = number < dataOperands ? elementTypeOf(operand) : i64;
    arrays.push_back(Array::allocate(
        cast<ShapedType>(operand.getType()).getShape(), element));
    for (auto [i, value] : llvm::enumerate(operands[number])) {
      if (number >= dataOperands && !value.isConstant())
        return std::nullopt;
      int64_t entry = number < dataOperands ? pool.size() : value.value();
      std::memcpy(arrays.back().data + i * byteWidth(element), &entry,
                  byteWidth(element));
      pool.push_back(value);
    }
  }
  if (pool.size() > UINT8_MAX)
    return std::nullopt;
  Array moved = evaluate(op, arrays).dense();
  Shape result;
  for (int64_t i = 0; i < moved.count(); ++i)
    result.push_back(pool[uint8_t(moved.data[i * byteWidth(moved.element)])]);
  return result;
}

static std::optional<Shape> evaluateAny(Operation *op,
                                        ArrayRef<Shape> operands) {
  if (auto map = dyn_cast<MapOp>(op))
    return evaluateMap(map, operands);
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    if (reduce.getType().getNumElements() != 1 || operands[0].empty())
      return std::nullopt;
    Extent total = operands[0].front();
    for (const Extent &next : llvm::drop_begin(operands[0]))
      total = *apply(reduce.getCombine(), {total, next}, /*toBool=*/false);
    return Shape{total};
  }
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return scatter.getCombine() ? std::nullopt : evaluateMove(op, 2, operands);
  if (isView(op) || isa<ConcatOp, PadOp, GatherOp>(op))
    return evaluateMove(op, isa<GatherOp>(op) ? 1 : operands.size(), operands);
  return std::nullopt;
}

/// Extents do not wrap, so they stand in only where the type would not either.
/// Sizes in 32 bits or more are trusted not to, whatever their ranges allow.
static bool fits(const Extent &value, Type element) {
  unsigned width = element.getIntOrFloatBitWidth();
  Interval range = value.range();
  if (element.isUnsignedInteger())
    return range.min >= 0 && llvm::isUIntN(width, range.max);
  return width == 1 || (width >= 32 && !value.isConstant()) ||
         (llvm::isIntN(width, range.min) && llvm::isIntN(width, range.max));
}

/// Whether `op` has made something other than a size: its coefficients nearly
/// fill the type, as in a hash, and so it is meant to wrap.
static bool isMeantToWrap(Operation *op, const Extent &value) {
  constexpr unsigned kSpareBits = 6;
  auto map = dyn_cast<MapOp>(op);
  bool grows = map ? llvm::is_contained({Fn::Add, Fn::Sub, Fn::Mul, Fn::Cast},
                                        map.getFn())
                   : isa<ReduceOp>(op);
  unsigned width = elementTypeOf(op->getResult(0)).getIntOrFloatBitWidth();
  if (!grows || width < 32 || value.isConstant())
    return false;
  auto isHuge = [&](int64_t number) {
    return !llvm::isIntN(width - kSpareBits, number);
  };
  return isHuge(value.constantTerm()) ||
         llvm::any_of(value.terms(), [&](const Term &term) {
           return isHuge(term.coefficient);
         });
}

std::optional<Shape> onnxc::nn::evaluateSymbolically(Operation *op) {
  if (!canHoldExtents(op->getResult(0)) ||
      !llvm::all_of(op->getOperands(), canHoldExtents) || !canEvaluate(op))
    return std::nullopt;
  auto standsFor = [](const std::optional<Shape> &values, Value tensor) {
    return values && llvm::all_of(*values, [&](const Extent &value) {
             return fits(value, elementTypeOf(tensor));
           });
  };
  SmallVector<Shape> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Shape> known = knownExtents(operand);
    if (!standsFor(known, operand))
      return std::nullopt;
    operands.push_back(*known);
  }
  std::optional<Shape> result = evaluateAny(op, operands);
  auto wraps = [&](const Extent &value) { return isMeantToWrap(op, value); };
  if (!standsFor(result, op->getResult(0)) || llvm::any_of(*result, wraps))
    return std::nullopt;
  return result;
}
