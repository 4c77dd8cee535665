//===- MemoryUse.h - The flash and RAM that a model takes -------*- C++ -*-===//

#ifndef ONNXC_COMPILER_MEMORYUSE_H
#define ONNXC_COMPILER_MEMORYUSE_H

#include "compiler/Compilation.h"

namespace onnxc {

/// In bytes, as the header of an object has them. All but the workspace is
/// known only for bare metal, and the layers only for a microcontroller.
struct MemoryUse {
  /// One kernel's launch.
  struct Layer {
    /// The nodes that it computes, and the one of them that does most.
    std::vector<std::string> nodes;
    std::string name, operatorName;
    /// Constants and code that layers share count for the first of them.
    int64_t weights = 0, code = 0;
    /// What is in use of the workspace while it runs.
    int64_t workspace = 0;
  };

  int64_t ram() const { return workspace.value_or(0) + stack; }
  int64_t flash() const { return weights + code; }

  /// None if it has no bound.
  std::optional<int64_t> workspace;
  int64_t stack = 0, weights = 0, code = 0;
  std::vector<Layer> layers;
};

/// For one thread, of a module that has been scheduled. None if extents have no
/// bounds, or some memory comes from the allocator.
std::optional<int64_t> largestWorkspace(mlir::ModuleOp module);

/// Runs all phases, and on bare metal writes an object to look at. That uses
/// the module up.
mlir::FailureOr<MemoryUse> measureMemory(Compilation &compilation);

} // namespace onnxc

#endif // ONNXC_COMPILER_MEMORYUSE_H
