//===- Sweep.cpp - Applies every step of a tree to vectors of samples -----===//
//
// Each sample has a label that tells where in the tree it is, at first 0. A
// step is a *move*: it gives a new label to the samples that go high, and the
// others keep theirs. If parents move before their children, each label ends
// up naming a leaf:
//
//            a > 5                  label == 0 && a > 5  =>  label = 1
//           /     \                 label == 1 && b > 2  =>  label = 2
//       leaf 0    b > 2
//                /     \
//            leaf 1   leaf 2
//
// As in QuickScorer, that makes far more tests than a walk does, but a vector
// instruction makes each for many samples. To fit the most, labels are bytes,
// and keys are first replaced by their rank among their feature's thresholds.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/ml/Traversal.h"

#include <map>

namespace onnxc::lowering {
namespace {

/// Labels are the bytes below this one, which no sample has.
constexpr int64_t kNoLabel = 255;
/// Ranks are signed bytes. The least byte is left for a move that always holds.
constexpr int64_t kBelowAllRanks = -128, kLeastRank = -127, kMostRank = 127;
/// Bounds the work of planning a tree that is too large to pay.
constexpr size_t kMostStepsInTree = 4096;
/// By how many bytes a sample's ranks may exceed its keys.
constexpr int64_t kSpareScales = 256;
/// How many keys are ranked at once: with their ranks, they fill the registers.
constexpr int64_t kRankLanes = 64;

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

/// Relabels the samples that go high at the step at `place`. Without a place,
/// it relabels all that have the label `from`.
struct Move {
  std::optional<int64_t> place;
  int64_t from, to;
};

struct TreePlan {
  SmallVector<Move> moves;
  /// The number of the leaf that each label ends up naming.
  Ints leaves;
};

/// The steps below `root`, each after all its parents. Tests for equality or
/// membership give a step several. Nothing if there are too many.
std::optional<Ints> parentsFirst(const Steps &steps, int64_t root) {
  llvm::DenseMap<int64_t, int64_t> parents;
  Ints pending = {root}, order;
  auto pushChildren = [&](int64_t place) {
    pending.append({steps.at(place, Steps::High), steps.at(place, Steps::Low)});
  };
  while (!pending.empty()) {
    int64_t place = pending.pop_back_val();
    if (!steps.isLeaf(place) && parents[place]++ == 0)
      pushChildren(place);
    if (parents.size() > kMostStepsInTree)
      return std::nullopt;
  }
  for (pending = {root}; !pending.empty();) {
    int64_t place = pending.pop_back_val();
    if (!steps.isLeaf(place) && --parents[place] == 0) {
      order.push_back(place);
      pushChildren(place);
    }
  }
  return order;
}

/// Nothing if the tree is too large.
std::optional<TreePlan> planTree(const Steps &steps, int64_t root) {
  std::optional<Ints> order = parentsFirst(steps, root);
  if (!order)
    return std::nullopt;
  TreePlan plan;
  llvm::DenseMap<int64_t, int64_t> labels = {{root, 0}};
  Ints unused = llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(1, kNoLabel)));
  for (int64_t place : *order) {
    int64_t own = labels[place], high = steps.at(place, Steps::High);
    if (!labels.contains(high)) {
      if (unused.empty())
        return std::nullopt;
      labels[high] = unused.pop_back_val();
    }
    plan.moves.push_back({place, own, labels[high]});
    // The low child inherits the label, unless another parent gave it one.
    auto [low, inherits] = labels.try_emplace(steps.at(place, Steps::Low), own);
    if (!inherits) {
      plan.moves.push_back({std::nullopt, own, low->second});
      unused.push_back(own);
    }
  }
  for (auto [place, label] : labels)
    if (steps.isLeaf(place)) {
      plan.leaves.resize(std::max(std::ssize(plan.leaves), label + 1));
      plan.leaves[label] = place / Steps::Columns;
    }
  return plan;
}

/// The thresholds that keys are ranked among. A feature has one *scale*, or
/// more if it has more thresholds than a byte can count.
class Scales {
public:
  struct Scale {
    int64_t feature;
    Ints thresholds;
  };
  /// A key is above a threshold if its rank on `scale` is above `rank`.
  struct Mark {
    int64_t scale = 0, rank = kBelowAllRanks;
  };

