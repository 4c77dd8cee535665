//===- Steps.cpp - A forest's tests as comparisons of integers ------------===//

#include "lowering/onnx-to-nn/ops/ml/Steps.h"

#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

/// As many places as a CPU can keep in its registers.
constexpr int64_t kMostTreesInGroup = 8;

Steps::Steps(const Forest &forest, Type element, int64_t features)
    : firstStep((std::ssize(forest.leaves) + 1) * Columns), element(element),
      features(features) {
  for (int64_t leaf = 0; leaf < firstStep; leaf += Columns)
    add({0, 0, leaf, leaf});
  table.resize(firstStep + forest.splits.size() * Columns);
  for (auto [index, split] : llvm::enumerate(forest.splits)) {
    Row row = rowFor(split); // This may move the table.
    llvm::copy(row, table.begin() + placeOf(Forest::Link(index)));
  }

  for (Forest::Link root : forest.roots)
    roots.push_back(placeOf(root));
  groupSize = std::clamp<int64_t>(std::ssize(roots), 1, kMostTreesInGroup);
  groups = llvm::divideCeilSigned(std::ssize(roots), groupSize);
  roots.resize(groups * groupSize, emptyLeaf());
}

int64_t Steps::placeOf(Forest::Link link) const {
  return link < 0 ? ~link * Columns : firstStep + link * Columns;
}

int64_t Steps::add(const Row &row) {
  table.append(row.begin(), row.end());
  return std::ssize(table) - Columns;
}

/// A binary search among `keys`, which are sorted.
Steps::Row Steps::search(int64_t feature, IntsRef keys, int64_t found,
                         int64_t absent) {
  if (keys.empty())
    return {feature, 0, absent, absent};
  size_t half = keys.size() / 2;
  if (half == 0)
    return {feature, keys[0] - 1, absent,
            add({feature, keys[0], found, absent})};
  return {feature, keys[half - 1],
          add(search(feature, keys.take_front(half), found, absent)),
          add(search(feature, keys.drop_front(half), found, absent))};
}

Steps::Row Steps::rowFor(const Forest::Split &split) {
  int64_t onTrue = placeOf(split.onTrue), onFalse = placeOf(split.onFalse);
  Ints keys;
  for (double value : split.values)
    if (!std::isnan(value))
      keys.push_back(orderKey(value, element));
  if (split.test >= Forest::Equal || keys.empty()) {
    bool isNegated = split.test == Forest::NotEqual;
    if (split.nanPasses && !isNegated)
      keys.push_back(orderKey(std::nan(""), element));
    llvm::sort(keys);
    return isNegated ? search(split.feature, keys, onFalse, onTrue)
                     : search(split.feature, keys, onTrue, onFalse);
  }
  bool lowPasses =
      split.test == Forest::LessEqual || split.test == Forest::Less;
  bool tieIsHigh =
      split.test == Forest::Less || split.test == Forest::GreaterEqual;
  bool nanIsLow = split.nanPasses == lowPasses;
  wantsNanLeast |= nanIsLow;
  return {split.feature + (nanIsLow ? features : 0), keys[0] - tieIsHigh,
          lowPasses ? onTrue : onFalse, lowPasses ? onFalse : onTrue};
}

Tensor Steps::keysOf(Tensor samples) const {
  samples.builder().requireLessEqual(features, samples.dim(1),
                                     "the trees' features and the input's");
  samples = sliceAxis(samples, 1, 0, features);
  Tensor keys = orderKeys(samples);
  return wantsNanLeast
             ? concat({keys, where(equal(samples, samples), keys, ~keys)}, 1)
             : keys;
}

} // namespace onnxc::lowering
