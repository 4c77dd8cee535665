//===- Quantize.cpp - The pass that quantizes a model ---------------------===//

#include "lowering/onnx/quantize/Quantize.h"

#include "dialects/nn/Interface.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/quantize/Quantizer.h"
#include "lowering/onnx/quantize/Storage.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {
namespace {

/// Whether `op` is a Relu or a Clip that can go, because quantizing to `grid`
/// clips to the same bounds.
bool isImpliedBy(Operation *op, Grid grid, const lowering::Trial &trial) {
  StringRef name = onnxir::operatorName(op);
  if (name != "Clip")
    return name == "Relu" && grid.zero == 0;
  for (unsigned index : {1, 2}) {
    Value bound = onnxir::optionalOperand(op, index);
    if (bound && !trial.isConstant(bound))
      return false;
    double slack = grid.scale / 4;
    for (double limit :
         bound ? trial.evaluate(bound).floats() : SmallVector<double>())
      if (!(index == 1 ? limit <= grid.low() + slack
                       : limit >= grid.high() - slack))
        return false;
  }
  return true;
}

class ModelQuantizer {
public:
  ModelQuantizer(func::FuncOp main, const lowering::Trial &trial,
                 const QuantizeOptions &options)
      : main(main), trial(trial), options(options), quantizer(trial, options),
        layers(quantizer.chooseLayers(main)),
        storage(main, layers, trial, options.keepFloat) {
    for (const Layer &layer : layers)
      statistics.push_back(quantizer.inputStatistics(layer));
  }

  /// Outputs come first, while they are still the model's own values.
  LogicalResult quantizeBoundary() {
    auto isOtherFloat = [&](Value value) {
      return isa_and_present<FloatType>(trial.elementOf(value)) &&
             !isFloat32(value);
    };
    if (llvm::any_of(main.getArguments(), isOtherFloat) ||
        llvm::any_of(main.front().back().getOperands(), isOtherFloat))
      return report(main.getLoc(), Problem::BadOption)
             << "--io-type int8 needs a model whose float inputs and outputs "
                "are f32";
    NamedAttrList grids;
    for (OpOperand &output : main.front().back().getOpOperands()) {
      unsigned index = output.getOperandNumber();
      if (!isFloat32(output.get()))
        continue;
      auto name = main.getResultAttrOfType<StringAttr>(index, nn::kNameAttr);
      FailureOr<Grid> grid = boundaryGrid(name, grids);
      if (failed(grid))
        return failure();
      onnxir::Builder b(output.getOwner());
      output.set(quantize(b, output.get(), *grid, /*isSigned=*/true));
      boundary.insert(output.get().getDefiningOp());
      redeclareOutput(main, index, b.getI8Type());
    }
    for (BlockArgument input : main.getArguments()) {
      if (!isFloat32(input))
        continue;
      onnxir::Builder b = builderAfter(input);
      FailureOr<Grid> grid =
          boundaryGrid(b.getStringAttr(tensorName(input)), grids);
      if (failed(grid))
        return failure();
      input.setType(nn::tensorType(nn::shapeOf(input), b.getI8Type()));
      Value real = dequantize(b, input, *grid, /*isSigned=*/true);
      input.replaceAllUsesExcept(real, real.getDefiningOp());
      quantizer.setGrid(real, *grid);
    }
    main->getParentOp()->setAttr(nn::kGridsAttr,
                                 grids.getDictionary(main.getContext()));
    return success();
  }

  void storeFeatureMaps() {
    for (Value value : storage.tensors) {
      const Statistics *range =
          quantizer.statisticsOf(storage.rangeSource(value));
      if (!range || !storage.featureMaps.contains(value))
        continue;
      Grid grid = chooseGrid(*range, options);
      Value rounded = quantizer.roundTrip(value, grid);
      Operation *rounding =
          rounded.getDefiningOp()->getOperand(0).getDefiningOp();
      value.replaceUsesWithIf(rounded, [&](OpOperand &use) {
        Operation *user = use.getOwner();
        return user != rounding && !keepsFloat(user);
      });
      if (Operation *source = value.getDefiningOp();
          value.hasOneUse() && isImpliedBy(source, grid, trial))
        rounding->setOperand(0, source->getOperand(0));
    }
  }

  void rewriteLayers() {
    if (layers.empty() && options.keepFloat.empty() &&
        options.floatLayers.empty())
      report(main.getLoc(), Problem::NotQuantized)
          << "the model has no layer with constant float weights that suits "
             "the scheme";
    for (auto [layer, input] : llvm::zip(layers, statistics)) {
      if (options.scheme == Scheme::Int8 && !input &&
          layer.kind != Layer::Table)
        report(layer.op->getLoc(), Problem::NotQuantized)
            << "only the weights are quantized, since the input "
            << (layer.isObservable() ? "is not in the profile"
                                     : "cannot be calibrated in a subgraph");
      quantizer.rewrite(layer, input);
    }
  }

private:
  bool isFloat32(Value value) const {
    return isa_and_present<Float32Type>(trial.elementOf(value));
  }

  bool keepsFloat(Operation *op) {
    return isa<func::ReturnOp>(op) || boundary.contains(op) ||
           isNamedBy(op, options.keepFloat) ||
           (llvm::is_contained({"Conv", "ConvTranspose", "Gemm", "MatMul"},
                               onnxir::operatorName(op)) &&
            llvm::none_of(layers, [&](auto &layer) { return layer.op == op; }));
  }

  /// Nothing that calibration saw is clipped. The grid is noted in `grids`.
  FailureOr<Grid> boundaryGrid(StringAttr name, NamedAttrList &grids) const {
    auto found = options.profile->tensors.find(name.strref());
    if (found == options.profile->tensors.end())
      return report(main->getLoc(), Problem::WrongProfile)
             << "the profile has no range for '" << name.strref()
             << "'; calibrate with the same --inputs and --outputs";
    Grid grid = Grid::spanning(found->second.min, found->second.max);
    Builder b(name.getContext());
    grids.set(name,
              b.getDenseF32ArrayAttr({grid.scale, float(grid.zero - 128)}));
    return grid;
  }

  func::FuncOp main;
  const lowering::Trial &trial;
  const QuantizeOptions &options;
  Quantizer quantizer;
  SmallVector<Layer> layers;
  /// Of each layer's input.
  SmallVector<const Statistics *> statistics;
  Storage storage;
  /// The ops that round the outputs.
  DenseSet<Operation *> boundary;
};

struct Quantize : PassWrapper<Quantize, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Quantize)

  Quantize(QuantizeOptions options, bool int8IO)
      : options(std::move(options)), int8IO(int8IO) {}

  StringRef getName() const override { return "Quantize"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    lowering::Trial::addDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp main = mainOf(getOperation());
    if (!main)
      return;
    lowering::Trial trial(main);
    if (!trial.succeeded())
      return;
    ModelQuantizer model(main, trial, options);
    if (int8IO && failed(model.quantizeBoundary()))
      return signalPassFailure();
    if (options.scheme == Scheme::Int8)
      model.storeFeatureMaps();
    model.rewriteLayers();
    onnxir::eraseUnusedNodes(main.front());
    updateSignature(main);
  }

  QuantizeOptions options;
  bool int8IO;
};

} // namespace

std::unique_ptr<Pass> createQuantizePass(QuantizeOptions options, bool int8IO) {
  return std::make_unique<Quantize>(std::move(options), int8IO);
}

} // namespace onnxc
