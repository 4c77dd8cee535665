//===- Doctor.cpp - Finds all that is wrong with a model, or slow ---------===//

#include "compiler/Doctor.h"

#include "dialects/nn/NN.h"
#include "dialects/onnx/ONNX.h"
#include "dialects/onnx/read/GraphReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace onnxc {

static func::FuncOp mainOf(Compilation &compilation) {
  ModuleOp module = compilation.module();
  return module ? module.lookupSymbol<func::FuncOp>("main") : func::FuncOp();
}

static StringRef nameIn(DictionaryAttr attributes) {
  auto name =
      attributes ? attributes.getAs<StringAttr>(nn::kNameAttr) : nullptr;
  return name ? name.strref() : "";
}

static void examineInputs(func::FuncOp main) {
  llvm::StringSet<> seen;
  for (BlockArgument input : main.getArguments()) {
    Location loc = onnxir::tensorLocation(
        main.getContext(), nameIn(main.getArgAttrDict(input.getArgNumber())),
        "input");
    if (input.use_empty())
      report(loc, Problem::UnusedInput) << "no output depends on it";
    if (!isa<RankedTensorType>(input.getType()))
      continue;
    for (const nn::Extent &extent : nn::shapeOf(input))
      if (extent.range().max >= nn::kUnbounded &&
          seen.insert(extent.pretty()).second)
        report(loc, Problem::WorthPinning)
            << "extent '" << extent.pretty() << "' is dynamic and unbounded; "
            << "--dim " << extent.pretty() << "=1 would pin it";
  }
}

/// The tensor types that the file declares for the outputs, by name.
static llvm::StringMap<RankedTensorType> declaredOutputs(func::FuncOp main) {
  llvm::StringMap<RankedTensorType> types;
  for (unsigned i = 0; i < main.getNumResults(); ++i)
    if (auto type =
            main.getResultAttrOfType<TypeAttr>(i, onnxir::declaredTypesAttr))
      types[nameIn(main.getResultAttrDict(i))] =
          dyn_cast<RankedTensorType>(type.getValue());
  return types;
}

static void examineOutputs(func::FuncOp main,
                           const llvm::StringMap<RankedTensorType> &hints) {
  for (auto [index, type] : llvm::enumerate(main.getResultTypes())) {
    StringRef name = nameIn(main.getResultAttrDict(index));
    RankedTensorType hint = hints.lookup(name);
    auto actual = cast<RankedTensorType>(type);
    if (!hint || main.getResultAttr(index, "nn.declared") ||
        (hint.getElementType() == actual.getElementType() &&
         succeeded(verifyCompatibleShape(hint.getShape(), actual.getShape()))))
      continue;
    report(onnxir::tensorLocation(main.getContext(), name, "output"),
           Problem::ShapeHint)
        << "it is declared as " << hint.clone(hint.getElementType())
        << ", but works out as " << actual.getElementType()
        << nn::pretty(nn::shapeOf(actual));
  }
}

static void examinePrimitives(func::FuncOp main) {
  main.walk([](Operation *op) {
    auto binds = op->getAttrOfType<nn::ShapeAttr>("binds");
    if (binds && !binds.getExtents().empty())
      report(op->getLoc(), Problem::Allocates)
          << "the size of its result is known only at run time";
    if (op->getName().getStringRef() == "nn.check")
      report(op->getLoc(), Problem::RuntimeCheck)
          << "whether its inputs fit is known only at run time";
  });
}

void examine(Compilation &compilation) {
  (void)compilation.runThrough(Phase::Simplify);
  if (!mainOf(compilation))
    return;
  llvm::StringMap<RankedTensorType> hints =
      declaredOutputs(mainOf(compilation));
  if (compilation.phase() == Phase::Simplify)
    examineInputs(mainOf(compilation));
  if (failed(compilation.runThrough(Phase::Lower)))
    return;
  if (compilation.phase() == Phase::Lower) {
    examineOutputs(mainOf(compilation), hints);
    examinePrimitives(mainOf(compilation));
  }
  (void)compilation.runThrough(Phase::Schedule);
}

} // namespace onnxc
