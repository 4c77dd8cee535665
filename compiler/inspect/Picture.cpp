//===- Picture.cpp - The fused graph in Graphviz's language ---------------===//

#include "compiler/inspect/Summary.h"

#include "dialects/nn/NN.h"
#include "dialects/onnx/TypeText.h"
#include "lowering/onnx/Matching.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc {
namespace {

/// A string in which only the breaks between `lines` mean anything to Graphviz.
std::string label(ArrayRef<std::string> lines) {
  std::string text;
  for (StringRef line : lines) {
    text += text.empty() ? "" : "\\n";
    for (char c : printable(utf8(line)))
      text += c == '&'                ? "&amp;"
              : c == '"' || c == '\\' ? std::string{'\\', c}
                                      : std::string{c};
  }
  return "label=\"" + text + "\"";
}

/// Such as `conv of float16, channels last, Winograd`.
std::string describeAnchor(Operation *op) {
  // A product takes what its operand was before it was widened.
  Value operand = op->getOperand(0);
  if (auto map = operand.getDefiningOp<nn::MapOp>();
      map && map.getFn() == nn::Fn::Cast)
    operand = map->getOperand(0);
  return (op->getName().stripDialect() + " of " +
          typeText(UnrankedTensorType::get(nn::elementTypeOf(operand))) +
          (isa<nn::ConvOp, nn::PoolOp>(op) ? ", channels last" : "") +
          (op->hasAttr("winograd") ? ", Winograd" : ""))
      .str();
}

class Picture {
public:
  explicit Picture(raw_ostream &os) : os(os) {}
  void drawMain(func::FuncOp main);

private:
  int box(ArrayRef<std::string> lines, StringRef style);
  void connect(ValueRange values, int to);
  void drawKernel(Operation *op);
  void drawControl(Operation *op);
  void drawBlock(Block &block);

  raw_ostream &os;
  int count = 0;
  /// The box that a value comes from. Constants have none.
  DenseMap<Value, int> sources;
  /// An edge within a cluster would pull both of its ends in, so all come last.
  std::string edges;
};

int Picture::box(ArrayRef<std::string> lines, StringRef style) {
  os << "  n" << count << " [" << label(lines) << ", " << style << "];\n";
  return count++;
}

void Picture::connect(ValueRange values, int to) {
  for (Value value : llvm::SetVector<Value>(values.begin(), values.end()))
    if (auto from = sources.find(value); from != sources.end())
      edges += llvm::formatv("  n{0} -> n{1} [{2}];\n", from->second, to,
                             label(" " + typeText(value.getType())));
}

void Picture::drawKernel(Operation *op) {
  constexpr size_t kMostNodes = 12;
  SmallVector<std::string> lines;
  SmallVector<NodeName> nodes = nodesIn(op);
  for (NodeName node : ArrayRef(nodes).take_front(kMostNodes))
    lines.push_back((node.opType + "  " + node.name).str());
  if (nodes.size() > kMostNodes)
    lines.push_back(llvm::formatv("and {0} more", nodes.size() - kMostNodes));
  StringRef colour = "white";
  op->walk([&](Operation *inner) {
    if (isa<nn::RoutineOp>(inner) || !nn::isAnchor(inner))
      return;
    lines.push_back("(" + describeAnchor(inner) + ")");
    colour = isa<nn::MatmulOp, nn::ConvOp>(inner) ? "lightblue" : "lightyellow";
  });
  if (isa<nn::RoutineOp>(op))
    lines.emplace_back("(scalar loops)");
  int self = box(lines, "fillcolor=" + colour.str());
  connect(op->getOperands(), self);
  for (Value result : op->getResults())
    sources[result] = self;
}

void Picture::drawControl(Operation *op) {
  os << "  subgraph cluster" << count << " {\n  style=dashed;\n";
  std::string name = op->getName().stripDialect().str();
  int entry = box(name, "shape=diamond"),
      exit = box("end " + name, "shape=diamond");
  connect(op->getOperands(), entry);
  for (Region &region : op->getRegions()) {
    for (Value argument : region.getArguments())
      sources[argument] = entry;
    drawBlock(region.front());
    connect(region.front().back().getOperands(), exit);
  }
  for (Value result : op->getResults())
    sources[result] = exit;
  edges += llvm::formatv("  n{0} -> n{1} [style=dotted];\n", entry, exit);
  os << "  }\n";
}

void Picture::drawBlock(Block &block) {
  for (Operation &op : llvm::drop_end(block)) {
    if (isa<nn::KernelOp, nn::RoutineOp>(op))
      drawKernel(&op);
    else if (op.getNumRegions())
      drawControl(&op);
    else if (op.getNumOperands() && sources.contains(op.getOperand(0)))
      for (Value view : op.getResults())
        sources.try_emplace(view, sources.lookup(op.getOperand(0)));
  }
}

void Picture::drawMain(func::FuncOp main) {
  auto end = [&](Attribute name) {
    return box(name ? cast<StringAttr>(name).str() : "",
               "shape=ellipse, fillcolor=lightgrey");
  };
  os << "digraph model {\n"
        "  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, "
        "fontsize=10];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n";
  for (auto [index, argument] : llvm::enumerate(main.getArguments()))
    sources[argument] = end(main.getArgAttr(index, nn::kNameAttr));
  drawBlock(main.front());
  for (auto [index, result] :
       llvm::enumerate(main.front().back().getOperands()))
    connect(result, end(main.getResultAttr(index, nn::kNameAttr)));
  os << edges << "}\n";
}

} // namespace

void printPicture(ModuleOp module, raw_ostream &os) {
  Picture(os).drawMain(mainOf(module));
}

} // namespace onnxc
