//===- States.h - Which output is the next value of an input ----*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_STATES_H
#define ONNXC_DIALECTS_NN_STATES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace onnxc::nn {

/// The names of an input, and of the output that the next run takes for it.
struct StateNames {
  std::string input, output;
};

/// Whether an input's name says that an earlier run computed it.
bool isNamedAsState(llvm::StringRef input);

/// `inputs` paired with `outputs`. With `automatic`, the other inputs of `main`
/// follow whose names match an output's as exporters write them:
/// `past_key_values.0.key` and `present.0.key`, or `cache_in` and `cache_out`.
llvm::SmallVector<StateNames> stateNames(mlir::func::FuncOp main,
                                         llvm::ArrayRef<std::string> inputs,
                                         llvm::ArrayRef<std::string> outputs,
                                         bool automatic);

/// The names in the attributes of a function's arguments or results.
llvm::SmallVector<llvm::StringRef> tensorNames(mlir::ArrayAttr attributes);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_STATES_H
