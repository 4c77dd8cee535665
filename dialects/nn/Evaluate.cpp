//===- Evaluate.cpp - Runs primitives at compile time ---------------------===//

#include "dialects/nn/Evaluate.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

//===----------------------------------------------------------------------===//
// Scalar functions
//===----------------------------------------------------------------------===//

static double applyToFloats(Fn fn, double x, double y) {
  // clang-format off
  switch (fn) {
  case Fn::Neg: return -x;
  case Fn::Abs: return std::fabs(x);
  case Fn::Floor: return std::floor(x);
  case Fn::Ceil: return std::ceil(x);
  case Fn::Round: return std::nearbyint(x);
  case Fn::Sqrt: return std::sqrt(x);
  case Fn::Exp: return std::exp(x);
  case Fn::Expm1: return std::expm1(x);
  case Fn::Log: return std::log(x);
  case Fn::Log1p: return std::log1p(x);
  case Fn::Erf: return std::erf(x);
  case Fn::Tanh: return std::tanh(x);
  case Fn::Sigmoid: return 1 / (1 + std::exp(-x));
  case Fn::Softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
  case Fn::Sin: return std::sin(x);
  case Fn::Cos: return std::cos(x);
  case Fn::Tan: return std::tan(x);
  case Fn::Asin: return std::asin(x);
  case Fn::Acos: return std::acos(x);
  case Fn::Atan: return std::atan(x);
  case Fn::Sinh: return std::sinh(x);
  case Fn::Cosh: return std::cosh(x);
  case Fn::Asinh: return std::asinh(x);
  case Fn::Acosh: return std::acosh(x);
  case Fn::Atanh: return std::atanh(x);
  case Fn::Add: return x + y;
  case Fn::Sub: return x - y;
  case Fn::Mul: return x * y;
  case Fn::Div: return x / y;
  case Fn::Rem: return std::fmod(x, y);
  case Fn::Pow: return std::pow(x, y);
  case Fn::Min: return std::isnan(x) || x < y ? x : y;
  case Fn::Max: return std::isnan(x) || x > y ? x : y;
  case Fn::Equal: return x == y;
  case Fn::Less: return x < y;
  case Fn::LessEqual: return x <= y;
  default: return x;
  }
  // clang-format on
}

/// `T` is int64_t or uint64_t, holding an integer of `width` bits.
template <typename T>
static uint64_t applyToInts(Fn fn, T x, T y, unsigned width) {
  auto a = uint64_t(x), b = uint64_t(y);
  bool negates = std::is_signed_v<T> && y == T(-1);
  // clang-format off
  switch (fn) {
  case Fn::Neg: return -a;
  case Fn::Abs: return std::cmp_less(x, 0) ? -a : a;
  case Fn::Not: return width == 1 ? a ^ 1 : ~a;
  case Fn::Add: return a + b;
  case Fn::Sub: return a - b;
  case Fn::Mul: return a * b;
  case Fn::Div: return y == 0 ? 0 : negates ? -a : x / y;
  case Fn::Rem: return y == 0 || negates ? 0 : x % y;
  case Fn::Min: return std::min(x, y);
  case Fn::Max: return std::max(x, y);
  case Fn::And: return a & b;
  case Fn::Or: return a | b;
  case Fn::Xor: return a ^ b;
  case Fn::ShiftLeft: return b < width ? a << b : 0;
  case Fn::ShiftRight: return b < width ? x >> b : x >> 63 >> 1;
  case Fn::Equal: return x == y;
  case Fn::Less: return x < y;
  case Fn::LessEqual: return x <= y;
  default: return a;
  }
  // clang-format on
}

namespace {
/// One function, applied to elements in memory.
class ScalarFunction {
public:
  ScalarFunction(Fn fn, Type from, Type to)
      : fn(fn), from(from), to(to), width(from.getIntOrFloatBitWidth()),
        toDouble(to.isF64()) {}

  void operator()(char *result, const char *x, const char *y) const {
    if (from.isFloat())
      to.writeFloat(result,
                    applyToFloats(fn, from.readFloat(x), from.readFloat(y)));
    else if (from.isUnsigned() && to.isFloat())
      to.writeFloat(result, toDouble ? from.readFloat(x)
                                     : float(uint64_t(from.readInt(x))));
    else if (from.isUnsigned())
      to.writeInt(result, int64_t(applyToInts<uint64_t>(
                              fn, from.readInt(x), from.readInt(y), width)));
    else
      to.writeInt(result, int64_t(applyToInts(fn, from.readInt(x),
                                              from.readInt(y), width)));
  }

