//===- ExtentSyntax.cpp - Extents in the IR's syntax ----------------------===//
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

static std::optional<Atom::Kind> functionNamed(StringRef name) {
  for (Atom::Kind kind :
       {Atom::FloorDiv, Atom::Mod, Atom::Min, Atom::Max, Atom::Broadcast})
    if (Atom::nameOf(kind) == name)
      return kind;
  return std::nullopt;
}

/// A number takes the sign itself, since INT64_MIN cannot be negated.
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
  std::optional<Atom::Kind> function = functionNamed(name);
  if (function && !parser.parseOptionalLParen()) {
    Extent lhs, rhs;
    if (parseSum(parser, lhs) || parser.parseComma() || parseSum(parser, rhs) ||
        parser.parseRParen())
      return failure();
    result = applyFunction(*function, lhs, rhs);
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
