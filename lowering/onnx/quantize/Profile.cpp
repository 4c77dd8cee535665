//===- Profile.cpp - What calibration saw of each tensor ------------------===//

#include "lowering/onnx/quantize/Profile.h"

#include "mlir/IR/BuiltinTypes.h"

#include <bit>
#include <cmath>

namespace onnxc {

void Statistics::add(llvm::ArrayRef<float> elements,
                     llvm::ArrayRef<int64_t> shape) {
  std::vector<uint64_t> counts(size_t(1) << (32 - kBinShift));
  // The elements come in runs, each of one channel. Without channels, the whole
  // tensor is one run.
  Channel whole;
  llvm::MutableArrayRef<Channel> groups = whole;
  int64_t run = std::ssize(elements);
  if (!channels.empty()) {
    groups = channels;
    run = mlir::ShapedType::getNumElements(shape.drop_front(axis + 1));
  }
  size_t group = 0;
  for (const float *next = elements.begin(); next != elements.end();) {
    Channel &channel = groups[group++ % groups.size()];
    for (const float *end = next + run; next != end; ++next) {
      float x = *next;
      if (!std::isfinite(x))
        continue;
      ++counts[std::bit_cast<uint32_t>(x) >> kBinShift];
      channel.min = x < channel.min ? x : channel.min;
      channel.max = x > channel.max ? x : channel.max;
      channel.sum += x;
      channel.sumOfSquares += double(x) * x;
    }
  }
  for (const Channel &channel : groups) {
    min = std::min(min, channel.min);
    max = std::max(max, channel.max);
  }
  for (uint32_t bin = 0; bin < counts.size(); ++bin)
    if (counts[bin]) {
      histogram[bin] += counts[bin];
      count += counts[bin];
    }
}

std::pair<double, double> Statistics::edgesOf(uint32_t bin) const {
  auto edge = [&](uint32_t number) {
    return std::clamp(std::bit_cast<float>(number << kBinShift), min, max);
  };
  float inner = edge(bin), outer = edge(bin + 1);
  return {std::min(inner, outer), std::max(inner, outer)};
}

double Statistics::meanOf(size_t channel) const {
  return count ? channels[channel].sum * double(channels.size()) / double(count)
               : 0;
}

double Statistics::meanSquareOf(size_t channel) const {
  return count ? channels[channel].sumOfSquares * double(channels.size()) /
                     double(count)
               : 0;
}

std::vector<float> Statistics::relativeMeanSquares() const {
  // A channel that the samples left silent may speak for other inputs.
  constexpr double kLeast = 1e-4;
  double mean = 0;
  for (const Channel &channel : channels)
    mean += channel.sumOfSquares / double(channels.size());
  std::vector<float> shares;
  for (const Channel &channel : channels)
    shares.push_back(
        float(kLeast + (mean > 0 ? channel.sumOfSquares / mean : 1)));
  return shares;
}

} // namespace onnxc