  /// result = fn(x, y), where `result` may be `x`.
  void run(const Array &result, const Array &x, const Array &y) const {
    forEachRow({result, x, y}, [&](const Row &row) {
      for (int64_t i = 0; i < row.length; ++i)
        (*this)(row.at(0, i), row.at(1, i), row.at(2, i));
    });
  }

private:
  Fn fn;
  ElementCodec from, to;
  unsigned width;
  bool toDouble;
};
} // namespace

//===----------------------------------------------------------------------===//
// Primitives
//===----------------------------------------------------------------------===//

static Array allocateResult(Operation *op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return Array::allocate(type.getShape(), type.getElementType());
}

static Array region(Array array, ArrayRef<int64_t> starts,
                    ArrayRef<int64_t> sizes) {
  for (auto [start, stride] : llvm::zip(starts, array.strides))
    array.data += start * stride;
  array.shape.assign(sizes);
  return array;
}

static Array positions(ArrayRef<int64_t> shape, int64_t axis, Type element) {
  Array::Sizes line(shape.size(), 1);
  line[axis] = shape[axis];
  Array array = Array::allocate(line, element);
  for (int64_t i = 0; i < shape[axis]; ++i)
    ElementCodec(element).writeInt(array.data + i * array.strides[axis], i);
  return array.broadcast(shape);
}

/// The operands are the scale, the zero point and the data.
static Array requantize(MapOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  ElementCodec to(result.element), scales(in[0].element), zeros(in[1].element),
      data(in[2].element);
  bool quantizes = op.getFn() == Fn::Quantize;
  double span = std::exp2(result.element.getIntOrFloatBitWidth());
  double least = to.isUnsigned() ? 0 : -span / 2;
  forEachRow({result, in[0], in[1], in[2]}, [&](const Row &row) {
    for (int64_t i = 0; i < row.length; ++i) {
      auto scale = float(scales.readFloat(row.at(1, i)));
      int64_t zero = zeros.readInt(row.at(2, i));
      if (quantizes) {
        float steps =
            std::nearbyint(float(data.readFloat(row.at(3, i))) / scale);
        to.writeInt(row.at(0, i),
                    int64_t(std::fmin(std::fmax(steps + double(zero), least),
                                      least + span - 1)));
      } else if (int64_t steps = data.readInt(row.at(3, i)) - zero;
                 to.isFloat()) {
        to.writeFloat(row.at(0, i), float(steps) * scale);
      } else {
        to.writeInt(row.at(0, i), steps * int64_t(scale));
      }
    }
  });
  return result;
}

static Array multiplyAdd(MapOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  ScalarFunction(Fn::Mul, result.element, result.element)
      .run(result, in[0], in[1]);
  ScalarFunction(Fn::Add, result.element, result.element)
      .run(result, result, in[2]);
  return result;
}

static Array run(MapOp op, ArrayRef<Array> in) {
  if (op.getFn() == Fn::Quantize || op.getFn() == Fn::Dequantize)
    return requantize(op, in);
  if (op.getFn() == Fn::Fma)
    return multiplyAdd(op, in);
  if (op.getFn() == Fn::Bitcast) {
    Array view = in[0];
    view.element = elementTypeOf(op);
    return view;
  }
  Array result = allocateResult(op);
  if (op.getFn() != Fn::Select) {
    ScalarFunction(op.getFn(), in[0].element, result.element)
        .run(result, in.front(), in.back());
    return result;
  }
  int64_t width = byteWidth(result.element);
  forEachRow({result, in[0], in[1], in[2]}, [&](const Row &row) {
    for (int64_t i = 0; i < row.length; ++i)
      std::memcpy(row.at(0, i), row.at(*row.at(1, i) ? 2 : 3, i), width);
  });
  return result;
}

static Array run(TransposeOp op, ArrayRef<Array> in) {
  Array view = in[0];
  applyPermutationToVector(view.shape, op.getOrder());
  applyPermutationToVector(view.strides, op.getOrder());
  return view;
}

