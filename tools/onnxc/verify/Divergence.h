//===- Divergence.h - Finds the first node with a wrong result --*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H
#define ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H

#include "tools/onnxc/verify/Reference.h"

namespace onnxc {

/// The error of a sum follows the size of its terms, not that of its result. So
/// the absolute tolerance is at least the relative one of the tensor's RMS.
std::optional<std::string>
differenceOfSums(const Data &actual, const Data &expected, Tolerance tolerance);

/// A tensor that is not the reference's, and in what way.
struct Difference {
  std::string tensor, text;
};

/// A node whose result differs although its operands do not.
struct WrongNode {
  std::string name, opType;
  Difference result;
};

struct Divergence {
  /// Empty if all agree.
  std::vector<Difference> outputs;
  /// On the way to the first of those. Saved IR has no nodes to search.
  std::optional<WrongNode> node;
};

/// `actual` are the outputs for `inputs` of the model that `options` give.
mlir::FailureOr<Divergence>
findDivergence(const Options &options, llvm::ArrayRef<Data> inputs,
               const Results &actual, const Reference &reference,
               Tolerance tolerance, mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H
