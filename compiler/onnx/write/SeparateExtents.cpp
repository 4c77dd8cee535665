//===- SeparateExtents.cpp - Gives each input axis its own extent ---------===//

#include "compiler/onnx/write/SeparateExtents.h"

#include "dialects/nn/NN.h"
#include "lowering/onnx/Matching.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc {

SeparateExtents::SeparateExtents(func::FuncOp main) {
  llvm::StringSet<> seen;
  for (BlockArgument input : main.getArguments()) {
    auto tensor = dyn_cast<RankedTensorType>(input.getType());
    if (!tensor)
      continue;
    nn::Shape shape = nn::shapeOf(tensor);
    for (nn::Extent &extent : shape) {
      const nn::Atom *symbol = extent.asSymbol();
      if (!symbol || seen.insert(symbol->name).second)
        continue;
      std::string name =
          symbol->name + " #" + std::to_string(originals.size() + 2);
      originals[name] = extent;
      extent = nn::Extent::symbol(name, symbol->range.min, symbol->range.max);
    }
    input.setType(nn::tensorType(shape, tensor.getElementType()));
  }
  updateSignature(main);
}

Type SeparateExtents::withSharedNames(Type type) const {
  auto tensor = dyn_cast_if_present<RankedTensorType>(type);
  if (!tensor || !tensor.getEncoding())
    return type;
  auto original = [&](const nn::Atom &symbol) {
    auto found = originals.find(symbol.name);
    return found == originals.end() ? std::nullopt
                                    : std::optional(found->second);
  };
  nn::Shape shape = nn::shapeOf(tensor);
  for (nn::Extent &extent : shape) {
    nn::Extent shared = substitute(extent, original);
    // A difference of two axes is not declared as 0, but without a name.
    bool cancels = shared.isConstant() && !extent.isConstant();
    extent = cancels ? nn::Extent::symbol("$") : shared;
  }
  return nn::tensorType(shape, tensor.getElementType());
}

} // namespace onnxc