static Array run(SliceOp op, ArrayRef<Array> in) {
  Array view =
      region(in[0], *toConstants(op.getStarts()), op.getType().getShape());
  for (auto [size, stride, step] :
       llvm::zip(view.shape, view.strides, op.getSteps()))
    stride *= size > 1 ? step.value() : 0;
  return view;
}

static Array run(PadOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  Array::Sizes ones(result.shape.size(), 1), from, to, sizes;
  result.assign(in[1].reshaped(ones).broadcast(result.shape));
  for (auto [low, inner, outer] :
       llvm::zip(op.getLow(), in[0].shape, result.shape)) {
    from.push_back(std::max<int64_t>(-low.value(), 0));
    to.push_back(std::max<int64_t>(low.value(), 0));
    sizes.push_back(
        std::max<int64_t>(std::min(inner - from.back(), outer - to.back()), 0));
  }
  region(result, to, sizes).assign(region(in[0], from, sizes));
  return result;
}

static Array run(ConcatOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  Array::Sizes start(result.shape.size());
  for (const Array &part : in) {
    region(result, start, part.shape).assign(part);
    start[op.getAxis()] += part.shape[op.getAxis()];
  }
  return result;
}

/// Visits each element of `domain` with the one of `table` that it indexes.
static void forEachIndexed(const Array &table, const Array &domain,
                           ArrayRef<Array> indices, ArrayRef<int64_t> axes,
                           function_ref<void(char *, char *)> visit) {
  SmallVector<Array> arrays = {domain};
  auto i64 = IntegerType::get(table.element.getContext(), 64);
  for (int64_t axis : axes)
    arrays.push_back(axis < 0 ? indices.consume_front()
                              : positions(domain.shape, axis, i64));
  ElementCodec codec(i64);
  forEachRow(arrays, [&](const Row &row) {
    for (int64_t i = 0; i < row.length; ++i) {
      char *entry = table.data;
      bool inside = true; // If not, a check fails the run before this matters.
      for (size_t axis = 0; axis < axes.size() && inside; ++axis) {
        int64_t index = codec.readInt(row.at(axis + 1, i));
        inside = index >= 0 && index < table.shape[axis];
        entry += inside ? index * table.strides[axis] : 0;
      }
      if (inside)
        visit(entry, row.at(0, i));
    }
  });
}

static Array run(GatherOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  int64_t width = byteWidth(result.element);
  forEachIndexed(
      in[0], result, in.drop_front(), op.getAxes(),
      [&](char *entry, char *element) { std::memcpy(element, entry, width); });
  return result;
}

static Array run(ScatterOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  result.assign(in[0]);
  ScalarFunction combine(op.getCombine().value_or(Fn::Add), result.element,
                         result.element);
  int64_t width = byteWidth(result.element);
  forEachIndexed(result, in[1], in.drop_front(2), op.getAxes(),
                 [&](char *entry, char *update) {
                   if (op.getCombine())
                     combine(entry, entry, update);
                   else
                     std::memcpy(entry, update, width);
                 });
  return result;
}

static Array run(ReduceOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op);
  // Long sums lose too much in f32.
  Type wide = result.element.isF32() ? Float64Type::get(op.getContext())
                                     : result.element;
  Array totals = Array::allocate(result.shape, wide);
  totals.assign(*Array::of(DenseElementsAttr::get(
      op.getType().clone(wide), identityOf(op.getCombine(), wide))));
  Array terms = Array::allocate(in[0].shape, wide);
  ScalarFunction(Fn::Cast, result.element, wide).run(terms, in[0], in[0]);
  Array spread = totals.broadcast(terms.shape);
  ScalarFunction(op.getCombine(), wide, wide).run(spread, spread, terms);
  ScalarFunction(Fn::Cast, wide, result.element).run(result, totals, totals);
  return result;
}

static void addProducts(float *__restrict sums, const float *row,
                        const float *panel, int64_t depth, int64_t stride,
                        int64_t columns) {
  for (int64_t k = 0; k < depth; ++k)
    for (int64_t j = 0; j < columns; ++j)
      sums[j] += row[k] * panel[k * stride + j];
}

