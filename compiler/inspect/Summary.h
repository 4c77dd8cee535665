//===- Summary.h - The facts of a model -------------------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_INSPECT_SUMMARY_H
#define ONNXC_COMPILER_INSPECT_SUMMARY_H

#include "compiler/MemoryUse.h"
#include "dialects/nn/NN.h"

namespace onnxc {

struct Summary {
  /// A node as the file has it.
  struct Node {
    std::string name, operatorName;
    std::vector<std::string> inputs, outputs;
    /// The position of the node whose subgraph holds it.
    std::optional<size_t> parent;
  };

  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::vector<std::string> inputs, outputs;
  std::vector<Node> nodes;
  /// Of each tensor, by name, as far as it is known.
  llvm::StringMap<mlir::Type> types;
  /// The elements of the constants that are in use.
  int64_t parameters = 0, parameterBytes = 0;

  /// These are absent if the model does not compile.
  std::optional<nn::Extent> flops, workspaceBytes;
  llvm::StringMap<nn::Extent> flopsOfNodes;
  /// The names of the nodes in each kernel.
  std::vector<std::vector<std::string>> kernels;
  /// For a microcontroller.
  std::optional<MemoryUse> memory;

  std::map<std::string, int64_t> operatorCounts() const;
};

/// Compiles the model as far as it goes. Fails only if it cannot be imported.
mlir::FailureOr<Summary> summarize(Compilation &compilation);

void printText(const Summary &summary, llvm::raw_ostream &os);
void printJson(const Summary &summary, llvm::raw_ostream &os);

/// The kernels of a module that has been configured, as a graph in DOT.
void printPicture(mlir::ModuleOp module, llvm::raw_ostream &os);

/// The nodes that were fused into `kernel`.
llvm::SmallVector<NodeName> nodesIn(mlir::Operation *kernel);

} // namespace onnxc

#endif // ONNXC_COMPILER_INSPECT_SUMMARY_H
