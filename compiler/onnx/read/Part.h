//===- Part.h - The part of the graph that is compiled ----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_PART_H
#define ONNXC_COMPILER_ONNX_READ_PART_H

#include "compiler/onnx/read/InputTypes.h"

namespace onnxc {

struct Part {
  llvm::SmallVector<Input, 0> inputs;
  llvm::SmallVector<llvm::StringRef> outputs;
};

/// The graph's inputs that have no initializer, with all extents named.
llvm::SmallVector<Input, 0> graphInputs(const onnx::GraphProto &graph);

/// The whole graph, or what `--inputs` and `--outputs` cut out of it.
mlir::FailureOr<Part> choosePart(llvm::StringRef path,
                                 const onnx::GraphProto &graph,
                                 const ImportOptions &options,
                                 mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_READ_PART_H
