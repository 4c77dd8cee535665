//===- Config.cpp - Every choice about a CPU kernel -----------------------===//

#include "codegen/cpu/Config.h"

#include "codegen/cpu/microkernels/Microkernel.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "codegen/cpu/ConfigDialect.cpp.inc"
#include "codegen/cpu/ConfigEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "codegen/cpu/ConfigAttributes.cpp.inc"

using namespace mlir;

namespace onnxc::cpu {

void CpuDialect::initialize() { addAttributes<ConfigAttr>(); }

LogicalResult ConfigAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 AlgorithmKind, int64_t level, int64_t axis,
                                 int64_t rows, int64_t columns,
                                 StringRef microkernel, nn::PackingAttr packing,
                                 StagingKind, int64_t block, int64_t parts,
                                 bool) {
  if (std::min(level, axis) < 0 || std::min({rows, columns, block, parts}) < 1)
    return emitError() << "sizes must be positive, and indices not negative";
  if ((packing || !microkernel.empty()) &&
      !llvm::is_contained(Microkernel::names(), microkernel))
    return emitError() << "'" << microkernel << "' is not a microkernel";
  return success();
}

} // namespace onnxc::cpu
