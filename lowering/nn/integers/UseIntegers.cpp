//===- UseIntegers.cpp - Computes quantized tensors on their levels -------===//
//
// One pass in program order: op(dequantize(x)) becomes dequantize(op'(x)),
// until it meets a quantize and the two cancel or merge.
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

/// `x`, if it is a multiple of sums of i32.
std::optional<Quantized> asSums(Tensor x) {
  std::optional<Quantized> sums = asQuantized(x);
  return sums && sums->bits() == 32 && uniformValue(sums->zero) == 0
             ? sums
             : std::nullopt;
}

/// Whether a few maps lead to `x` from such sums.
bool comesFromSums(Value x, int depth = 6) {
  Operation *op = sourceOfViews(x);
  if (isMap(op, Fn::Dequantize))
    return elementTypeOf(op->getOperand(2)).isInteger(32);
  return depth > 0 && isa_and_present<MapOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return comesFromSums(operand, depth - 1);
         });
}

/// Whether `levels` are the sums of a product, with any terms added since.
bool areProductSums(Value levels) {
  Operation *source = sourceOfViews(levels);
  if (isMap(source, Fn::Add) || isMap(source, Fn::Sub))
    return areProductSums(source->getOperand(0));
  return isa_and_present<MatmulOp, ConvOp>(source);
}

/// a + b of integers. Terms that are repeated in every row are added first.
Tensor addSums(Tensor a, Tensor b) {
  Operation *op = a.value().getDefiningOp();
  if (!isMap(op, Fn::Add) || !isKnownEarly(b.value()) ||
      !isKnownEarly(op->getOperand(1)))
    return a + b;
  Builder &builder = a.builder();
  return builder.wrap(op->getOperand(0)) +
         (builder.wrap(op->getOperand(1)) + b);
}

/// For the ops that give a product's sums of i32, how much can still be added.
using Rooms = DenseMap<Operation *, int64_t>;

class Rewriter {
public:
  Rewriter(Builder &builder, bool unsignedInputs, Rooms &rooms)
      : builder(builder), unsignedInputs(unsignedInputs), rooms(rooms) {}

