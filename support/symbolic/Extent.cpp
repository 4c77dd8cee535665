//===- Extent.cpp - Canonical polynomials ---------------------------------===//

#include "support/symbolic/Extent.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace onnxc::symbolic;
using llvm::function_ref;

static int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  return llvm::AddOverflow(a, b, sum) ? (a < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static int64_t multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (llvm::MulOverflow(a, b, result))
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
  return result;
}

/// Graded lexicographic order, which long division relies on.
static int compareFactors(const Term &a, const Term &b) {
  if (a.factors.size() != b.factors.size())
    return a.factors.size() > b.factors.size() ? -1 : 1;
  for (auto [x, y] : llvm::zip(a.factors, b.factors))
    if (int order = x == y ? 0 : x->name.compare(y->name))
      return order;
  return 0;
}

Extent Extent::symbol(llvm::StringRef name, int64_t min, int64_t max) {
  return of(std::make_shared<Atom>(
      Atom{Atom::Symbol, name.str(), 0, 0, {min, max}, std::nullopt}));
}

Extent Extent::counter(llvm::StringRef name, const Extent &limit) {
  Interval range = {0, std::max<int64_t>(limit.range().max, 1) - 1};
  std::optional<Extent> symbolic;
  if (!limit.isConstant())
    symbolic = limit;
  return of(std::make_shared<Atom>(
      Atom{Atom::Symbol, name.str(), 0, 0, range, symbolic}));
}

Extent Extent::of(AtomRef atom) { return of({Term{1, {std::move(atom)}}}); }

Extent Extent::of(std::vector<Term> terms, int64_t offset) {
  llvm::sort(terms, [](const Term &a, const Term &b) {
    return compareFactors(a, b) < 0;
  });
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.factors.empty())
      offset = add(offset, term.coefficient);
    else if (!merged.empty() && compareFactors(merged.back(), term) == 0)
      merged.back().coefficient =
          add(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return !term.coefficient; });
  Extent result(offset);
  if (!merged.empty())
    result.sum = std::make_shared<std::vector<Term>>(std::move(merged));
  return result;
}

