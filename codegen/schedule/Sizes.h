//===- Sizes.h - Compares sizes that depend on symbols ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_SIZES_H
#define ONNXC_CODEGEN_SCHEDULE_SIZES_H

#include "support/symbolic/Sample.h"

#include <array>

namespace onnxc::schedule {

/// Whether `4*n*n` bytes are more than `1024*n` depends on `n`. So a choice
/// about memory is judged at each of these scales, from one end of the ranges
/// to the other.
inline constexpr std::array<int64_t, 7> kScales = {1,   4,    16,  64,
                                                   256, 1024, 4096};

/// `bytes` where each symbol is as near to `scale` as its range allows. This is
/// at least 1, so that sizes have ratios.
inline double sizeAt(int64_t scale, const symbolic::Extent &bytes) {
  llvm::SmallVector<symbolic::Extent> symbols;
  bytes.collectSymbols(symbols);
  symbolic::Sample sample;
  for (const symbolic::Extent &symbol : symbols)
    sample = sample.with(symbol, scale);
  return std::max(sample(bytes), 1.0);
}

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_SIZES_H
