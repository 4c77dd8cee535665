//===- Syntax.h - How C spells the kernel IR's values -----------*- C++ -*-===//
//
// Integers are unsigned, so that they wrap, and are cast for the ops that have
// a sign. Indices are signed, pointers are `char *` and bools are 0 or 1; in a
// vector a bool is 32 bits that are all alike.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_C_SYNTAX_H
#define ONNXC_CODEGEN_EMIT_C_SYNTAX_H

#include "codegen/emit/interface/Names.h"
#include "codegen/target/Target.h"
#include "dialects/host/Host.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace onnxc::emit::c {

using Text = std::string;

template <typename... Args>
Text format(const char *pattern, Args &&...args) {
  return llvm::formatv(/*Validate=*/false, pattern,
                       std::forward<Args>(args)...);
}
/// `text`, in parentheses if it could come apart beside an operator.
Text group(llvm::StringRef text);
Text castTo(llvm::StringRef type, llvm::StringRef text);

/// A C expression without side effects: a scalar, or a vector that is no wider
/// than a register of f32.
struct Expr {
  Text text;
  mlir::Type element;
  int64_t lanes = 1;
  /// The value of every lane, if that is known.
  mlir::TypedAttr known = {};

  bool isBool() const { return element.isInteger(1); }
};

/// The types and macros that the functions have turned out to need.
struct Prelude {
  std::map<Text, Text> types, macros;
  /// The bodies of the functions that wrap inline PTX, by their heads.
  std::map<Text, Text> instructions;
  /// Macros that are one instruction on some architecture, by its condition.
  struct Shortcut {
    Text head, fast, general;
  };
  std::map<Text, std::map<Text, Shortcut>> shortcuts;
};

/// Spells expressions for one target.
class Syntax {
public:
  Syntax(Prelude &prelude, Target target, bool isOnGpu)
      : prelude(prelude), target(std::move(target)), isOnGpu(isOnGpu) {}

  enum Sign { Stored, Signed, Unsigned };
  Text typeName(mlir::Type element, int64_t lanes = 1, Sign sign = Stored);
  Expr constant(mlir::TypedAttr value, int64_t lanes = 1);
  Expr splat(const Expr &scalar, int64_t lanes);
  Expr lane(const Expr &vector, int64_t i);
  Expr fromLanes(mlir::Type element, int64_t lanes,
                 llvm::function_ref<Text(int64_t)> lane);

  /// An op of arith or math, on operands of equal lanes.
  Expr apply(mlir::Operation *op, llvm::ArrayRef<Expr> operands, int64_t lanes);
  /// `a < b ? a : b`, or the same with `>`.
  Expr extremum(bool isMinimum, const Expr &a, const Expr &b);

  /// One that has an instruction on x86.
  Expr dot(kernel::DotOp op, llvm::ArrayRef<Expr> operands);
  /// Reads from an `address` that lacks the alignment of `element`.
  Expr loadUnaligned(const Text &address, mlir::Type element, int64_t lanes);
  Text storeUnaligned(const Text &address, const Expr &value);

  /// A masked load or store as one instruction, if the target has that.
  std::optional<Text> loadIf(const Text &address, const Expr &mask,
                             mlir::Type element);
  std::optional<Text> storeIf(const Text &address, const Expr &mask,
                              const Expr &value);
  /// The same, lane by lane. `at` gives the lvalue of a lane.
  using LaneAddress = llvm::function_ref<Text(int64_t)>;
  Expr gather(LaneAddress at, const Expr *mask, mlir::Type element,
              int64_t lanes);
  llvm::SmallVector<Text> scatter(LaneAddress at, const Expr *mask,
                                  const Expr &value);

  Prelude &prelude;
  Target target;
  bool isOnGpu;

private:
  using Operands = llvm::ArrayRef<Expr>;
  Text as(Sign sign, const Expr &x);
  Text integerOp(Sign sign, llvm::StringRef symbol, Operands x);
  Text compare(Sign sign, llvm::StringRef symbol, Operands x);
  Text compare(mlir::arith::CmpFPredicate predicate, Operands x);
  Text resize(const Text &vector, mlir::Type element, int64_t lanes, Sign sign);
  Text select(const Expr &condition, const Expr &a, const Expr &b);
  Text convert(Sign sign, const Expr &x, mlir::Type to);
  Text convertHalf(const Expr &x, mlir::Type to);
  Text bitcast(const Expr &x, mlir::Type to);
  Text function(llvm::StringRef name, Operands x);
  Text multiplyAdd(Operands x);
  Text copySign(const Expr &size, const Expr *sign);
  Text operation(mlir::Operation *op, Operands x, mlir::Type result);

  /// Such as `_mm256_min_ps`, if the target has `feature` and such vectors.
  std::optional<Text> x86Name(llvm::StringRef stem, llvm::StringRef feature,
                              mlir::Type element, int64_t lanes) const;
  /// `general` on `x`; through a macro that is `fast` where the architecture is
  /// the target's, if there is such a way. Both call their operands a, b and c.
  Text shortcut(llvm::StringRef name, Operands x, std::optional<Text> fast,
                llvm::function_ref<Text(Operands)> general);
};

/// The preprocessor's test for x86.
inline constexpr llvm::StringLiteral kIsX86 =
    "defined(__x86_64__) || defined(__i386__)";
/// Those for Arm's DSP extension and for Helium.
inline constexpr llvm::StringLiteral kHasDsp = "defined(__ARM_FEATURE_SIMD32)",
                                     kHasHelium = "defined(__ARM_FEATURE_MVE)";

} // namespace onnxc::emit::c

#endif // ONNXC_CODEGEN_EMIT_C_SYNTAX_H
