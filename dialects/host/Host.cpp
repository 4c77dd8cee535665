//===- Host.cpp - The host dialect ----------------------------------------===//

#include "dialects/host/Host.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

#include "dialects/host/HostDialect.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/host/HostOps.cpp.inc"

namespace onnxc::host {

void HostDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/host/HostOps.cpp.inc"
      >();
}

Type typeOfC(MLIRContext *context, StringRef cType) {
  Builder builder(context);
  return llvm::StringSwitch<Type>(cType)
      .Case("void", nullptr)
      .Cases({"size_t", "ptrdiff_t"}, builder.getIndexType())
      .Cases({"int64_t", "uint64_t"}, builder.getI64Type())
      .Cases({"int32_t", "onnxc_status"}, builder.getI32Type())
      .Default(kernel::PointerType::get(context));
}

const Field &fieldNamed(StringRef name) {
  static constexpr Field kFields[] = {
      {"onnxc_executor.parallel_for", "function", 0, 0},
      {"onnxc_executor.state", "void *", 0, 1},
      {"onnxc_executor.workers", "size_t", 0, 2},
      {"onnxc_allocator.allocate", "function", 0, 0},
      {"onnxc_allocator.release", "function", 0, 1},
      {"onnxc_allocator.state", "void *", 0, 2},
      {"onnxc_context.workspace", "void *", 0, 0},
      {"onnxc_context.workspace_bytes", "size_t", 0, 1},
      {"onnxc_context.executor", "const onnxc_executor *", 0, 2},
      {"onnxc_context.allocator", "const onnxc_allocator *", 0, 3},
      {"onnxc_context.weights", "const void *", 0, 4},
      {"onnxc_context.weights_bytes", "size_t", 0, 5},
      {"onnxc_context.gpu", "void *", 0, 6},
      {"onnxc_context.seed", "uint64_t", 0, 8},
      {"onnxc_profiler.begin", "function", 64, 8},
      {"onnxc_profiler.end", "function", 64, 9},
      {"onnxc_tensor.type", "int32_t", 96, 0},
      {"onnxc_tensor.rank", "int32_t", 100, 0},
      {"onnxc_tensor.data", "void *", 104, 0}};
  for (const Field &field : kFields)
    if (field.name == name)
      return field;
  llvm::report_fatal_error("the ABI has no field " + name);
}

} // namespace onnxc::host
