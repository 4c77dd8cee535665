//===- Builder.h - A NumPy-like way to build nn primitives ------*- C++ -*-===//
//
// Each function checks its operands, infers the result's shape and folds what
// it can, so an operator's lowering is only its definition:
//
//     Tensor hardSwish(Tensor x) { return x * clip(x / 6 + 0.5, 0, 1); }
//
// Operands that do not fit throw BuildError. What can only be settled at run
// time becomes a check. Negative axes count from the end, everywhere.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_BUILDER_H
#define ONNXC_DIALECTS_NN_BUILDER_H

#include "dialects/nn/NN.h"
#include "runtime-support/onnxc_abi.h"
#include "support/Diagnostics.h"

#include "mlir/IR/Builders.h"

#include <concepts>

namespace onnxc::nn {

class Builder;
using Ints = llvm::SmallVector<int64_t>;
using IntsRef = llvm::ArrayRef<int64_t>;

/// Caught where the node being lowered is known, which the message need not
/// name. It never passes through MLIR's own frames.
struct BuildError {
  Problem problem;
  std::string message;
};
[[noreturn]] void fail(Problem problem, const llvm::Twine &message);

/// A value, and the builder that further ops on it go to.
class Tensor {
public:
  Tensor() = default;
  Tensor(Builder &builder, mlir::Value value) : owner(&builder), ssa(value) {}

  explicit operator bool() const { return bool(ssa); }
  Builder &builder() const { return *owner; }
  mlir::Value value() const { return ssa; }
  mlir::Type elementType() const { return elementTypeOf(ssa); }
  Shape shape() const { return shapeOf(ssa); }
  int64_t rank() const;
  Extent dim(int64_t axis) const;
  Extent count() const { return product(shape()); }
  /// `axis` counted from the front; fails if there is no such axis.
  int64_t axis(int64_t axis) const;

  /// The elements in row-major order, if they are known at compile time.
  std::optional<Ints> ints() const;
  std::optional<llvm::SmallVector<double>> floats() const;
  /// The same for an integer tensor, whose elements may be symbolic.
  std::optional<Shape> extents() const;
  /// The value that all elements are known to have.
  std::optional<double> splat() const;

private:
  Builder *owner = nullptr;
  mlir::Value ssa;
};
using Tensors = llvm::SmallVector<Tensor, 4>;
using TensorsRef = llvm::ArrayRef<Tensor>;

/// An operand of elementwise work: a tensor, or a number that takes the element
/// type of the tensors beside it.
struct Operand {
  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(Extent whole) : whole(std::move(whole)) {}
  template <std::integral T>
  Operand(T whole) : whole(static_cast<int64_t>(whole)) {}
  template <std::floating_point T>
  Operand(T real) : real(real) {}

  Tensor tensor;
  Extent whole;
  std::optional<double> real;
};

/// An OpBuilder with a current location, and the functions that have no tensor
/// to take the builder from. Use one at a time on a function: it names symbols.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Tensor wrap(mlir::Value value) { return {*this, value}; }
  Tensor constant(mlir::ElementsAttr value);
  /// Constants of any element type, converted from the values given.
  Tensor floats(llvm::ArrayRef<double> values, IntsRef shape, mlir::Type type);
  Tensor ints(IntsRef values, IntsRef shape, mlir::Type type);
  /// A 1-D i64 tensor.
  Tensor extents(ShapeRef values);
  /// A rank-0 tensor of `type`.
  Tensor scalar(const Operand &value, mlir::Type type);
  Tensor full(ShapeRef shape, const Operand &value, mlir::Type type);
  /// i64 positions along `axis`.
  Tensor iota(ShapeRef shape, int64_t axis);
  Tensor arange(const Extent &count) { return iota({count}, 0); }
  /// The context's seed, as a rank-0 ui64 tensor.
  Tensor seed();

  /// These fail now if they cannot hold, and otherwise the run when they do
  /// not. `what` starts the message, as in "the channels of X and W".
  void requireEqual(const Extent &a, const Extent &b, const llvm::Twine &what);
  void requireLessEqual(const Extent &a, const Extent &b,
                        const llvm::Twine &what,
                        onnxc_status status = ONNXC_BAD_EXTENT);
  /// The same for every element of a bool tensor; `fault` is the whole message.
  void require(Tensor condition, onnxc_status status, const llvm::Twine &fault);

