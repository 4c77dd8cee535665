//===- Quantize.h - Quantizes a model, and prepares for that ----*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZE_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZE_H

#include "lowering/onnx/QuantizeOptions.h"
#include "lowering/onnx/quantize/Profile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc {

/// The result is standard ONNX. With `int8IO`, the float inputs and outputs
/// become int8 as well.
std::unique_ptr<mlir::Pass> createQuantizePass(QuantizeOptions options,
                                               bool int8IO);

/// For `Profile::digests`, from the module as it was imported.
std::map<std::string, uint64_t, std::less<>> digestsOf(mlir::ModuleOp module);

// These change a simplified float model into one that measures. They do nothing
// to a faulty one, whose lowering says what is wrong.

/// Replaces the outputs by all tensors whose range any options could need, and
/// returns the name and the empty statistics of each.
std::vector<std::pair<std::string, Statistics>>
exposeActivations(mlir::ModuleOp module);

struct ProbedLayer {
  std::string node, opType;
  /// As in `QuantizeOptions::floatLayers`.
  size_t number;
};

/// Computes every layer both in float and quantized. A last input, of a bool
/// for each, says which result goes on. A last output has a row for each: the
/// sums of squares of the difference and of the float result, or zeros for a
/// layer in a subgraph. With no layers, neither is added.
std::vector<ProbedLayer> addProbes(mlir::ModuleOp module,
                                   const QuantizeOptions &options);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_QUANTIZE_H
