//===- ListOperators.h - The table in docs/operators.md ---------*- C++ -*-===//

#ifndef ONNXC_COMPILER_INSPECT_LISTOPERATORS_H
#define ONNXC_COMPILER_INSPECT_LISTOPERATORS_H

#include "mlir/Pass/Pass.h"

namespace onnxc {

/// `list-operators`: prints the tables of docs/operators.md.
std::unique_ptr<mlir::Pass> createListOperatorsPass();

} // namespace onnxc

#endif // ONNXC_COMPILER_INSPECT_LISTOPERATORS_H
