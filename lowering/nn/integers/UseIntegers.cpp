//===- UseIntegers.cpp - Computes quantized tensors in integers -----------===//
//
// Quantized models are written in float, between conversions:
//
//     quantize(maxpool(dequantize(x)))
//
// This pass goes through the ops in order, and moves each `dequantize` past the
// op that reads it, which then works on integers:
//
//     quantize(dequantize(maxpool(x)))
//
// Where a `dequantize` meets a `quantize`, the two cancel if their scales
// agree, as here, and otherwise become one multiplication.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/integers/IntegerProducts.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_USEINTEGERS
#include "lowering/nn/Passes.h.inc"

namespace {

/// Whether two parameters of one shape are known to agree, within `tolerance`
/// of their size.
bool agree(Tensor a, Tensor b, double tolerance = 0) {
  if (a.elementType() != b.elementType())
    return false;
  if (unbroadcast(a).value() == unbroadcast(b).value())
    return true;
  auto close = [&](double x, double y) {
    return std::abs(x - y) <= tolerance * std::abs(x);
  };
  a = unbroadcast(a);
  b = unbroadcast(b);
  if (auto x = uniformValue(a), y = uniformValue(b); x && y)
    return close(*x, *y);
  auto x = a.floats(), y = b.floats();
  return x && y && a.shape() == b.shape() && llvm::equal(*x, *y, close);
}

/// The i32 sums and the scale behind `x`, if it is such sums dequantized.
std::optional<Quantized> asSums(Tensor x) {
  std::optional<Quantized> sums = asQuantized(x);
  return sums && sums->bits() == 32 && uniformValue(sums->zero) == 0
             ? sums
             : std::nullopt;
}

/// Whether `x` is computed from dequantized i32 sums by a few elementwise ops.
bool comesFromSums(Value x, int depth = 6) {
  Operation *op = sourceOfViews(x);
  if (isMap(op, Fn::Dequantize))
    return elementTypeOf(op->getOperand(2)).isInteger(32);
  return depth > 0 && isa_and_present<MapOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return comesFromSums(operand, depth - 1);
         });
}

/// Whether `codes` are the sums of a product, with any terms added since.
bool areProductSums(Value codes) {
  Operation *source = sourceOfViews(codes);
  if (isMap(source, Fn::Add) || isMap(source, Fn::Sub))
    return areProductSums(source->getOperand(0));
  return isa_and_present<MatmulOp, ConvOp>(source);
}

/// a + b of integers. (sums + constant) + constant adds the constants first, so
/// that they fold into one bias.
Tensor addSums(Tensor a, Tensor b) {
  Operation *op = a.value().getDefiningOp();
  if (!isMap(op, Fn::Add) || !isKnownEarly(b.value()) ||
      !isKnownEarly(op->getOperand(1)))
    return a + b;
  Builder &builder = a.builder();
  return builder.wrap(op->getOperand(0)) +
         (builder.wrap(op->getOperand(1)) + b);
}

/// For each op that gives the i32 sums of a product: how much can still be
/// added to them without overflow.
using Headrooms = DenseMap<Operation *, int64_t>;

class Rewriter {
public:
  Rewriter(Builder &builder, bool unsignedInputs, Headrooms &headrooms)
      : builder(builder), unsignedInputs(unsignedInputs), headrooms(headrooms) {
  }

  Tensor rewrite(Operation *op) const {
    return TypeSwitch<Operation *, Tensor>(op)
        .Case<MatmulOp, ConvOp>([&](auto op) {
          Tensor result = buildIntegerProduct(builder, op, unsignedInputs);
          if (result)
            noteHeadroom(result, headroomOf(op));
          return result;
        })
        .Case<MapOp, PoolOp, ReduceOp, PadOp, ConcatOp, GatherOp>(
            [&](auto op) { return sink(op); })
        .Default(Tensor());
  }

private:
  Tensor operand(Operation *op, unsigned index) const {
    return builder.wrap(op->getOperand(index));
  }

  void noteHeadroom(Tensor x, int64_t headroom) const {
    if (std::optional<Quantized> sums = asSums(x))
      headrooms[sourceOfViews(sums->codes.value())] = headroom;
  }

