//===- Inequalities.cpp - Proofs about extents ----------------------------===//

#include "support/symbolic/Inequalities.h"

#include "llvm/ADT/STLExtras.h"

namespace onnxc::symbolic {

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

/// `extent` less one of its own terms.
static Extent without(const Extent &extent, const Term &term) {
  std::vector<Term> others = extent.terms().vec();
  others.erase(others.begin() + (&term - extent.terms().data()));
  return Extent::of(std::move(others), extent.constantTerm());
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
      if (provesByBounding(*atom, Extent::of({others}), without(extent, term),
                           budget))
        return true;
    }
  return false;
}

bool provesLessEqual(const Extent &a, const Extent &b) {
  if (a.isConstant() && b.isConstant())
    return a.value() <= b.value();
  int budget = 128; // Terms to look at: the search is exponential.
  return provesNonNegative(b - a, budget);
}

} // namespace onnxc::symbolic
