//===- WinogradLimits.h - Where Winograd's errors would show ----*- C++ -*-===//
//
// Winograd's transforms mix all pixels of a patch, so each output gets rounding
// errors from pixels outside its own window. Three checks keep that harmless.
// Two are made at compile time, on the users of the result and on the weights.
// The kernel makes the third, on each patch of the input: see PatchMeter.h.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_WINOGRADLIMITS_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_WINOGRADLIMITS_H

#include "dialects/nn/Array.h"

namespace onnxc::cpu {

/// The ops whose float results reach a step that the last bit can tip, such as
/// Equal, Floor or a cast to integers, with no further sum on the way.
llvm::DenseSet<mlir::Operation *> findExactlyTested(mlir::Operation *root);

/// The weights of a convolution in f32, as [window..., C / groups, M].
class Filters {
public:
  Filters(const nn::Array &weights, int64_t groups);

  const nn::Array &array() const { return weights; }
  /// False if a weight is not finite, or if a filter is sparse or has small
  /// integers for weights. A direct convolution is often exact for those.
  bool suitWinograd() const;
  /// For each input channel, its largest weight over the largest of all. It is
  /// never quite 0, so that a huge input counts in any channel.
  llvm::SmallVector<double> gains() const;

private:
  float at(int64_t tap, int64_t channel, int64_t filter) const;
  /// The index among all input channels of one that `filter` reads.
  int64_t inputOf(int64_t channel, int64_t filter) const {
    return filter / filtersPerGroup * channels + channel;
  }
  bool isSparse(int64_t filter) const;
  bool hasSmallIntegers(int64_t filter) const;

  nn::Array weights;
  int64_t taps, channels, filters, filtersPerGroup;
  /// The largest magnitudes.
  llvm::SmallVector<float> ofChannel, ofFilter;
  float largest = 0;
  bool areFinite = true;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_WINOGRADLIMITS_H