  Scales(const Steps &steps, ArrayRef<TreePlan> trees) : steps(steps) {
    for (const TreePlan &tree : trees)
      for (const Move &move : tree.moves)
        if (move.place)
          marks.try_emplace(testAt(*move.place));
    for (auto &[test, mark] : marks) {
      auto [feature, threshold] = test;
      if (all.empty() || all.back().feature != feature ||
          all.back().thresholds.size() == kMostRank - kLeastRank)
        all.push_back({feature, {}});
      mark = {std::ssize(all) - 1,
              kLeastRank + std::ssize(all.back().thresholds)};
      all.back().thresholds.push_back(threshold);
    }
  }

  Mark markOf(const Move &move) const {
    return move.place ? marks.at(testAt(*move.place)) : Mark();
  }

  std::vector<Scale> all;

private:
  using Test = std::pair<int64_t, int64_t>;
  Test testAt(int64_t place) const {
    return {steps.at(place, Steps::Feature), steps.at(place, Steps::Threshold)};
  }

  const Steps &steps;
  std::map<Test, Mark> marks;
};

/// The fewest samples for which sweeping beats walking, by rough counts of
/// cycles. Work on vectors costs about the same for a block of any size.
int64_t breakEven(ArrayRef<TreePlan> trees, const Scales &scales,
                  int64_t keyBytes, int64_t vectorBytes) {
  constexpr double kMove = 1, kThreshold = 0.4, kKey = 2, kWalkLevel = 4;
  // With wider vectors, a block has too few to hide their latency.
  double vectors = double(kBlockSamples) / std::min(double(vectorBytes), 32.0);
  double perBlock = 0, savedPerSample = 0;
  for (const TreePlan &tree : trees) {
    auto moves = double(tree.moves.size());
    perBlock += kMove * moves * vectors;
    savedPerSample += kWalkLevel * std::log2(moves + 1);
  }
  for (const Scales::Scale &scale : scales.all) {
    perBlock +=
        kThreshold * double(std::ssize(scale.thresholds) * keyBytes) * vectors;
    savedPerSample -= kKey;
  }
  return savedPerSample < 1 ? INT64_MAX
                            : int64_t(std::ceil(perBlock / savedPerSample));
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

class Sweep : public Traversal {
public:
  Sweep(const Steps &steps, ArrayRef<TreePlan> trees, const Scales &scales,
        Tensor keys);
  void emit(const SampleBlock &block, Visit visit) const override;

private:
  enum Table { ScaleTable, Thresholds, MoveTable, FirstMoves, Leaves, Tables };
  enum ScaleColumn { Feature, FirstThreshold, Count, ScaleColumns };
  enum MoveColumn { Ranks, Rank, From, To, MoveColumns };

  void rankKeys(const SampleBlock &block) const;
  Val sweep(const SampleBlock &block, const Extent &tree) const;

  const Steps &steps;
  int64_t scaleCount, labelsPerTree = 0;
};

} // namespace

Sweep::Sweep(const Steps &steps, ArrayRef<TreePlan> trees, const Scales &scales,
             Tensor keys)
    : steps(steps), scaleCount(std::ssize(scales.all)) {
  std::array<Ints, Tables> lists;
  for (const Scales::Scale &scale : scales.all) {
    lists[ScaleTable].append({scale.feature, std::ssize(lists[Thresholds]),
                              std::ssize(scale.thresholds)});
    lists[Thresholds].append(scale.thresholds);
  }
  for (const TreePlan &tree : trees)
    labelsPerTree = std::max(labelsPerTree, std::ssize(tree.leaves));
  lists[FirstMoves] = {0};
  for (const TreePlan &tree : trees) {
    for (const Move &move : tree.moves) {
      auto [scale, rank] = scales.markOf(move);
      lists[MoveTable].append(
          {scale * kBlockSamples, rank, move.from, move.to});
    }
    lists[FirstMoves].push_back(std::ssize(lists[MoveTable]) / MoveColumns);
    lists[Leaves].append(tree.leaves);
    lists[Leaves].append(labelsPerTree - tree.leaves.size(), 0);
  }

  Builder &b = keys.builder();
  for (auto [table, list] : llvm::enumerate(lists))
    tables.push_back(
        b.ints(list, std::ssize(list),
               table == Thresholds ? keys.elementType() : b.getI32Type()));
  scratchBytes = scaleCount * kBlockSamples;
}

