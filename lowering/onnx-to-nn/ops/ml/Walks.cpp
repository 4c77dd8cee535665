//===- Walks.cpp - Follows each sample's path from root to leaf -----------===//
//
// A step waits for three loads, one after another. So many walks are under way
// at once: those of one sample in several trees, or of many samples in one.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/ml/Traversal.h"

namespace onnxc::lowering {
namespace {

enum Table { StepTable, Roots };

/// A group of larger trees is far too much for the first-level cache.
constexpr int64_t kStepsInLargeTree = 512;
/// Fewer walks than this leave the CPU waiting for loads.
constexpr int64_t kFewestWalksInTree = 24;

/// Where the sample with `keys` goes from `place`.
Val takeStep(const SampleBlock &block, Buffer keys, Val place) {
  Buffer step = block.tables[StepTable].advance(place);
  Val isHigh = keys.load(loadIndex(step, int(Steps::Feature))) >
               step.load(int(Steps::Threshold));
  return loadIndex(step.advance(int(Steps::Low)), isHigh);
}

Val leafAt(Val place) {
  static_assert(Steps::Columns == 1 << 2);
  return place >> 2;
}

/// The trees of a group step side by side, until all have reached a leaf.
class EachSample : public Traversal {
public:
  EachSample(const Steps &steps, Tensor keys) : steps(steps) {
    for (IntsRef table : {IntsRef(steps.table), IntsRef(steps.roots)})
      tables.push_back(
          keys.builder().ints(table, std::ssize(table), keys.elementType()));
  }

  void emit(const SampleBlock &block, Visit visit) const override {
    Code &code = block.keys.base.code();
    code.loop(steps.groups, [&](const Extent &group) {
      code.loop(block.size, [&](const Extent &sample) {
        visit(sample, walk(block, group, sample));
      });
    });
  }

private:
  kernel::Vals walk(const SampleBlock &block, const Extent &group,
                    const Extent &sample) const {
    Buffer keys = block.keys.advance(sample * block.stride);
    SmallVector<Variable> places;
    for (int64_t tree = 0; tree < steps.groupSize; ++tree)
      places.emplace_back(
          loadIndex(block.tables[Roots], group * steps.groupSize + tree));
    auto anyAtStep = [&] {
      Val last = places[0].get();
      for (const Variable &place : llvm::drop_begin(places))
        last = maximum(last, place.get());
      return last >= steps.firstStep;
    };
    keys.base.code().loopWhile(anyAtStep, [&] {
      for (const Variable &place : places)
        place.set(takeStep(block, keys, place.get()));
    });
    return llvm::map_to_vector<4>(
        places, [](const Variable &place) { return leafAt(place.get()); });
  }

  const Steps &steps;
};

/// The samples that have not reached a leaf are on a list. Each pass takes them
/// one step further, and drops those that have arrived. So no sample waits
/// for one with a longer path, and the cache has to hold only one tree.
class EachTree : public Traversal {
public:
  EachTree(const Steps &steps, const Traversal &eachSample) : steps(steps) {
    tables = eachSample.tables;
    fewestSamples = kFewestWalksInTree;
  }

  void emit(const SampleBlock &block, Visit visit) const override {
    Code &code = block.keys.base.code();
    Buffer places =
        code.stack(steps.groupSize * kBlockSamples, code.getI32Type());
    code.loop(steps.groups, [&](const Extent &group) {
      code.loop(steps.groupSize, [&](const Extent &tree) {
        walk(block, block.tables[Roots].load(group * steps.groupSize + tree),
             places.advance(tree * kBlockSamples));
      });
      code.loop(block.size, [&](const Extent &sample) {
        kernel::Vals leaves;
        for (int64_t tree = 0; tree < steps.groupSize; ++tree)
          leaves.push_back(
              leafAt(loadIndex(places, tree * kBlockSamples + sample)));
        visit(sample, leaves);
      });
    });
  }

private:
  /// Takes every sample from `root` to its leaf, whose place it stores.
  void walk(const SampleBlock &block, Val root, Buffer places) const {
    Code &code = root.code();
    Buffer list = code.stack(kBlockSamples, code.getI32Type());
    code.loop(block.size, [&](const Extent &sample) {
      list.store(sample, sample);
      places.store(sample, root);
    });
    Variable length(code.eval(block.size));
    auto pass = [&] {
      Variable kept(code.eval(0));
      code.loopFrom(0, length.get(), kBlockSamples, [&](const Extent &i) {
        Val sample = loadIndex(list, i);
        Val place = takeStep(block, block.keys.advance(sample * block.stride),
                             loadIndex(places, sample));
        places.store(sample, place);
        list.store(kept.get(), sample);
        increment(kept, place >= steps.firstStep);
      });
      length.set(kept.get());
    };
    code.loopWhile([&] { return length.get() > 0; }, pass);
  }

  const Steps &steps;
};

} // namespace

std::unique_ptr<Traversal> walkEachSample(const Steps &steps, Tensor keys) {
  return std::make_unique<EachSample>(steps, keys);
}

std::unique_ptr<Traversal> walkEachTree(const Steps &steps,
                                        const Traversal &eachSample) {
  int64_t allSteps =
      (std::ssize(steps.table) - steps.firstStep) / Steps::Columns;
  if (allSteps <= kStepsInLargeTree * std::ssize(steps.roots))
    return nullptr;
  return std::make_unique<EachTree>(steps, eachSample);
}

} // namespace onnxc::lowering
