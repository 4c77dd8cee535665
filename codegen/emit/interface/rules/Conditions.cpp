//===- Conditions.cpp - Checks of the dims, and trials of them ------------===//

#include "codegen/emit/interface/rules/Conditions.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <random>

namespace onnxc::emit {

using llvm::SmallVector;
using nn::Atom;

nn::Shape symbolsOf(const Extent &extent) {
  nn::Shape symbols;
  extent.collectSymbols(symbols);
  return symbols;
}

void forEachAtom(const Extent &extent,
                 llvm::function_ref<void(const Atom &)> visit) {
  for (const nn::Term &term : extent.terms())
    for (const nn::Atom *atom : term.factors) {
      visit(*atom);
      forEachAtom(atom->lhs, visit);
      forEachAtom(atom->rhs, visit);
    }
}

//===----------------------------------------------------------------------===//
// From margins to conditions
//===----------------------------------------------------------------------===//

/// `extent` where no broadcast stretches its first operand.
static Extent withoutBroadcasts(const Extent &extent) {
  auto rebuild = [](const nn::Atom *atom) {
    if (atom->kind == Atom::Symbol)
      return Extent::of(atom);
    Extent a = withoutBroadcasts(atom->lhs);
    if (atom->kind == Atom::Broadcast)
      return a;
    return nn::applyFunction(atom->kind, a, withoutBroadcasts(atom->rhs));
  };
  Extent sum = extent.constantTerm();
  for (const nn::Term &term : extent.terms()) {
    Extent product = term.coefficient;
    for (const nn::Atom *atom : term.factors)
      product *= rebuild(atom);
    sum += product;
  }
  return sum;
}

/// The `x` of `max(x, -x)`; any other extent as it is.
static Extent withoutAbs(const Extent &extent) {
  const Atom *atom = extent.asAtom();
  return atom && atom->kind == Atom::Max && atom->lhs == -atom->rhs ? atom->lhs
                                                                    : extent;
}

/// That `x` broadcasts to `y` is checked as `min(|x - y|, |x - 1|) <= 0`. This
/// finds `x - y` in such a margin.
static std::optional<Extent> broadcastDifference(const Extent &margin) {
  Extent least = -margin;
  const Atom *atom = least.asAtom();
  if (!atom || atom->kind != Atom::Min)
    return std::nullopt;
  auto comparesWithOne = [](const Extent &difference) {
    return difference.range().min >= -1 || difference.range().max <= 1;
  };
  Extent a = withoutAbs(atom->lhs), b = withoutAbs(atom->rhs);
  if (comparesWithOne(a) == comparesWithOne(b))
    return std::nullopt;
  return comparesWithOne(a) ? b : a;
}

/// `a` for `3*batch*a`: only the size of an empty tensor could tell them apart.
static Extent withoutCommonFactors(Extent value) {
  if (value.terms().size() + (value.constantTerm() != 0) < 2)
    return value;
  nn::Term first = value.terms().front();
  for (const nn::Atom *atom : first.factors)
    if (atom->range.min >= 0)
      value = nn::exactDiv(value, Extent::of(atom)).value_or(value);
  return nn::exactDiv(value, nn::commonFactor(value)).value_or(value);
}

static Condition simplified(Condition condition) {
  condition.value = withoutCommonFactors(withoutBroadcasts(condition.value));
  return condition;
}

SmallVector<Condition, 0> conditionsOf(nn::ShapeRef margins) {
  SmallVector<Condition, 0> conditions;
  llvm::StringMap<size_t> positions;
  for (auto [i, margin] : llvm::enumerate(margins))
    positions.try_emplace(margin.str(), i);
  for (auto [i, margin] : llvm::enumerate(margins)) {
    // A margin and its negation make one equation.
    auto negation = positions.find((-margin).str());
    if (negation != positions.end() && negation->second < i)
      continue;
    Condition condition = {margin};
    if (negation != positions.end())
      condition = {margin, true, false, nn::min(margin, -margin)};
    else if (std::optional<Extent> difference = broadcastDifference(margin))
      condition = {*difference, true, true, margin};
    else if (Extent inner = withoutAbs(-margin); inner != -margin)
      condition = {inner, true, false, margin};
    conditions.push_back(simplified(condition));
  }
  return conditions;
}

Condition Condition::substitute(
    llvm::function_ref<std::optional<Extent>(const Atom &)> by) const {
  return simplified({nn::substitute(value, by), isEquation, broadcasts,
                     nn::substitute(margin, by)});
}

//===----------------------------------------------------------------------===//
// Trials
//===----------------------------------------------------------------------===//

static int64_t apply(Atom::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
  case Atom::FloorDiv:
    return llvm::divideFloorSigned(a, std::max<int64_t>(b, 1));
  case Atom::Mod:
    return llvm::mod(a, std::max<int64_t>(b, 1));
  case Atom::Min:
    return std::min(a, b);
  case Atom::Max:
    return std::max(a, b);
  default:
    llvm_unreachable("a condition's value has no broadcasts");
  }
}

