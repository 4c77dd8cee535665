//===- Packing.h - Lays operands out for the tiles --------------*- C++ -*-===//
//
// Packing is spelled in primitives: pad, reshape and transpose. So constant
// weights are packed when constants are folded, and others by a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H

#include "codegen/cpu/configure/Algorithm.h"

namespace onnxc::cpu {

/// The operands of a product, which may be narrower than its result.
struct Factors {
  nn::Tensor input, weights;
};

/// Those of an unpacked product. They are taken from before their widening
/// casts if they are bytes, or bf16 that some CPU level can multiply.
Factors factorsOf(const Workload &workload);

/// [..., K, N] in the panels of `packing`, with K padded to whole groups.
nn::Tensor toInterleavedPanels(nn::Tensor matrices, nn::PackingAttr packing);

/// The product again, with its weights in the panels of `config`.
nn::Tensor packProduct(const Workload &workload, Factors factors,
                       ConfigAttr config);

/// Whether any window reaches outside the input.
bool isPadded(nn::ConvOp op);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H
