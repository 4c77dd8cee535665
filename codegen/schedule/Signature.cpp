//===- Signature.cpp - Names an op by what it computes --------------------===//

#include "codegen/schedule/Signature.h"

#include "dialects/nn/Compressed.h"
#include "dialects/nn/Rewriting.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::schedule {
namespace {

class SignatureWriter {
public:
  std::string write(Operation *op) {
    writeName(op);
    for (OpOperand &operand : op->getOpOperands()) {
      if (isa<MatmulOp, ConvOp>(op) && operand.getOperandNumber() == 1)
        writeKindOfWeights(operand.get());
      writeType(operand.get());
    }
    os << " ->";
    for (Value result : op->getResults())
      writeType(result);
    if (isa<ConvOp, PoolOp>(op))
      writeWindow(windowOf(op));
    return text;
  }

private:
  /// A kernel is named by its steps: `elementwise(transpose,add)`.
  void writeName(Operation *op) {
    auto nameOf = [](Operation &step) {
      auto map = dyn_cast<MapOp>(step);
      return map ? stringifyFn(map.getFn()) : step.getName().stripDialect();
    };
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel) {
      os << nameOf(*op);
      return;
    }
    os << "elementwise(";
    llvm::ListSeparator comma(",");
    for (Operation &step : kernel.getBody()->without_terminator())
      if (!isa<ConstantOp, ReshapeOp, BroadcastOp>(step))
        os << comma << nameOf(step);
    os << ")";
  }

  void writeKindOfWeights(Value weights) {
    nn::Builder builder(weights.getLoc(), weights.getContext());
    if (isCompressed(builder.wrap(weights)))
      os << " compressed";
    else if (isKnownEarly(weights))
      os << " const";
  }

  void writeType(Value tensor) {
    os << " " << elementTypeOf(tensor) << "[";
    llvm::ListSeparator comma(",");
    for (const Extent &extent : shapeOf(tensor))
      os << comma << withNumberedSymbols(extent).pretty();
    os << "]";
  }

  void writeWindow(const Window &window) {
    const std::pair<StringRef, IntsRef> fields[] = {
        {"window", window.size},
        {"strides", window.strides},
        {"dilations", window.dilations}};
    for (auto [name, values] : fields) {
      if (llvm::all_of(values, [](int64_t value) { return value == 1; }))
        continue;
      os << " " << name << "=";
      llvm::interleave(values, os, "x");
    }
  }

  /// Symbols become s0, s1, ... in the order in which they appear.
  Extent withNumberedSymbols(const Extent &extent) {
    return substitute(extent, [&](const Atom &symbol) {
      size_t number =
          numbers.try_emplace(symbol.name, numbers.size()).first->second;
      return Extent::symbol("s" + std::to_string(number), symbol.range.min,
                            symbol.range.max);
    });
  }

  std::string text;
  llvm::raw_string_ostream os{text};
  llvm::StringMap<size_t> numbers;
};

} // namespace

std::string signatureOf(Operation *op) {
  auto pinned = dyn_cast<FusedLocWith<StringAttr>>(op->getLoc());
  return pinned && isAnchor(op) ? pinned.getMetadata().str()
                                : SignatureWriter().write(op);
}

Location pinSignature(Operation *anchor) {
  MLIRContext *context = anchor->getContext();
  auto signature = StringAttr::get(context, SignatureWriter().write(anchor));
  anchor->setLoc(FusedLoc::get(context, {anchor->getLoc()}, signature));
  return anchor->getLoc();
}

} // namespace onnxc::schedule
