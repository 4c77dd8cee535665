//===- Halves.cpp - Conversions of f16 in plain arithmetic ----------------===//

#include "codegen/emit/math/Halves.h"

#include "codegen/emit/math/Approximations.h"

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::emit {

using approximate::magnitude;

/// The difference between the exponent biases of f32 and f16, in f32's place.
constexpr int32_t kRebias = (127 - 15) << 23;

Val widenHalf(Val half) {
  Code &code = half.code();
  Type i32 = code.getI32Type(), f32 = code.getF32Type();
  Val bits = half.bitcast(code.getI16Type()).to(i32, /*isUnsigned=*/true);
  Val size = bits & 0x7fff, normal = (size << 13) + kRebias;
  Val subnormal = (size.to(f32) * 0x1p-24).bitcast(i32);
  Val result = select(size < 0x400, subnormal,
                      select(size < 0x7c00, normal, normal + kRebias));
  return (result | ((bits & 0x8000) << 16)).bitcast(f32);
}

Val narrowToHalf(Val x) {
  Code &code = x.code();
  Type i32 = code.getI32Type();
  Val bits = x.bitcast(i32), size = bits & INT32_MAX;
  Val normal = (size - kRebias + 0xfff + ((size >> 13) & 1)) >> 13;
  // Beside 0.5, the last place of an f32 is that of a subnormal f16.
  Val subnormal = (magnitude(x) + 0.5).bitcast(i32) - 0x3f000000;
  Val special = select(size > 0x7f800000, code.get(0x7e00, i32), 0x7c00);
  Val result = select(size < kRebias + (1 << 23), subnormal,
                      select(size < kRebias + (31 << 23), normal, special));
  return (result | ((bits >> 16) & 0x8000))
      .to(code.getI16Type())
      .bitcast(code.getF16Type());
}

Val roundToOdd(Val x) {
  Code &code = x.code();
  Val near = x.to(code.getF32Type()), back = near.to(x.elementType());
  Val bits = near.bitcast(code.getI32Type());
  Val towardZero = select(magnitude(back) > magnitude(x), bits - 1, bits);
  return select((back < x) | (back > x), towardZero | 1, bits)
      .bitcast(near.elementType());
}

} // namespace onnxc::emit
