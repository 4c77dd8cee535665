//===- Node.h - What an operator's lowering works with ----------*- C++ -*-===//
//
// A lowering turns a node's inputs into its outputs, and throws nn::BuildError
// if it cannot:
//
//     table.add("LeakyRelu", [](Node &node) {
//       Tensor x = node.input(0);
//       return where(x < 0, x * node.getFloat("alpha"), x);
//     });
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_NODE_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_NODE_H

#include "lowering/onnx-to-nn/core/State.h"

#include <memory>

namespace onnxc::lowering {

using namespace nn;
using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::Twine;
using mlir::Type;

class Graph;

/// A value that is not one dense tensor, such as a sequence or an optional.
class Composite {
public:
  virtual ~Composite() = default;
  /// As the onnx dialect spells it.
  virtual Type type() const = 0;
};

/// What an ONNX value lowers to. Null where an input or output is absent.
class Lowered {
public:
  Lowered() = default;
  Lowered(Tensor tensor) : dense(tensor) {}
  template <std::derived_from<Composite> T>
  Lowered(std::shared_ptr<T> value) : composite(std::move(value)) {}

  explicit operator bool() const { return dense || composite; }
  bool isTensor() const { return bool(dense); }
  /// Null if absent; fails for a composite.
  Tensor tensor() const;
  /// Null unless this is a composite.
  const Composite *asComposite() const { return composite.get(); }
  Type type() const;

private:
  Tensor dense;
  std::shared_ptr<const Composite> composite;
};

/// A list of values. As a node's outputs, unused ones may be null or left off.
struct Values : SmallVector<Lowered, 2> {
  Values() = default;
  Values(std::initializer_list<Lowered> values) : SmallVector(values) {}
  Values(Tensor value) { push_back(value); }
  Values(Lowered value) { push_back(std::move(value)); }
  Values(const Tensors &values) { append(values.begin(), values.end()); }
};

/// One ONNX node, with its inputs lowered.
class Node {
public:
  Node(Graph &graph, Builder &builder, mlir::Operation *op, Values inputs);

  /// Fails if the input is absent.
  Tensor input(unsigned index) const;
  /// The same, for one that must have this rank.
  Tensor input(unsigned index, int64_t rank) const;
  /// Null if the input is absent.
  Tensor optional(unsigned index) const;
  /// An input of any kind; null if it is absent.
  Lowered value(unsigned index) const;
  /// All inputs from `first` on, which must be present.
  Tensors inputs(unsigned first = 0) const;

  unsigned outputCount() const { return op->getNumResults(); }
  /// Whether the node has this output, and something reads it.
  bool uses(unsigned output) const;
  /// The type that the file gives an output, which is only a hint; or null.
  Type declaredType(unsigned output) const;

  /// Attributes. One without a fallback must be present; absent lists are
  /// empty. The standard's defaults have been filled in already.
  bool has(StringRef name) const { return op->hasAttr(name); }
  int64_t getInt(StringRef name, std::optional<int64_t> fallback = {}) const;
  bool getFlag(StringRef name) const { return getInt(name, 0) != 0; }
  double getFloat(StringRef name, std::optional<double> fallback = {}) const;
  StringRef getString(StringRef name,
                      std::optional<StringRef> fallback = {}) const;
  /// One of `choices`; the first, if the attribute is absent.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices) const;
  /// The element type with the attribute's number; `fallback` if that is absent
  /// or 0.
  Type getElementType(StringRef name, Type fallback = {}) const;
  Ints getInts(StringRef name) const;
  SmallVector<double> getFloats(StringRef name) const;
  SmallVector<StringRef> getStrings(StringRef name) const;
  /// Null if absent.
  mlir::ElementsAttr getElements(StringRef name) const;

  /// Lowers a subgraph at the builder's insertion point, as often as wanted.
  Values lowerRegion(unsigned index, ArrayRef<Lowered> arguments = {}) const;
  /// Lowers the standard's function body for this node.
  Values expand() const;

  Graph &graph;
  Builder &builder;
  State &state;
  mlir::Operation *const op;
  Values values;
  /// The first input's type, if that was f16 or bf16 and has been widened.
  Type half;
  /// Where lowering goes on, if not at the next node: in the known branch of an
  /// If, or past a fork. The node then returns no outputs.
  mlir::Operation *resumeAt = nullptr;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_NODE_H
