//===- Accuracy.h - What quantization costs, and where ----------*- C++ -*-===//
//
// An error is the L2 norm of the difference from the float model's result, over
// the norm of that result, with all samples taken together.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TOOLS_ONNXC_CALIBRATE_ACCURACY_H
#define ONNXC_TOOLS_ONNXC_CALIBRATE_ACCURACY_H

#include "lowering/onnx/quantize/Quantize.h"
#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc {

struct LayerAccuracy {
  ProbedLayer layer;
  /// Of the layer's own result, given exact inputs; unknown in a subgraph.
  std::optional<double> ownError;
  /// Of the worst output, if this layer alone is quantized.
  double outputError;
  /// Whether --max-error leaves it in float.
  bool isKept = false;
};

struct Accuracy {
  /// By the outputs' names.
  std::vector<std::pair<std::string, double>> outputs;
  /// Worst first.
  std::vector<LayerAccuracy> layers;
};

/// Runs `model`, which `compilation` gave, and the float model. Returns the
/// name and the error of the output in which they differ most.
mlir::FailureOr<std::pair<std::string, double>>
worstOutputError(Compilation &compilation, const LoadedModel &model,
                 const std::vector<Data> &inputs);

// These take a model that has just been imported, and run copies of it on
// `options.samples` on this machine's CPU.

mlir::FailureOr<Accuracy> measureAccuracy(Compilation &compilation,
                                          size_t threads);
/// Sets the layers that must stay in float for `options.maxError`, if any.
mlir::LogicalResult meetMaxError(Compilation &compilation);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_CALIBRATE_ACCURACY_H
