//===- Helpers.h - Small steps that many lowerings share --------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_HELPERS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_HELPERS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline bool isFloat(Tensor x) {
  return llvm::isa<mlir::FloatType>(x.elementType());
}
inline bool isHalf(Type element) { return element.isF16() || element.isBF16(); }
/// f16 and bf16 as f32; anything else, a null tensor too, as it is.
Tensor widen(Tensor x);
inline Tensor toF32(Tensor x) { return cast(x, x.builder().getF32Type()); }
inline Tensor toF64(Tensor x) { return cast(x, x.builder().getF64Type()); }
inline Tensor toI32(Tensor x) { return cast(x, x.builder().getI32Type()); }
inline Tensor toI64(Tensor x) { return cast(x, x.builder().getI64Type()); }

inline Tensor isNaN(Tensor x) { return ~equal(x, x); }
/// The remainder that has the divisor's sign.
Tensor floorMod(Tensor a, Tensor b);
/// `x * factor`, or `x` if that is 1. Integers are scaled as f64.
Tensor scaled(Tensor x, double factor);

inline Tensor flatten(Tensor x) { return reshape(x, {x.count()}); }
/// The one element of `x`, at rank 0.
inline Tensor toScalar(Tensor x) { return reshape(x, {}); }
/// A vector laid along `axis` of a tensor of `rank`, ready to broadcast.
Tensor alongAxis(Tensor vector, int64_t axis, int64_t rank);
/// The positions along an axis of `x`, ready to broadcast against it.
Tensor positions(Tensor x, int64_t axis);
/// Index `at` of `axis`, which goes.
Tensor pick(Tensor x, int64_t axis, const Extent &at);
Tensor flip(Tensor x, int64_t axis);
Tensor swapAxes(Tensor x, int64_t a, int64_t b);
/// Each element `times` in a row along `axis`, as NumPy's repeat.
Tensor repeat(Tensor x, int64_t axis, const Extent &times);
/// Removes `axes`, which have extent 1.
Tensor dropAxes(Tensor x, IntsRef axes);
/// `x + addend`, or `x` if that is null.
inline Tensor plus(Tensor x, Tensor addend) { return addend ? x + addend : x; }

/// first, first + 1, ... up to but without `end`.
Ints axisRange(int64_t first, int64_t end);
/// `axis` of a tensor of `rank`, counted from the front.
int64_t checkedAxis(int64_t axis, int64_t rank);
/// The same for several, which must differ.
Ints checkedAxes(IntsRef axes, int64_t rank);

/// Whether `extent` has a symbol that the model binds as it runs.
bool dependsOnValues(const Extent &extent);
/// The length of a list whose length decides a rank. A list that was sliced
/// from another, such as `v[i:i+1]`, fails the run if it falls short.
int64_t constantCount(Tensor x, const Twine &what);
/// The one element of an integer tensor; see Builder::bind.
Extent bindScalar(Tensor x, int64_t min = 0, int64_t max = kUnbounded);
/// The elements of `x`, which `what` names, as extents that are not negative.
Shape bindSizes(Tensor x, const Twine &what);
/// The same for offsets and steps of either sign, where huge values mean "as
/// far as possible".
Shape bindOffsets(Tensor x, const Twine &what);
/// `total / parts`, which must leave no remainder.
Extent divideEvenly(Builder &builder, const Extent &total, const Extent &parts,
                    const Twine &what);
void requireRankAtLeast(Tensor x, int64_t rank, const Twine &what);
void requireShape(Tensor x, ShapeRef shape, const Twine &what);

/// The f32 `x` rounded to `half`, unless that is null. A product of two such
/// factors can run on a GPU's tensor cores.
Tensor asFactor(Tensor x, Type half);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_HELPERS_H
