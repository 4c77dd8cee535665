//===- Pairs.h - Products that give the adders a share ----------*- C++ -*-===//
//
// Some cores have two vector adders that stand idle beside their two FMA units.
// Winograd's inner product of 1968 trades a multiplication for two additions:
//
//     x0 w0 + x1 w1 = (x0 + w1)(w0 + x1) - x0 x1 - w0 w1
//
// The last two terms are the excess. One belongs to the row and one to the
// column, so each is summed once for many results. Taking half of all steps in
// such pairs leaves the FMA units three quarters of their work.
//
// The sums x + w must not lose either term, so rows and columns are scaled by
// powers of two to the same length. Every other pair is (x0 - w1)(w0 - x1),
// whose excess has the other sign: otherwise it would pile up after a ReLU.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_PAIRS_H
#define ONNXC_CODEGEN_CPU_PAIRS_H

#include "codegen/cpu/Contraction.h"

namespace onnxc::cpu {

/// Marks a product whose columns of weights are about 1 long.
constexpr llvm::StringLiteral kPairedAttr = "paired";

/// With fewer, the columns' excess costs what the pairs gain.
constexpr int64_t kFewestPairedRows = 32;

/// Bounds on the squared length of a row or column, with room to scale it.
constexpr double kLeastSquares = 0x1p-80, kMostSquares = 0x1p80;

/// Whether some CPUs of this level have adders.
bool mayHaveAdders(const Target &level);

Work multiplyInPairs(const Stage &stage, const Contraction &op);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_PAIRS_H
