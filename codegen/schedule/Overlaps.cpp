//===- Overlaps.cpp - Results that overwrite their inputs -----------------===//
//
// Buffers are placed one by one, each where it widens the plan least. A result
// starts before the input that it overwrites, so the plan grows downwards too,
// and is shifted to offset 0 at the end. Being greedy, this depends on the
// order, so it tries a few.
//
//===----------------------------------------------------------------------===//

#include "codegen/schedule/Overlaps.h"

using namespace mlir;

namespace onnxc::schedule {
namespace {

/// The result that may overwrite a buffer, at the end of that one's life.
struct Successor {
  BufferOp result;
  int64_t lead = 0;
};

Value withoutViews(Value pointer) {
  while (auto view = pointer.getDefiningOp<ViewOp>())
    pointer = view.getBase();
  return pointer;
}

Successor successorOf(const Lifetime &buffer, SymbolTableCollection &symbols) {
  BufferOp input = buffer.op;
  auto launch = dyn_cast_if_present<LaunchOp>(buffer.lastUser);
  if (!launch || llvm::count(llvm::map_range(launch.getBuffers(), withoutViews),
                             input.getResult()) != 1)
    return {};
  auto kernel = symbols.lookupNearestSymbolFrom<func::FuncOp>(
      launch, launch.getCalleeAttr());
  IntegerAttr lead;
  BufferOp result;
  for (auto [i, pointer] : llvm::enumerate(launch.getBuffers())) {
    if (pointer == input)
      lead = kernel.getArgAttrOfType<IntegerAttr>(i, attrs::kLead);
    if (kernel.getArgAttr(i, attrs::kOverwrites))
      result = pointer.getDefiningOp<BufferOp>();
  }
  // Memory that a loop or a branch passes on may have held something before.
  auto isEarlier = [&](Operation *user) {
    return launch->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(
        launch);
  };
  if (!lead || !result || result->getBlock() != launch->getBlock() ||
      llvm::any_of(result->getUsers(), isEarlier))
    return {};
  return {result, lead.getInt()};
}

/// The offsets between `low` and `high`, which are excluded, cannot be taken.
struct Obstacle {
  int64_t low, high;
  std::optional<int64_t> exception = std::nullopt;

  bool blocks(int64_t offset) const {
    return low < offset && offset < high && offset != exception;
  }
};

class Packer {
public:
  Packer(ArrayRef<Lifetime> buffers, int64_t alignment) : buffers(buffers) {
    SymbolTableCollection symbols;
    for (const Lifetime &buffer : buffers) {
      Successor &next = successors.emplace_back(successorOf(buffer, symbols));
      next.lead = int64_t(llvm::alignTo(next.lead, alignment));
    }
  }

  struct Plan {
    SmallVector<int64_t> offsets;
    int64_t begin = 0, end = 0;
  };

  Plan pack(ArrayRef<size_t> order) const {
    Plan plan{SmallVector<int64_t>(buffers.size())};
    for (auto [count, i] : llvm::enumerate(order)) {
      SmallVector<Obstacle> obstacles;
      for (size_t other : order.take_front(count))
        if (buffers[other].first <= buffers[i].last &&
            buffers[i].first <= buffers[other].last)
          obstacles.push_back(obstacleFor(i, other, plan.offsets[other]));
      int64_t offset = plan.offsets[i] = bestPlace(sizeOf(i), obstacles, plan);
      plan.begin = std::min(plan.begin, offset);
      plan.end = std::max(plan.end, offset + sizeOf(i));
    }
    return plan;
  }

  int64_t sizeOf(size_t i) const { return buffers[i].bytes.value(); }

private:
  /// Where buffer `i` cannot go, because `other` is at `offset`.
  Obstacle obstacleFor(size_t i, size_t other, int64_t offset) const {
    Obstacle obstacle{offset - sizeOf(i), offset + sizeOf(other)};
    bool isResult = successors[other].result == buffers[i].op,
         isInput = successors[i].result == buffers[other].op;
    int64_t lead = successors[isResult ? other : i].lead;
    if ((isResult || isInput) && lead == 0)
      obstacle.exception = offset;
    else if (isResult)
      obstacle.low = std::max(obstacle.low, offset - lead);
    else if (isInput)
      obstacle.high = std::min(obstacle.high, offset + lead);
    return obstacle;
  }

  /// The best offset touches an obstacle or an end of the plan. Among equals
  /// the highest is taken, which leaves room for the next result to start
  /// earlier.
  static int64_t bestPlace(int64_t size, ArrayRef<Obstacle> obstacles,
                           const Plan &plan) {
    SmallVector<int64_t> places = {plan.begin, plan.end - size};
    for (const Obstacle &obstacle : obstacles)
      places.append({obstacle.low, obstacle.high,
                     obstacle.exception.value_or(obstacle.low)});
    llvm::erase_if(places, [&](int64_t offset) {
      return llvm::any_of(obstacles, [&](auto &o) { return o.blocks(offset); });
    });
    return *llvm::min_element(places, [&](int64_t a, int64_t b) {
      auto span = [&](int64_t offset) {
        return std::max(plan.end, offset + size) - std::min(plan.begin, offset);
      };
      return std::pair(span(a), -a) < std::pair(span(b), -b);
    });
  }

  ArrayRef<Lifetime> buffers;
  SmallVector<Successor> successors;
};

} // namespace

SmallVector<int64_t> packWithOverlaps(ArrayRef<Lifetime> buffers,
                                      int64_t alignment) {
  Packer packer(buffers, alignment);
  SmallVector<size_t> byTime = llvm::to_vector(llvm::seq(buffers.size()));
  // Among equal sizes, a `direction` of 1 takes the earlier buffer first.
  auto largestFirst = [&](int64_t direction) {
    SmallVector<size_t> order = byTime;
    llvm::sort(order, [&](size_t a, size_t b) {
      return std::pair(-packer.sizeOf(a), direction * int64_t(a)) <
             std::pair(-packer.sizeOf(b), direction * int64_t(b));
    });
    return order;
  };
  std::optional<Packer::Plan> best;
  for (const SmallVector<size_t> &order :
       {largestFirst(1), largestFirst(-1), byTime,
        SmallVector<size_t>(llvm::reverse(byTime))})
    if (Packer::Plan plan = packer.pack(order);
        !best || plan.end - plan.begin < best->end - best->begin)
      best = plan;
  for (int64_t &offset : best->offsets)
    offset -= best->begin;
  return best->offsets;
}

} // namespace onnxc::schedule
