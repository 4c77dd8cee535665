//===- Conditions.h - Checks of the dims, and trials of them ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_RULES_CONDITIONS_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_RULES_CONDITIONS_H

#include "dialects/nn/NN.h"

#include "llvm/ADT/StringMap.h"

namespace onnxc::emit {

using nn::Extent;

/// A value for each symbol, by name.
using Point = llvm::StringMap<int64_t>;

/// `value == 0`, or else `value >= 0`.
struct Condition {
  Extent value;
  bool isEquation = false;
  /// Whether it also holds where an extent of 1 is broadcast.
  bool broadcasts = false;
  /// Exactly what a run checks: this must not be negative.
  Extent margin = value;

  /// Nothing if its arithmetic overflows.
  std::optional<bool> holdsAt(const Point &point) const;
  Condition substitute(
      llvm::function_ref<std::optional<Extent>(const nn::Atom &)> by) const;
};

/// Finds the equations and broadcasts among extents that must not be negative.
llvm::SmallVector<Condition, 0> conditionsOf(nn::ShapeRef margins);

nn::Shape symbolsOf(const Extent &extent);
/// Visits those within other atoms too.
void forEachAtom(const Extent &extent,
                 llvm::function_ref<void(const nn::Atom &)> visit);

/// Points of all magnitudes in the symbols' ranges, the same ones each time.
llvm::SmallVector<Point, 0> samplePoints(nn::ShapeRef symbols);

/// Whether `condition` is false at a sample point.
bool canFail(const Condition &condition);

/// Those of `conditions` that use `symbol`.
llvm::SmallVector<Condition, 0>
conditionsOn(const Extent &symbol, llvm::ArrayRef<Condition> conditions);

/// Conditions on one symbol each that imply `condition` at the sample points,
/// together with those of that kind that are `known`; or none. Of
/// `H*W == 64*floordiv(H, 8)*floordiv(W, 8)`, they are that equation with a
/// multiple of 8 in place of W, and with one in place of H.
llvm::SmallVector<Condition, 0> separate(const Condition &condition,
                                         llvm::ArrayRef<Condition> known);

/// A polynomial that is negative where `condition` is false, going by the
/// sample points. For a slice that is cut short, it may be `512 - past - seq`.
std::optional<Extent> findLimit(const Condition &condition);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_RULES_CONDITIONS_H
