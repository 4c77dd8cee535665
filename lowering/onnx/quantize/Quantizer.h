//===- Quantizer.h - Rewrites tensors and layers in 8 or 4 bits -*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZER_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZER_H

#include "dialects/onnx/Builder.h"
#include "lowering/onnx/quantize/Grid.h"
#include "lowering/onnx/quantize/WeightPlan.h"

namespace onnxc {

/// QuantizeLinear and DequantizeLinear on `grid`, with uint8 or int8 codes.
mlir::Value quantize(onnxir::Builder &b, mlir::Value x, Grid grid,
                     bool isSigned = false);
mlir::Value dequantize(onnxir::Builder &b, mlir::Value codes, Grid grid,
                       bool isSigned = false);

/// Erases nothing, so that `trial` stays valid.
class Quantizer {
public:
  Quantizer(const lowering::Trial &trial, const QuantizeOptions &options)
      : trial(trial), options(options) {}

  /// The model's layers, without those that are to stay in float.
  /// This comes before any `rewrite`.
  llvm::SmallVector<Layer> chooseLayers(mlir::func::FuncOp main);
  /// Null if the profile lacks the tensor.
  const Statistics *statisticsOf(mlir::Value value) const;
  /// Null unless the layer's input is to be rounded to a calibrated grid.
  const Statistics *inputStatistics(const Layer &layer) const;

  /// `value` after a round trip through `grid`, right after its definition.
  mlir::Value roundTrip(mlir::Value value, Grid grid);
  /// Notes that `value` lies on `grid` already.
  void setGrid(mlir::Value value, Grid grid) { grids[value] = grid; }

  /// Rewrites the layer, and returns what its readers now read. `input` is its
  /// `inputStatistics` from before the graph changed.
  mlir::Value rewrite(const Layer &layer, const Statistics *input);

private:
  /// A layer's input on a grid, after each channel was divided by its factor.
  struct Input {
    mlir::Value value;
    Grid grid;
    std::vector<float> factors = {};
  };
  struct Weights {
    mlir::Value codes, scales;
    int64_t axis = 0, blockSize = 0;
  };
  struct Rows {
    mlir::Value codes, scales, lows;
  };

  Input roundInput(const Layer &layer, const Statistics &statistics);
  Rows roundRows(mlir::Value x);
  static Weights store(mlir::Value original, const RoundedWeights &weights);
  void setWeights(const Layer &layer, const Weights &weights,
                  bool transposes = false);
  mlir::Value rewriteStatic(const Layer &layer, Filters &filters,
                            const Statistics &statistics);
  mlir::Value rewriteDynamic(const Layer &layer, Filters &filters);

  const lowering::Trial &trial;
  const QuantizeOptions &options;
  std::optional<WeightPlan> plan;
  llvm::DenseMap<mlir::Value, Grid> grids;
  // Layers that read the same tensor share its rounding.
  llvm::DenseMap<mlir::Value, Input> inputs;
  llvm::DenseMap<mlir::Value, Rows> rows;
  /// So do those that round the same weights alone, in the same way.
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Weights> sharedWeights;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZER_H
