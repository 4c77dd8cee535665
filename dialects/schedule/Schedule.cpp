//===- Schedule.cpp - The schedule dialect --------------------------------===//

#include "dialects/schedule/Schedule.h"

#include "dialects/cuda/Cuda.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/schedule/ScheduleDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/schedule/ScheduleAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/schedule/ScheduleOps.cpp.inc"

using namespace mlir;
using namespace onnxc::schedule;

void ScheduleDialect::initialize() {
  addAttributes<CallAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/schedule/ScheduleOps.cpp.inc"
      >();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &tables) {
  auto callee =
      tables.lookupNearestSymbolFrom<func::FuncOp>(*this, getCalleeAttr());
  if (!callee)
    return emitOpError("names no function");
  size_t expected = getBuffers().size() + getSymbols().size() +
                    (onnxc::cuda::isKernel(callee) ? 0 : 3);
  if (callee.getNumArguments() != expected)
    return emitOpError("needs a callee with ") << expected << " arguments";
  return success();
}
