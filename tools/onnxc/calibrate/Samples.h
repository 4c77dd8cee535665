//===- Samples.h - A data set, as the inputs of many runs -------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_CALIBRATE_SAMPLES_H
#define ONNXC_TOOLS_ONNXC_CALIBRATE_SAMPLES_H

#include "mlir/IR/Location.h"
#include "tools/onnxc/tensors/Data.h"

namespace onnxc {

/// The inputs of one run, in the model's order.
using Sample = std::vector<Data>;

/// Files that are read together.
using Group = std::vector<std::string>;

/// Files are read one at a time. Each holds all of the model's inputs, for one
/// run or stacked for several; so does a folder of input_N.pb files, or of
/// files that are named after the inputs.
class Samples {
public:
  /// Each path is such a file, or a folder that is searched for them.
  static mlir::FailureOr<Samples> find(llvm::ArrayRef<std::string> paths,
                                       mlir::MLIRContext *context);

  /// `loc` is the sample's file.
  using Visitor = llvm::function_ref<mlir::LogicalResult(Sample sample,
                                                         mlir::Location loc)>;
  /// Visits the first `limit` samples. A terminal shows `activity` meanwhile,
  /// and how far it is.
  mlir::LogicalResult forEach(llvm::ArrayRef<onnxc_tensor_info> inputs,
                              llvm::StringRef activity, Visitor visit,
                              size_t limit = SIZE_MAX) const;

  std::vector<std::string> files() const;

private:
  explicit Samples(mlir::MLIRContext *context) : context(context) {}
  mlir::LogicalResult addFolder(const std::string &folder, int depth);

  mlir::MLIRContext *context;
  std::vector<Group> groups;
};

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_CALIBRATE_SAMPLES_H
