//===- Forest.cpp - Evaluates an ensemble of decision trees ---------------===//
//
// The forest's tests become a table of steps (Steps.h). One routine then takes
// the samples in blocks: a traversal finds their leaves (Traversal.h), and the
// leaves' votes are combined into scores, tree after tree.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/ml/Forest.h"

#include "lowering/onnx-to-nn/ops/ml/Traversal.h"

namespace onnxc::lowering {
namespace {

/// The size of a block if each sample is walked alone: it only has to keep a
/// group of trees in the cache for a while.
constexpr int64_t kSmallBlockSamples = 32;
constexpr int64_t kMostTableEntries = 1 << 28;

/// The votes of each leaf, in rows of one width that are padded with weights
/// which change nothing. If `isDense`, a column stands for its target.
struct Votes {
  explicit Votes(const Forest &forest);

  /// These combine one sample's `scores` with the votes of `leaves`. The tables
  /// hold `weights` and `targets`.
  void castDense(Buffer scores, kernel::ValsRef leaves, Buffer weightTable,
                 int64_t lanes) const;
  void castSparse(Buffer scores, kernel::ValsRef leaves, Buffer weightTable,
                  Buffer targetTable) const;

  Fn combine;
  double neutral;
  int64_t width = 1;
  bool isDense;
  SmallVector<double> weights;
  Ints targets;
};

} // namespace

Votes::Votes(const Forest &forest)
    : combine(forest.aggregate == Forest::Min   ? Fn::Min
              : forest.aggregate == Forest::Max ? Fn::Max
                                                : Fn::Add),
      neutral(combine == Fn::Add   ? 0
              : combine == Fn::Min ? kInfinity
                                   : -kInfinity) {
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

void Votes::castDense(Buffer scores, kernel::ValsRef leaves, Buffer weightTable,
                      int64_t lanes) const {
  // Vectors of `lanes` columns, then ever narrower ones for the rest.
  for (int64_t done = 0; lanes > 0; lanes /= 2) {
    int64_t vectors = (width - done) / lanes;
    scores.base.code().loop(vectors, [&](const Extent &i) {
      Extent column = done + i * lanes;
      Val score = scores.load(column, lanes);
      for (Val leaf : leaves)
        score = kernel::apply(
            combine, {score, weightTable.load(leaf * width + column, lanes)},
            scores.element, scores.element);
      scores.store(column, score);
    });
    done += vectors * lanes;
  }
}

void Votes::castSparse(Buffer scores, kernel::ValsRef leaves,
                       Buffer weightTable, Buffer targetTable) const {
  scores.base.code().loop(width, [&](const Extent &column) {
    for (Val leaf : leaves) {
      Val at = leaf * width + column, target = loadIndex(targetTable, at);
      scores.store(target, applyFn(combine, {scores.load(target),
                                             weightTable.load(at)}));
    }
  });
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

/// The traversal for blocks of many samples, or null if `eachSample` will do.
static std::unique_ptr<Traversal> chooseForBatches(const Steps &steps,
                                                   Tensor keys,
                                                   const Traversal &eachSample,
                                                   int64_t vectorBytes) {
  int64_t mostSamples = keys.dim(0).range().max;
  if (vectorBytes == 0 || mostSamples == 1)
    return nullptr;
  std::unique_ptr<Traversal> chosen = sweepEachTree(steps, keys, vectorBytes);
  if (!chosen)
    chosen = walkEachTree(steps, eachSample);
  if (chosen && mostSamples < chosen->fewestSamples)
    return nullptr;
  return chosen;
}

/// [samples, targets]: the combined votes of the leaves that `samples` reach.
static Tensor collectVotes(const Steps &steps, const Votes &votes,
                           Tensor samples, int64_t targets,
                           int64_t vectorBytes) {
  Builder &b = samples.builder();
  Type element = samples.elementType();
  Tensor keys = steps.keysOf(samples);
  auto few = walkEachSample(steps, keys);
  auto many = chooseForBatches(steps, keys, *few, vectorBytes);
  int64_t blockSamples = many ? kBlockSamples : kSmallBlockSamples,
          scratchBytes = many ? many->scratchBytes : 0,
          lanes = std::clamp<int64_t>(vectorBytes / byteWidth(element), 1, 8);
  Extent count = samples.dim(0), blocks = ceilDiv(count, blockSamples);

  Tensors inputs = {
      keys, b.floats(votes.weights, std::ssize(votes.weights), element),
      b.ints(votes.targets, std::ssize(votes.targets), b.getI32Type())};
  size_t firstTable = inputs.size();
  inputs.append(few->tables);
  if (many)
    inputs.append(many->tables);
  SmallVector<Type> outputs = {tensorType({count, targets}, element)};
  if (scratchBytes)
    outputs.push_back(tensorType({blocks, scratchBytes}, b.getI8Type()));

  return routine(b, inputs, outputs, blocks, [&](RoutineScope &s) {
    Extent first = s.item * blockSamples;
    SampleBlock block{s.inputs[0].advance(first * keys.dim(1)),
                      keys.dim(1),
                      min(count - first, blockSamples),
                      ArrayRef(s.inputs).drop_front(firstTable),
                      {}};
    Buffer scores = s.outputs[0].advance(first * targets);
    s.code.loop(block.size * targets,
                [&](const Extent &i) { scores.store(i, votes.neutral); });
    auto vote = [&](const Extent &sample, kernel::ValsRef leaves) {
      Buffer own = scores.advance(sample * targets);
      if (votes.isDense)
        votes.castDense(own, leaves, s.inputs[1], lanes);
      else
        votes.castSparse(own, leaves, s.inputs[1], s.inputs[2]);
    };
    if (!many)
      return few->emit(block, vote);
    SampleBlock large = block;
    large.tables = block.tables.take_back(many->tables.size());
    if (scratchBytes)
      large.scratch = s.outputs[1].advance(s.item * scratchBytes);
    s.code.when(
        s.code.lessEqual(many->fewestSamples, block.size),
        [&] { many->emit(large, vote); }, [&] { few->emit(block, vote); });
  })[0];
}

Tensor evaluateForest(const Forest &forest, Tensor samples,
                      int64_t vectorBytes) {
  Steps steps(forest, samples.elementType(), validate(forest));
  Votes votes(forest);
  Tensor scores =
      collectVotes(steps, votes, samples, forest.targets, vectorBytes);
  if (votes.combine != Fn::Add)
    return where(equal(scores, votes.neutral), 0, scores);
  return forest.aggregate == Forest::Average
             ? scores / std::max<int64_t>(std::ssize(forest.roots), 1)
             : scores;
}

} // namespace onnxc::lowering