static Array run(MatmulOp op, ArrayRef<Array> in) {
  Array result = allocateResult(op), lhs = in[0].dense(), rhs = in[1];
  if (op.getPacking() &&
      op.getPacking()->getLayout() == WeightLayout::Transposed) {
    std::swap(rhs.shape.back(), rhs.shape.end()[-2]);
    std::swap(rhs.strides.back(), rhs.strides.end()[-2]);
  }
  rhs = rhs.dense();
  int64_t n = result.shape.back(), k = lhs.shape.back();
  int64_t m = lhs.shape.end()[-2], panel = rhs.shape.back();
  if (result.count() == 0)
    return result;
  // Plain weights are one panel of all columns.
  int64_t panels = llvm::divideCeilSigned(n, panel);
  const auto *a = reinterpret_cast<const float *>(lhs.data);
  const auto *b = reinterpret_cast<const float *>(rhs.data);
  auto *c = reinterpret_cast<float *>(result.data);
  for (int64_t row = 0, rows = result.count() / n; row < rows; ++row)
    for (int64_t number = 0; number < panels; ++number)
      addProducts(c + row * n + number * panel, a + row * k,
                  b + (row / m * panels + number) * k * panel, k, panel,
                  std::min(panel, n - number * panel));
  return result;
}

bool onnxc::nn::canEvaluate(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return Array::of(constant.getValue()).has_value();
  if (auto matmul = dyn_cast<MatmulOp>(op)) {
    constexpr int64_t kMostProducts = int64_t(1) << 30;
    Extent products =
        product(shapeOf(matmul.getType())) * shapeOf(matmul.getInput()).back();
    if (!elementTypeOf(matmul.getInput()).isF32() ||
        !provesLess(products, kMostProducts))
      return false;
  } else if (!isElemental(op) && !isa<ReduceOp, ScatterOp>(op)) {
    return false;
  }
  SmallVector<Extent> symbols;
  collectSymbols(op, symbols);
  return symbols.empty() && elementTypeOf(op->getResult(0)).isIntOrFloat();
}

Array onnxc::nn::evaluate(Operation *op, ArrayRef<Array> operands) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return TypeSwitch<Operation *, Array>(op)
      .Case([](ConstantOp op) { return *Array::of(op.getValue()); })
      .Case([&](ExtentsOp op) {
        Array result = allocateResult(op);
        for (auto [i, value] : llvm::enumerate(op.getValues()))
          ElementCodec(result.element)
              .writeInt(result.data + i * byteWidth(result.element),
                        value.value());
        return result;
      })
      .Case([&](IotaOp op) {
        return positions(type.getShape(), int64_t(op.getAxis()),
                         type.getElementType());
      })
      .Case([&](BroadcastOp) { return operands[0].broadcast(type.getShape()); })
      .Case([&](ReshapeOp) { return operands[0].reshaped(type.getShape()); })
      .Case<MapOp, TransposeOp, SliceOp, PadOp, ConcatOp, GatherOp, ScatterOp,
            ReduceOp, MatmulOp>([&](auto op) { return run(op, operands); })
      .DefaultUnreachable("canEvaluate admits no other op");
}

/// Whether few ops, all of modest size, compute `value` from constants.
static bool isCheaplyKnown(Value value, int &budget) {
  constexpr int64_t kMostElements = 1 << 20;
  Operation *op = value.getDefiningOp();
  if (!op || --budget < 0 ||
      !cast<ShapedType>(value.getType()).hasStaticShape())
    return false;
  if (!isa<ConstantOp>(op) &&
      cast<ShapedType>(value.getType()).getNumElements() > kMostElements)
    return false;
  auto isKnown = [&](Value operand) {
    return isa<RankedTensorType>(operand.getType()) &&
           isCheaplyKnown(operand, budget);
  };
  return llvm::all_of(op->getOperands(), isKnown) && canEvaluate(op);
}

static Array compute(Value value, DenseMap<Value, Array> &shared) {
  if (auto found = shared.find(value); found != shared.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  Array result =
      evaluate(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                 return compute(operand, shared);
               }));
  if (!value.hasOneUse())
    shared[value] = result;
  return result;
}

Array onnxc::nn::evaluate(Value value) {
  DenseMap<Value, Array> shared;
  return compute(value, shared);
}

std::optional<Array> onnxc::nn::knownValue(Value value) {
  Operation *op = value.getDefiningOp();
  int budget = op ? 24 + 2 * int(op->getNumOperands()) : 0;
  if (!isCheaplyKnown(value, budget))
    return std::nullopt;
  return evaluate(value);
}