  /// The elements of a small integer tensor as extents. Those that are unknown
  /// until run time become new symbols, and must then lie within the bounds.
  Shape bind(Tensor values, int64_t min = 0, int64_t max = kUnbounded,
             onnxc_status status = ONNXC_BAD_EXTENT);
  /// A name that no symbol has yet.
  std::string freshName();

  /// Builds one branch if the condition is constant, and otherwise both. Their
  /// results must agree in number, element type and rank.
  Tensors ifElse(Tensor condition, llvm::function_ref<Tensors()> onTrue,
                 llvm::function_ref<Tensors()> onFalse);

  /// The body returns the next carried values, then any values to stack; so
  /// does the loop. It is built again if carried extents turn out to change.
  /// If `conditional`, the first carried value is a rank-0 bool that ends the
  /// loop once false.
  using LoopBody = llvm::function_ref<Tensors(Extent trip, TensorsRef carried)>;
  Tensors loop(const Extent &trips, TensorsRef inits, LoopBody body,
               bool conditional = false);

private:
  int64_t symbolCount = 0;
};

//===----------------------------------------------------------------------===//
// Elementwise, with NumPy's broadcasting. See nn.map for the exact semantics.
// f16 and bf16 operands are computed in f32 and rounded back, here and below.
//===----------------------------------------------------------------------===//

Tensor map(Fn fn, llvm::ArrayRef<Operand> operands);
/// Between any of bool, 8- to 64-bit integers, f16, bf16, f32 and f64.
Tensor cast(Tensor x, mlir::Type element);
/// The same, but no pass may skip the rounding to f16 or bf16.
Tensor strictCast(Tensor x, mlir::Type element);
/// Between types of one byte width.
Tensor bitcast(Tensor x, mlir::Type element);

#define ONNXC_UNARY(name, fn)                                                  \
  inline Tensor name(Tensor x) { return map(Fn::fn, {x}); }
#define ONNXC_BINARY(name, fn, first, second)                                  \
  inline Tensor name(const Operand &a, const Operand &b) {                     \
    return map(Fn::fn, {first, second});                                       \
  }
ONNXC_UNARY(operator-, Neg)
ONNXC_UNARY(operator~, Not)
ONNXC_UNARY(abs, Abs)
ONNXC_UNARY(floor, Floor)
ONNXC_UNARY(ceil, Ceil)
ONNXC_UNARY(round, Round)
ONNXC_UNARY(sqrt, Sqrt)
ONNXC_UNARY(exp, Exp)
ONNXC_UNARY(log, Log)
ONNXC_UNARY(erf, Erf)
ONNXC_UNARY(tanh, Tanh)
ONNXC_UNARY(sigmoid, Sigmoid)
ONNXC_UNARY(softplus, Softplus)
ONNXC_BINARY(operator+, Add, a, b)
ONNXC_BINARY(operator-, Sub, a, b)
ONNXC_BINARY(operator*, Mul, a, b)
ONNXC_BINARY(operator/, Div, a, b)
ONNXC_BINARY(operator%, Rem, a, b)
ONNXC_BINARY(operator&, And, a, b)
ONNXC_BINARY(operator|, Or, a, b)
ONNXC_BINARY(operator^, Xor, a, b)
ONNXC_BINARY(operator<<, ShiftLeft, a, b)
ONNXC_BINARY(operator>>, ShiftRight, a, b)
ONNXC_BINARY(operator<, Less, a, b)
ONNXC_BINARY(operator<=, LessEqual, a, b)
ONNXC_BINARY(operator>, Less, b, a)
ONNXC_BINARY(operator>=, LessEqual, b, a)
ONNXC_BINARY(equal, Equal, a, b)
ONNXC_BINARY(pow, Pow, a, b)
ONNXC_BINARY(minimum, Min, a, b)
ONNXC_BINARY(maximum, Max, a, b)
#undef ONNXC_UNARY
#undef ONNXC_BINARY

