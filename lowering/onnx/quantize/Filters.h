//===- Filters.h - Rounds a layer's weights ---------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_FILTERS_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_FILTERS_H

#include "lowering/onnx/quantize/Layers.h"

namespace onnxc {

/// The operands and attributes of a DequantizeLinear without a zero point.
struct RoundedWeights {
  nn::Array codes, scales;
  int64_t axis, blockSize = 0;
  /// Of each output, for int8.
  std::vector<float> codeSums = {};
  /// For 4 bits: see `Nibbles`.
  double relativeError = 0;
};

/// A layer's weights in f32, as a row for each output: its taps, and within
/// each tap the inputs.
class Filters {
public:
  Filters(const Layer &layer, const nn::Array &weights);

  int64_t outputs() const { return rows.shape.front(); }
  int64_t inputs() const { return rows.shape.back(); }
  bool isFinite() const;
  /// Of the weights, or after `toInt8` of their errors.
  double sumOfSquares() const;

  /// Multiplies the weights of each input by its factor.
  void scaleInputs(llvm::ArrayRef<float> factors);
  /// Symmetric, with a scale for each output that is at least `leastScales`'.
  /// With `smallPairs`, no two neighbours sum to more than 128 in magnitude,
  /// which lets AVX2 multiply bytes without saturating.
  RoundedWeights toInt8(bool smallPairs,
                        llvm::ArrayRef<float> leastScales = {});
  /// For a matrix: a scale for each `blockSize` inputs of each output.
  RoundedWeights toInt4(llvm::ArrayRef<float> importance,
                        int64_t blockSize) const;

  /// A guess at the mean square of each input, about 1 for a usual one.
  /// Training gives large inputs small weights, so this is the inverse of their
  /// squares.
  std::vector<float> guessImportance() const;

  /// After `toInt8`: the mean error that rounding the weights causes in each
  /// output, given the mean of each input channel. Adding it to the bias is
  /// known as bias correction.
  std::vector<float> meanErrors(llvm::ArrayRef<double> means) const;

private:
  llvm::MutableArrayRef<float> row(int64_t output) const;
  /// An array of the rows' rank, with the weights' order of axes.
  nn::Array restore(const nn::Array &array) const;

  llvm::SmallVector<int64_t> order;
  /// `toInt8` leaves the rounding errors here.
  nn::Array rows;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_FILTERS_H
