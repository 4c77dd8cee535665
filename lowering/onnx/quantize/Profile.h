//===- Profile.h - What calibration saw of each tensor ----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_PROFILE_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_PROFILE_H

#include "llvm/ADT/ArrayRef.h"

#include <map>
#include <string>
#include <vector>

namespace onnxc {

/// Of a tensor's finite elements. Nothing here depends on the order of the
/// samples, or on how they were batched.
struct Statistics {
  /// A bin holds the floats that share their leading bits: the sign, the
  /// exponent and 6 more. So the bins need no range to be known beforehand.
  static constexpr unsigned kBinShift = 17;

  struct Channel {
    float min = 0, max = 0;
    double sum = 0, sumOfSquares = 0;
  };

  /// Counts the elements of one run.
  void add(llvm::ArrayRef<float> elements, llvm::ArrayRef<int64_t> shape);
  /// The edges of a bin, the lower first.
  std::pair<double, double> edgesOf(uint32_t bin) const;
  double meanOf(size_t channel) const;
  double meanSquareOf(size_t channel) const;
  /// Of each channel, over that of all. None is quite 0.
  std::vector<float> relativeMeanSquares() const;

  /// Both include 0, which must be exact when quantized.
  float min = 0, max = 0;
  uint64_t count = 0;
  std::map<uint32_t, uint64_t> histogram;
  /// If a layer reads the tensor: the axis that it sums over, and what lies at
  /// each position along it.
  int64_t axis = 0;
  std::vector<Channel> channels;
};

struct Profile {
  /// By the tensors' names.
  std::map<std::string, Statistics, std::less<>> tensors;
  /// For every named tensor, a hash of the nodes and weights that compute it.
  std::map<std::string, uint64_t, std::less<>> digests;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_PROFILE_H
