//===- Elementwise.h - Loop nests for work without an anchor ----*- C++ -*-===//
//
// All compute the same elements. They differ in which of those share a vector,
// and so in whether its loads and stores are of adjacent elements.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_ELEMENTWISE_H
#define ONNXC_CODEGEN_CPU_KERNELS_ELEMENTWISE_H

#include "codegen/cpu/kernels/Generators.h"

#include <set>

namespace onnxc::cpu {

/// For inputs that are adjacent along `axis` of the result.
Work transposing(const KernelContext &context, size_t axis);
/// The same, where all that follows `axis` is 2 to 4 elements: a pixel.
Work interleaving(const KernelContext &context, size_t axis);

/// The places on the last axis of `tensor`, which is static, where a pad or a
/// concat passes from one source to the next. Both ends are included.
std::set<int64_t> segmentBounds(mlir::Value tensor);

/// The vectors in one item: few enough to share out, enough to hide its set-up.
constexpr int64_t kVectorsPerItem = 256;

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_ELEMENTWISE_H
