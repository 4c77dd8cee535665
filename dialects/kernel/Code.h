//===- Code.h - Writes kernel IR that reads like a loop nest ----*- C++ -*-===//
//
//     code.loop(rows, [&](Extent row) {
//       Val x = input.load(row * 4 + 1);
//       code.when(x > 0, [&] { output.store(row, x * x + 1); });
//     });
//
// Indices are symbolic extents, so they simplify before any op exists.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_KERNEL_CODE_H
#define ONNXC_DIALECTS_KERNEL_CODE_H

#include "dialects/kernel/Kernel.h"
#include "dialects/nn/NN.h"

#include "llvm/ADT/StringMap.h"

#include <concepts>

namespace onnxc::kernel {

using nn::Extent;
class Code;

/// A scalar or vector value. Operators treat integers as signed, and widen a
/// scalar to the other operand's lanes.
class Val {
public:
  Val() = default;
  Val(Code &code, mlir::Value value) : owner(&code), ssa(value) {}

  explicit operator bool() const { return bool(ssa); }
  Code &code() const { return *owner; }
  mlir::Value value() const { return ssa; }
  mlir::Type type() const { return ssa.getType(); }
  mlir::Type elementType() const;
  bool isVector() const { return llvm::isa<mlir::VectorType>(type()); }
  int64_t lanes() const;

  /// With `count` lanes; a vector must have that many already.
  Val spread(int64_t count) const;
  /// Converts between integers, floats and index, as C does. i1 is 0 or 1.
  Val to(mlir::Type element, bool isUnsigned = false) const;
  Val bitcast(mlir::Type element) const;

private:
  Code *owner = nullptr;
  mlir::Value ssa;
};
using Vals = llvm::SmallVector<Val, 4>;
using ValsRef = llvm::ArrayRef<Val>;

/// A value, or a number that takes the type of the values beside it.
struct Arg {
  Arg(Val val) : val(val) {}
  Arg(Extent whole) : whole(std::move(whole)) {}
  template <std::integral T>
  Arg(T whole) : whole(static_cast<int64_t>(whole)) {}
  template <std::floating_point T>
  Arg(T real) : real(real) {}

  Val val;
  Extent whole;
  std::optional<double> real;
};

/// Flat memory. Bools are bytes there and i1 once loaded.
class Buffer {
public:
  Buffer() = default;
  /// `element` is a tensor's element type, or a type of the kernel IR.
  Buffer(Val base, mlir::Type element, int64_t alignment = 0)
      : base(base), element(element), alignment(alignment) {}

  /// The offset is an extent, or a value of any integer type. `mask` may be
  /// null. A vector of offsets gathers or scatters.
  Val load(const Arg &offset, int64_t lanes = 1, Val mask = {}) const;
  void store(const Arg &offset, const Arg &value, Val mask = {}) const;
  Buffer advance(const Arg &offset) const;
  void prefetch(const Arg &offset) const;

  /// The bytes to which the element at `offset` is known to be aligned.
  int64_t alignmentAt(const Arg &offset) const;

  Val base;
  mlir::Type element;
  /// That of `base` in bytes, or 0 where the target has no use for it.
  int64_t alignment = 0;
};

/// A scalar that can be assigned; it ends up in a register.
class Variable {
public:
  explicit Variable(Val initial);
  Val get() const { return cell.load(0); }
  void set(const Arg &value) const { cell.store(0, value); }

private:
  Buffer cell;
};

/// The kernel IR type that holds a tensor's element: integers lose their sign,
/// and floats narrower than f32 are held as their bits.
mlir::Type registerType(mlir::Type element);
/// `element` for one lane, and otherwise a vector.
mlir::Type withLanes(mlir::Type element, int64_t lanes);

/// An OpBuilder that knows the value of each symbol in scope.
class Code : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  template <typename Op, typename... Args>
  Val make(Args &&...args) {
    return {*this, Op::create(*this, std::forward<Args>(args)...)};
  }
  Val wrap(mlir::Value value) { return {*this, value}; }
  /// `arg` as a value of `type`, which may be a vector.
  Val get(const Arg &arg, mlir::Type type);
  Val constant(mlir::TypedAttr scalar);
  /// 0, 1, 2... as a vector of indices.
  Val laneNumbers(int64_t lanes);
  Buffer stack(int64_t count, mlir::Type element);

