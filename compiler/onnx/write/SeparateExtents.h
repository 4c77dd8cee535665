//===- SeparateExtents.h - Gives each input axis its own extent -*- C++ -*-===//
//
// Compiled code checks that axes of one name are equal, but ONNX Runtime does
// not: it runs an input declared as x[n, n] at 2x4. So an export must not
// simplify with such equalities, and renames the axes apart while it works.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_COMPILER_ONNX_WRITE_SEPARATEEXTENTS_H
#define ONNXC_COMPILER_ONNX_WRITE_SEPARATEEXTENTS_H

#include "dialects/nn/NN.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace onnxc {

class SeparateExtents {
public:
  /// Renames each dynamic extent of the inputs that repeats an earlier one.
  explicit SeparateExtents(mlir::func::FuncOp main);

  /// `type` in the model's own names, for declaring it.
  mlir::Type withSharedNames(mlir::Type type) const;

private:
  /// By the new names.
  llvm::StringMap<nn::Extent> originals;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_WRITE_SEPARATEEXTENTS_H
