//===- ExtentSyntax.cpp - Extents as text ---------------------------------===//
//
//   sum    := ['-'] term (('+' | '-') term)*
//   term   := factor ('*' factor)*
//   factor := integer | function '(' sum ',' sum ')' | name [bounds]
//   bounds := '{' integer 'to' integer '}' | '{' 'below' sum '}'
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/NN.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace onnxc::nn;

namespace {
struct Function {
  Atom::Kind kind;
  StringLiteral name;
  Extent (*build)(const Extent &, const Extent &);
};
} // namespace

static constexpr Function kFunctions[] = {
    {Atom::FloorDiv, "floordiv", floorDiv},
    {Atom::Mod, "mod", mod},
    {Atom::Min, "min", min},
    {Atom::Max, "max", max},
    {Atom::Broadcast, "broadcast", broadcastExtent}};

static void print(raw_ostream &os, const Extent &extent, bool exact);

static void printAtom(raw_ostream &os, const Atom &atom, bool exact) {
  if (atom.kind != Atom::Symbol) {
    os << kFunctions[atom.kind - Atom::FloorDiv].name << '(';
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

raw_ostream &onnxc::nn::operator<<(raw_ostream &os, const Extent &extent) {
  print(os, extent, /*exact=*/true);
  return os;
}

std::string onnxc::nn::pretty(ShapeRef shape) {
  auto text = [](const Extent &extent) { return extent.pretty(); };
  return "[" + llvm::join(llvm::map_range(shape, text), ", ") + "]";
}

static ParseResult parseSum(AsmParser &parser, Extent &result);

static ParseResult parseSymbol(AsmParser &parser, StringRef name,
                               Extent &result) {
  if (parser.parseOptionalLBrace()) {
    result = Extent::symbol(name);
    return success();
  }
  if (succeeded(parser.parseOptionalKeyword("below"))) {
    Extent limit;
    if (parseSum(parser, limit))
      return failure();
    result = Extent::counter(name, limit);
  } else {
    int64_t low = 0, high = 0;
    if (parser.parseInteger(low) || parser.parseKeyword("to") ||
        parser.parseInteger(high))
      return failure();
    result = Extent::symbol(name, low, high);
  }
  return parser.parseRBrace();
}

/// A number takes the sign itself, since INT64_MIN has no positive twin.
static ParseResult parseFactor(AsmParser &parser, bool negate, Extent &result) {
  uint64_t number = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number);
      parsed.has_value()) {
    result = static_cast<int64_t>(negate ? -number : number);
    return *parsed;
  }
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return failure();
  const Function *function = llvm::find_if(
      kFunctions, [&](const Function &f) { return f.name == name; });
  if (function != std::end(kFunctions) && !parser.parseOptionalLParen()) {
    Extent lhs, rhs;
    if (parseSum(parser, lhs) || parser.parseComma() || parseSum(parser, rhs) ||
        parser.parseRParen())
      return failure();
    result = function->build(lhs, rhs);
  } else if (parseSymbol(parser, name, result)) {
    return failure();
  }
  result *= negate ? -1 : 1;
  return success();
}

static ParseResult parseSum(AsmParser &parser, Extent &result) {
  result = 0;
  bool negate = succeeded(parser.parseOptionalMinus());
  do {
    Extent term = 1, factor;
    do {
      if (parseFactor(parser, std::exchange(negate, false), factor))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    result += term;
    negate = succeeded(parser.parseOptionalMinus());
  } while (negate || succeeded(parser.parseOptionalPlus()));
  return success();
}

Attribute ExtentAttr::parse(AsmParser &parser, Type) {
  Extent value;
  if (parser.parseLess() || parseSum(parser, value) || parser.parseGreater())
    return {};
  return get(parser.getContext(), value);
}

void ExtentAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getValue() << '>';
}

Attribute ShapeAttr::parse(AsmParser &parser, Type) {
  Shape shape;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseSum(parser, shape.emplace_back());
      }))
    return {};
  return get(parser.getContext(), shape);
}

void ShapeAttr::print(AsmPrinter &printer) const {
  llvm::interleaveComma(getExtents(), printer.getStream() << '<');
  printer << '>';
}
