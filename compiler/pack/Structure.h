//===- Structure.h - A model without its weights ----------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_PACK_STRUCTURE_H
#define ONNXC_COMPILER_PACK_STRUCTURE_H

#include "mlir/IR/BuiltinOps.h"

namespace onnxc::pack {

/// On a module that is compiled for external weights: its `structureOf`.
inline constexpr llvm::StringLiteral kStructureAttr = "onnxc.structure";

/// Of a module that has just been imported: its inputs and outputs, and short
/// hashes of each node's attributes and operands. The names of nodes and of
/// inner tensors do not count, nor do Identity nodes.
mlir::DictionaryAttr structureOf(mlir::ModuleOp module);

/// Reports the first place where `module` does not have the `expected` one.
mlir::LogicalResult checkStructure(mlir::ModuleOp module,
                                   mlir::DictionaryAttr expected);

} // namespace onnxc::pack

#endif // ONNXC_COMPILER_PACK_STRUCTURE_H
