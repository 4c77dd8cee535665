//===- Structure.cpp - A model without its weights ------------------------===//
//
// The comparison is for the user's sake: it fails at once, and names a node.
// What it misses, the comparison of the code finds. So its hashes can be short.
//
//===----------------------------------------------------------------------===//

#include "compiler/pack/Structure.h"

#include "compiler/pack/Digests.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/TypeText.h"
#include "lowering/onnx/Matching.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace onnxc::pack {
namespace {

/// A node is so many numbers: the place of its operator in a list, and hashes.
enum Field : uint8_t { Operator, Attributes, Operands, FieldCount };

SmallVector<Operation *> comparedNodes(ModuleOp module) {
  return llvm::filter_to_vector(nodesOf(mainOf(module)), [](Operation *op) {
    return !llvm::is_contained({"Constant", "Identity", "None"},
                               onnxir::operatorName(op));
  });
}

/// Such as `input 'image' of float[1, 3]`.
SmallVector<std::string> portsOf(func::FuncOp main) {
  SmallVector<std::string> ports;
  for (BlockArgument input : main.getArguments())
    ports.push_back(
        "input '" +
        main.getArgAttrOfType<StringAttr>(input.getArgNumber(), nn::kNameAttr)
            .str() +
        "' of " + typeText(input.getType()));
  for (unsigned i = 0; i < main.getNumResults(); ++i)
    ports.push_back(
        "output '" +
        main.getResultAttrOfType<StringAttr>(i, nn::kNameAttr).str() + "'");
  return ports;
}

class NodeHasher {
public:
  /// Names with a dot are onnxc's own.
  uint64_t ofAttributes(Operation *node) {
    SmallVector<uint64_t> parts;
    for (NamedAttribute attribute : node->getAttrs())
      if (StringRef name = attribute.getName(); !name.contains('.'))
        parts.append({Hasher::of(name), hasher.of(attribute.getValue())});
    return Hasher::combine(parts);
  }

  /// Nodes must come here in order.
  uint64_t ofOperands(Operation *node) {
    numbers.try_emplace(node, numbers.size() + 1);
    return Hasher::combine(llvm::map_to_vector(
        node->getOperands(), [&](Value operand) { return of(operand); }));
  }

private:
  uint64_t of(Value value) {
    while (Operation *identity = producer(value, "Identity"))
      value = identity->getOperand(0);
    if (auto argument = dyn_cast<BlockArgument>(value))
      return argument.getArgNumber();
    ElementsAttr constant = onnxir::constantValue(value);
    if (!constant)
      return Hasher::combine({numbers.lookup(value.getDefiningOp()),
                              cast<OpResult>(value).getResultNumber()});
    // A short list of int64 is a shape, or axes, or pads.
    constexpr int64_t kLongestShape = 16;
    bool isShape = constant.getElementType().isInteger(64) &&
                   constant.getNumElements() <= kLongestShape;
    return isShape ? hasher.of(constant) : hasher.of(constant.getType());
  }

  Hasher hasher;
  DenseMap<Operation *, uint64_t> numbers;
};

/// A view of what `structureOf` gives.
struct Structure {
  explicit Structure(DictionaryAttr stored)
      : ports(stored.getAs<ArrayAttr>("ports").getAsValueRange<StringAttr>()),
        operators(
            stored.getAs<ArrayAttr>("operators").getAsValueRange<StringAttr>()),
        fields(stored.getAs<DenseI16ArrayAttr>("nodes")) {}

  size_t size() const { return fields.size() / FieldCount; }
  int16_t at(size_t node, Field field) const {
    return fields[node * FieldCount + field];
  }
  StringRef operatorAt(size_t node) const {
    return operators[at(node, Operator)];
  }

  SmallVector<StringRef> ports, operators;
  ArrayRef<int16_t> fields;
};

/// What is wrong with a node of `found`; empty if nothing is.
std::string differenceAt(size_t node, const Structure &found,
                         const Structure &expected) {
  if (node >= expected.size())
    return "the compiled model ends before this node";
  if (StringRef wanted = expected.operatorAt(node);
      found.operatorAt(node) != wanted)
    return wanted.empty() || wanted == "Yield"
               ? "the compiled model has no such node"
               : "the compiled model has a node of " + wanted.str() + " here";
  if (found.at(node, Attributes) != expected.at(node, Attributes))
    return "its attributes differ from those in the compiled model";
  if (found.at(node, Operands) != expected.at(node, Operands))
    return "its inputs differ from those in the compiled model: in where they "
           "come from, in a weight's shape or type, or in a list of integers";
  return "";
}

/// The op that ends a graph has no name, so the node before it stands in.
Location placeOf(ArrayRef<Operation *> nodes, size_t node) {
  bool isEnd = nodes[node]->getNextNode() == nullptr;
  return nodes[isEnd && node > 0 ? node - 1 : node]->getLoc();
}

} // namespace

DictionaryAttr structureOf(ModuleOp module) {
  llvm::MapVector<StringRef, size_t> operators;
  SmallVector<int16_t> fields;
  NodeHasher hasher;
  for (Operation *node : comparedNodes(module)) {
    auto entry =
        operators.insert({onnxir::operatorName(node), operators.size()});
    fields.append({int16_t(entry.first->second),
                   int16_t(hasher.ofAttributes(node)),
                   int16_t(hasher.ofOperands(node))});
  }
  Builder b(module.getContext());
  SmallVector<std::string> ports = portsOf(mainOf(module));
  return b.getDictionaryAttr(
      {{"ports", b.getStrArrayAttr(llvm::to_vector_of<StringRef>(ports))},
       {"operators", b.getStrArrayAttr(llvm::to_vector(operators.keys()))},
       {"nodes", b.getDenseI16ArrayAttr(fields)}});
}

LogicalResult checkStructure(ModuleOp module, DictionaryAttr stored) {
  Structure found(structureOf(module)), expected(stored);
  for (auto [port, wanted] : llvm::zip_longest(found.ports, expected.ports))
    if (port != wanted)
      return report(module.getLoc(), Problem::OtherModel)
             << "this model has " << port.value_or("no more inputs or outputs")
             << " where the compiled one has " << wanted.value_or("no more");
  SmallVector<Operation *> nodes = comparedNodes(module);
  for (size_t node = 0; node < nodes.size(); ++node)
    if (std::string difference = differenceAt(node, found, expected);
        !difference.empty())
      return report(placeOf(nodes, node), Problem::OtherModel) << difference;
  return success();
}

} // namespace onnxc::pack
