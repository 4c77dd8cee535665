//===- ExtentText.cpp - Prints extents ------------------------------------===//

#include "support/symbolic/ExtentText.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace onnxc::symbolic;

static void print(raw_ostream &os, const Extent &extent, bool exact);

static void printAtom(raw_ostream &os, const Atom &atom, bool exact) {
  if (atom.kind != Atom::Symbol) {
    os << kAtomFunctions[atom.kind - Atom::FloorDiv].name << '(';
    print(os, atom.lhs, exact);
    print(os << ", ", atom.rhs, exact);
    os << ')';
    return;
  }
  auto isPlain = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (!exact && atom.name.find_first_of("$%") == 0) {
    os << '?';
  } else if (!exact ||
             (!atom.name.empty() && !llvm::isDigit(atom.name.front()) &&
              llvm::all_of(atom.name, isPlain))) {
    os << atom.name;
  } else {
    llvm::printEscapedString(atom.name, os << '"');
    os << '"';
  }
  if (exact && atom.limit)
    os << "{below " << *atom.limit << '}';
  else if (exact && (atom.range.min != 0 || atom.range.max != kUnbounded))
    os << '{' << atom.range.min << " to " << atom.range.max << '}';
}

static void print(raw_ostream &os, const Extent &extent, bool exact) {
  bool first = true;
  auto printSign = [&](int64_t value) {
    os << (value < 0 ? (first ? "-" : " - ") : (first ? "" : " + "));
    first = false;
    return llvm::AbsoluteValue(value);
  };
  for (const Term &term : extent.terms()) {
    if (uint64_t size = printSign(term.coefficient); size != 1)
      os << size << '*';
    llvm::interleave(
        term.factors, os,
        [&](const AtomRef &atom) { printAtom(os, *atom, exact); }, "*");
  }
  if (first || extent.constantTerm()) {
    uint64_t size = printSign(extent.constantTerm());
    os << size;
  }
}

std::string Extent::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

std::string Extent::formula() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  print(os, *this, /*exact=*/false);
  return text;
}

std::string Extent::pretty() const {
  constexpr size_t kMostOperands = 8, kMostNames = 3;
  std::string text = formula();
  auto startsOperand = [](char c) { return StringRef("+-*(,").contains(c); };
  if (asSymbol() || size_t(llvm::count_if(text, startsOperand)) < kMostOperands)
    return text;
  Shape symbols;
  collectSymbols(symbols);
  SmallVector<std::string> names;
  for (const Extent &symbol : symbols)
    if (!llvm::is_contained(names, symbol.formula()))
      names.push_back(symbol.formula());
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.emplace_back("...");
  }
  return "f(" + llvm::join(names, ", ") + ")";
}

raw_ostream &onnxc::symbolic::operator<<(raw_ostream &os,
                                         const Extent &extent) {
  print(os, extent, /*exact=*/true);
  return os;
}

std::string onnxc::symbolic::pretty(ShapeRef shape) {
  auto text = [](const Extent &extent) { return extent.pretty(); };
  return "[" + llvm::join(llvm::map_range(shape, text), ", ") + "]";
}
