//===- Cuda.cpp - The cuda dialect ----------------------------------------===//

#include "dialects/cuda/Cuda.h"

#include "mlir/IR/DialectImplementation.h"

#include "dialects/cuda/CudaDialect.cpp.inc"
#include "dialects/cuda/CudaEnums.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/cuda/CudaOps.cpp.inc"

namespace onnxc::cuda {

void CudaDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/cuda/CudaOps.cpp.inc"
      >();
}

bool isKernel(mlir::Operation *op) { return op->hasAttr(attrs::kThreads); }

} // namespace onnxc::cuda
