//===- ExtentRules.cpp - Division, extrema and inequalities ---------------===//
//
// An atom is made only when these rules cannot say what the result is.
//
//===----------------------------------------------------------------------===//

#include "support/symbolic/Extent.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace onnxc::symbolic;

static Extent makeAtom(Atom::Kind kind, const Extent &lhs, const Extent &rhs,
                       Interval range, std::optional<Extent> limit = {}) {
  if (range.min == range.max)
    return range.min;
  // The tilde sorts atoms after symbols, and no symbol starts with it.
  std::string key =
      "~" + std::to_string(kind) + "(" + lhs.str() + "," + rhs.str() + ")";
  return Extent::of(std::make_shared<Atom>(
      Atom{kind, std::move(key), lhs, rhs, range, std::move(limit)}));
}

//===----------------------------------------------------------------------===//
// Inequalities
//===----------------------------------------------------------------------===//

static bool provesNonNegative(const Extent &extent, int &budget);

/// Tries to prove `cofactor * atom + rest >= 0` by replacing the atom with a
/// bound on its unfavourable side.
static bool provesByBounding(const Atom &atom, const Extent &cofactor,
                             const Extent &rest, int &budget) {
  bool rising = cofactor.range().min >= 0;
  if (!rising && cofactor.range().max > 0)
    return false;
  auto holdsWith = [&](const Extent &bound) {
    return provesNonNegative(cofactor * bound + rest, budget);
  };
  if (!rising && atom.limit && holdsWith(*atom.limit - 1))
    return true;
  switch (atom.kind) {
  case Atom::Min:
  case Atom::Max:
    if (rising == (atom.kind == Atom::Max))
      return holdsWith(atom.lhs) || holdsWith(atom.rhs);
    return holdsWith(atom.lhs) && holdsWith(atom.rhs);
  case Atom::Broadcast:
    return holdsWith(atom.lhs) && holdsWith(atom.rhs);
  case Atom::FloorDiv: {
    if (!atom.rhs.isConstant())
      return false;
    // Scaled by the divisor; a whole number above -1 is not negative.
    Extent slack = atom.rhs - 1;
    Extent bound = rising ? atom.lhs - slack : atom.lhs;
    return provesNonNegative(cofactor * bound + rest * atom.rhs + slack,
                             budget);
  }
  default:
    // The lower end of a counter or remainder is worth trying on its own.
    return rising && atom.limit && holdsWith(atom.range.min);
  }
}

static bool provesNonNegative(const Extent &extent, int &budget) {
  Interval range = extent.range();
  if (range.min >= 0 || range.max < 0)
    return range.min >= 0;
  for (const Term &term : extent.terms())
    for (auto [position, atom] : llvm::enumerate(term.factors)) {
      if (atom->kind == Atom::Symbol && !atom->limit)
        continue;
      if ((budget -= int(extent.terms().size())) < 0)
        return false;
      // A saturated coefficient no longer says how large the term is.
      if (std::max(term.coefficient, -(term.coefficient + 1)) > INT64_MAX / 4)
        return false;
      Term others = term;
      others.factors.erase(others.factors.begin() + position);
      if (provesByBounding(*atom, Extent::of({others}),
                           extent - Extent::of({term}), budget))
        return true;
    }
  return false;
}

bool onnxc::symbolic::provesLessEqual(const Extent &a, const Extent &b) {
  if (a.isConstant() && b.isConstant())
    return a.value() <= b.value();
  int budget = 128; // Terms to look at: the search is exponential.
  return provesNonNegative(b - a, budget);
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

namespace {
/// dividend == quotient * divisor + remainder
struct Division {
  Extent quotient, remainder;
};
} // namespace

static std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomRef &factor : divisor.factors) {
    auto *found = llvm::find_if(term.factors, [&](const AtomRef &atom) {
      return atom->name == factor->name;
    });
    if (found == term.factors.end())
      return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

/// Long division. A constant divisor also takes its share of the constant term.
static Division divide(const Extent &dividend, const Extent &divisor) {
  Term lead = divisor.isConstant() ? Term{divisor.value(), {}}
                                   : divisor.terms().front();
  Division result;
  Extent rest = dividend;
  while (!rest.isConstant()) {
    Term term = rest.terms().front();
    if (std::optional<Term> part = divideTerm(term, lead)) {
      result.quotient += Extent::of({*part});
      rest -= Extent::of({*part}) * divisor;
    } else {
      result.remainder += Extent::of({term});
      rest = Extent::of(rest.terms().drop_front().vec(), rest.constantTerm());
    }
  }
  if (divisor.isConstant() && divisor.value() > 0) {
    result.quotient += llvm::divideFloorSigned(rest.value(), divisor.value());
    rest = llvm::mod(rest.value(), divisor.value());
  }
  result.remainder += rest;
  return result;
}

std::optional<Extent> onnxc::symbolic::exactDiv(const Extent &a,
                                                const Extent &divisor) {
  Division division = divide(a, divisor);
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
    if (Division split = divide(a, factor); isBelow(split.remainder, factor)) {
      best = factor;
      parts = split;
    }
  }
  return best;
}