  /// Operand `index` as 8-bit or 16-bit codes, if it is f32 and has one scale
  /// and one zero point for the whole tensor.
  std::optional<Quantized> perTensor(Operation *op, unsigned index = 0) const {
    Tensor x = operand(op, index);
    std::optional<Quantized> found = asQuantized(x);
    if (!found || !x.elementType().isF32() || !found->isPerTensor() ||
        found->bits() < 8 || found->bits() > 16)
      return std::nullopt;
    return Quantized{found->codes, reshape(unbroadcast(found->scale), {}),
                     reshape(unbroadcast(found->zero), {})};
  }

  Tensor sink(MapOp op) const {
    if (op.getFn() == Fn::Quantize)
      return requantize(operand(op, 2), operand(op, 0), operand(op, 1));
    if (op.getFn() == Fn::Mul)
      return scaleSums(operand(op, 0), operand(op, 1));
    if (op.getFn() == Fn::Add)
      return addBias(operand(op, 0), operand(op, 1));
    Tensor codes =
        op.getFn() == Fn::Dequantize ? beforeFlip(operand(op, 2)) : Tensor();
    return codes ? dequantize(codes, operand(op, 0), flipSign(operand(op, 1)))
                 : Tensor();
  }

  Tensor requantize(Tensor x, Tensor scale, Tensor zero) const {
    // The target multiplies bytes of one signedness, so every `quantize` gives
    // those. A flip back keeps the graph right, and its readers then absorb it.
    if (zero.elementType().isInteger(8) &&
        zero.elementType().isUnsignedInteger() != unsignedInputs)
      return flipSign(requantize(x, scale, flipSign(zero)));
    if (!x.elementType().isF32())
      return quantize(x, scale, zero);
    std::optional<Quantized> earlier = asQuantized(x);
    if (earlier && agree(earlier->scale, scale) && agree(earlier->zero, zero) &&
        std::isnormal(uniformValue(scale).value_or(0)))
      return earlier->codes;
    if (Tensor joined = requantizeParts(x, scale, zero))
      return joined;
    // Exact sums differ from a float product in their last bits anyway, so the
    // division by the scale can become a multiplication.
    Tensor one = builder.scalar(1, x.elementType());
    if (std::optional<Quantized> sums = asSums(x))
      return quantize(cast(sums->codes, x.elementType()) *
                          (sums->scale / scale),
                      one, zero);
    if (comesFromSums(x.value()))
      return quantize(x * (1 / scale), one, zero);
    return quantize(x, scale, zero);
  }

  /// Quantizes a concatenation part by part, so that the parts which have the
  /// right scale already are only copied.
  Tensor requantizeParts(Tensor x, Tensor scale, Tensor zero) const {
    auto joined = x.value().getDefiningOp<ConcatOp>();
    if (!joined || !Quantized{x, scale, zero}.isPerTensor())
      return {};
    Tensors parts;
    for (Value part : joined.getInputs()) {
      auto fit = [&](Tensor parameter) {
        return broadcastTo(unbroadcast(parameter), shapeOf(part));
      };
      parts.push_back(requantize(builder.wrap(part), fit(scale), fit(zero)));
    }
    return concat(parts, int64_t(joined.getAxis()));
  }

  /// Dynamic quantization spells `dequantize` as a cast and a product.
  Tensor scaleSums(Tensor x, Tensor scale) const {
    Operation *op = x.value().getDefiningOp();
    if (!isMap(op, Fn::Cast) || !x.elementType().isF32() ||
        !elementTypeOf(op->getOperand(0)).isSignlessInteger(32) ||
        !areProductSums(op->getOperand(0)))
      return {};
    return dequantize(operand(op, 0), scale,
                      builder.scalar(0, builder.getI32Type()));
  }

