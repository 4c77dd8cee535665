//===- EntryPoints.h - The functions that a caller sees ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_HOST_ENTRYPOINTS_H
#define ONNXC_CODEGEN_EMIT_HOST_ENTRYPOINTS_H

#include "codegen/emit/host/Lowering.h"

namespace onnxc::emit {

/// Writes all of the interface that is the same for a CPU and a GPU.
class EntryPoints {
public:
  EntryPoints(HostCode &code, const Weights &weights, const Options &options)
      : code(code), model(code.model), weights(weights), options(options) {}
  virtual ~EntryPoints() = default;
  void define();

protected:
  /// What NAME_workspace_bytes gives for bad extents: SIZE_MAX.
  static constexpr int64_t kNoSize = -1;

  /// Sets `entries.run`, and defines NAME_run and whatever goes with it.
  virtual void defineRuns() = 0;

  /// A helper with the arguments of onnxc_model's `run`, which checks them.
  /// `body` gets a context that is not null, and returns the status.
  mlir::func::FuncOp
  genericRun(llvm::StringRef name,
             llvm::function_ref<Val(Val context, Val dims, Val tensors)> body);
  /// Defines `exported`, which takes the tensors one by one.
  void defineTypedRun(const Signature &exported, mlir::func::FuncOp generic);

  /// These return from the function on failure.
  Val findWeights(Val context);
  Val findWorkspaceBytes(Val dims, const Arg &workers);
  Evaluator evaluatorAt(Val dims, Val workers = {});

  HostCode &code;
  const Interface &model;
  const Weights &weights;
  const Options &options;
  GenericEntries entries;

private:
  Val orDefault(Val context);
  void returnIfBadDims(Val dims, std::optional<Arg> result = std::nullopt);
  mlir::func::FuncOp defineBrokenRule();
  Val workspaceBytes(Val dims, Val workers);
  Val outputShape(Val dims, Val output, Val shape);
  void freeTensor(Val context, Val tensor);
  void forEachBoxedOutput(Val tensors, llvm::function_ref<void(Val)> body);
  void checkArguments(Val dims, Val tensors);
  void forward(const Signature &exported, mlir::func::FuncOp generic);

  mlir::Attribute defaultContext, fileHeader;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_HOST_ENTRYPOINTS_H
