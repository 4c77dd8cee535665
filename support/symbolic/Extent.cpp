//===- Extent.cpp - Canonical polynomials ---------------------------------===//

#include "support/symbolic/Extent.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <mutex>
#include <numeric>

using namespace mlir;

namespace onnxc::symbolic {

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

static bool comesBefore(const Term &a, const Term &b) {
  return compareFactors(a, b) < 0;
}

//===----------------------------------------------------------------------===//
// Construction
//===----------------------------------------------------------------------===//

namespace {
/// Finds an atom by its fields. The name of a function follows from the others.
struct AtomInfo : llvm::DenseMapInfo<const Atom *> {
  static StringRef symbolName(const Atom &atom) {
    return atom.kind == Atom::Symbol ? StringRef(atom.name) : "";
  }
  static unsigned getHashValue(const Atom &atom) {
    return llvm::hash_combine(atom.kind, symbolName(atom), atom.lhs, atom.rhs,
                              atom.range.max, atom.limit.value_or(0));
  }
  static unsigned getHashValue(const Atom *atom) { return getHashValue(*atom); }
  using DenseMapInfo::isEqual;
  static bool isEqual(const Atom &a, const Atom *b) {
    return b != getEmptyKey() && b != getTombstoneKey() && a.kind == b->kind &&
           symbolName(a) == symbolName(*b) && isIdentical(a.lhs, b->lhs) &&
           isIdentical(a.rhs, b->rhs) && a.range.min == b->range.min &&
           a.range.max == b->range.max &&
           isIdentical(a.limit.value_or(0), b->limit.value_or(0));
  }
};
} // namespace

const Atom *Atom::get(Atom fields) {
  static std::mutex mutex;
  static auto &atoms = *new llvm::DenseSet<const Atom *, AtomInfo>;
  std::lock_guard lock(mutex);
  if (auto known = atoms.find_as(fields); known != atoms.end())
    return *known;
  // The tilde sorts functions after symbols, and no symbol starts with it.
  if (fields.kind != Symbol)
    fields.name = "~" + std::to_string(fields.kind) + "(" + fields.lhs.str() +
                  "," + fields.rhs.str() + ")";
  return *atoms.insert(new Atom(std::move(fields))).first;
}

Extent Extent::symbol(StringRef name, int64_t min, int64_t max) {
  return of(Atom::get({Atom::Symbol, name.str(), 0, 0, {min, max}, {}}));
}

Extent Extent::counter(StringRef name, const Extent &limit) {
  Interval range = {0, std::max<int64_t>(limit.range().max, 1) - 1};
  std::optional<Extent> symbolic;
  if (!limit.isConstant())
    symbolic = limit;
  return of(Atom::get({Atom::Symbol, name.str(), 0, 0, range, symbolic}));
}

Extent Extent::of(const Atom *atom) { return of({Term{1, {atom}}}); }

Extent Extent::of(std::vector<Term> terms, int64_t offset) {
  if (!llvm::is_sorted(terms, comesBefore))
    llvm::sort(terms, comesBefore);
  // Like terms are now neighbours, and the first of each run takes their sum.
  Term *first = nullptr;
  for (Term &term : terms) {
    if (term.factors.empty())
      offset = add(offset, std::exchange(term.coefficient, 0));
    else if (first && compareFactors(*first, term) == 0)
      first->coefficient =
          add(first->coefficient, std::exchange(term.coefficient, 0));
    else
      first = &term;
  }
  std::erase_if(terms, [](const Term &term) { return !term.coefficient; });
  Extent result(offset);
  if (!terms.empty())
    result.sum = std::make_shared<std::vector<Term>>(std::move(terms));
  return result;
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

const Atom *Extent::asAtom() const {
  if (offset || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  bool alone = term.coefficient == 1 && term.factors.size() == 1;
  return alone ? term.factors.front() : nullptr;
}

const Atom *Extent::asSymbol() const {
  const Atom *atom = asAtom();
  return atom && atom->kind == Atom::Symbol ? atom : nullptr;
}

Interval Extent::range() const {
  Interval total = {offset, offset};
  for (const Term &term : terms()) {
    Interval part = {term.coefficient, term.coefficient};
    for (const Atom *atom : term.factors) {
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

bool Extent::anySymbol(function_ref<bool(const Atom &)> test) const {
  for (const Term &term : terms())
    for (const Atom *atom : term.factors)
      if (atom->kind == Atom::Symbol
              ? test(*atom)
              : atom->lhs.anySymbol(test) || atom->rhs.anySymbol(test))
        return true;
  return false;
}

bool Extent::uses(const Extent &symbol) const {
  const Atom *wanted = symbol.asSymbol();
  return wanted &&
         anySymbol([&](const Atom &atom) { return atom.name == wanted->name; });
}

void Extent::collectSymbols(llvm::SmallVectorImpl<Extent> &found) const {
  if (isConstant())
    return;
  llvm::SmallDenseSet<StringRef, 16> names;
  for (const Extent &known : found)
    if (const Atom *symbol = known.asSymbol())
      names.insert(symbol->name);
  anySymbol([&](const Atom &symbol) {
    if (names.insert(symbol.name).second)
      found.push_back(of(&symbol));
    return false;
  });
}

int64_t commonFactor(const Extent &extent) {
  int64_t factor = std::abs(extent.constantTerm());
  for (const Term &term : extent.terms())
    factor = std::gcd(factor, term.coefficient);
  return factor;
}

bool operator==(const Extent &a, const Extent &b) {
  return a.offset == b.offset &&
         (a.sum == b.sum ||
          llvm::equal(a.terms(), b.terms(), [](const Term &x, const Term &y) {
            return x.coefficient == y.coefficient && !compareFactors(x, y);
          }));
}

bool isIdentical(const Extent &a, const Extent &b) {
  return a.constantTerm() == b.constantTerm() &&
         llvm::equal(a.terms(), b.terms(), [](const Term &x, const Term &y) {
           return x.coefficient == y.coefficient && x.factors == y.factors;
         });
}

llvm::hash_code hash_value(const Extent &extent) {
  llvm::hash_code hash = llvm::hash_value(extent.offset);
  for (const Term &term : extent.terms())
    hash = llvm::hash_combine(hash, term.coefficient,
                              llvm::hash_combine_range(term.factors));
  return hash;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Extent operator+(const Extent &a, const Extent &b) {
  if (!a.sum || !b.sum) {
    Extent result = a.sum ? a : b;
    result.offset = add(a.offset, b.offset);
    return result;
  }
  std::vector<Term> terms;
  terms.reserve(a.sum->size() + b.sum->size());
  std::merge(a.sum->begin(), a.sum->end(), b.sum->begin(), b.sum->end(),
             std::back_inserter(terms), comesBefore);
  return Extent::of(std::move(terms), add(a.offset, b.offset));
}

Extent operator*(const Extent &a, const Extent &b) {
  if (!a.sum && !b.sum)
    return multiply(a.offset, b.offset);
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms;
  terms.reserve((a.terms().size() + 1) * (b.terms().size() + 1) - 1);
  for (const Term &x : a.terms()) {
    if (b.offset)
      terms.push_back({multiply(x.coefficient, b.offset), x.factors});
    for (const Term &y : b.terms()) {
      Term &term = terms.emplace_back(multiply(x.coefficient, y.coefficient));
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(),
                 y.factors.end(), std::back_inserter(term.factors),
                 [](auto *p, auto *q) { return p->name < q->name; });
    }
  }
  if (a.offset)
    for (const Term &y : b.terms())
      terms.push_back({multiply(y.coefficient, a.offset), y.factors});
  return Extent::of(std::move(terms), multiply(a.offset, b.offset));
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

StringRef Atom::nameOf(Kind function) {
  constexpr llvm::StringLiteral kNames[] = {"floordiv", "mod", "min", "max",
                                            "broadcast"};
  return kNames[function - FloorDiv];
}

static void print(raw_ostream &os, const Extent &extent, bool exact);

static void printAtom(raw_ostream &os, const Atom &atom, bool exact) {
  if (atom.kind != Atom::Symbol) {
    os << Atom::nameOf(atom.kind) << '(';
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
        [&](const Atom *atom) { printAtom(os, *atom, exact); }, "*");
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
  SmallVector<Extent> symbols;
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

raw_ostream &operator<<(raw_ostream &os, const Extent &extent) {
  print(os, extent, /*exact=*/true);
  return os;
}

} // namespace onnxc::symbolic
