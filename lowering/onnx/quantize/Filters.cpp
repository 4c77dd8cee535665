//===- Filters.cpp - Rounds a layer's weights -----------------------------===//

#include "lowering/onnx/quantize/Filters.h"

#include "lowering/onnx/quantize/Nibbles.h"

using namespace mlir;

namespace onnxc {

using nn::Array;

/// Ties go to even. Much quicker than libm's, and right below 2^22.
static float nearest(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

Filters::Filters(const Layer &layer, const Array &weights)
    : order{layer.outputAxis} {
  llvm::append_range(order, llvm::seq<int64_t>(2, std::ssize(weights.shape)));
  order.push_back(layer.inputAxis);
  Array view = weights;
  for (auto [to, from] : llvm::enumerate(order)) {
    view.shape[to] = weights.shape[from];
    view.strides[to] = weights.strides[from];
  }
  Type f32 = Float32Type::get(weights.element.getContext());
  rows = Array::allocate(view.shape, f32);
  if (weights.element == f32)
    rows.assign(view);
  else
    llvm::copy(view.floats(), reinterpret_cast<float *>(rows.data));
}

MutableArrayRef<float> Filters::row(int64_t output) const {
  int64_t length = rows.strides.front() / int64_t(sizeof(float));
  return {reinterpret_cast<float *>(rows.data) + output * length,
          size_t(length)};
}

Array Filters::restore(const Array &array) const {
  Array view = array;
  for (auto [from, to] : llvm::enumerate(order)) {
    view.shape[to] = array.shape[from];
    view.strides[to] = array.strides[from];
  }
  return view;
}

bool Filters::isFinite() const {
  return llvm::all_of(ArrayRef(row(0).data(), rows.count()),
                      [](float w) { return std::isfinite(w); });
}

double Filters::sumOfSquares() const {
  double sum = 0;
  for (float w : ArrayRef(row(0).data(), rows.count()))
    sum += double(w) * w;
  return sum;
}

void Filters::scaleInputs(ArrayRef<float> factors) {
  float *next = row(0).data();
  for (int64_t tap = rows.count() / inputs(); tap > 0; --tap)
    for (float factor : factors)
      *next++ *= factor;
}

RoundedWeights Filters::toInt8(bool smallPairs, ArrayRef<float> leastScales) {
  constexpr float kTop = 127;
  Array codes = Array::allocate(rows.shape,
                                IntegerType::get(rows.element.getContext(), 8));
  Array scales = Array::allocate({outputs()}, rows.element);
  std::vector<float> sums;
  // Depthwise filters are not multiplied in pairs.
  smallPairs &= inputs() > 1;
  char *next = codes.data;
  for (int64_t output = 0; output < outputs(); ++output) {
    MutableArrayRef<float> weights = row(output);
    double peak = 0;
    for (const float *w = weights.begin(); w != weights.end(); ++w) {
      double size = std::fabs(*w);
      peak = size > peak ? size : peak;
      if (smallPairs && (w - weights.begin()) % 2)
        peak = std::max(peak, std::fabs(double(w[-1]) + *w));
    }
    float scale = std::max(float(peak / kTop),
                           leastScales.empty() ? 0 : leastScales[output]);
    scale = std::isnormal(scale) ? scale : 1;
    reinterpret_cast<float *>(scales.data)[output] = scale;
    double sum = 0;
    for (float &w : weights) {
      float code = nearest(w / scale);
      *next++ = char(int8_t(code));
      w -= code * scale;
      sum += code;
    }
    sums.push_back(float(sum));
  }
  return {restore(codes), scales, order.front(), 0, sums};
}

RoundedWeights Filters::toInt4(ArrayRef<float> importance,
                               int64_t blockSize) const {
  Nibbles nibbles = roundToNibbles(rows, importance, blockSize);
  return {.codes = restore(nibbles.codes),
          .scales = restore(nibbles.scales),
          .axis = order.back(),
          .blockSize = blockSize,
          .relativeError = nibbles.relativeError};
}

std::vector<float> Filters::guessImportance() const {
  constexpr double kMost = 64;
  std::vector<double> shares(inputs());
  for (int64_t output = 0; output < outputs(); ++output) {
    double total = 0;
    for (float w : row(output))
      total += double(w) * w;
    if (!std::isnormal(total))
      continue;
    for (ArrayRef<float> taps = row(output); !taps.empty();
         taps = taps.drop_front(inputs()))
      for (auto [share, w] : llvm::zip(shares, taps))
        share += double(w) * w / total;
  }
  double even = double(outputs()) / double(inputs());
  std::vector<float> guesses;
  for (double share : shares)
    guesses.push_back(float(1 / std::clamp(share / even, 1 / kMost, kMost)));
  return guesses;
}

std::vector<float> Filters::meanErrors(ArrayRef<double> means) const {
  int64_t perGroup = outputs() / (std::ssize(means) / inputs());
  std::vector<float> sums;
  for (int64_t output = 0; output < outputs(); ++output) {
    ArrayRef<double> group =
        means.slice(output / perGroup * inputs(), inputs());
    ArrayRef<float> errors = row(output);
    double sum = 0;
    for (const float *error = errors.begin(); error != errors.end();)
      for (double mean : group)
        sum += *error++ * mean;
    sums.push_back(float(sum));
  }
  return sums;
}

} // namespace onnxc
