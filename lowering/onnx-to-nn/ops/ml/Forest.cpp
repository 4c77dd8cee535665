//===- Forest.cpp - Evaluates an ensemble of decision trees ---------------===//
//
// Features become integers in the floats' order, so that every test is one or a
// few steps of the form `next = step.children[key > step.threshold]`, with no
// branch to mispredict. A NaN is the greatest key; tests that want it least
// read a second copy of the features. Several trees are walked side by side to
// hide the loads' latency, and a leaf steps to itself until all have arrived.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/ml/Forest.h"

#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {
namespace {

constexpr int64_t kTreesAbreast = 8;
/// Samples that pass through the same trees while those are in the cache.
constexpr int64_t kSamplesPerItem = 32;
constexpr int64_t kMostTableEntries = 1 << 28;

/// The table of steps. Leaves come first, then one without votes, then splits.
/// A child is the offset of its row.
class Steps {
public:
  enum Column { Feature, Threshold, Low, High, Columns };

  Steps(const Forest &forest, Type element, int64_t features)
      : leaves(std::ssize(forest.leaves) + 1), element(element),
        features(features) {
    for (int64_t leaf = 0; leaf < leaves; ++leaf)
      table.append({0, 0, leaf * Columns, leaf * Columns});
    table.resize((leaves + forest.splits.size()) * Columns);
    for (auto [index, split] : llvm::enumerate(forest.splits))
      llvm::copy(rowFor(split), table.begin() + offsetOf(Forest::Link(index)));
  }

  int64_t offsetOf(Forest::Link link) const {
    return (link < 0 ? ~link : leaves + link) * Columns;
  }

  int64_t leaves;
  Ints table;
  bool wantsNanLeast = false;

private:
  using Row = std::array<int64_t, Columns>;

  int64_t add(const Row &row) {
    table.append(row.begin(), row.end());
    return std::ssize(table) - Columns;
  }

