//===- ImpliedBounds.cpp - What a model's checks say of its inputs --------===//

#include "lowering/onnx-to-nn/core/ImpliedBounds.h"

#include "lowering/onnx-to-nn/core/Node.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/StringSet.h"

namespace onnxc::lowering {

/// A value below which `margin` is negative, found by bisection. It stays under
/// the symbol's upper bound, so that the symbol does not become a constant.
static int64_t leastPassing(const Extent &margin, const Extent &symbol) {
  auto [least, most] = symbol.range();
  int64_t lowest = least;
  for (--most; least < most;) {
    int64_t middle = least + (most - least) / 2;
    Extent small = Extent::symbol("%small", lowest, middle);
    if (provesLess(substitute(margin, symbol, small), 0))
      least = middle + 1;
    else
      most = middle;
  }
  return least;
}

bool raiseLowerBounds(mlir::func::FuncOp model, mlir::func::FuncOp lowered) {
  llvm::StringSet<> inputs;
  for (Type type : model.getArgumentTypes())
    if (llvm::isa<mlir::RankedTensorType>(type))
      for (const Extent &extent : shapeOf(type))
        if (const Atom *symbol = extent.asSymbol())
          inputs.insert(symbol->name);

  llvm::StringMap<int64_t> bounds;
  llvm::DenseSet<mlir::Attribute> seen;
  for (CheckOp check : lowered.getOps<CheckOp>()) {
    Shape symbols;
    check.getMargin().collectSymbols(symbols);
    if (check.getStatus() != ONNXC_BAD_EXTENT || symbols.size() != 1 ||
        !inputs.contains(symbols[0].asSymbol()->name) ||
        !seen.insert(check.getMarginAttr()).second)
      continue;
    int64_t least = leastPassing(check.getMargin(), symbols[0]);
    if (least > symbols[0].range().min) {
      int64_t &bound = bounds[symbols[0].asSymbol()->name];
      bound = std::max(bound, least);
    }
  }
  if (bounds.empty())
    return false;

  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](ShapeAttr attr) {
    Shape shape(attr.getExtents());
    for (Extent &extent : shape)
      if (const Atom *symbol = extent.asSymbol();
          symbol && bounds.contains(symbol->name))
        extent = Extent::symbol(symbol->name, bounds[symbol->name],
                                symbol->range.max);
    return ShapeAttr::get(attr.getContext(), shape);
  });
  replacer.recursivelyReplaceElementsIn(model, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return true;
}

} // namespace onnxc::lowering
