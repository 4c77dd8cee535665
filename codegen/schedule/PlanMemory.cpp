//===- PlanMemory.cpp - Lets buffers share memory -------------------------===//

#include "codegen/schedule/HostBuilder.h"
#include "codegen/schedule/Overlaps.h"
#include "codegen/schedule/Passes.h"
#include "codegen/target/Gpu.h"
#include "codegen/target/Microcontroller.h"
#include "support/symbolic/Sample.h"

#include <array>
#include <cmath>
#include <map>
#include <set>

using namespace mlir;

namespace onnxc::schedule {
#define GEN_PASS_DEF_PLANMEMORY
#include "codegen/schedule/Passes.h.inc"

namespace {

using Lifetimes = SmallVector<Lifetime>;

/// A microcontroller has no cache lines to keep apart, and few bytes to spare.
int64_t alignmentFor(func::FuncOp host) {
  constexpr int64_t kVectorBytes = 16;
  if (Gpu::of(host))
    return Gpu::kLineBytes;
  return Microcontroller::of(host) ? kVectorBytes : kAlignment;
}

/// In the order in which they begin.
Lifetimes findLifetimes(func::FuncOp host) {
  // In post-order a loop comes after its body, so a use inside one lasts for
  // all of it. A branch is no loop, but the same treatment is safe there.
  DenseMap<Operation *, size_t> positions;
  host.walk(
      [&](Operation *op) { positions.try_emplace(op, positions.size()); });
  int64_t alignment = alignmentFor(host);
  Lifetimes lifetimes;
  host.walk([&](BufferOp op) {
    Lifetime lifetime{op, nn::roundUp(nn::max(op.getBytes(), 0), alignment),
                      positions[op], positions[op]};
    for (SmallVector<Value> aliases = {op}; !aliases.empty();)
      for (Operation *user : aliases.pop_back_val().getUsers()) {
        Operation *outermost = op->getBlock()->findAncestorOpInBlock(*user);
        if (positions[outermost] > lifetime.last) {
          lifetime.last = positions[outermost];
          lifetime.lastUser = outermost;
        }
        if (auto view = dyn_cast<ViewOp>(user))
          aliases.push_back(view);
      }
    lifetimes.push_back(lifetime);
  });
  return lifetimes;
}

template <typename Op, typename... Args>
void replaceWith(BufferOp op, Args... args) {
  OpBuilder builder(op);
  op.replaceAllUsesWith(
      Op::create(builder, op.getLoc(), op.getType(), args...).getResult());
  op.erase();
}

/// The number of pairs of buffers that are live together.
size_t countOverlaps(ArrayRef<Lifetime> buffers) {
  std::multiset<size_t> ends;
  size_t count = 0;
  for (const Lifetime &buffer : buffers) {
    ends.erase(ends.begin(), ends.lower_bound(buffer.first));
    count += ends.size();
    ends.insert(buffer.last);
  }
  return count;
}

/// Greedy by size: the largest buffer goes first, each at the lowest offset
/// that is free for its whole life. That is not optimal, but seldom far off.
int64_t packBySize(ArrayRef<Lifetime> buffers) {
  SmallVector<SmallVector<size_t>> overlapping(buffers.size());
  SmallVector<size_t> live;
  for (auto [i, buffer] : llvm::enumerate(buffers)) {
    llvm::erase_if(live,
                   [&](size_t j) { return buffers[j].last < buffer.first; });
    for (size_t j : live) {
      bool isLarger = buffer.bytes.value() > buffers[j].bytes.value();
      overlapping[isLarger ? j : i].push_back(isLarger ? i : j);
    }
    live.push_back(i);
  }
  auto order = llvm::to_vector(llvm::seq(buffers.size()));
  auto sizeOf = [&](size_t i) { return buffers[i].bytes.value(); };
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(-sizeOf(a), a) < std::pair(-sizeOf(b), b);
  });

  SmallVector<int64_t> offsets(buffers.size());
  int64_t total = 0;
  for (size_t i : order) {
    llvm::sort(overlapping[i],
               [&](size_t a, size_t b) { return offsets[a] < offsets[b]; });
    for (size_t other : overlapping[i]) {
      if (offsets[i] + sizeOf(i) <= offsets[other])
        break;
      offsets[i] = std::max(offsets[i], offsets[other] + sizeOf(other));
    }
    total = std::max(total, offsets[i] + sizeOf(i));
    replaceWith<WorkspaceOp>(buffers[i].op, Extent(offsets[i]));
  }
  return total;
}

