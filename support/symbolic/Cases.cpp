//===- Cases.cpp - Drops what only guards small extents -------------------===//

#include "support/symbolic/Cases.h"

#include "support/symbolic/Shape.h"
#include "support/symbolic/Substitution.h"

#include "llvm/ADT/STLExtras.h"

using namespace onnxc::symbolic;

/// Each symbol triples the number of cases.
constexpr size_t kMostSymbols = 3;

/// Stands for `symbol` past the values where slices and broadcasts are special.
static Extent large(const Extent &symbol) {
  return Extent::symbol("%large." + symbol.asSymbol()->name, 2,
                        symbol.range().max);
}

static bool agreeInAllCases(const Extent &a, const Extent &b,
                            ShapeRef symbols) {
  if (a == b || symbols.empty())
    return a == b;
  const Extent &symbol = symbols.front();
  Shape cases = {1, large(symbol)};
  if (symbol.range().min == 0)
    cases.push_back(0);
  return llvm::all_of(cases, [&](const Extent &value) {
    return agreeInAllCases(substitute(a, symbol, value),
                           substitute(b, symbol, value), symbols.drop_front());
  });
}

Extent onnxc::symbolic::simplifyByCases(const Extent &extent) {
  if (extent.isConstant() || extent.asSymbol())
    return extent;
  Shape symbols;
  extent.collectSymbols(symbols);
  llvm::erase_if(symbols, [](const Extent &symbol) {
    Interval range = symbol.range();
    return range.min < 0 || range.min > 1 || range.max < 2 ||
           symbol.asSymbol()->limit;
  });
  if (symbols.size() > kMostSymbols)
    return extent;
  Extent candidate = extent;
  for (const Extent &symbol : symbols)
    candidate = substitute(candidate, symbol, large(symbol));
  for (const Extent &symbol : symbols)
    candidate = substitute(candidate, large(symbol), symbol);
  return agreeInAllCases(extent, candidate, symbols) ? candidate : extent;
}
