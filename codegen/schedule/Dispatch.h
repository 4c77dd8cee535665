//===- Dispatch.h - Puts functions in the place of kernels ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_DISPATCH_H
#define ONNXC_CODEGEN_SCHEDULE_DISPATCH_H

#include "dialects/kernel/Code.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

/// All that a dispatch needs but its tensors.
struct Function {
  mlir::func::FuncOp op;
  nn::Shape symbols;
  nn::Extent items, cycles, scratchBytes;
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
  /// The variant of the source that is being written; null if it has none.
  nn::VariantAttr variant;
  /// On a GPU, a variant may be two launches that share their scratch memory.
  /// Setting `hasSequel` in the first has the second written, as `isSequel`.
  bool hasSequel = false, isSequel = false;

private:
  mlir::Operation *source;
  unsigned indexCount = 0;
};

/// A text that is the same for kernels that differ only in the names of their
/// symbols.
std::string fingerprint(mlir::Operation *op);

/// Describes what a kernel's code depends on outside the kernel, such as the
/// alignment of its operands, and adds any symbols of that to `symbols`.
using DescribeSurroundings =
    llvm::function_ref<std::string(mlir::Operation *, nn::Shape &symbols)>;

/// Replaces each kernel and routine by a dispatch. `build` writes a function
/// for each of its variants. Kernels that are alike share those.
void replaceByDispatches(
    mlir::ModuleOp module, DescribeSurroundings describeSurroundings,
    llvm::function_ref<void(mlir::Operation *, FunctionBuilder &)> build);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_DISPATCH_H
