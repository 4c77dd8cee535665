//===- Approximations.h - Functions as plain arithmetic ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_MATH_APPROXIMATIONS_H
#define ONNXC_CODEGEN_EMIT_MATH_APPROXIMATIONS_H

#include "dialects/kernel/Code.h"

#include <limits>

namespace onnxc::emit::approximate {

using kernel::Val;

/// Functions of f32, lane by lane. docs/accuracy.md states their errors.
Val exp(Val x);
/// A quicker exp, which gives zero for results below 1.7e-38.
Val expOrZero(Val x);
Val expm1(Val x);
Val log(Val x);
Val log1p(Val x);
Val tanh(Val x);
Val erf(Val x);
/// These two hold for magnitudes up to kLargestAngle.
Val sin(Val x);
Val cos(Val x);
inline constexpr double kLargestAngle = 1e6;
/// above / (1 + e^-x)
Val logistic(Val above, Val x);

/// What libm's function `name` gives, for f32 or f64.
Val withoutLibrary(llvm::StringRef name, kernel::ValsRef operands);

// What the functions are built from.

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Val magnitude(Val x);
Val withSign(Val size, Val sign);
/// It passes a NaN on.
Val clamp(Val x, double low, double high);
/// `scale` times the polynomial with these coefficients, lowest degree first.
Val polynomial(Val x, llvm::ArrayRef<double> coefficients, double scale = 1);
/// The logarithm of `x`, given what it is if `x` is positive and finite.
Val logOrSpecial(Val x, Val ordinary);

} // namespace onnxc::emit::approximate

#endif // ONNXC_CODEGEN_EMIT_MATH_APPROXIMATIONS_H
