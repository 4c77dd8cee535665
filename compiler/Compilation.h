//===- Compilation.h - One model's way through the compiler -----*- C++ -*-===//

#ifndef ONNXC_COMPILER_COMPILATION_H
#define ONNXC_COMPILER_COMPILATION_H

#include "compiler/Findings.h"
#include "compiler/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

namespace schedule {
class Tuning;
} // namespace schedule

/// Each step reports its problems to `findings`, which the caller prints.
class Compilation {
public:
  explicit Compilation(Options options);

  /// Loads the model, if that has not been done, and runs the phases up to and
  /// including `last`.
  mlir::LogicalResult runThrough(Phase last);

  /// Does everything: writes `options.output` and the files that go with it.
  mlir::LogicalResult writeOutputs();

  /// Writes one file, whole or not at all, and never over one of the sources.
  mlir::LogicalResult writeFile(
      llvm::StringRef path,
      llvm::function_ref<mlir::LogicalResult(llvm::raw_ostream &)> contents);

  mlir::ModuleOp module() { return *ir; }
  /// The last phase that has run.
  Phase phase() const { return done; }
  /// The model, its external data, and what else the output depends on.
  const std::vector<std::string> &sources() const { return sourceFiles; }
  void addSource(std::string path) { sourceFiles.push_back(std::move(path)); }

  Options options;
  mlir::MLIRContext context;
  Findings findings;
  /// Called once the profile is read, and may change `options.quantize`. That
  /// is where `onnxc` runs the model on samples to meet `--max-error`.
  std::function<mlir::LogicalResult(Compilation &)> beforeQuantizing;
  /// The picks of `options.tuning`, or those that `onnxc tune` is trying.
  std::shared_ptr<schedule::Tuning> tuning;

private:
  mlir::LogicalResult load();
  mlir::LogicalResult resume();
  mlir::LogicalResult chooseGpu();
  mlir::LogicalResult chooseTarget();
  mlir::LogicalResult loadTuning();
  mlir::LogicalResult prepareQuantization();
  mlir::LogicalResult runPhase(Phase phase);

  mlir::OwningOpRef<mlir::ModuleOp> ir;
  Phase done = Phase::Import;
  std::vector<std::string> sourceFiles;
};

/// Whether `writeOutputs` knows the form that the path's extension asks for.
bool isKnownOutput(llvm::StringRef path);

} // namespace onnxc

#endif // ONNXC_COMPILER_COMPILATION_H
