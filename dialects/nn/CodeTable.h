//===- CodeTable.h - 4-bit codes that stand for uneven steps ----*- C++ -*-===//
//
// Most weights are small, so 16 values serve best if they lie closer together
// near 0. A model says so by looking its codes up before it dequantizes them:
//
//     DequantizeLinear(Gather(table: int8[16], Cast(codes: uint4)), scales)
//
// To most passes that is a tensor of int8 codes like any other. Those that lay
// out weights find the table here, and store the nibbles.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_CODETABLE_H
#define ONNXC_DIALECTS_NN_CODETABLE_H

#include "dialects/nn/Quantized.h"

#include <array>

namespace onnxc::nn {

using CodeTable = std::array<int8_t, 16>;

/// q * (8 + |q|) for q from -8 to 7, which suits normally distributed weights.
/// Having a formula, it needs no look-up where that is slow.
inline constexpr CodeTable kQuadraticTable = {
    -128, -105, -84, -65, -48, -33, -20, -9, 0, 9, 20, 33, 48, 65, 84, 105};

/// `x` with 4-bit codes and a `table`, if its codes were looked up in one.
/// Otherwise `x` as it is.
Quantized findTable(const Quantized &x);

/// The same for `x` = table[codes] * scale, with a table of floats; or a view
/// of that.
std::optional<Quantized> asScaledLookup(Tensor x);

/// table[codes] as f32, computed wherever it is read. `codes` are integers of 8
/// bits or more.
Tensor lookUpCodes(Tensor table, Tensor codes);

/// The unsigned 4-bit tensor that `integers` were widened from, or null.
Tensor asNibbles(Tensor integers);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_CODETABLE_H
