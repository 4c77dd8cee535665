//===- Backend.h - LLVM's optimizer and code generator ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_BACKEND_H
#define ONNXC_CODEGEN_EMIT_LLVM_BACKEND_H

#include "codegen/emit/Emit.h"
#include "codegen/target/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace onnxc::emit {

/// An LLVM module for a CPU, and all that it takes to compile it. Back ends
/// share nothing, so each may run on a thread of its own.
class Backend {
public:
  /// Sets the flags that LLVM keeps for the whole process. Call it before any
  /// back end runs.
  static void setGlobalOptions();

  Backend(const Target &target, const Options &options);

  /// Empty at first, for the caller to fill.
  llvm::Module &module() { return output; }

  mlir::LogicalResult optimize(mlir::Location loc);
  /// Writes LLVM IR or assembly if the options ask for it, and else an object.
  mlir::LogicalResult write(mlir::Location loc, llvm::raw_pwrite_stream &os);
  /// For bare metal, after `write`: the most bytes of stack that a call takes.
  int64_t deepestStack() const;

private:
  struct Listener;

  Form form;
  bool measuresFrames, isFirmware;
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module output;
  llvm::DenseMap<const llvm::Function *, int64_t> frameBytes;
  /// The first that the code generator reports.
  std::string error;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_BACKEND_H
