//===- Sample.cpp - Values for symbols, to estimate costs at --------------===//

#include "support/symbolic/Sample.h"

#include "support/symbolic/Shape.h"

#include <cmath>

namespace onnxc::symbolic {

Sample Sample::with(const Extent &symbol, int64_t value) const {
  Sample result = *this;
  const Atom &atom = *symbol.asSymbol();
  llvm::erase_if(result.values,
                 [&](const auto &entry) { return entry.first == atom.name; });
  result.values.emplace_back(atom.name,
                             std::clamp(value, atom.range.min, atom.range.max));
  return result;
}

Sample Sample::withSmallest(const Extent &extent) const {
  Shape symbols;
  extent.collectSymbols(symbols);
  Sample result = *this;
  for (const Extent &symbol : symbols)
    result = result.with(symbol, 1);
  return result;
}

double Sample::valueOf(const Atom &atom) const {
  if (atom.kind == Atom::Symbol) {
    for (const auto &[name, value] : values)
      if (name == atom.name)
        return double(value);
    return double(std::min(atom.range.max, kUnbounded));
  }
  double a = (*this)(atom.lhs), b = (*this)(atom.rhs);
  double quotient = std::floor(a / std::max(b, 1.0));
  switch (atom.kind) {
  case Atom::FloorDiv:
    return quotient;
  case Atom::Mod:
    return a - quotient * std::max(b, 1.0);
  case Atom::Min:
    return std::min(a, b);
  case Atom::Max:
    return std::max(a, b);
  default:
    return a == 1 ? b : a;
  }
}

double Sample::operator()(const Extent &extent) const {
  auto sum = double(extent.constantTerm());
  for (const Term &term : extent.terms()) {
    auto value = double(term.coefficient);
    for (const Atom *factor : term.factors)
      value *= valueOf(*factor);
    sum += value;
  }
  return sum;
}

constexpr int64_t kLargestSample = 1 << 14;

static int64_t grown(int64_t value) {
  return value + std::max<int64_t>(value / 2, 1);
}

/// About the least point at which `extent` is not 0. For
/// `batch * floordiv(length, 128)`, that is a batch of 1 and a length of 141.
static Sample firstSample(const Extent &extent, ShapeRef symbols) {
  Sample point;
  for (const Extent &symbol : symbols) {
    int64_t value = 1;
    while (value < kLargestSample && point.with(symbol, value)(extent) < 1)
      value = grown(value);
    point = point.with(symbol, value);
  }
  return point;
}

llvm::SmallVector<Sample, 0> samplesOver(const Extent &extent) {
  constexpr size_t kMostTurns = 4;
  Shape symbols;
  extent.collectSymbols(symbols);
  Sample point = firstSample(extent, symbols);
  llvm::SmallVector<Sample, 0> samples = {point};
  for (int64_t round = 2; round <= kLargestSample; round = grown(round))
    for (auto [i, symbol] : llvm::enumerate(symbols)) {
      point = point.with(symbol, grown(int64_t(point(symbol))));
      // Many symbols grow together, so that the samples stay few.
      bool isSampled = symbols.size() <= kMostTurns || i + 1 == symbols.size();
      if (isSampled && point(extent) > samples.back()(extent))
        samples.push_back(point);
    }
  return samples;
}

} // namespace onnxc::symbolic