/// Fills the scratch memory with ranks, as [scale, sample]. Counting all the
/// thresholds below a vector of keys is faster than a binary search for each.
void Sweep::rankKeys(const SampleBlock &block) const {
  Code &code = block.keys.base.code();
  Type vector = kernel::withLanes(block.keys.element, kRankLanes);
  Buffer column = code.stack(kRankLanes, block.keys.element);
  column.store(0, code.get(0, vector));
  code.loop(ceilDiv(block.size, kRankLanes), [&](const Extent &part) {
    Extent first = part * kRankLanes;
    code.loop(scaleCount, [&](const Extent &index) {
      Buffer scale =
          block.tables[ScaleTable].advance(index * int(ScaleColumns));
      Buffer feature = block.keys.advance(loadIndex(scale, int(Feature))),
             thresholds = block.tables[Thresholds].advance(
                 loadIndex(scale, int(FirstThreshold)));
      code.loop(min(block.size - first, kRankLanes), [&](const Extent &i) {
        column.store(i, feature.load((first + i) * block.stride));
      });
      Val keys = column.load(0, kRankLanes);
      Val ranks = code.loop(
          code.name(loadIndex(scale, int(Count))), code.get(kLeastRank, vector),
          [&](const Extent &i, kernel::ValsRef below) {
            return kernel::Vals{below[0] + (keys > thresholds.load(i))};
          })[0];
      block.scratch.store(index * kBlockSamples + first, ranks);
    });
  });
}

/// The block's last labels in `tree`. Lanes past the block's end mean nothing.
Val Sweep::sweep(const SampleBlock &block, const Extent &tree) const {
  Code &code = block.keys.base.code();
  Val begin = loadIndex(block.tables[FirstMoves], tree),
      end = loadIndex(block.tables[FirstMoves], tree + 1);
  auto makeMove = [&](const Extent &i, kernel::ValsRef carried) {
    Buffer move =
        block.tables[MoveTable].advance((begin + i) * int(MoveColumns));
    auto byte = [&](int column) {
      return move.load(column).to(code.getI8Type());
    };
    Val labels = carried[0],
        ranks = block.scratch.load(loadIndex(move, int(Ranks)), kBlockSamples);
    // This way, only one comparison has to wait for the previous move.
    Val from = select(ranks > byte(Rank), byte(From), kNoLabel);
    return kernel::Vals{select(equal(labels, from), byte(To), labels)};
  };
  Val atRoot = code.get(0, kernel::withLanes(code.getI8Type(), kBlockSamples));
  return code.loop(code.name(end - begin), atRoot, makeMove)[0];
}

void Sweep::emit(const SampleBlock &block, Visit visit) const {
  Code &code = block.keys.base.code();
  Buffer labels = code.stack(steps.groupSize * kBlockSamples, code.getI8Type());
  rankKeys(block);
  code.loop(steps.groups, [&](const Extent &group) {
    Extent first = group * steps.groupSize;
    code.loop(steps.groupSize, [&](const Extent &tree) {
      labels.store(tree * kBlockSamples, sweep(block, first + tree));
    });
    Buffer named = block.tables[Leaves].advance(first * labelsPerTree);
    code.loop(block.size, [&](const Extent &sample) {
      kernel::Vals leaves;
      for (int64_t tree = 0; tree < steps.groupSize; ++tree) {
        Val label = loadIndex(labels, tree * kBlockSamples + sample);
        leaves.push_back(loadIndex(named, label + tree * labelsPerTree));
      }
      visit(sample, leaves);
    });
  });
}

std::unique_ptr<Traversal> sweepEachTree(const Steps &steps, Tensor keys,
                                         int64_t vectorBytes) {
  std::vector<TreePlan> trees;
  for (int64_t root : steps.roots) {
    std::optional<TreePlan> tree = planTree(steps, root);
    if (!tree)
      return nullptr;
    trees.push_back(std::move(*tree));
  }
  Scales scales(steps, trees);
  // Ranks are kept for the whole batch, so they must not dwarf the keys.
  int64_t keyBytes = byteWidth(keys.elementType());
  if (std::ssize(scales.all) > keys.dim(1).value() * keyBytes + kSpareScales)
    return nullptr;
  int64_t fewest = breakEven(trees, scales, keyBytes, vectorBytes);
  if (fewest > kBlockSamples * 3 / 4)
    return nullptr;
  auto sweep = std::make_unique<Sweep>(steps, trees, scales, keys);
  sweep->fewestSamples = fewest;
  return sweep;
}

} // namespace onnxc::lowering
