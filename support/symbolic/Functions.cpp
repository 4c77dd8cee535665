//===- Functions.cpp - Division and extrema of extents --------------------===//

#include "support/symbolic/Functions.h"

#include "support/symbolic/Inequalities.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace onnxc::symbolic {

/// An atom is made only when the rules below cannot say what the result is.
static Extent makeAtom(Atom::Kind kind, const Extent &lhs, const Extent &rhs,
                       Interval range, std::optional<Extent> limit = {}) {
  if (range.min == range.max)
    return range.min;
  return Extent::of(Atom::get({kind, "", lhs, rhs, range, std::move(limit)}));
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

static std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom *factor : divisor.factors) {
    auto *found = llvm::find_if(term.factors, [&](const Atom *atom) {
      return atom == factor || atom->name == factor->name;
    });
    if (found == term.factors.end())
      return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Division dividePolynomials(const Extent &dividend, const Extent &divisor) {
  Term lead = divisor.isConstant() ? Term{divisor.value(), {}}
                                   : divisor.terms().front();
  bool isMonomial = divisor.terms().size() + (divisor.constantTerm() != 0) <= 1;
  std::vector<Term> quotient, remainder;
  Extent rest = dividend;
  for (llvm::ArrayRef<Term> terms = rest.terms(); !terms.empty();) {
    std::optional<Term> part = divideTerm(terms.front(), lead);
    if (part)
      quotient.push_back(*part);
    else
      remainder.push_back(terms.front());
    // Only a divisor of several terms changes those that are still to come.
    if (!part || isMonomial) {
      terms = terms.drop_front();
      continue;
    }
    rest = Extent::of(terms.vec(), rest.constantTerm()) -
           Extent::of({*part}) * divisor;
    terms = rest.terms();
  }
  int64_t share = 0, constant = rest.constantTerm();
  if (divisor.isConstant() && divisor.value() > 0) {
    share = llvm::divideFloorSigned(constant, divisor.value());
    constant = llvm::mod(constant, divisor.value());
  }
  return {Extent::of(std::move(quotient), share),
          Extent::of(std::move(remainder), constant)};
}

std::optional<Extent> exactDiv(const Extent &a, const Extent &divisor) {
  Division division = dividePolynomials(a, divisor);
  if (divisor == 0 || division.remainder != 0)
    return std::nullopt;
  return division.quotient;
}

static bool isBelow(const Extent &value, const Extent &limit) {
  return provesLessEqual(0, value) && provesLess(value, limit);
}

/// Finds a factor of `divisor` such that a == factor * coarse + fine, where
/// `fine` is too small to carry into `coarse`. Returns 1 if there is none.
static int64_t splitOffFinePart(const Extent &a, const Extent &divisor,
                                Division &parts) {
  int64_t content = commonFactor(divisor), best = 1;
  for (const Term &term : a.terms()) {
    int64_t factor = std::gcd(content, term.coefficient);
    if (factor <= best)
      continue;
    if (Division split = dividePolynomials(a, factor);
        isBelow(split.remainder, factor)) {
      best = factor;
      parts = split;
    }
  }
  return best;
}

Division floorDivide(const Extent &a, const Extent &divisor) {
  if (divisor.range().max <= 1)
    return {a, 0};
  auto [whole, rest] = dividePolynomials(a, divisor);
  if (isBelow(rest, divisor) || rest == 0)
    return {whole, rest};
  if (!divisor.isConstant() && !provesLessEqual(0, rest)) {
    whole = 0;
    rest = a;
  }

  Division parts;
  if (int64_t factor = splitOffFinePart(rest, divisor, parts); factor > 1) {
    Division coarse = floorDivide(parts.quotient, *exactDiv(divisor, factor));
    return {whole + coarse.quotient,
            coarse.remainder * factor + parts.remainder};
  }

  Interval range = rest.range(), by = divisor.range();
  by.min = std::max<int64_t>(by.min, 1);
  Interval quotients = {
      llvm::divideFloorSigned(range.min, range.min < 0 ? by.min : by.max),
      llvm::divideFloorSigned(range.max, range.max < 0 ? by.max : by.min)};
  if (quotients.min == quotients.max)
    return {whole + quotients.min, rest - divisor * quotients.min};

  std::optional<Extent> limit, quotientLimit;
  if (!divisor.isConstant())
    limit = divisor;
  Extent remainder = makeAtom(Atom::Mod, rest, divisor, {0, by.max - 1}, limit);
  const Atom *inner = (rest - rest.constantTerm()).asAtom();
  if (inner && inner->kind == Atom::FloorDiv && inner->rhs.isConstant() &&
      divisor.isConstant())
    return {whole + floorDiv(inner->lhs + inner->rhs * rest.constantTerm(),
                             inner->rhs * divisor),
            remainder};
  if (const Atom *bounded = rest.asAtom(); bounded && bounded->limit)
    quotientLimit = exactDiv(*bounded->limit, divisor);
  return {whole +
              makeAtom(Atom::FloorDiv, rest, divisor, quotients, quotientLimit),
          remainder};
}

Extent floorDiv(const Extent &a, const Extent &divisor) {
  return floorDivide(a, divisor).quotient;
}

Extent mod(const Extent &a, const Extent &divisor) {
  return floorDivide(a, divisor).remainder;
}

Extent ceilDiv(const Extent &a, const Extent &divisor) {
  if (std::optional<Extent> exact = exactDiv(a, divisor))
    return *exact;
  if (a.isConstant() && divisor.isConstant())
    return floorDiv(a, divisor) + (divisor.value() > 0);
  return floorDiv(a + divisor - 1, divisor);
}

Extent roundUp(const Extent &a, int64_t multiple) {
  return ceilDiv(a, multiple) * multiple;
}

//===----------------------------------------------------------------------===//
// Extrema
//===----------------------------------------------------------------------===//

static Extent extremum(Atom::Kind kind, Extent a, Extent b) {
  bool least = kind == Atom::Min;
  if (provesLessEqual(a, b))
    return least ? a : b;
  if (provesLessEqual(b, a))
    return least ? b : a;
  if (a.isConstant() || (!b.isConstant() && b.str() < a.str()))
    std::swap(a, b);
  auto pick = [&](int64_t x, int64_t y) { return (x < y) == least ? x : y; };
  Interval x = a.range(), y = b.range();
  return makeAtom(kind, a, b, {pick(x.min, y.min), pick(x.max, y.max)});
}

Extent min(const Extent &a, const Extent &b) {
  return extremum(Atom::Min, a, b);
}

Extent max(const Extent &a, const Extent &b) {
  return extremum(Atom::Max, a, b);
}

Extent clamp(const Extent &a, const Extent &low, const Extent &high) {
  return min(max(a, low), high);
}

Extent indicator(const Extent &a, const Extent &b) {
  if (provesLessEqual(a, b))
    return 1;
  return provesLess(b, a) ? 0 : clamp(b - a + 1, 0, 1);
}

Extent broadcastExtent(const Extent &a, const Extent &b) {
  if (a == b || b == 1 || provesDifferent(a, 1))
    return a;
  if (a == 1)
    return b;
  Interval x = a.range(), y = b.range();
  return makeAtom(Atom::Broadcast, a, b,
                  {std::min(x.min, y.min), std::max(x.max, y.max)});
}

Extent applyFunction(Atom::Kind function, const Extent &a, const Extent &b) {
  switch (function) {
  case Atom::FloorDiv:
    return floorDiv(a, b);
  case Atom::Mod:
    return mod(a, b);
  case Atom::Broadcast:
    return broadcastExtent(a, b);
  default:
    return extremum(function, a, b);
  }
}

} // namespace onnxc::symbolic
