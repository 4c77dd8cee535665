//===- QuantizeOptions.h - How a model is to be quantized -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZEOPTIONS_H
#define ONNXC_LOWERING_ONNX_QUANTIZEOPTIONS_H

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace onnxc {

struct Profile;

enum class Scheme : uint8_t { None, Int8, Dynamic, W8, W4, W4A8 };

/// How a tensor's range follows from its histogram.
enum class RangeMethod : uint8_t { MSE, MinMax, Percentile, Entropy };

struct QuantizeOptions {
  Scheme scheme = Scheme::None;
  RangeMethod ranges = RangeMethod::MSE;
  double percentile = 99.999;
  /// How many 4-bit weights share a scale.
  int64_t blockSize = 32;
  /// Names of nodes and of operators.
  std::vector<std::string> keepFloat;

  /// The rest follows from --calibration and --max-error.
  std::shared_ptr<const Profile> profile;
  /// The numbers of more layers to keep in float.
  std::vector<size_t> floatLayers;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZEOPTIONS_H
