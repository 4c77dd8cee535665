//===- Boundary.h - The model's arguments and results -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_BOUNDARY_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_BOUNDARY_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// The arguments and results of the lowered @main, which are plain tensors.
/// Where the caller knows one by another type, `nn.declared` holds that.
class Boundary {
public:
  Boundary(Builder &builder, mlir::Block &entry, StringPool &strings)
      : builder(builder), entry(entry), strings(strings) {}

  /// Adds the arguments that stand for an ONNX input.
  Lowered addInput(Type type, mlir::StringAttr name);
  /// Adds the results that stand for an ONNX output. `labels`, unless null,
  /// name its columns.
  void addOutput(const Lowered &value, mlir::StringAttr name,
                 mlir::Attribute labels);

  SmallVector<mlir::Value> results;
  SmallVector<mlir::DictionaryAttr> argumentAttrs, resultAttrs;

private:
  Tensor addArgument(Type type, mlir::StringAttr name, Type declared = {});
  void addResult(Tensor value, mlir::StringAttr name, Type declared = {});
  mlir::DictionaryAttr describe(mlir::StringAttr name, Type declared) const;

  Builder &builder;
  mlir::Block &entry;
  StringPool &strings;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_BOUNDARY_H
