//===- WeightPlan.h - Where w8 and w4 spend their bits ----------*- C++ -*-===//
//
// What only the whole model can tell about rounding one layer:
//
// - A language model's output head may be its embedding table again. The two
//   are rounded and stored once, in 8 bits.
// - A table that is only looked up loses little in 4 bits. The bytes that this
//   saves go to the layers that lose most, which keep 8.
// - A weight matters as much as the input that it multiplies is large.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_WEIGHTPLAN_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_WEIGHTPLAN_H

#include "lowering/onnx/QuantizeOptions.h"
#include "lowering/onnx/quantize/Filters.h"
#include "lowering/onnx/quantize/Profile.h"

namespace onnxc {

class WeightPlan {
public:
  WeightPlan(llvm::ArrayRef<Layer> layers, const lowering::Trial &trial,
             const QuantizeOptions &options);

  /// A layer, and the weights that it had before any was rewritten.
  struct Owner {
    Layer layer;
    mlir::Value weights;
  };
  /// The table whose rows are the weights of this layer's outputs, or else the
  /// layer itself.
  Owner ownerOf(const Layer &layer) const;

  bool takesFourBits(const Layer &layer) const {
    return narrow.contains(layer.op);
  }
  /// The mean square of each input of the layer, in any unit. Without a
  /// calibration profile, that is guessed from the weights.
  std::vector<float> importance(const Layer &layer,
                                const Filters &filters) const;

private:
  Filters sampleOf(const Layer &layer) const;
  void findTies(llvm::ArrayRef<Layer> layers);
  void poolNormalizedInputs(llvm::ArrayRef<Layer> layers);
  void chooseBits(llvm::ArrayRef<Layer> layers);
  double sensitivityOf(const Layer &layer) const;

  const lowering::Trial &trial;
  const QuantizeOptions &options;
  /// By the layers' ops.
  llvm::DenseMap<mlir::Operation *, Owner> tiedTables;
  llvm::DenseMap<mlir::Operation *, const Statistics *> calibrated;
  llvm::DenseSet<mlir::Operation *> narrow, normalized;
  /// By the number of inputs: a factor on the guess of normalized layers.
  llvm::DenseMap<int64_t, std::vector<float>> pooled;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_WEIGHTPLAN_H
