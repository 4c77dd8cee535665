//===- WinogradScheme.cpp - The matrices of Winograd's convolution --------===//

#include "codegen/cpu/kernels/WinogradScheme.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::cpu {

WinogradScheme::WinogradScheme(int64_t edge, int64_t taps, bool isWhole)
    : edge(edge), taps(taps) {
  // Floats lose least to rounding at points near one another's reciprocals.
  if (size() == 4)
    points = {0, 1, -1};
  else if (size() == 6 && isWhole)
    points = {0, 1, -1, 2, -2};
  else if (size() == 6)
    points = {0, 0.625, -0.625, 1.5, -1.5};
  else if (size() == 8)
    points = {0, 0.5, -0.5, 1, -1, 2, -2};
  if (isWhole && size() > 1)
    denominator = size() == 4 ? 2 : 24;
}

WinogradScheme::Row WinogradScheme::filterRow(int64_t point) const {
  Row row(taps);
  if (point + 1 == size()) {
    row.back() = 1;
    return row;
  }
  double x = points[point], scale = 1;
  for (double other : points)
    scale /= other == x ? 1 : x - other;
  for (double &factor : row)
    factor = std::exchange(scale, scale * x);
  return row;
}

WinogradScheme::Row WinogradScheme::inputRow(int64_t point) const {
  // The polynomial whose roots are the other points.
  Row row(size());
  row[0] = 1;
  for (auto [number, root] : llvm::enumerate(points))
    if (int64_t(number) != point)
      for (int64_t power = size() - 1; power >= 0; --power)
        row[power] = (power ? row[power - 1] : 0) - root * row[power];
  return row;
}

/// The sum of factors[i] * values[i] for i = last, last - step and so on.
static Val combine(ArrayRef<double> factors, ValsRef values, int64_t last,
                   int64_t step) {
  Val sum;
  for (int64_t i = last; i >= 0; i -= step) {
    if (factors[i] == 0)
      continue;
    if (!sum)
      sum = factors[i] == 1 ? values[i] : values[i] * factors[i];
    else
      sum = factors[i] == 1 ? sum + values[i] : fma(values[i], factors[i], sum);
  }
  return sum;
}

Vals WinogradScheme::transformFilter(ValsRef values) const {
  if (size() == 1)
    return Vals(values);
  Vals y = {values.front()};
  for (int64_t point = 1; point + 1 < size(); point += 2) {
    Row powers;
    for (int64_t power = 0; power < taps; ++power)
      powers.push_back(std::pow(points[point], power));
    Val even = combine(powers, values, (taps - 1) & ~1, 2);
    Val odd = combine(powers, values, (taps - 2) | 1, 2);
    y.append({even + odd, even - odd});
  }
  y.push_back(values.back());
  return y;
}

/// Opposite points share the even and the odd part of their rows.
Vals WinogradScheme::transformInput(ValsRef inputs) const {
  int64_t last = size() - 1;
  if (last == 0)
    return Vals(inputs);
  Vals y = {combine(inputRow(0), inputs, last, 1)};
  for (int64_t point = 1; point < last; point += 2) {
    Row row = inputRow(point);
    Val even = combine(row, inputs, last - 1, 2);
    double scale = points[point];
    for (double &factor : row)
      factor /= scale;
    Val odd = combine(row, inputs, last, 2);
    y.append({fma(odd, scale, even), fma(odd, -scale, even)});
  }
  y.push_back(combine(inputRow(last), inputs, last, 1));
  return y;
}

Vals WinogradScheme::transformOutput(ValsRef given) const {
  Vals products(given);
  if (size() == 1)
    return products;
  if (denominator != 1)
    for (auto [point, product] : llvm::enumerate(products)) {
      double fraction = point < points.size() ? filterRow(point).front() : 1;
      product = product * std::lround(fraction * double(denominator));
    }
  std::array<Vals, 2> pairs; // Their sums serve even powers, differences odd.
  for (int64_t point = 1; point + 1 < size(); point += 2) {
    pairs[0].push_back(products[point] + products[point + 1]);
    pairs[1].push_back(products[point] - products[point + 1]);
  }
  Vals y;
  for (int64_t power = 0; power < edge; ++power) {
    Vals terms = pairs[power % 2];
    Row factors;
    for (size_t pair = 0; pair < terms.size(); ++pair)
      factors.push_back(std::pow(points[2 * pair + 1], power));
    terms.push_back(power == 0 ? products.front() : products.back());
    factors.push_back(power == 0 || power + 1 == edge);
    y.push_back(combine(factors, terms, int64_t(terms.size()) - 1, 1));
  }
  return y;
}

} // namespace onnxc::cpu
