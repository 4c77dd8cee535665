//===- Routines.h - Steps that irregular operators share --------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_ROUTINES_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_ROUTINES_H

#include "dialects/kernel/Routine.h"
#include "lowering/onnx-to-nn/core/Helpers.h"

namespace onnxc::lowering {

using kernel::Arg;
using kernel::Buffer;
using kernel::Code;
using kernel::routine;
using kernel::RoutineScope;
using kernel::Val;
using kernel::Variable;
using llvm::function_ref;

//===----------------------------------------------------------------------===//
// On tensors
//===----------------------------------------------------------------------===//

inline Type typeOf(Tensor x) { return x.value().getType(); }
inline Tensor intList(Builder &builder, IntsRef values) {
  return builder.ints(values, std::ssize(values), builder.getI64Type());
}
/// Fails unless `x` holds floats.
Tensor requireFloats(Tensor x, const Twine &what);

/// Signed integers that compare as the numbers in `x` do, with NaN last. They
/// are i64 where i32 is too narrow.
Tensor orderKeys(Tensor x);
/// The same for one float, as an element of `type`: f32 or f64.
int64_t orderKey(double value, Type type);

/// How many threads may work along one row. A CPU has few, and gives each whole
/// rows. A GPU's thread is slow, so it takes the algorithms of LongRows.h.
enum class RowThreads { One, Many };
RowThreads rowThreadsFor(const Node &node);

/// The positions of the `count` least keys along the last axis, in order.
Tensor leastPositions(Tensor keys, const Extent &count,
                      RowThreads threads = RowThreads::One);

/// The positions at which a bool tensor, read as flat, is true.
Tensor truePositions(Tensor mask, RowThreads threads = RowThreads::One);
/// Running results along `axis` of `combine`, which must be associative.
Tensor accumulate(Tensor x, int64_t axis, function_ref<Val(Val, Val)> combine,
                  RowThreads threads = RowThreads::One);
Tensor cumulativeSum(Tensor x, int64_t axis,
                     RowThreads threads = RowThreads::One);
/// The position in `keys` of each integer of `x`: the last, or -1 if none.
Tensor findIntegers(Tensor x, IntsRef keys);
/// `build` for the one of `count` axes that a scalar names, perhaps only at run
/// time. Negative ones count back from `rank`.
Tensor withAxis(Tensor axis, int64_t count, int64_t rank,
                function_ref<Tensor(int64_t)> build);

//===----------------------------------------------------------------------===//
// Within a routine
//===----------------------------------------------------------------------===//

inline void increment(const Variable &counter, const Arg &step = 1) {
  counter.set(counter.get() + step);
}
/// Evaluates `second` only if `first` holds.
Val andThen(Val first, function_ref<Val()> second);
/// `fn` of nn.map on floats or signed integers.
Val applyFn(Fn fn, kernel::ValsRef operands);
/// The first index below `count` that is not `before` what is sought.
Val lowerBound(Val count, function_ref<Val(Val)> before);

/// A binary heap of i64 items, whose top is the one that comes last.
class Heap {
public:
  using Order = std::function<Val(Val, Val)>;
  /// Arranges the first `size` items of `slots`.
  Heap(Buffer slots, Val size, Order before);

  Val isEmpty() const { return size.get() <= 0; }
  Val top() const { return slots.load(0); }
  void replaceTop(Val item) const;
  /// Moves the top to the slot that the heap gives up.
  void pop() const;
  /// Pops everything, which leaves the slots in order.
  void sort() const;

private:
  void sink(Val slot, Val item) const;

  Buffer slots;
  Variable size;
  Order before;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_ROUTINES_H
