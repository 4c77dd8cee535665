//===- Translate.h - From kernel IR to LLVM IR ------------------*- C++ -*-===//
//
// The list of ops is closed and each is an instruction or two, so they go
// straight to an IRBuilder, in a fraction of the time of a dialect conversion.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_TRANSLATE_H
#define ONNXC_CODEGEN_EMIT_LLVM_TRANSLATE_H

#include "codegen/emit/Emit.h"
#include "codegen/target/Gpu.h"
#include "codegen/target/Target.h"
#include "dialects/host/Host.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace onnxc::emit {

/// Gives `output` the embedded weights, before any function that uses them.
llvm::GlobalVariable *defineWeights(llvm::Constant *bytes,
                                    llvm::Module &output);

/// Adds functions and globals to `output`, which has its data layout. What they
/// call among the other `symbols` is declared.
void translateOps(llvm::ArrayRef<mlir::Operation *> ops,
                  const mlir::SymbolTable &symbols, const Options &options,
                  llvm::Module &output);

/// Verifies `module`, and runs a pipeline of function passes on it.
mlir::LogicalResult optimize(mlir::Location loc, llvm::Module &module,
                             llvm::TargetMachine &machine,
                             llvm::StringRef pipeline);

/// Sets a flag that LLVM has only on its command line.
void setOption(llvm::StringRef name, bool value);

/// A pointer or a shared address, and the bytes to add to it.
struct Displaced {
  llvm::Value *base;
  int64_t offset;
};

/// The state of one function's translation.
class Translator : public llvm::IRBuilder<> {
public:
  Translator(llvm::Module &output, Target target,
             std::optional<Gpu> gpu = std::nullopt)
      : IRBuilder(output.getContext()), output(output),
        target(std::move(target)), gpu(gpu) {}

  llvm::Type *typeOf(mlir::Type type);
  llvm::Constant *constantOf(mlir::TypedAttr value);
  llvm::Value *get(mlir::Value value) const { return values.at(value); }
  llvm::SmallVector<llvm::Value *> get(mlir::ValueRange range) const;

  void translateBody(mlir::func::FuncOp source, llvm::Function &function);

  /// Each of these gives the result of an op that has one.
  llvm::Value *translateArithmetic(mlir::Operation *op);
  llvm::Value *translateVector(mlir::Operation *op);
  llvm::Value *translateMemory(mlir::Operation *op);
  llvm::Value *translateHost(mlir::Operation *op);
  llvm::Value *translateCuda(mlir::Operation *op);

  /// For a GPU kernel.
  Displaced splitOffset(llvm::Value *address);

  /// Runs `body` if the condition holds. It may end its last block itself.
  void when(llvm::Value *condition, llvm::function_ref<void()> body);
  llvm::BasicBlock *newBlock(llvm::StringRef name);
  void bind(mlir::ValueRange range, llvm::ArrayRef<llvm::Value *> translated);

  llvm::Module &output;
  Target target;
  /// Set in a GPU kernel.
  std::optional<Gpu> gpu;

private:
  /// Continues in `block`, which goes after all the others.
  void enter(llvm::BasicBlock *block);
  /// Returns the operands of the terminator.
  llvm::SmallVector<llvm::Value *> translateBlock(mlir::Block &block);
  void translate(mlir::Operation *op);
  void translateFor(mlir::scf::ForOp op);
  void translateIf(mlir::scf::IfOp op);
  void translateWhile(mlir::scf::WhileOp op);
  /// Makes a block whose phis are `arguments`.
  llvm::BasicBlock *joinBlock(llvm::StringRef name, mlir::ValueRange arguments);
  /// Gives the phis of `block` their values on the way from the present block.
  void pass(llvm::BasicBlock *block, llvm::ArrayRef<llvm::Value *> arguments);

  llvm::DenseMap<mlir::Value, llvm::Value *> values;
};

llvm::Value *translateDot(Translator &translator, kernel::DotOp op);
llvm::Value *translateIntrinsic(Translator &translator, kernel::IntrinsicOp op);

/// The name of the embedded weights' global.
inline constexpr llvm::StringLiteral kWeightsSymbol = "onnxc.weights";

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_TRANSLATE_H