  /// Gives `symbol` an index value: a vector, if it differs from lane to lane.
  void bind(const Extent &symbol, Val value);
  /// A new symbol for an integer value, known to be below `limit`.
  Extent name(Val value, const Extent &limit = nn::kUnbounded);
  /// Computes `extent` as an index, or a vector of them.
  Val eval(const Extent &extent);
  /// Whether `extent` differs from lane to lane.
  bool varies(const Extent &extent) const;
  /// `a <= b` as a bool, which is constant if that can be proved.
  Val lessEqual(const Extent &a, const Extent &b);
  /// Asked for symbols that were never bound.
  std::function<Val(const Extent &symbol)> resolve;

  /// for (i = 0; i < count; ++i). A count of 0 or 1 emits no loop.
  void loop(const Extent &count, llvm::function_ref<void(Extent)> body);
  /// The same, with values carried from each trip to the next.
  Vals loop(const Extent &count, ValsRef inits,
            llvm::function_ref<Vals(Extent, ValsRef)> body);
  /// for (i = begin; i < end; ++i), where `i` is known to be below `limit`.
  void loopFrom(const Arg &begin, const Arg &end, const Extent &limit,
                llvm::function_ref<void(Extent)> body);
  void loopWhile(llvm::function_ref<Val()> condition,
                 llvm::function_ref<void()> body);
  /// A constant condition emits its branch alone.
  void when(Val condition, llvm::function_ref<void()> onTrue,
            llvm::function_ref<void()> onFalse = nullptr);
  Vals choose(Val condition, llvm::function_ref<Vals()> onTrue,
              llvm::function_ref<Vals()> onFalse);

private:
  Val evalAtom(const nn::Atom *atom);

  llvm::StringMap<mlir::Value> symbols;
  int64_t symbolCount = 0;
};

/// An element of a tensor as a constant of its register type.
Val scalarConstant(Code &code, mlir::TypedAttr element);
/// `count` adjacent lanes of a vector; a single one is a scalar.
Val extractLanes(Val vector, int64_t first, int64_t count);
/// The lanes of `a` followed by those of `b`, picked in `order`.
Val shuffle(Val a, Val b, llvm::ArrayRef<int64_t> order);
/// See kernel.intrinsic. The result has the type of what `fallback` gives.
Val intrinsic(llvm::StringRef name, mlir::TypeRange overloads,
              llvm::StringRef feature, ValsRef inputs,
              llvm::function_ref<Val()> fallback);
/// Whether a bool, or any lane of a vector of them, is true.
Val anyLane(Val condition);
/// The value of a bool that is a constant.
std::optional<bool> knownTruth(Val condition);

Val operator+(const Arg &a, const Arg &b);
Val operator-(const Arg &a, const Arg &b);
Val operator*(const Arg &a, const Arg &b);
Val operator/(const Arg &a, const Arg &b);
Val operator%(const Arg &a, const Arg &b);
Val operator&(const Arg &a, const Arg &b);
Val operator|(const Arg &a, const Arg &b);
Val operator^(const Arg &a, const Arg &b);
Val operator<<(const Arg &a, const Arg &b);
Val operator>>(const Arg &a, const Arg &b);
Val operator<(const Arg &a, const Arg &b);
Val operator<=(const Arg &a, const Arg &b);
inline Val operator>(const Arg &a, const Arg &b) { return b < a; }
inline Val operator>=(const Arg &a, const Arg &b) { return b <= a; }
Val operator-(Val a);
/// Flips every bit, so it negates a bool.
Val operator~(Val a);
Val equal(const Arg &a, const Arg &b);
Val select(Val condition, const Arg &a, const Arg &b);
/// For floats these give `b` when either is NaN, as x86's instructions do.
Val minimum(const Arg &a, const Arg &b);
Val maximum(const Arg &a, const Arg &b);
/// a * b + c, fused where the target can.
Val fma(const Arg &a, const Arg &b, const Arg &c);

/// The scalar function of nn.map, with exactly its semantics. `from` and `to`
/// are the tensor element types of the last operand and of the result.
Val apply(nn::Fn fn, ValsRef operands, mlir::Type from, mlir::Type to);

} // namespace onnxc::kernel

#endif // ONNXC_DIALECTS_KERNEL_CODE_H