  /// A binary search among `keys`, which are sorted.
  Row search(int64_t feature, IntsRef keys, int64_t found, int64_t absent) {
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

  Row rowFor(const Forest::Split &split) {
    int64_t onTrue = offsetOf(split.onTrue), onFalse = offsetOf(split.onFalse);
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

  Type element;
  int64_t features;
};

/// The votes of each leaf, in rows of one width that are padded with weights
/// which change nothing. If `isDense`, a column stands for its target.
struct Votes {
  Votes(const Forest &forest, Fn combine, double neutral);

  int64_t width = 1;
  bool isDense;
  SmallVector<double> weights;
  Ints targets;
};

} // namespace

Votes::Votes(const Forest &forest, Fn combine, double neutral) {
  for (const Forest::Leaf &leaf : forest.leaves)
    width = std::max(width, std::ssize(leaf));
  isDense = forest.targets <= 2 * width;
  width = isDense ? forest.targets : width;
  int64_t size = (std::ssize(forest.leaves) + 1) * width;
  if (size > kMostTableEntries)
    fail(Problem::TooLarge, "the trees' leaves have too many weights");
  weights.assign(size, neutral);
  targets.assign(isDense ? 1 : size, 0);
  for (auto [row, leaf] : llvm::enumerate(forest.leaves))
    for (auto [column, vote] : llvm::enumerate(leaf)) {
      size_t at = row * width + (isDense ? vote.target : column);
      weights[at] = combine == Fn::Add   ? weights[at] + vote.weight
                    : combine == Fn::Min ? std::min(weights[at], vote.weight)
                                         : std::max(weights[at], vote.weight);
      if (!isDense)
        targets[at] = vote.target;
    }
}

/// Returns the number of features that the forest reads.
static int64_t validate(const Forest &forest) {
  auto require = [](int64_t value, int64_t begin, int64_t end, StringRef what) {
    if (value < begin || value >= end)
      fail(Problem::BadAttribute, "a tree's " + what + " is out of range");
  };
  require(forest.targets, 1, kMostTableEntries, "number of targets");
  std::vector<int64_t> parents(forest.splits.size()), orphans;
  auto requireLink = [&](Forest::Link link) {
    require(link, -std::ssize(forest.leaves), std::ssize(forest.splits),
            "node");
  };
  llvm::for_each(forest.roots, requireLink);
  int64_t features = 0;
  for (const Forest::Split &split : forest.splits) {
    require(split.feature, 0, kMostTableEntries, "feature");
    features = std::max(features, split.feature + 1);
    for (Forest::Link child : {split.onTrue, split.onFalse}) {
      requireLink(child);
      if (child >= 0)
        ++parents[child];
    }
  }
  for (const Forest::Leaf &leaf : forest.leaves)
    for (const Forest::Vote &vote : leaf)
      require(vote.target, 0, forest.targets, "target");

  // Kahn's algorithm: a walk would never leave a cycle.
  for (auto [index, count] : llvm::enumerate(parents))
    if (count == 0)
      orphans.push_back(int64_t(index));
  for (size_t done = 0; done < orphans.size(); ++done) {
    const Forest::Split &split = forest.splits[orphans[done]];
    for (Forest::Link child : {split.onTrue, split.onFalse})
      if (child >= 0 && --parents[child] == 0)
        orphans.push_back(child);
  }
  if (orphans.size() != forest.splits.size())
    fail(Problem::BadAttribute, "a tree has a cycle");
  return features;
}

/// The leaf that one sample's `keys` reach from each of `count` roots.
static kernel::Vals walk(Buffer keys, Buffer steps, int64_t leaves,
                         Buffer roots, int64_t count) {
  Code &code = keys.base.code();
  auto loadIndex = [&](Buffer table, const Arg &at) {
    return table.load(at).to(code.getIndexType(), /*isUnsigned=*/true);
  };
  SmallVector<Variable> places;
  for (int64_t tree = 0; tree < count; ++tree)
    places.emplace_back(loadIndex(roots, tree));
  auto anyAtSplit = [&] {
    Val last = places[0].get();
    for (const Variable &place : llvm::drop_begin(places))
      last = maximum(last, place.get());
    return last >= leaves * Steps::Columns;
  };
  code.loopWhile(anyAtSplit, [&] {
    for (const Variable &place : places) {
      Buffer step = steps.advance(place.get());
      Val isHigh = keys.load(loadIndex(step, int(Steps::Feature))) >
                   step.load(int(Steps::Threshold));
      place.set(loadIndex(step.advance(int(Steps::Low)), isHigh));
    }
  });
  return llvm::map_to_vector<4>(
      places, [](const Variable &place) { return place.get() >> 2; });
}

static Tensor keysOf(Tensor samples, int64_t features, bool alsoNanLeast) {
  samples.builder().requireLessEqual(features, samples.dim(1),
                                     "the trees' features and the input's");
  samples = sliceAxis(samples, 1, 0, features);
  Tensor keys = orderKeys(samples);
  return alsoNanLeast
             ? concat({keys, where(equal(samples, samples), keys, ~keys)}, 1)
             : keys;
}

Tensor evaluateForest(const Forest &forest, Tensor samples) {
  static_assert(Steps::Columns == 1 << 2);
  Builder &b = samples.builder();
  Type element = samples.elementType();
  int64_t features = validate(forest), trees = std::ssize(forest.roots);
  Fn combine = forest.aggregate == Forest::Min   ? Fn::Min
               : forest.aggregate == Forest::Max ? Fn::Max
                                                 : Fn::Add;
  double neutral = combine == Fn::Add   ? 0
                   : combine == Fn::Min ? kInfinity
                                        : -kInfinity;
  Steps steps(forest, element, features);
  Votes votes(forest, combine, neutral);
  int64_t abreast = std::clamp<int64_t>(trees, 1, kTreesAbreast),
          groups = llvm::divideCeilSigned(trees, abreast);
  Ints roots(groups * abreast, steps.offsetOf(-steps.leaves));
  llvm::transform(forest.roots, roots.begin(),
                  [&](Forest::Link root) { return steps.offsetOf(root); });

  Tensor keys = keysOf(samples, features, steps.wantsNanLeast);
  auto list = [&](IntsRef values) {
    return b.ints(values, std::ssize(values), keys.elementType());
  };
  Extent count = samples.dim(0);
  auto body = [&](RoutineScope &s) {
    Extent first = s.item * kSamplesPerItem,
           size = min(count - first, kSamplesPerItem);
    Buffer scores = s.outputs[0].advance(first * forest.targets);
    s.code.loop(size * forest.targets,
                [&](const Extent &i) { scores.store(i, neutral); });
    s.code.loop(groups, [&](const Extent &group) {
      s.code.loop(size, [&](const Extent &sample) {
        kernel::Vals leaves = walk(
            s.inputs[0].advance((first + sample) * keys.dim(1)), s.inputs[1],
            steps.leaves, s.inputs[2].advance(group * abreast), abreast);
        Buffer row = scores.advance(sample * forest.targets);
        s.code.loop(votes.width, [&](const Extent &column) {
          for (Val leaf : leaves) {
            Val at = leaf * votes.width + column;
            Arg target = votes.isDense ? Arg(column) : s.inputs[4].load(at);
            row.store(target, applyFn(combine, {row.load(target),
                                                s.inputs[3].load(at)}));
          }
        });
      });
    });
  };
  Tensor scores =
      routine(b,
              {keys, list(steps.table), list(roots),
               b.floats(votes.weights, std::ssize(votes.weights), element),
               list(votes.targets)},
              {tensorType({count, forest.targets}, element)},
              ceilDiv(count, kSamplesPerItem), body)[0];
  if (combine != Fn::Add)
    return where(equal(scores, neutral), 0, scores);
  return forest.aggregate == Forest::Average
             ? scores / std::max<int64_t>(trees, 1)
             : scores;
}

} // namespace onnxc::lowering