/// Tells each launch how many bytes the buffers that are live then cover.
void noteLiveBytes(func::FuncOp host, ArrayRef<Lifetime> buffers,
                   ArrayRef<int64_t> offsets) {
  size_t position = 0;
  host.walk([&](Operation *op) {
    size_t now = position++;
    if (!isa<LaunchOp>(op))
      return;
    SmallVector<std::pair<int64_t, int64_t>> spans;
    for (auto [buffer, offset] : llvm::zip(buffers, offsets))
      if (buffer.first <= now && now <= buffer.last)
        spans.emplace_back(offset, offset + buffer.bytes.value());
    llvm::sort(spans);
    int64_t bytes = 0, covered = 0;
    for (auto [begin, end] : spans) {
      bytes += std::max(end, covered) - std::max(begin, covered);
      covered = std::max(covered, end);
    }
    op->setAttr(attrs::kLiveBytes, Builder(op).getI64IntegerAttr(bytes));
  });
}

/// Like `packBySize`, but results may overwrite their inputs.
int64_t packTightly(ArrayRef<Lifetime> buffers, func::FuncOp host) {
  SmallVector<int64_t> offsets = packWithOverlaps(buffers, alignmentFor(host));
  noteLiveBytes(host, buffers, offsets);
  int64_t total = 0;
  for (auto [buffer, offset] : llvm::zip(buffers, offsets)) {
    total = std::max(total, offset + buffer.bytes.value());
    replaceWith<WorkspaceOp>(buffer.op, Extent(offset));
  }
  return total;
}

/// Free slots, by their size and then their number.
using FreeSlots = std::set<std::pair<double, size_t>>;

/// The slot whose size is nearest to `bytes` as a ratio, if any is near.
FreeSlots::iterator findNearest(const FreeSlots &slots, double bytes) {
  constexpr double kMostMismatch = 16;
  auto best = slots.end();
  std::pair<double, size_t> least = {kMostMismatch, 0};
  auto consider = [&](FreeSlots::iterator slot) {
    auto [size, number] = *slot;
    std::pair mismatch(std::max(size / bytes, bytes / size), number);
    if (mismatch < least)
      std::tie(best, least) = std::pair(slot, mismatch);
  };
  auto larger = slots.lower_bound({bytes, 0});
  if (larger != slots.end())
    consider(larger);
  if (larger != slots.begin())
    consider(slots.lower_bound({std::prev(larger)->first, 0}));
  return best;
}

/// Gives each buffer a slot that is free at the time and of about its size.
/// `bytesOf` has those sizes at one scale.
SmallVector<size_t> assignSlotsBySize(ArrayRef<Lifetime> buffers,
                                      ArrayRef<double> bytesOf) {
  SmallVector<double> sizes;
  FreeSlots free;
  std::multimap<size_t, size_t> busyUntil;
  SmallVector<size_t> choices;
  for (auto [buffer, bytes] : llvm::zip(buffers, bytesOf)) {
    while (!busyUntil.empty() && busyUntil.begin()->first < buffer.first) {
      size_t slot = busyUntil.extract(busyUntil.begin()).mapped();
      free.emplace(sizes[slot], slot);
    }
    auto nearest = findNearest(free, bytes);
    size_t slot = nearest == free.end() ? sizes.size()
                                        : free.extract(nearest).value().second;
    sizes.resize(std::max(sizes.size(), slot + 1));
    sizes[slot] = std::max(sizes[slot], bytes);
    busyUntil.emplace(buffer.last, slot);
    choices.push_back(slot);
  }
  return choices;
}

/// Each slot is as large as its largest buffer.
double totalBytes(ArrayRef<size_t> slots, ArrayRef<double> bytesOf) {
  SmallVector<double> sizes(slots.size());
  for (auto [slot, bytes] : llvm::zip(slots, bytesOf))
    sizes[slot] = std::max(sizes[slot], bytes);
  return llvm::sum_of(sizes);
}

