//===- Code.cpp - Symbols and control flow in kernel IR -------------------===//

#include "dialects/kernel/Code.h"

using namespace mlir;
using onnxc::nn::Atom;

namespace onnxc::kernel {

static SmallVector<Value> valuesOf(ValsRef vals) {
  return llvm::map_to_vector(vals, [](Val val) { return val.value(); });
}

static Vals wrapAll(Code &code, ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value v) { return code.wrap(v); });
}

Val Code::constant(TypedAttr scalar) { return make<arith::ConstantOp>(scalar); }

Val Code::get(const Arg &arg, Type type) {
  Type element = getElementTypeOrSelf(type);
  Val value = arg.val;
  if (!value && !arg.whole.isConstant()) {
    value = eval(arg.whole);
  } else if (!value && isa<FloatType>(element)) {
    value = constant(
        getFloatAttr(element, arg.real.value_or(double(arg.whole.value()))));
  } else if (!value) {
    APInt bits(64, arg.real ? int64_t(*arg.real) : arg.whole.value(), true);
    unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
    value = constant(getIntegerAttr(element, bits.sextOrTrunc(width)));
  }
  auto vector = dyn_cast<VectorType>(type);
  value = value.to(element);
  return vector ? value.spread(vector.getNumElements()) : value;
}

Val Code::laneNumbers(int64_t lanes) {
  return constant(DenseIntElementsAttr::get(
      VectorType::get(lanes, getIndexType()),
      ArrayRef<int64_t>(llvm::to_vector(llvm::seq(lanes)))));
}

Buffer Code::stack(int64_t count, Type element) {
  Type stored = element.isInteger(1) ? getI8Type() : registerType(element);
  return {make<StackOp>(getType<PointerType>(), count, stored), element};
}

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

void Code::bind(const Extent &symbol, Val value) {
  symbols[symbol.asSymbol()->name] = value.to(getIndexType()).value();
}

Extent Code::name(Val value, const Extent &limit) {
  Extent symbol = Extent::counter("%" + std::to_string(symbolCount++), limit);
  bind(symbol, value);
  return symbol;
}

bool Code::varies(const Extent &extent) const {
  return extent.anySymbol([&](const Atom &symbol) {
    Value value = symbols.lookup(symbol.name);
    return value && isa<VectorType>(value.getType());
  });
}

static Val divide(const Atom &atom, Val a, Val divisor) {
  Code &code = a.code();
  if (atom.rhs.range().min < 1)
    divisor = maximum(divisor, 1);
  int64_t lanes = std::max(a.lanes(), divisor.lanes());
  a = a.spread(lanes);
  divisor = divisor.spread(lanes);
  // Vector units can divide 32-bit lanes by a constant, but not 64-bit ones.
  nn::Interval range = atom.lhs.range();
  if (lanes > 1 && range.min >= 0 && range.max <= INT32_MAX &&
      atom.rhs.range().max <= INT32_MAX) {
    a = a.to(code.getI32Type());
    divisor = divisor.to(code.getI32Type());
  }
  auto unsignedQuotient = [&](Val dividend) {
    return code.make<arith::DivUIOp>(dividend.value(), divisor.value());
  };
  Val quotient;
  if (nn::provesLessEqual(0, atom.lhs)) {
    quotient = unsignedQuotient(a);
  } else { // For a negative a, floor(a / d) == ~(~a / d).
    Val flip = select(a < 0, code.get(-1, a.type()), 0);
    quotient = unsignedQuotient(a ^ flip) ^ flip;
  }
  Val result = atom.kind == Atom::FloorDiv ? quotient : a - quotient * divisor;
  return result.to(code.getIndexType());
}

Val Code::evalAtom(const nn::Atom *atom) {
  if (atom->kind == Atom::Symbol) {
    Value known = symbols.lookup(atom->name);
    return known ? wrap(known) : resolve(Extent::of(atom));
  }
  Val lhs = eval(atom->lhs), rhs = eval(atom->rhs);
  switch (atom->kind) {
  case Atom::Min:
    return minimum(lhs, rhs);
  case Atom::Max:
    return maximum(lhs, rhs);
  case Atom::Broadcast:
    return select(equal(lhs, 1), rhs, lhs);
  default:
    return divide(*atom, lhs, rhs);
  }
}

