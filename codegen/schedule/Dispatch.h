//===- Dispatch.h - Puts functions in the place of kernels ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_DISPATCH_H
#define ONNXC_CODEGEN_SCHEDULE_DISPATCH_H

#include "dialects/kernel/Code.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

/// Marks the dispatch of a function that has `clearsScratch`.
constexpr llvm::StringLiteral kClearsScratchAttr = "clears_scratch";

/// All that a dispatch needs but its tensors.
struct Function {
  mlir::func::FuncOp op;
  nn::Shape symbols;
  nn::Extent items, cycles, scratchBytes;
  /// Whether a further variant does the same work for other extents. For any
  /// extents, just one of them has items.
  bool hasNextVariant = false;
  /// Whether each worker's scratch must begin with an index of zero at a
  /// launch.
  bool clearsScratch = false;
};

/// The function of a kernel or routine, while it is written. It takes a pointer
/// per tensor, any further pointers, the symbols that its code turns out to
/// need, and any further indices.
class FunctionBuilder {
public:
  FunctionBuilder(mlir::Operation *source, llvm::StringRef name);
  FunctionBuilder(const FunctionBuilder &) = delete;

  mlir::BlockArgument addPointer();
  kernel::Val addIndex();
  /// Writes the body of the routine that is the source, for one item.
  void inlineRoutine(const nn::Extent &item);
  /// Ends the function; attributes of its arguments can be set afterwards.
  void finish();

  kernel::Code code;
  /// Of the inputs, and then of the results.
  llvm::SmallVector<mlir::Value> pointers;
  Function function;
  size_t variant = 0;

private:
  mlir::Operation *source;
  unsigned indexCount = 0;
};

/// Says what a function depends on beside its source's text, and adds the
/// symbols of that to `scope`.
using Circumstances =
    llvm::function_ref<std::string(mlir::Operation *, nn::Shape &scope)>;

/// Replaces each kernel and routine by a dispatch of the function that `build`
/// writes for it. Those that are alike share one.
void replaceByDispatches(
    mlir::ModuleOp module, Circumstances circumstances,
    llvm::function_ref<void(mlir::Operation *, FunctionBuilder &)> build);

/// On a dispatch: the callee, symbols and items of each further variant.
inline constexpr llvm::StringLiteral kVariantsAttr = "schedule.variants";

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_DISPATCH_H
