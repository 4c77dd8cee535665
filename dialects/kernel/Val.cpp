//===- Val.cpp - Arithmetic and memory access on kernel values ------------===//

#include "dialects/kernel/Code.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace onnxc::kernel {

Type registerType(Type element) {
  if (element.isUnsignedInteger() || nn::isNarrowFloat(element) ||
      (element.isInteger() && !element.isInteger(1)))
    return IntegerType::get(element.getContext(), nn::byteWidth(element) * 8);
  return element;
}

Type withLanes(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

Type Val::elementType() const { return getElementTypeOrSelf(type()); }

int64_t Val::lanes() const {
  return isVector() ? cast<VectorType>(type()).getNumElements() : 1;
}

Val Val::spread(int64_t count) const {
  if (lanes() == count)
    return *this;
  auto vector = VectorType::get(count, type());
  if (Attribute known; matchPattern(ssa, m_Constant(&known)))
    return owner->constant(DenseElementsAttr::get(vector, known));
  return owner->make<vector::BroadcastOp>(vector, ssa);
}

Val Val::to(Type element, bool isUnsigned) const {
  Type from = elementType(), target = withLanes(element, lanes());
  if (from == element)
    return *this;
  if (element.isInteger(1))
    return ~equal(*this, 0);
  bool fromFloat = isa<FloatType>(from), toFloat = isa<FloatType>(element);
  isUnsigned |= from.isInteger(1);
  auto convert = [&]<typename Signed, typename Unsigned>() {
    return isUnsigned ? owner->make<Unsigned>(target, ssa)
                      : owner->make<Signed>(target, ssa);
  };
  if (from.isIndex() || element.isIndex())
    return fromFloat || toFloat
               ? to(owner->getI64Type(), isUnsigned).to(element, isUnsigned)
               : convert.operator()<arith::IndexCastOp, arith::IndexCastUIOp>();
  if (fromFloat != toFloat)
    return toFloat ? convert.operator()<arith::SIToFPOp, arith::UIToFPOp>()
                   : convert.operator()<arith::FPToSIOp, arith::FPToUIOp>();
  if (from.getIntOrFloatBitWidth() > element.getIntOrFloatBitWidth())
    return toFloat ? owner->make<arith::TruncFOp>(target, ssa)
                   : owner->make<arith::TruncIOp>(target, ssa);
  return toFloat ? owner->make<arith::ExtFOp>(target, ssa)
                 : convert.operator()<arith::ExtSIOp, arith::ExtUIOp>();
}

Val Val::bitcast(Type element) const {
  if (elementType() == element)
    return *this;
  return owner->make<arith::BitcastOp>(withLanes(element, lanes()), ssa);
}

Val scalarConstant(Code &code, TypedAttr element) {
  Type type = registerType(element.getType());
  if (type == element.getType())
    return code.constant(element);
  auto real = dyn_cast<FloatAttr>(element);
  APInt bits = real ? real.getValue().bitcastToAPInt()
                    : cast<IntegerAttr>(element).getValue();
  return code.get(element.getType().isSignlessInteger() ? bits.getSExtValue()
                                                        : bits.getZExtValue(),
                  type);
}

Val extractLanes(Val vector, int64_t first, int64_t count) {
  if (vector.lanes() == count || !vector.isVector())
    return vector.spread(count);
  if (count == 1)
    return vector.code().make<vector::ExtractOp>(vector.value(), first);
  return vector.code().make<vector::ShuffleOp>(
      vector.value(), vector.value(),
      llvm::to_vector(llvm::seq(first, first + count)));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// The arguments as values of one type, with at least `lanes` lanes.
static Vals unify(ArrayRef<Arg> args, int64_t lanes = 1) {
  Val typed;
  for (const Arg &arg : args)
    if (arg.val) {
      typed = typed ? typed : arg.val;
      lanes = std::max(lanes, arg.val.lanes());
    }
  Vals values;
  for (const Arg &arg : args) {
    values.push_back(typed.code().get(arg, typed.elementType()));
    lanes = std::max(lanes, values.back().lanes());
  }
  for (Val &value : values)
    value = value.spread(lanes);
  return values;
}

template <typename IntOp, typename FloatOp = IntOp>
static Val binary(const Arg &a, const Arg &b) {
  Vals x = unify({a, b});
  Code &code = x[0].code();
  if (isa<FloatType>(x[0].elementType()))
    return code.make<FloatOp>(x[0].value(), x[1].value());
  return code.make<IntOp>(x[0].value(), x[1].value());
}

static Val compare(arith::CmpIPredicate whole, arith::CmpFPredicate real,
                   const Arg &a, const Arg &b) {
  Vals x = unify({a, b});
  Code &code = x[0].code();
  if (isa<FloatType>(x[0].elementType()))
    return code.make<arith::CmpFOp>(real, x[0].value(), x[1].value());
  return code.make<arith::CmpIOp>(whole, x[0].value(), x[1].value());
}

std::optional<bool> knownTruth(Val condition) {
  APInt value;
  if (!condition.elementType().isInteger(1) ||
      !matchPattern(condition.value(), m_ConstantInt(&value)))
    return std::nullopt;
  return !value.isZero();
}

// clang-format off
Val operator+(const Arg &a, const Arg &b) { return binary<arith::AddIOp, arith::AddFOp>(a, b); }
Val operator-(const Arg &a, const Arg &b) { return binary<arith::SubIOp, arith::SubFOp>(a, b); }
Val operator*(const Arg &a, const Arg &b) { return binary<arith::MulIOp, arith::MulFOp>(a, b); }
Val operator/(const Arg &a, const Arg &b) { return binary<arith::DivSIOp, arith::DivFOp>(a, b); }
Val operator%(const Arg &a, const Arg &b) { return binary<arith::RemSIOp, arith::RemFOp>(a, b); }
Val operator|(const Arg &a, const Arg &b) { return binary<arith::OrIOp>(a, b); }
Val operator^(const Arg &a, const Arg &b) { return binary<arith::XOrIOp>(a, b); }
Val operator<<(const Arg &a, const Arg &b) { return binary<arith::ShLIOp>(a, b); }
Val operator>>(const Arg &a, const Arg &b) { return binary<arith::ShRSIOp>(a, b); }
// clang-format on

Val operator&(const Arg &a, const Arg &b) {
  // Bounds checks that were proved drop out here.
  Vals x = unify({a, b});
  for (int side : {0, 1})
    if (std::optional<bool> known = knownTruth(x[side]))
      return *known ? x[1 - side] : x[side];
  return binary<arith::AndIOp>(x[0], x[1]);
}

Val operator<(const Arg &a, const Arg &b) {
  return compare(arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT, a, b);
}

Val operator<=(const Arg &a, const Arg &b) {
  return compare(arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE, a, b);
}

Val equal(const Arg &a, const Arg &b) {
  return compare(arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ, a, b);
}

Val operator-(Val a) {
  if (isa<FloatType>(a.elementType()))
    return a.code().make<arith::NegFOp>(a.value());
  return 0 - a;
}

Val operator~(Val a) { return a ^ -1; }

Val select(Val condition, const Arg &a, const Arg &b) {
  Code &code = condition.code();
  Vals x = unify({a.val || b.val ? a : Arg(code.eval(a.whole)), b},
                 condition.lanes());
  if (std::optional<bool> known = knownTruth(condition))
    return x[*known ? 0 : 1];
  return code.make<arith::SelectOp>(condition.value(), x[0].value(),
                                    x[1].value());
}

Val minimum(const Arg &a, const Arg &b) {
  Vals x = unify({a, b});
  if (isa<FloatType>(x[0].elementType()))
    return select(x[0] < x[1], x[0], x[1]);
  return binary<arith::MinSIOp>(x[0], x[1]);
}

Val maximum(const Arg &a, const Arg &b) {
  Vals x = unify({a, b});
  if (isa<FloatType>(x[0].elementType()))
    return select(x[0] > x[1], x[0], x[1]);
  return binary<arith::MaxSIOp>(x[0], x[1]);
}

Val shuffle(Val a, Val b, ArrayRef<int64_t> order) {
  return a.code().make<vector::ShuffleOp>(a.value(), b.value(), order);
}

Val intrinsic(StringRef name, TypeRange overloads, StringRef feature,
              ValsRef inputs, function_ref<Val()> fallback) {
  Code &code = inputs.front().code();
  Region region;
  Val result;
  {
    OpBuilder::InsertionGuard guard(code);
    code.createBlock(&region);
    result = fallback();
    YieldOp::create(code, result.value());
  }
  auto op = IntrinsicOp::create(
      code, result.type(), name, code.getTypeArrayAttr(overloads), feature,
      llvm::map_to_vector(inputs, [](Val input) { return input.value(); }));
  op.getFallback().takeBody(region);
  return code.wrap(op);
}

Val anyLane(Val condition) {
  if (!condition.isVector())
    return condition;
  return condition.code().make<vector::ReductionOp>(vector::CombiningKind::OR,
                                                    condition.value());
}

Val fma(const Arg &a, const Arg &b, const Arg &c) {
  Vals x = unify({a, b, c});
  if (!isa<FloatType>(x[0].elementType()))
    return x[0] * x[1] + x[2];
  return x[0].code().make<math::FmaOp>(x[0].value(), x[1].value(),
                                       x[2].value());
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static Type memoryType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : registerType(element);
}

static Val toOffset(Code &code, const Arg &offset) {
  return offset.val ? offset.val.to(code.getIndexType())
                    : code.eval(offset.whole);
}

int64_t Buffer::alignmentAt(const Arg &offset) const {
  if (!alignment)
    return 0;
  int64_t step = offset.val ? 1 : nn::commonFactor(offset.whole);
  return std::gcd(alignment, step % alignment * nn::byteWidth(element));
}

/// The alignment of an access, where it is not that of one element.
static IntegerAttr promise(const Buffer &buffer, const Arg &offset,
                           Val position, int64_t lanes) {
  int64_t bytes = buffer.alignmentAt(offset);
  if (!bytes || position.isVector())
    return nullptr;
  int64_t usual = nn::byteWidth(buffer.element);
  if (bytes == usual || (bytes > usual && lanes == 1))
    return nullptr;
  return buffer.base.code().getI64IntegerAttr(bytes);
}

Val Buffer::load(const Arg &offset, int64_t lanes, Val mask) const {
  Code &code = base.code();
  Val position = toOffset(code, offset);
  lanes = std::max(lanes, position.lanes());
  Type type = withLanes(memoryType(element), lanes);
  auto read = [&](Value lanesRead) {
    return code.make<LoadOp>(type, base.value(), position.value(), lanesRead,
                             promise(*this, offset, position, lanes));
  };
  if (!mask || knownTruth(mask) == true)
    return read(nullptr).to(registerType(element));
  if (lanes > 1)
    return read(mask.spread(lanes).value()).to(registerType(element));
  Vals chosen = code.choose(
      mask, [&] { return Vals{read(nullptr)}; },
      [&] { return Vals{code.get(0, type)}; });
  return chosen.front().to(registerType(element));
}

void Buffer::store(const Arg &offset, const Arg &value, Val mask) const {
  Code &code = base.code();
  Val position = toOffset(code, offset);
  Val data = code.get(value, registerType(element)).to(memoryType(element));
  data = data.spread(std::max(data.lanes(), position.lanes()));
  auto write = [&](Value lanesWritten) {
    StoreOp::create(code, data.value(), base.value(), position.value(),
                    lanesWritten,
                    promise(*this, offset, position, data.lanes()));
  };
  if (!mask || knownTruth(mask) == true)
    write(nullptr);
  else if (mask.isVector())
    write(mask.value());
  else
    code.when(mask, [&] { write(nullptr); });
}

Buffer Buffer::advance(const Arg &offset) const {
  Code &code = base.code();
  if (!offset.val && offset.whole == 0)
    return *this;
  return {code.make<AdvanceOp>(base.type(), base.value(),
                               toOffset(code, offset).value(),
                               memoryType(element)),
          element, alignmentAt(offset)};
}

void Buffer::prefetch(const Arg &offset) const {
  PrefetchOp::create(base.code(), advance(offset).base.value());
}

Variable::Variable(Val initial)
    : cell(initial.code().stack(1, initial.type())) {
  set(initial);
}

} // namespace onnxc::kernel