const Atom *Extent::asAtom() const {
  if (offset || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  bool alone = term.coefficient == 1 && term.factors.size() == 1;
  return alone ? term.factors.front().get() : nullptr;
}

const Atom *Extent::asSymbol() const {
  const Atom *atom = asAtom();
  return atom && atom->kind == Atom::Symbol ? atom : nullptr;
}

Interval Extent::range() const {
  Interval total = {offset, offset};
  for (const Term &term : terms()) {
    Interval part = {term.coefficient, term.coefficient};
    for (const AtomRef &atom : term.factors) {
      auto [low, high] = std::minmax({multiply(part.min, atom->range.min),
                                      multiply(part.min, atom->range.max),
                                      multiply(part.max, atom->range.min),
                                      multiply(part.max, atom->range.max)});
      part = {low, high};
    }
    // A saturated end stands for infinity, and so stays saturated.
    bool noMin = total.min == INT64_MIN || part.min == INT64_MIN;
    bool noMax = total.max == INT64_MAX || part.max == INT64_MAX;
    total = {noMin ? INT64_MIN : add(total.min, part.min),
             noMax ? INT64_MAX : add(total.max, part.max)};
  }
  return total;
}

/// Visits symbols until `visit` returns true.
static bool visitSymbols(const Extent &extent,
                         function_ref<bool(const AtomRef &)> visit) {
  for (const Term &term : extent.terms())
    for (const AtomRef &atom : term.factors)
      if (atom->kind == Atom::Symbol ? visit(atom)
                                     : visitSymbols(atom->lhs, visit) ||
                                           visitSymbols(atom->rhs, visit))
        return true;
  return false;
}

bool Extent::anySymbol(function_ref<bool(const Atom &)> test) const {
  return visitSymbols(*this, [&](const AtomRef &atom) { return test(*atom); });
}

bool Extent::uses(const Extent &symbol) const {
  const Atom *wanted = symbol.asSymbol();
  return wanted &&
         anySymbol([&](const Atom &atom) { return atom.name == wanted->name; });
}

void Extent::collectSymbols(llvm::SmallVectorImpl<Extent> &found) const {
  visitSymbols(*this, [&](const AtomRef &atom) {
    if (Extent symbol = of(atom); !llvm::is_contained(found, symbol))
      found.push_back(symbol);
    return false;
  });
}

using Substitution = function_ref<std::optional<Extent>(const Atom &)>;

static Extent substituteAtom(const AtomRef &atom, Substitution value) {
  if (atom->kind == Atom::Symbol)
    return value(*atom).value_or(Extent::of(atom));
  Extent lhs = atom->lhs.substitute(value), rhs = atom->rhs.substitute(value);
  if (lhs == atom->lhs && rhs == atom->rhs)
    return Extent::of(atom);
  switch (atom->kind) {
  case Atom::FloorDiv:
    return floorDiv(lhs, rhs);
  case Atom::Mod:
    return mod(lhs, rhs);
  case Atom::Min:
    return min(lhs, rhs);
  case Atom::Max:
    return max(lhs, rhs);
  default:
    return broadcastExtent(lhs, rhs);
  }
}

Extent Extent::substitute(Substitution value) const {
  Extent total = offset;
  for (const Term &term : terms()) {
    Extent part = term.coefficient;
    for (const AtomRef &atom : term.factors)
      part *= substituteAtom(atom, value);
    total += part;
  }
  return total;
}

Extent Extent::substitute(const Extent &symbol, const Extent &value) const {
  if (!uses(symbol))
    return *this;
  return substitute([&](const Atom &atom) -> std::optional<Extent> {
    if (atom.name == symbol.asSymbol()->name)
      return value;
    return std::nullopt;
  });
}

namespace onnxc::symbolic {

bool operator==(const Extent &a, const Extent &b) {
  return a.offset == b.offset &&
         (a.sum == b.sum ||
          llvm::equal(a.terms(), b.terms(), [](const Term &x, const Term &y) {
            return x.coefficient == y.coefficient && !compareFactors(x, y);
          }));
}

Extent operator+(const Extent &a, const Extent &b) {
  if (!a.sum || !b.sum) {
    Extent result = a.sum ? a : b;
    result.offset = add(a.offset, b.offset);
    return result;
  }
  std::vector<Term> terms = *a.sum;
  llvm::append_range(terms, *b.sum);
  return Extent::of(std::move(terms), add(a.offset, b.offset));
}

Extent operator*(const Extent &a, const Extent &b) {
  if (!a.sum && !b.sum)
    return multiply(a.offset, b.offset);
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms;
  for (const Term &x : a.terms()) {
    if (b.offset)
      terms.push_back({multiply(x.coefficient, b.offset), x.factors});
    for (const Term &y : b.terms()) {
      Term &term = terms.emplace_back(multiply(x.coefficient, y.coefficient));
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(),
                 y.factors.end(), std::back_inserter(term.factors),
                 [](auto &p, auto &q) { return p->name < q->name; });
    }
  }
  if (a.offset)
    for (const Term &y : b.terms())
      terms.push_back({multiply(y.coefficient, a.offset), y.factors});
  return Extent::of(std::move(terms), multiply(a.offset, b.offset));
}

llvm::hash_code hash_value(const Extent &extent) {
  llvm::hash_code hash = llvm::hash_value(extent.offset);
  for (const Term &term : extent.terms())
    for (const AtomRef &atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->name,
                                atom->range.min, atom->range.max,
                                atom->limit.value_or(0));
  return hash;
}

int64_t commonFactor(const Extent &extent) {
  int64_t factor = std::abs(extent.constantTerm());
  for (const Term &term : extent.terms())
    factor = std::gcd(factor, term.coefficient);
  return factor;
}

Extent product(ShapeRef shape) {
  Extent total = 1;
  for (const Extent &extent : shape)
    total *= extent;
  return total;
}

Shape toShape(llvm::ArrayRef<int64_t> values) { return Shape(values); }

std::optional<llvm::SmallVector<int64_t>> toConstants(ShapeRef shape) {
  llvm::SmallVector<int64_t> values;
  for (const Extent &extent : shape) {
    if (!extent.isConstant())
      return std::nullopt;
    values.push_back(extent.value());
  }
  return values;
}

} // namespace onnxc::symbolic
