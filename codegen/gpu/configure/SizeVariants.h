//===- SizeVariants.h - Which configuration serves which sizes --*- C++ -*-===//
//
// Batches of 1, 8 and 64, and the top of the range, each get the configuration
// that a build for just that size would have. So does any size between at which
// both of its neighbours would be much slower. Each then serves the sizes
// around its own, up to where the next is quicker.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_SIZEVARIANTS_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_SIZEVARIANTS_H

#include "codegen/gpu/configure/Algorithm.h"

namespace onnxc::gpu {

/// A configuration, for the sizes up to `limit` that no earlier one serves. The
/// last has no limit.
struct SizeVariant {
  ConfigAttr config;
  std::optional<int64_t> limit;
};

/// Variants that cover the whole range of `size`.
llvm::SmallVector<SizeVariant> variantsOver(const Extent &size,
                                            const Candidates &candidates);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_SIZEVARIANTS_H