/// One of `a` and `b` must be a tensor.
inline Tensor where(Tensor condition, const Operand &a, const Operand &b) {
  return map(Fn::Select, {condition, a, b});
}
/// a * b + c for floats, with one rounding where the target has that.
inline Tensor fma(Tensor a, const Operand &b, const Operand &c) {
  return map(Fn::Fma, {a, b, c});
}
inline Tensor clip(Tensor x, const Operand &low, const Operand &high) {
  return minimum(maximum(x, low), high);
}

//===----------------------------------------------------------------------===//
// Data movement, for any element type
//===----------------------------------------------------------------------===//

/// The shape that both broadcast to.
Shape broadcastShapes(Builder &builder, ShapeRef a, ShapeRef b);
Tensor broadcastTo(Tensor x, ShapeRef shape);
Tensor reshape(Tensor x, ShapeRef shape);
/// Inserts an axis of extent 1, which is `axis` of the result.
Tensor unsqueeze(Tensor x, int64_t axis);
Tensor squeeze(Tensor x, int64_t axis);
/// Merges the axes from `first` to `last`, both included.
Tensor mergeAxes(Tensor x, int64_t first, int64_t last);
Tensor splitAxis(Tensor x, int64_t axis, ShapeRef parts);
Tensor transpose(Tensor x, IntsRef order);
Tensor moveAxis(Tensor x, int64_t from, int64_t to);
/// result[i] = x[starts + steps * i]. The caller keeps that within x.
Tensor slice(Tensor x, ShapeRef starts, ShapeRef sizes, ShapeRef steps);
Tensor sliceAxis(Tensor x, int64_t axis, const Extent &start,
                 const Extent &size, const Extent &step = 1);
/// Negative amounts crop.
Tensor pad(Tensor x, ShapeRef low, ShapeRef high, const Operand &fill = 0);
Tensor padAxis(Tensor x, int64_t axis, const Extent &low, const Extent &high,
               const Operand &fill = 0);
Tensor concat(TensorsRef parts, int64_t axis);

/// i64 indices into an axis of `extent`, with negative ones counted from the
/// end. Any that is still out of range fails with ONNXC_BAD_INDEX.
Tensor checkedIndices(Tensor indices, const Extent &extent);
/// See nn.gather. `indices` are broadcast to `shape`, and must be in range:
/// clip them or pass them through `checkedIndices`.
Tensor gather(Tensor x, TensorsRef indices, IntsRef axes, ShapeRef shape);
/// NumPy's take; the same holds for the indices.
Tensor take(Tensor x, Tensor indices, int64_t axis);
/// See nn.scatter. Updates are applied in row-major order.
Tensor scatter(Tensor x, Tensor updates, TensorsRef indices, IntsRef axes,
               std::optional<Fn> combine = std::nullopt);

//===----------------------------------------------------------------------===//
// Reductions and products
//===----------------------------------------------------------------------===//

/// Combines by Add, Mul, Min or Max over `axes`, which stay with extent 1.
/// An empty axis gives the identity; no axes give `x`.
Tensor reduce(Fn combine, Tensor x, IntsRef axes);
inline Tensor sum(Tensor x, IntsRef axes) { return reduce(Fn::Add, x, axes); }
Tensor mean(Tensor x, IntsRef axes);
Tensor softmax(Tensor x, int64_t axis, bool logarithm = false);
/// Scales to unit root mean square over the axes from `firstAxis` on, after
/// subtracting their mean if `center`.
Tensor normalize(Tensor x, int64_t firstAxis, double epsilon, bool center);
/// NumPy's matmul, for floats and 32- or 64-bit integers.
Tensor matmul(Tensor a, Tensor b);

/// How a window moves over the spatial axes. Empty lists mean 1, or no padding.
struct Window {
  Ints size, strides, dilations;
  Shape low, high;
};
/// Channels come last: [N, space..., C] with [size..., C / groups, M].
Tensor conv(Tensor x, Tensor weights, Window window, int64_t groups = 1);
/// Combines by Add, Min or Max over the windows of [N, space..., C]. Padding
/// takes no part.
Tensor pool(Fn combine, Tensor x, Window window);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_BUILDER_H