/// The quotient and remainder that floorDiv and mod give.
static Division floorDivide(const Extent &a, const Extent &divisor) {
  if (divisor.range().max <= 1)
    return {a, 0};
  auto [whole, rest] = divide(a, divisor);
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

Extent onnxc::symbolic::floorDiv(const Extent &a, const Extent &divisor) {
  return floorDivide(a, divisor).quotient;
}

Extent onnxc::symbolic::mod(const Extent &a, const Extent &divisor) {
  return floorDivide(a, divisor).remainder;
}

Extent onnxc::symbolic::ceilDiv(const Extent &a, const Extent &divisor) {
  if (std::optional<Extent> exact = exactDiv(a, divisor))
    return *exact;
  if (a.isConstant() && divisor.isConstant())
    return floorDiv(a, divisor) + (divisor.value() > 0);
  return floorDiv(a + divisor - 1, divisor);
}

Extent onnxc::symbolic::roundUp(const Extent &a, int64_t multiple) {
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

Extent onnxc::symbolic::min(const Extent &a, const Extent &b) {
  return extremum(Atom::Min, a, b);
}

Extent onnxc::symbolic::max(const Extent &a, const Extent &b) {
  return extremum(Atom::Max, a, b);
}

Extent onnxc::symbolic::clamp(const Extent &a, const Extent &low,
                              const Extent &high) {
  return min(max(a, low), high);
}

Extent onnxc::symbolic::indicator(const Extent &a, const Extent &b) {
  if (provesLessEqual(a, b))
    return 1;
  return provesLess(b, a) ? 0 : clamp(b - a + 1, 0, 1);
}

Extent onnxc::symbolic::broadcastExtent(const Extent &a, const Extent &b) {
  if (a == b || b == 1 || provesDifferent(a, 1))
    return a;
  if (a == 1)
    return b;
  Interval x = a.range(), y = b.range();
  return makeAtom(Atom::Broadcast, a, b,
                  {std::min(x.min, y.min), std::max(x.max, y.max)});
}

//===----------------------------------------------------------------------===//
// Offsets
//===----------------------------------------------------------------------===//

/// A measure of how much division an extent takes.
static size_t divisionWeight(const Extent &extent) {
  size_t weight = 0;
  for (const Term &term : extent.terms())
    for (const AtomRef &atom : term.factors)
      if (atom->kind == Atom::FloorDiv || atom->kind == Atom::Mod)
        weight += 1 + divisionWeight(atom->lhs);
  return weight;
}

/// Rewrites one remainder through its quotient, if other terms then cancel.
static bool cancelRemainder(Extent &offset) {
  for (const Term &term : offset.terms())
    for (const AtomRef &atom : term.factors) {
      if (atom->kind != Atom::Mod)
        continue;
      Extent remainder = Extent::of(atom);
      Extent spelled = atom->lhs - atom->rhs * floorDiv(atom->lhs, atom->rhs);
      Extent cofactor = divide(offset, remainder).quotient;
      Extent candidate = offset + cofactor * (spelled - remainder);
      if (divisionWeight(candidate) < divisionWeight(offset)) {
        offset = candidate;
        return true;
      }
    }
  return false;
}

Extent onnxc::symbolic::linearize(ShapeRef index, ShapeRef shape) {
  Extent offset = 0;
  for (auto [position, extent] : llvm::zip_equal(index, shape)) {
    offset = offset * extent + position;
    while (cancelRemainder(offset)) {
    }
  }
  return offset;
}

Shape onnxc::symbolic::delinearize(Extent offset, ShapeRef shape) {
  Shape index(shape.size());
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1)
    ++first;
  for (size_t axis = shape.size(); axis-- > first;) {
    Division division =
        axis == first ? Division{0, offset} : floorDivide(offset, shape[axis]);
    index[axis] = division.remainder;
    offset = division.quotient;
  }
  return index;
}
