//===- Filters.cpp - Rounds a layer's weights -----------------------------===//

#include "lowering/onnx/quantize/Filters.h"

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

static float nearestInt4(float steps) {
  return nearest(steps < -8 ? -8 : steps > 7 ? 7 : steps);
}

/// The scale for a block of 4-bit weights. Codes run from -8 to 7, so the
/// weight of the largest magnitude should get about -8, even if that takes a
/// negative scale. This tries three such roundings, fits a scale to each by
/// least squares, and keeps the one with the smallest error.
static float blockScale(ArrayRef<float> block) {
  float peak = *llvm::max_element(
      block, [](float a, float b) { return std::fabs(a) < std::fabs(b); });
  double best = 0, scale = 1;
  for (float top : {-8.0F, -7.25F, -8.75F}) {
    float step = peak / top;
    if (!std::isnormal(step))
      continue;
    double agreement = 0, energy = 0;
    for (float w : block) {
      double code = nearestInt4(w / step);
      agreement += code * w;
      energy += code * code;
    }
    if (double explained = agreement * agreement / energy; explained > best) {
      best = explained;
      scale = agreement / energy;
    }
  }
  return float(scale);
}

RoundedWeights Filters::toInt4(int64_t blockSize) const {
  Array codes = Array::allocate(rows.shape,
                                IntegerType::get(rows.element.getContext(), 4));
  Array scales = Array::allocate(
      {outputs(), llvm::divideCeilSigned(inputs(), blockSize)}, rows.element);
  char *next = codes.data;
  auto *scale = reinterpret_cast<float *>(scales.data);
  for (int64_t output = 0; output < outputs(); ++output)
    for (int64_t start = 0; start < inputs(); start += blockSize, ++scale) {
      ArrayRef<float> block =
          row(output).drop_front(start).take_front(blockSize);
      *scale = blockScale(block);
      for (float w : block)
        *next++ = char(int(nearestInt4(w / *scale)) & 0xF);
    }
  return {restore(codes), restore(scales), order.back(), blockSize};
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
