//===- GraphReader.h - Turns graphs and functions into onnx ops -*- C++ -*-===//
//
// The reader sorts nodes, leaves out those that no output needs, inlines the
// model's functions and upgrades every operator. A node that is at fault is
// reported and becomes `onnx.Invalid`, so that one run finds every problem.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_COMPILER_ONNX_READ_GRAPHREADER_H
#define ONNXC_COMPILER_ONNX_READ_GRAPHREADER_H

#include "compiler/onnx/read/NodeOrder.h"
#include "compiler/onnx/read/TensorReader.h"
#include "dialects/onnx/Builder.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace onnxc::onnxir {

/// How deep subgraphs and function calls may nest, counted together.
inline constexpr unsigned maxNesting = 64;
/// How many nodes inlining may add to a model.
inline constexpr int64_t maxInlinedNodes = 1'000'000;

/// The operator of a node that stands for a region which exists already. Its
/// `index` attribute picks one of `GraphReader::regions`.
inline constexpr llvm::StringLiteral regionOperator = "onnxc.Region";

/// Where to point at a tensor that no node defines, such as an "initializer".
mlir::Location tensorLocation(mlir::MLIRContext *context, llvm::StringRef name,
                              llvm::StringRef kind);

class GraphReader {
public:
  explicit GraphReader(TensorReader &tensors) : tensors(tensors) {}

  /// Builds what `outputs` need of the model's graph. `inputs` gives values to
  /// names, in place of whatever else defines them.
  mlir::FailureOr<Values> readModel(const onnx::ModelProto &model,
                                    const llvm::StringMap<mlir::Value> &inputs,
                                    llvm::ArrayRef<llvm::StringRef> outputs,
                                    Builder &b);

  /// Builds the body of a function of the standard in place of `call`, all at
  /// the builder's location. Results that are not `wanted` are null.
  mlir::FailureOr<Values> readFunction(const onnx::FunctionProto &function,
                                       const Node &call,
                                       llvm::ArrayRef<bool> wanted, Builder &b);

  /// Whether any node became `onnx.Invalid`.
  bool foundInvalid() const { return invalid; }

  /// If set, reads the types of `onnx.declared`, which unknown operators get.
  std::function<mlir::Type(const onnx::TypeProto &)> readDeclaredType;
  /// Standard operators that need them too, as lowering may not infer theirs.
  llvm::SmallVector<llvm::StringRef> uninferred = {"If"};
  /// What `regionOperator` nodes refer to.
  llvm::MutableArrayRef<mlir::Region> regions;

private:
  struct Scope;

  /// A graph attribute, and the scope whose names it may capture.
  struct Subgraph {
    const onnx::GraphProto *graph;
    Scope *scope;
  };
  using Subgraphs = std::map<llvm::StringRef, Subgraph>;

  /// The model's graph, or one call of a function.
  struct Frame {
    llvm::StringMap<int> opsets;
    mlir::NamedAttrList attributes;
    Subgraphs subgraphs;
    std::string namePrefix;
    mlir::LocationAttr fixedLocation;
  };

  /// The names of one graph or function body.
  struct Scope {
    const Frame &frame;
    Scope *parent = nullptr;
    mlir::Block *block = nullptr;
    llvm::StringMap<mlir::Value> values = {};
    llvm::StringMap<const onnx::TensorProto *> dense = {};
    llvm::StringMap<const onnx::SparseTensorProto *> sparse = {};
    llvm::StringMap<const onnx::TypeProto *> declared = {};

    void declare(const onnx::GraphProto &graph);
    bool hasInitializer(llvm::StringRef name) const {
      return dense.contains(name) || sparse.contains(name);
    }
  };

  using FunctionKey =
      std::tuple<llvm::StringRef, llvm::StringRef, llvm::StringRef>;

  // Graphs, in GraphReader.cpp.
  mlir::FailureOr<Values> readNodes(const NodeList &nodes,
                                    llvm::ArrayRef<llvm::StringRef> outputs,
                                    Scope &scope, Builder &b);
  mlir::FailureOr<mlir::Value> lookup(llvm::StringRef name, Scope &scope,
                                      Builder &b);
  mlir::Value readInitializer(llvm::StringRef name, Scope &scope, Builder b);
  mlir::LogicalResult readSubgraph(Subgraph subgraph, mlir::Region &region,
                                   Builder b);
  void bindResults(const onnx::NodeProto &proto, const Values &results,
                   Scope &scope, Builder &b);
  Values buildInvalid(unsigned count, Builder &b);
  static void readOpsets(
      const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &ids,
      Frame &frame);

  // Nodes, in ReadNode.cpp.
  mlir::FailureOr<Values> readNode(const onnx::NodeProto &proto, Scope &scope,
                                   Builder &b);
  mlir::FailureOr<Values> readOperator(const onnx::NodeProto &proto, Node &node,
                                       const Subgraphs &subgraphs,
                                       const Frame &frame, Builder &b);
  mlir::LogicalResult readAttribute(const onnx::AttributeProto &attribute,
                                    Scope &scope, Node &node,
                                    Subgraphs &subgraphs, mlir::Location loc);
  mlir::LogicalResult readRegions(const Subgraphs &subgraphs, Node &node,
                                  Builder &b);

  // Functions, in Inline.cpp.
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &proto) const;
  int64_t inlinedSize(const NodeList &nodes, unsigned level);
  mlir::FailureOr<Values> readCall(const onnx::FunctionProto &function,
                                   const onnx::NodeProto &proto,
                                   const Node &call, Subgraphs subgraphs,
                                   const Frame &caller, Builder &b);
  mlir::FailureOr<Values> readBody(const onnx::FunctionProto &function,
                                   const Node &call,
                                   llvm::ArrayRef<bool> wanted, Frame &frame,
                                   Builder &b);

  TensorReader &tensors;
  std::map<FunctionKey, const onnx::FunctionProto *> functions;
  llvm::DenseMap<const onnx::FunctionProto *, int64_t> inlinedSizes;
  llvm::SmallVector<const onnx::FunctionProto *> callStack;
  int64_t inlinedNodes = 0;
  unsigned nesting = 0;
  bool invalid = false;
  bool passedLimit = false;
};

/// The default domain is "", however it is written.
inline llvm::StringRef canonicalDomain(llvm::StringRef domain) {
  return domain == "ai.onnx" ? "" : domain;
}

/// A node without a name goes by that of its first output.
llvm::StringRef nameOf(const onnx::NodeProto &node);

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_READ_GRAPHREADER_H