Val Code::eval(const Extent &extent) {
  // The constant comes last, so that neighbouring offsets share the rest.
  Val total;
  for (const nn::Term &term : extent.terms()) {
    Val part;
    for (const nn::Atom *atom : term.factors)
      part = part ? part * evalAtom(atom) : evalAtom(atom);
    if (term.coefficient != 1)
      part = part * term.coefficient;
    total = total ? total + part : part;
  }
  if (!total)
    return get(extent.constantTerm(), getIndexType());
  return extent.constantTerm() ? total + extent.constantTerm() : total;
}

Val Code::lessEqual(const Extent &a, const Extent &b) {
  if (nn::provesLessEqual(a, b))
    return get(1, getI1Type());
  if (nn::provesLess(b, a))
    return get(0, getI1Type());
  Val left = eval(a);
  return left <= eval(b);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

static Vals buildFor(Code &code, Val begin, Val end, const Extent &limit,
                     ValsRef inits, function_ref<Vals(Extent, ValsRef)> body) {
  auto loop = scf::ForOp::create(
      code, begin.value(), end.value(), code.eval(1).value(), valuesOf(inits),
      [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToEnd(loop.getBody());
  Extent counter = code.name(code.wrap(loop.getInductionVar()), limit);
  Vals next = body(counter, wrapAll(code, loop.getRegionIterArgs()));
  scf::YieldOp::create(code, valuesOf(next));
  return wrapAll(code, loop.getResults());
}

Vals Code::loop(const Extent &count, ValsRef inits,
                function_ref<Vals(Extent, ValsRef)> body) {
  if (count.range().max <= 0)
    return Vals(inits);
  if (count == 1)
    return body(0, inits);
  Val begin = eval(0);
  return buildFor(*this, begin, eval(count), count, inits, body);
}

void Code::loop(const Extent &count, function_ref<void(Extent)> body) {
  loop(count, {}, [&](const Extent &i, ValsRef) {
    body(i);
    return Vals();
  });
}

void Code::loopFrom(const Arg &begin, const Arg &end, const Extent &limit,
                    function_ref<void(Extent)> body) {
  Val first = get(begin, getIndexType());
  buildFor(*this, first, get(end, getIndexType()), limit, {},
           [&](const Extent &i, ValsRef) {
             body(i);
             return Vals();
           });
}

void Code::loopWhile(function_ref<Val()> condition, function_ref<void()> body) {
  auto loop = scf::WhileOp::create(*this, TypeRange(), ValueRange());
  InsertionGuard guard(*this);
  createBlock(&loop.getBefore());
  scf::ConditionOp::create(*this, condition().value(), ValueRange());
  createBlock(&loop.getAfter());
  body();
  scf::YieldOp::create(*this);
}

Vals Code::choose(Val condition, function_ref<Vals()> onTrue,
                  function_ref<Vals()> onFalse) {
  if (std::optional<bool> known = knownTruth(condition))
    return *known ? onTrue() : onFalse ? onFalse() : Vals();

  // The op needs its result types, which only the branches tell.
  std::array<Region, 2> regions;
  std::array<Vals, 2> results;
  InsertPoint here = saveInsertionPoint();
  for (int side = 0; side < (onFalse ? 2 : 1); ++side) {
    createBlock(&regions[side]);
    results[side] = side == 0 ? onTrue() : onFalse();
  }
  for (int side = 0; side < (onFalse ? 2 : 1); ++side) {
    setInsertionPointToEnd(&regions[side].front());
    for (auto [mine, other] : llvm::zip(results[side], results[1 - side]))
      mine = mine.spread(std::max(mine.lanes(), other.lanes()));
    scf::YieldOp::create(*this, valuesOf(results[side]));
  }
  restoreInsertionPoint(here);
  auto op =
      scf::IfOp::create(*this, ValueRange(valuesOf(results[0])).getTypes(),
                        condition.value(), false, false);
  op.getThenRegion().takeBody(regions[0]);
  op.getElseRegion().takeBody(regions[1]);
  return wrapAll(*this, op.getResults());
}

void Code::when(Val condition, function_ref<void()> onTrue,
                function_ref<void()> onFalse) {
  auto yielding = [](function_ref<void()> branch) {
    return [branch] {
      branch();
      return Vals();
    };
  };
  if (onFalse)
    choose(condition, yielding(onTrue), yielding(onFalse));
  else
    choose(condition, yielding(onTrue), nullptr);
}

} // namespace onnxc::kernel
