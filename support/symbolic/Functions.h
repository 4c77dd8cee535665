//===- Functions.h - Division and extrema of extents ------------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_FUNCTIONS_H
#define ONNXC_SUPPORT_SYMBOLIC_FUNCTIONS_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// dividend == quotient * divisor + remainder
struct Division {
  Extent quotient, remainder;
};

/// Long division of polynomials, which takes no account of ranges: `2*a*b + c`
/// by `a` is `2*b` and leaves `c`. A constant divisor also takes its share of
/// the constant term.
Division dividePolynomials(const Extent &dividend, const Extent &divisor);
/// The quotient, if the polynomials divide with no remainder.
std::optional<Extent> exactDiv(const Extent &a, const Extent &divisor);

/// `floorDiv` and `mod` at once. Here and below, divisors must be positive. One
/// that is 0 at run time counts as 1.
Division floorDivide(const Extent &a, const Extent &divisor);
Extent floorDiv(const Extent &a, const Extent &divisor);
Extent ceilDiv(const Extent &a, const Extent &divisor);
Extent mod(const Extent &a, const Extent &divisor);
Extent roundUp(const Extent &a, int64_t multiple);

Extent min(const Extent &a, const Extent &b);
Extent max(const Extent &a, const Extent &b);
Extent clamp(const Extent &a, const Extent &low, const Extent &high);
/// `b` where `a` is 1, and otherwise `a`.
Extent broadcastExtent(const Extent &a, const Extent &b);
/// 1 where `a <= b`, and otherwise 0.
Extent indicator(const Extent &a, const Extent &b);

/// The function that atoms of this kind stand for, of `a` and `b`.
Extent applyFunction(Atom::Kind function, const Extent &a, const Extent &b);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_FUNCTIONS_H