/// Many times quicker than substituting the values, and it notices overflow.
static int64_t evaluate(const Extent &extent, const Point &point,
                        bool &overflows) {
  int64_t sum = extent.constantTerm();
  for (const nn::Term &term : extent.terms()) {
    int64_t product = term.coefficient;
    for (const nn::Atom *atom : term.factors) {
      int64_t factor =
          atom->kind == Atom::Symbol
              ? point.at(atom->name)
              : apply(atom->kind, evaluate(atom->lhs, point, overflows),
                      evaluate(atom->rhs, point, overflows));
      overflows |= bool(llvm::MulOverflow(product, factor, product));
    }
    overflows |= bool(llvm::AddOverflow(sum, product, sum));
  }
  return sum;
}

std::optional<bool> Condition::holdsAt(const Point &point) const {
  bool overflows = false;
  int64_t result = evaluate(value, point, overflows);
  if (overflows)
    return std::nullopt;
  return isEquation ? result == 0 : result >= 0;
}

SmallVector<Point, 0> samplePoints(nn::ShapeRef symbols) {
  constexpr size_t kSamples = 512;
  std::mt19937_64 random; // NOLINT: the output must be reproducible.
  SmallVector<Point, 0> points(kSamples);
  for (Point &point : points)
    for (const Extent &symbol : symbols) {
      auto [least, most] = symbol.range();
      auto span = uint64_t(most - least);
      uint64_t bits = random() % (llvm::bit_width(span) + 1);
      point[symbol.asSymbol()->name] =
          least + int64_t(random() % std::min(uint64_t{1} << bits, span + 1));
    }
  return points;
}

bool canFail(const Condition &condition) {
  return llvm::any_of(
      samplePoints(symbolsOf(condition.value)),
      [&](const Point &point) { return condition.holdsAt(point) == false; });
}

/// A point at which `condition` holds, and all symbols are large and alike.
static std::optional<Point> findSquare(const Condition &condition,
                                       nn::ShapeRef symbols) {
  constexpr int64_t kLargestSide = 4096;
  Point point;
  for (int64_t side = kLargestSide; side > 1; --side) {
    for (const Extent &symbol : symbols)
      point[symbol.asSymbol()->name] =
          std::clamp(side, symbol.range().min, symbol.range().max);
    if (condition.holdsAt(point) == true)
      return point;
  }
  return std::nullopt;
}

SmallVector<Condition, 0> conditionsOn(const Extent &symbol,
                                       llvm::ArrayRef<Condition> conditions) {
  return llvm::filter_to_vector<0>(conditions, [&](const Condition &condition) {
    return condition.value.uses(symbol);
  });
}

/// Raises `symbol` at `point` to a value that `conditions` allow, or else sets
/// it to `fallback`.
static void moveToAllowed(Point &point, const Extent &symbol,
                          llvm::ArrayRef<Condition> conditions,
                          int64_t fallback) {
  constexpr int64_t kMostSteps = 256;
  int64_t &size = point[symbol.asSymbol()->name];
  // Not 0, as a condition may have cancelled the symbol from a quotient.
  size = std::max<int64_t>(size, 1);
  for (int64_t last = std::min(size + kMostSteps, symbol.range().max);
       size <= last; ++size)
    if (llvm::all_of(conditions, [&](const Condition &condition) {
          return condition.holdsAt(point) == true;
        }))
      return;
  size = fallback;
}

SmallVector<Condition, 0> separate(const Condition &condition,
                                   llvm::ArrayRef<Condition> known) {
  nn::Shape symbols = symbolsOf(condition.value);
  std::optional<Point> square = findSquare(condition, symbols);
  if (!square)
    return {};
  SmallVector<Condition, 0> parts;
  SmallVector<Point, 0> points = samplePoints(symbols);
  for (const Extent &symbol : symbols) {
    const std::string &name = symbol.asSymbol()->name;
    parts.push_back(condition.substitute([&](const Atom &other) {
      return other.name == name || !square->contains(other.name)
                 ? std::nullopt
                 : std::optional<Extent>(square->at(other.name));
    }));
    SmallVector<Condition, 0> all = conditionsOn(symbol, known);
    all.push_back(parts.back());
    for (Point &point : points)
      moveToAllowed(point, symbol, all, square->at(name));
  }
  for (const Point &point : points)
    if (condition.holdsAt(point) == false)
      return {};
  return parts;
}

std::optional<Extent> findLimit(const Condition &condition) {
  nn::Shape candidates;
  if (!condition.isEquation)
    candidates.push_back(condition.value);
  forEachAtom(condition.value, [&](const Atom &atom) {
    if (atom.kind == Atom::Min || atom.kind == Atom::Max)
      candidates.append({atom.lhs - atom.rhs, atom.rhs - atom.lhs});
  });
  SmallVector<Point, 0> points = samplePoints(symbolsOf(condition.value));
  for (const Extent &candidate : candidates) {
    bool fits = true;
    forEachAtom(candidate,
                [&](const Atom &atom) { fits &= atom.kind == Atom::Symbol; });
    // It must allow nothing that fails, and most of what passes.
    int64_t allowed = 0, missed = 0;
    for (const Point &point : points) {
      bool allows = fits && Condition{candidate}.holdsAt(point) == true;
      std::optional<bool> holds = condition.holdsAt(point);
      fits &= !allows || holds != false;
      allowed += allows;
      missed += !allows && holds == true;
    }
    if (fits && allowed > missed)
      return candidate;
  }
  return std::nullopt;
}

} // namespace onnxc::emit
