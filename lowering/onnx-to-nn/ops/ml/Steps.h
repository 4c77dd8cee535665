//===- Steps.h - A forest's tests as comparisons of integers ----*- C++ -*-===//
//
// `x[3] <= 0.5` is one step, and `x[3] == 2` is two: "above 1.99..?" and "above
// 2?". Features become keys, which are integers in the floats' order, so that
// every test is one or a few steps of the form
//
//     next = keys[step.feature] > step.threshold ? step.high : step.low
//
// A NaN is the greatest key. Tests that want it least read a second copy of the
// features, which follows the first.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_STEPS_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_STEPS_H

#include "lowering/onnx-to-nn/ops/ml/Forest.h"

namespace onnxc::lowering {

/// A table with a row for each leaf, then for a leaf without votes, then for
/// each step. A *place* is the offset of a row. A leaf steps to itself.
class Steps {
public:
  enum Column { Feature, Threshold, Low, High, Columns };

  /// `forest` must be valid, and read `features` features of type `element`.
  Steps(const Forest &forest, Type element, int64_t features);

  /// [samples, keys] for [samples, features].
  Tensor keysOf(Tensor samples) const;

  int64_t at(int64_t place, Column column) const {
    return table[place + column];
  }
  int64_t emptyLeaf() const { return firstStep - Columns; }
  bool isLeaf(int64_t place) const { return place < firstStep; }

  Ints table;
  int64_t firstStep;
  /// Each tree's first place. Trees are taken in `groups` of `groupSize`, and
  /// empty ones fill the last group.
  Ints roots;
  int64_t groups, groupSize;

private:
  using Row = std::array<int64_t, Columns>;

  int64_t placeOf(Forest::Link link) const;
  int64_t add(const Row &row);
  Row search(int64_t feature, IntsRef keys, int64_t found, int64_t absent);
  Row rowFor(const Forest::Split &split);

  Type element;
  int64_t features;
  bool wantsNanLeast = false;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_STEPS_H