  Tensor rewrite(Operation *op) const {
    return TypeSwitch<Operation *, Tensor>(op)
        .Case<MatmulOp, ConvOp>([&](auto op) {
          Tensor result = onIntegers(builder, op, unsignedInputs);
          if (result)
            noteRoom(result, roomInSums(op));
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

  void noteRoom(Tensor x, int64_t room) const {
    if (std::optional<Quantized> sums = asSums(x))
      rooms[sourceOfViews(sums->levels.value())] = room;
  }

  /// An operand of f32 with narrow levels and one scale.
  std::optional<Quantized> perTensor(Operation *op, unsigned index = 0) const {
    Tensor x = operand(op, index);
    std::optional<Quantized> found = asQuantized(x);
    if (!found || !x.elementType().isF32() || !found->isPerTensor() ||
        found->bits() < 8 || found->bits() > 16)
      return std::nullopt;
    return Quantized{found->levels, reshape(unbroadcast(found->scale), {}),
                     reshape(unbroadcast(found->zero), {})};
  }

  Tensor sink(MapOp op) const {
    if (op.getFn() == Fn::Quantize)
      return requantize(operand(op, 2), operand(op, 0), operand(op, 1));
    if (op.getFn() == Fn::Mul)
      return scaleSums(operand(op, 0), operand(op, 1));
    if (op.getFn() == Fn::Add)
      return addBias(operand(op, 0), operand(op, 1));
    Tensor levels =
        op.getFn() == Fn::Dequantize ? beforeFlip(operand(op, 2)) : Tensor();
    return levels ? dequantize(levels, operand(op, 0), flipSign(operand(op, 1)))
                  : Tensor();
  }

  Tensor requantize(Tensor x, Tensor scale, Tensor zero) const {
    // A product reads bytes of one sign, so all are made that way. Their
    // readers undo the flip.
    if (zero.elementType().isInteger(8) &&
        zero.elementType().isUnsignedInteger() != unsignedInputs)
      return flipSign(requantize(x, scale, flipSign(zero)));
    if (!x.elementType().isF32())
      return quantize(x, scale, zero);
    std::optional<Quantized> earlier = asQuantized(x);
    if (earlier && agree(earlier->scale, scale) && agree(earlier->zero, zero) &&
        std::isnormal(uniformValue(scale).value_or(0)))
      return earlier->levels;
    if (Tensor joined = requantizeParts(x, scale, zero))
      return joined;
    // Sums need not round as any float convolution would, so one multiplication
    // does.
    Tensor one = builder.scalar(1, x.elementType());
    if (std::optional<Quantized> sums = asSums(x))
      return quantize(cast(sums->levels, x.elementType()) *
                          (sums->scale / scale),
                      one, zero);
    if (comesFromSums(x.value()))
      return quantize(x * (1 / scale), one, zero);
    return quantize(x, scale, zero);
  }

  /// Parts of a concatenation that keep their scale are then only copied.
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

  /// A bias of i32 that has the scale of a product's sums joins them, if they
  /// have room for it.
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
    std::optional<Ints> values = unbroadcast(bias->levels).ints();
    if (!values || values->empty())
      return {};
    auto [least, most] = std::ranges::minmax(*values);
    int64_t room = rooms.lookup_or(sourceOfViews(sums->levels.value()), -1) -
                   std::max(-least, most);
    if (room < 0)
      return {};
    sums->levels = addSums(sums->levels, bias->levels);
    Tensor result = cast(sums->value(), a.elementType());
    noteRoom(result, room);
    return result;
  }

  /// Integers sum exactly, and so alike in any order.
  template <typename Combine>
  Tensor combine(Operation *op, Fn fn, const Extent &count,
                 Combine apply) const {
    std::optional<Quantized> x = perTensor(op);
    if (!x || fn == Fn::Mul || !(uniformValue(x->scale) > 0))
      return {};
    if (fn != Fn::Add)
      return provesLess(0, count)
                 ? dequantize(apply(x->levels), x->scale, x->zero)
                 : Tensor();
    Tensor terms = centered(x->levels, x->zero);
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

  /// `op` on other operands, whose elements it only moves.
  Tensor moveLevels(Operation *op, TensorsRef operands,
                    const Quantized &like) const {
    Value levels =
        cloneWith(builder, op, valuesOf(operands), like.levels.elementType());
    return dequantize(builder.wrap(levels), like.scale, like.zero);
  }

  Tensor sink(PadOp op) const {
    std::optional<Quantized> x = perTensor(op);
    if (!x || operand(op, 1).splat() != 0)
      return {};
    return moveLevels(op, {x->levels, x->zero}, *x);
  }

  Tensor sink(ConcatOp op) const {
    std::optional<Quantized> first = perTensor(op);
    Tensors parts;
    for (unsigned i = 0; first && i < op->getNumOperands(); ++i) {
      std::optional<Quantized> x = perTensor(op, i);
      if (!x || !agree(x->scale, first->scale) || !agree(x->zero, first->zero))
        return {};
      parts.push_back(x->levels);
    }
    return first ? moveLevels(op, parts, *first) : Tensor();
  }

  Tensor sink(GatherOp op) const {
    if (std::optional<Quantized> x = perTensor(op)) {
      Tensors operands = {x->levels};
      for (Value indices : op.getIndices())
        operands.push_back(builder.wrap(indices));
      return moveLevels(op, operands, *x);
    }
    if (isKnownEarly(op.getInput()) && !isKnownEarly(op))
      if (Tensor table = keepNarrow(builder.wrap(op.getInput())))
        op.getInputMutable().set(table.value());
    return {};
  }

  /// A table of which only the rows that are picked get widened, or null if it
  /// is as narrow as it gets.
  Tensor keepNarrow(Tensor table) const {
    Operation *op = table.value().getDefiningOp();
    if (isView(op)) {
      Tensor inner = keepNarrow(operand(op, 0));
      return inner ? viewLike(op, inner) : inner;
    }
    Tensor kept;
    if (isMap(op, Fn::Dequantize)) {
      Quantized x = *asQuantized(table);
      bool packs =
          x.bits() == 4 && table.rank() > 0 && mod(table.dim(-1), 2) == 0;
      kept = (packs ? packNibbles(x, -1) : x).value();
    } else if (isMap(op, Fn::Cast)) {
      kept = keepNarrow(operand(op, 0));
      kept = kept ? kept : beforeWidening(table);
      kept = kept ? cast(kept, table.elementType()) : kept;
    }
    if (kept)
      markRecomputed(kept.value());
    return kept;
  }

  Builder &builder;
  bool unsignedInputs;
  Rooms &rooms;
};

struct UseIntegers : impl::UseIntegersBase<UseIntegers> {
  using UseIntegersBase::UseIntegersBase;

  void runOnOperation() override {
    Rooms rooms;
    auto rewrite = [&](Builder &builder, Operation *op) {
      return Rewriter(builder, unsignedInputs, rooms).rewrite(op);
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
