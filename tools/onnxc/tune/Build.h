//===- Build.h - A model with some picks, and a timer on it -----*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_TUNE_BUILD_H
#define ONNXC_TOOLS_ONNXC_TUNE_BUILD_H

#include "codegen/schedule/Tuning.h"
#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc::tune {

/// Ops are named by their signatures.
struct Kernel {
  /// Its anchors, or else the kernel itself.
  std::vector<std::string> stages;
  /// For a kernel without an anchor: the anchors that read its result. It may
  /// exist only for their algorithm, as the padding of a direct convolution
  /// does.
  std::vector<std::string> readers;
  /// The extent that its variants depend on, at its last launch.
  int64_t size = 1;
};

/// The seconds that each kernel takes in one run. The last are for the rest of
/// the run's work.
using Times = std::vector<double>;

class Build {
public:
  /// Null if that fails. The errors go to `context`.
  static std::unique_ptr<Build>
  compile(Options options, std::shared_ptr<schedule::Tuning> tuning,
          size_t threads, mlir::MLIRContext *context);

  /// Runs the model for the first time, and gives its outputs.
  mlir::FailureOr<std::vector<Data>> start(llvm::ArrayRef<Data> inputs,
                                           mlir::Location loc);
  /// Runs it a few times more, and gives the least time of each kernel.
  mlir::FailureOr<Times> time();

  std::unique_ptr<LoadedModel> model;
  std::vector<Kernel> kernels;

private:
  mlir::FailureOr<Times> runOnce();

  std::optional<Call> call;
};

} // namespace onnxc::tune

#endif // ONNXC_TOOLS_ONNXC_TUNE_BUILD_H