  /// Adds an i32 bias to the sums of a product before they are dequantized, if
  /// it has their scale and cannot make them overflow.
  Tensor addBias(Tensor a, Tensor b) const {
    if (a.elementType().isInteger(32))
      return isMap(a.value().getDefiningOp(), Fn::Add) ? addSums(a, b)
                                                       : Tensor();
    if (isKnownEarly(a.value()))
      std::swap(a, b);
    std::optional<Quantized> sums = asSums(a), bias = asSums(b);
    constexpr double kRoundingError = 0x1p-22;
    if (!sums || !bias || !agree(sums->scale, bias->scale, kRoundingError))
      return {};
    std::optional<Ints> values = unbroadcast(bias->codes).ints();
    if (!values || values->empty())
      return {};
    auto [least, most] = std::ranges::minmax(*values);
    int64_t headroom =
        headrooms.lookup_or(sourceOfViews(sums->codes.value()), -1) -
        std::max(-least, most);
    if (headroom < 0)
      return {};
    sums->codes = addSums(sums->codes, bias->codes);
    Tensor result = cast(sums->value(), a.elementType());
    noteHeadroom(result, headroom);
    return result;
  }

  /// A pool or a reduction, which `apply` builds, of `count` codes at a time. A
  /// maximum or minimum takes the codes as they are. A sum takes them minus the
  /// zero point, in an integer type that is wide enough.
  template <typename Combine>
  Tensor combine(Operation *op, Fn fn, const Extent &count,
                 Combine apply) const {
    std::optional<Quantized> x = perTensor(op);
    if (!x || fn == Fn::Mul || !(uniformValue(x->scale) > 0))
      return {};
    if (fn != Fn::Add)
      return provesLess(0, count)
                 ? dequantize(apply(x->codes), x->scale, x->zero)
                 : Tensor();
    Tensor terms = centered(x->codes, x->zero);
    if (!provesLess(count, int64_t(1) << (31 - x->bits())))
      terms = cast(terms, builder.getI64Type());
    return dequantize(apply(terms), x->scale,
                      builder.scalar(0, terms.elementType()));
  }

  Tensor sink(PoolOp op) const {
    return combine(
        op, op.getCombine(), product(toShape(op.getWindow())),
        [&](Tensor x) { return pool(op.getCombine(), x, windowOf(op)); });
  }

  Tensor sink(ReduceOp op) const {
    Extent count = 1;
    for (int64_t axis : op.getAxes())
      count *= shapeOf(op.getInput())[axis];
    return combine(op, op.getCombine(), count, [&](Tensor x) {
      return reduce(op.getCombine(), x, op.getAxes());
    });
  }

  /// For an op that only moves elements: the same op on `operands`, which are
  /// codes, and then a `dequantize` with the parameters of `like`.
  Tensor moveCodes(Operation *op, TensorsRef operands,
                   const Quantized &like) const {
    Value codes =
        cloneWith(builder, op, valuesOf(operands), like.codes.elementType());
    return dequantize(builder.wrap(codes), like.scale, like.zero);
  }

  Tensor sink(PadOp op) const {
    std::optional<Quantized> x = perTensor(op);
    if (!x || operand(op, 1).splat() != 0)
      return {};
    return moveCodes(op, {x->codes, x->zero}, *x);
  }

  Tensor sink(ConcatOp op) const {
    std::optional<Quantized> first = perTensor(op);
    Tensors parts;
    for (unsigned i = 0; first && i < op->getNumOperands(); ++i) {
      std::optional<Quantized> x = perTensor(op, i);
      if (!x || !agree(x->scale, first->scale) || !agree(x->zero, first->zero))
        return {};
      parts.push_back(x->codes);
    }
    return first ? moveCodes(op, parts, *first) : Tensor();
  }

  Tensor sink(GatherOp op) const {
    if (std::optional<Quantized> x = perTensor(op)) {
      Tensors operands = {x->codes};
      for (Value indices : op.getIndices())
        operands.push_back(builder.wrap(indices));
      return moveCodes(op, operands, *x);
    }
    return {};
  }

  Builder &builder;
  bool unsignedInputs;
  Headrooms &headrooms;
};

struct UseIntegers : impl::UseIntegersBase<UseIntegers> {
  using UseIntegersBase::UseIntegersBase;

  void runOnOperation() override {
    Headrooms headrooms;
    auto rewrite = [&](Builder &builder, Operation *op) {
      return Rewriter(builder, unsignedInputs, headrooms).rewrite(op);
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
