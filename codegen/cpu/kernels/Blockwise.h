//===- Blockwise.h - A product whose weights are in blocks ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_BLOCKWISE_H
#define ONNXC_CODEGEN_CPU_KERNELS_BLOCKWISE_H

#include "codegen/cpu/microkernels/Microkernel.h"

namespace onnxc::cpu {

/// The columns of a panel of codes: a cache line of words, which suits vectors
/// of any width.
constexpr int64_t kBlockPanel = 16;

/// The microkernel of this name for codes of `bits` bits, which are `bytes`
/// once unpacked. Null if there is none.
std::shared_ptr<Microkernel> blockMicrokernel(llvm::StringRef name,
                                              int64_t bits, mlir::Type bytes,
                                              const Target &target);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_BLOCKWISE_H
