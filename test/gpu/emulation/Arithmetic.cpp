//===- Arithmetic.cpp - Conversions and the special function unit ---------===//

#include "Instructions.h"

#include <bit>
#include <cmath>

using std::bit_cast;

namespace emulation {

static float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value)
                                                : value;
}

float exp2(float value) { return flushed(std::exp2(flushed(value))); }
float reciprocal(float value) { return flushed(1 / flushed(value)); }

float widenF16(uint16_t bits) {
  uint32_t sign = (bits & 0x8000u) << 16, rest = (bits & 0x7FFFu) << 13;
  float size = (bits & 0x7C00) == 0x7C00 ? bit_cast<float>(rest | 0x7F800000)
                                         : bit_cast<float>(rest) * 0x1p112f;
  return bit_cast<float>(bit_cast<uint32_t>(size) | sign);
}

uint16_t narrowF16(float value) {
  return std::isnan(value) ? 0x7FFF : bit_cast<uint16_t>(_Float16(value));
}

static uint16_t narrowBF16(float value) {
  auto bits = bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

uint32_t packF16(float low, float high) {
  return narrowF16(low) | uint32_t(narrowF16(high)) << 16;
}

uint32_t packBF16(float low, float high) {
  return narrowBF16(low) | uint32_t(narrowBF16(high)) << 16;
}

/// Ties go away from zero.
uint32_t roundTF32(float value) {
  return (std::isnan(value) ? 0x7FFFFFFF : bit_cast<uint32_t>(value) + 0x1000) &
         0xFFFFE000;
}

} // namespace emulation