/// `bytes` where each symbol is as near to `scale` as its range allows. This is
/// at least 1, so that sizes have ratios.
double sizeAt(int64_t scale, const Extent &bytes) {
  nn::Shape symbols;
  bytes.collectSymbols(symbols);
  nn::Sample sample;
  for (const Extent &symbol : symbols)
    sample = sample.with(symbol, scale);
  return std::max(sample(bytes), 1.0);
}

/// Whether `4*n*n` bytes are near `1024*n` depends on `n`. So slots are
/// assigned once for each of several scales, from small extents to large. The
/// assignment that takes least memory over all of them, by the geometric mean,
/// is kept.
SmallVector<size_t> assignSlots(ArrayRef<Lifetime> buffers) {
  constexpr std::array<int64_t, 7> kScales = {1, 4, 16, 64, 256, 1024, 4096};
  SmallVector<SmallVector<double>> sizesByScale;
  for (int64_t scale : kScales)
    sizesByScale.push_back(
        llvm::map_to_vector(buffers, [&](const Lifetime &buffer) {
          return sizeAt(scale, buffer.bytes);
        }));
  SmallVector<size_t> best;
  double least = INFINITY;
  for (ArrayRef<double> suggesting : sizesByScale) {
    SmallVector<size_t> slots = assignSlotsBySize(buffers, suggesting);
    double cost = 0;
    for (ArrayRef<double> sizes : sizesByScale)
      cost += std::log(totalBytes(slots, sizes));
    if (best.empty() || cost < least)
      std::tie(best, least) = std::pair(slots, cost);
  }
  return best;
}

/// Lays the slots out from `start`, and returns their end.
Extent packInSlots(ArrayRef<Lifetime> buffers, Extent start) {
  SmallVector<size_t> slots = assignSlots(buffers);
  SmallVector<Extent> sizes, offsets;
  for (auto [buffer, slot] : llvm::zip(buffers, slots)) {
    sizes.resize(std::max(sizes.size(), slot + 1));
    sizes[slot] = nn::max(sizes[slot], buffer.bytes);
  }
  for (const Extent &size : sizes)
    offsets.push_back(std::exchange(start, start + size));
  for (auto [buffer, slot] : llvm::zip(buffers, slots))
    replaceWith<WorkspaceOp>(buffer.op, offsets[slot]);
  return start;
}

/// Lays out buffers of fixed sizes from offset 0, and returns their end.
Extent packFixed(ArrayRef<Lifetime> buffers, func::FuncOp host) {
  // Packing by size looks at each overlap, and packing tightly at each pair of
  // buffers. Where those are many, a quicker way has to do.
  constexpr size_t kMostOverlapsEach = 256, kMostTightBuffers = 2000;
  if (countOverlaps(buffers) > kMostOverlapsEach * buffers.size())
    return packInSlots(buffers, 0);
  if (Microcontroller::of(host) && buffers.size() <= kMostTightBuffers)
    return packTightly(buffers, host);
  return packBySize(buffers);
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    auto host = getOperation().lookupSymbol<func::FuncOp>("main");
    auto dims =
        host ? host->getAttrOfType<nn::ShapeAttr>(attrs::kDims) : nullptr;
    if (!dims)
      return;
    bool isSerial = Microcontroller::of(host).has_value();
    Lifetimes fixed, dynamic, late;
    for (Lifetime &buffer : findLifetimes(host)) {
      // A microcontroller's kernels run on one worker, however many there are.
      if (isSerial)
        buffer.bytes = substitute(buffer.bytes, workers(), 1);
      (buffer.bytes.isConstant()                         ? fixed
       : isKnownUpFront(buffer.bytes, dims.getExtents()) ? dynamic
                                                         : late)
          .push_back(buffer);
    }

    Extent total = packInSlots(dynamic, packFixed(fixed, host));
    host->setAttr(attrs::kWorkspace, nn::ExtentAttr::get(&getContext(), total));

    uint64_t firstSlot = 0;
    host.walk(
        [&](HeapOp op) { firstSlot = std::max(firstSlot, op.getSlot() + 1); });
    for (auto [buffer, slot] : llvm::zip(late, assignSlots(late)))
      replaceWith<HeapOp>(buffer.op, firstSlot + slot, buffer.op.getBytes(),
                          false);
  }
};

} // namespace
} // namespace onnxc::schedule
