//===- Nibbles.cpp - Rounds a matrix to 4 bits ----------------------------===//

#include "lowering/onnx/quantize/Nibbles.h"

#include "dialects/nn/CodeTable.h"

#include "llvm/Support/Parallel.h"

using namespace mlir;

namespace onnxc {
namespace {

using nn::Array;

/// The 16 values that codes stand for, and the nearest one to any number.
class Levels {
public:
  explicit Levels(bool areEven) : areEven(areEven) {
    for (int code = 0; code < 16; ++code)
      values[code] =
          float(areEven ? 16 * (code - 8) : nn::kQuadraticTable[code]);
    // The values are integers, so the nearest changes only at multiples of 0.5.
    for (int slot = 0, code = 0; slot < kSlots; ++slot) {
      while (code < 15 &&
             float(slot - kMiddle) >= values[code] + values[code + 1])
        ++code;
      codes[slot] = uint8_t(code);
      nearest[slot] = values[code];
    }
  }

  /// For |x| < 256.
  float nearestValue(float x) const { return nearest[slotOf(x)]; }
  uint8_t nearestCode(float x) const { return codes[slotOf(x)]; }

  /// Where a search tries to put the weight of the largest magnitude: near
  /// either end. The lower end lies further out, and a negative scale can put
  /// any weight there.
  std::array<float, 10> peaks() const {
    float low = values.front(), high = values.back();
    return {low,         low * 0.82F, low * 0.88F,  low * 0.94F,  low * 1.06F,
            low * 1.13F, high,        high * 0.92F, high * 1.06F, high * 1.13F};
  }

  bool areEven;
  std::array<float, 16> values = {};

private:
  static constexpr int kSlots = 1024, kMiddle = kSlots / 2;
  static int slotOf(float x) { return int(2 * x + kMiddle); }

  std::array<uint8_t, kSlots> codes = {};
  std::array<float, kSlots> nearest = {};
};

/// Sums of squares, weighted by importance.
struct Energy {
  double ofWeights = 0, ofErrors = 0;
  /// What it would add to the errors to round the scales to f16.
  double ofHalves = 0;
};

/// The nearest f16, or infinity. Much quicker than APFloat.
float roundedToHalf(float x) {
  int exponent = std::max(x == 0 ? 0 : std::ilogb(x), -14);
  float half =
      std::scalbn(std::nearbyint(std::scalbn(x, 10 - exponent)), exponent - 10);
  return std::fabs(half) > 65504 ? std::numeric_limits<float>::infinity()
                                 : half;
}

/// Rounds the block in several ways, fits a scale to each by least squares, and
/// keeps the one that explains most. Writes the codes, and returns the scale.
float roundBlock(ArrayRef<float> block, const float *importance,
                 const Levels &levels, char *codes, Energy &energy) {
  float peak = *llvm::max_element(
      block, [](float a, float b) { return std::fabs(a) < std::fabs(b); });
  float unit = std::fabs(peak) > 0x1p-100F ? 1 / peak : 0;
  std::array peaks = levels.peaks();
  decltype(peaks) agreements = {}, norms = {};
  float total = 0;
  for (size_t i = 0; i < block.size(); ++i) {
    float x = block[i] * unit;
    total += importance[i] * x * x;
    for (size_t way = 0; way < peaks.size(); ++way) {
      float value = levels.nearestValue(x * peaks[way]);
      agreements[way] += importance[i] * value * x;
      norms[way] += importance[i] * value * value;
    }
  }
  size_t best = 0;
  auto explained = [&](size_t way) {
    return norms[way] > 0
               ? double(agreements[way]) * agreements[way] / norms[way]
               : 0;
  };
  for (size_t way = 1; way < peaks.size(); ++way)
    best = explained(way) > explained(best) ? way : best;

  // int4 counts from -8, in steps of 1 instead of 16.
  for (size_t i = 0; i < block.size(); ++i)
    codes[i] = char(levels.nearestCode(block[i] * unit * peaks[best]) ^
                    (levels.areEven ? 8 : 0));
  float step = levels.areEven ? 16 : 1;
  float scale =
      norms[best] > 0 ? agreements[best] / norms[best] * step * peak : 0;
  double squared = double(peak) * peak,
         slip = (double(roundedToHalf(scale)) - scale) / step;
  energy.ofWeights += total * squared;
  energy.ofErrors += std::max(total - explained(best), 0.0) * squared;
  energy.ofHalves += slip * slip * norms[best];
  return scale;
}

Array toHalves(const Array &floats) {
  Array halves = Array::allocate(floats.shape,
                                 Float16Type::get(floats.element.getContext()));
  nn::ElementCodec codec(halves.element);
  for (int64_t i = 0; i < floats.count(); ++i)
    codec.writeFloat(halves.data + 2 * i,
                     reinterpret_cast<const float *>(floats.data)[i]);
  return halves;
}

Nibbles roundWith(const Levels &levels, const Array &rows,
                  ArrayRef<float> importance, int64_t blockSize) {
  int64_t count = rows.shape[0], length = rows.shape[1];
  Nibbles result{
      Array::allocate(rows.shape,
                      IntegerType::get(rows.element.getContext(), 4,
                                       levels.areEven ? IntegerType::Signless
                                                      : IntegerType::Unsigned)),
      Array::allocate({count, llvm::divideCeilSigned(length, blockSize)},
                      rows.element)};
  std::vector<Energy> energies(count);
  llvm::parallelFor(0, count, [&](size_t index) {
    auto row = int64_t(index);
    ArrayRef weights(
        reinterpret_cast<const float *>(rows.data + row * rows.strides[0]),
        length);
    auto *scale = reinterpret_cast<float *>(result.scales.data +
                                            row * result.scales.strides[0]);
    for (int64_t start = 0; start < length; start += blockSize)
      *scale++ = roundBlock(
          weights.drop_front(start).take_front(blockSize), &importance[start],
          levels, result.codes.data + row * length + start, energies[row]);
  });

  Energy all;
  for (const Energy &row : energies) {
    all.ofWeights += row.ofWeights;
    all.ofErrors += row.ofErrors;
  }
  result.relativeError = all.ofWeights > 0 ? all.ofErrors / all.ofWeights : 0;
  // Halves may add a hundredth to a row's error, or anything to a row that is
  // all but zero.
  double negligible = 1e-6 * all.ofErrors / double(count);
  if (llvm::all_of(energies, [&](const Energy &row) {
        return row.ofHalves <= row.ofErrors / 100 + negligible;
      }))
    result.scales = toHalves(result.scales);
  return result;
}

} // namespace

Array sampleAlong(Array matrix, int64_t axis) {
  constexpr int64_t kFewest = 64;
  int64_t step = std::max<int64_t>(matrix.shape[axis] / kFewest, 1);
  matrix.shape[axis] /= step;
  matrix.strides[axis] *= step;
  return matrix;
}

Nibbles roundToNibbles(const Array &rows, ArrayRef<float> importance,
                       int64_t blockSize) {
  Levels even(/*areEven=*/true), uneven(/*areEven=*/false);
  auto errorWith = [&](const Levels &levels) {
    return roundWith(levels, sampleAlong(rows, 0), importance, blockSize)
        .relativeError;
  };
  return roundWith(errorWith(even) <= errorWith(uneven) ? even : uneven, rows,
                   importance, blockSize);
}

} // namespace onnxc
