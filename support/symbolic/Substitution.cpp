//===- Substitution.cpp - Values in the place of symbols ------------------===//

#include "support/symbolic/Substitution.h"

#include "support/symbolic/Functions.h"

#include "llvm/ADT/STLExtras.h"

namespace onnxc::symbolic {

static Extent substituteAtom(const Atom *atom, Substitution valueOf) {
  if (atom->kind == Atom::Symbol) {
    std::optional<Extent> value = valueOf(*atom);
    return value ? *value : Extent::of(atom);
  }
  Extent lhs = substitute(atom->lhs, valueOf);
  Extent rhs = substitute(atom->rhs, valueOf);
  if (lhs == atom->lhs && rhs == atom->rhs)
    return Extent::of(atom);
  return applyFunction(atom->kind, lhs, rhs);
}

Extent substitute(const Extent &extent, Substitution valueOf) {
  // Sorted once at the end: adding part by part would take quadratic time.
  std::vector<Term> terms;
  for (const Term &term : extent.terms()) {
    Extent part = term.coefficient;
    for (const Atom *atom : term.factors)
      part *= substituteAtom(atom, valueOf);
    llvm::append_range(terms, part.terms());
    if (part.constantTerm())
      terms.push_back({part.constantTerm(), {}});
  }
  return Extent::of(std::move(terms), extent.constantTerm());
}

Extent substitute(const Extent &extent, const Extent &symbol,
                  const Extent &value) {
  if (!extent.uses(symbol))
    return extent;
  return substitute(extent, [&](const Atom &atom) -> std::optional<Extent> {
    if (atom.name == symbol.asSymbol()->name)
      return value;
    return std::nullopt;
  });
}

} // namespace onnxc::symbolic
