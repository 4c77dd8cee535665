//===- Forest.h - Evaluates an ensemble of decision trees -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_FOREST_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_FOREST_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

struct Forest {
  /// Both are in the order of TreeEnsemble's numbers for them.
  enum Test { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };
  enum Aggregate { Average, Sum, Min, Max };

  /// A split's position, or the complement of a leaf's.
  using Link = int64_t;
  struct Split {
    Test test;
    int64_t feature;
    /// The threshold, or the members.
    SmallVector<double, 1> values;
    bool nanPasses;
    Link onTrue, onFalse;
  };
  struct Vote {
    int64_t target;
    double weight;
  };
  using Leaf = SmallVector<Vote, 1>;

  std::vector<Split> splits;
  std::vector<Leaf> leaves;
  std::vector<Link> roots;
  int64_t targets = 0;
  Aggregate aggregate = Sum;
};

/// [samples, targets] from f32 or f64 [samples, features]. Fails for a forest
/// with a cycle, or with a link, feature or target that is out of range.
/// `vectorBytes` is the option of `lower-onnx-to-nn`.
Tensor evaluateForest(const Forest &forest, Tensor samples,
                      int64_t vectorBytes);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_FOREST_H
