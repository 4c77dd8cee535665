//===- Doctor.cpp - Finds all that is wrong with a model, or slow ---------===//

#include "compiler/inspect/Doctor.h"

#include "codegen/emit/interface/rules/Rules.h"
#include "compiler/inspect/WeightCopies.h"
#include "compiler/onnx/read/GraphReader.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/ONNX.h"
#include "dialects/onnx/TypeText.h"
#include "lowering/onnx/Matching.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;

namespace onnxc {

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
            << "--dim " << extent.pretty() << "=N would pin it";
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

/// A declared extent need not be a known one.
static std::string declaredText(RankedTensorType type) {
  auto extents = llvm::map_to_vector(type.getShape(), [](int64_t extent) {
    return ShapedType::isDynamic(extent) ? "?" : std::to_string(extent);
  });
  return typeText(UnrankedTensorType::get(type.getElementType())) + "[" +
         llvm::join(extents, ", ") + "]";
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
        << "it is declared as " << declaredText(hint) << ", but works out as "
        << typeText(actual);
  }
}

/// Why `op` is slower than its arithmetic suggests; empty if it is not.
static StringRef slowness(Operation *op) {
  if (auto routine = dyn_cast<nn::RoutineOp>(op))
    return routine.getItems() == 1 ? "it runs as scalar code, on one thread"
                                   : "it runs as scalar code";
  if (isa<nn::MatmulOp, nn::ConvOp>(op) &&
      !nn::elementTypeOf(op->getResult(0)).isF32())
    return "products and convolutions are tuned for float alone";
  return "";
}

static void examinePrimitives(func::FuncOp main) {
  main.walk([&](Operation *op) {
    if (!isa<nn::NNDialect>(op->getDialect()))
      return;
    auto binds = op->getAttrOfType<nn::ShapeAttr>("binds");
    if (binds && !binds.getExtents().empty())
      report(op->getLoc(), Problem::Allocates)
          << "the size of its result is known only at run time";
    if (isa<nn::CheckOp>(op))
      report(op->getLoc(), Problem::RuntimeCheck)
          << "whether its inputs fit is known only at run time";
    if (StringRef cause = slowness(op); !cause.empty() && !isSmall(op))
      report(op->getLoc(), Problem::SlowPath) << cause;
  });
}

/// States the rules that a run holds the dims to. Those that make dims equal
/// are summed up, as a decoder may have one for each of its caches.
static void examineDims(func::FuncOp main) {
  constexpr size_t kMostListed = 4;
  FailureOr<emit::Interface> model = emit::Interface::of(main, "model");
  if (failed(model))
    return;
  auto inputWith = [&](unsigned dim) -> Location {
    for (const emit::Port &port : model->ports)
      if (!port.isOutput &&
          llvm::is_contained(port.shape, model->dims[dim].symbol))
        return onnxir::tensorLocation(main.getContext(), port.onnxName,
                                      "input");
    return main.getLoc();
  };
  llvm::IntEqClasses equal(model->dims.size());
  for (const emit::Rule &rule : emit::rulesOf(*model))
    if (rule.joinsDims)
      equal.join(rule.dims[0], rule.dims[1]);
    else
      report(inputWith(rule.dims[0]), Problem::ExtentRule) << rule.message();

  std::map<unsigned, SmallVector<std::string>> classes;
  for (auto [i, dim] : llvm::enumerate(model->dims))
    classes[equal.findLeader(i)].push_back(dim.symbol.pretty());
  for (const auto &[first, names] : classes)
    if (names.size() > 1)
      report(inputWith(first), Problem::SameExtents)
          << names.size() << " extents must agree: "
          << llvm::join(ArrayRef(names).take_front(kMostListed), ", ")
          << (names.size() > kMostListed ? ", ..." : "");
}

void examine(Compilation &compilation) {
  (void)compilation.runThrough(Phase::Simplify);
  if (!compilation.module())
    return;
  auto main = [&] { return mainOf(compilation.module()); };
  llvm::StringMap<RankedTensorType> hints = declaredOutputs(main());
  if (compilation.phase() == Phase::Simplify)
    examineInputs(main());
  if (failed(compilation.runThrough(Phase::Lower)))
    return;
  if (compilation.phase() == Phase::Lower) {
    examineOutputs(main(), hints);
    examinePrimitives(main());
  }
  if (failed(compilation.runThrough(Phase::Configure)))
    return;
  if (compilation.phase() == Phase::Configure)
    reportWeightCopies(compilation.module());
  if (succeeded(compilation.runThrough(Phase::Schedule)))
    examineDims(main());
}

} // namespace onnxc
