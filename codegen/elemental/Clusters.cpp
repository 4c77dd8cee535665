//===- Clusters.cpp - Loads whose lanes lie close together ----------------===//

#include "codegen/elemental/Clusters.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace onnxc::elemental {

/// More loads and shuffles than this cost as much as a gather.
constexpr int64_t kMostClusters = 4;

/// None if that is not known before the run.
static SmallVector<int64_t> activeLanes(const Lanes &lanes) {
  if (!lanes.mask)
    return llvm::to_vector(llvm::seq(lanes.count));
  SmallVector<int64_t> active;
  if (DenseElementsAttr mask;
      matchPattern(lanes.mask.value(), m_Constant(&mask)))
    for (auto [lane, isOn] : llvm::enumerate(mask.getValues<bool>()))
      if (isOn)
        active.push_back(int64_t(lane));
  return active;
}

/// Where the fewest runs of `width` begin that cover `sorted` and stay in it.
static SmallVector<int64_t> coverByRuns(ArrayRef<int64_t> sorted,
                                        int64_t width) {
  SmallVector<int64_t> starts;
  for (int64_t place : sorted)
    if (starts.empty() || place >= starts.back() + width)
      starts.push_back(std::min(place, sorted.back() - width + 1));
  return starts;
}

Val loadClusters(Buffer buffer, const Extent &offset, const Lanes &lanes) {
  Code &code = buffer.base.code();
  SmallVector<int64_t> active = activeLanes(lanes);
  if (active.empty())
    return {};
  // A lane that takes no part repeats the first that does.
  Extent origin = substitute(offset, lanes.lane, active.front());
  if (code.varies(origin))
    return {};
  SmallVector<int64_t> places(lanes.count);
  for (int64_t lane : active) {
    Extent distance = substitute(offset, lanes.lane, lane) - origin;
    if (!distance.isConstant())
      return {};
    places[lane] = distance.value();
  }

  SmallVector<int64_t> sorted = places;
  llvm::sort(sorted);
  auto span = uint64_t(sorted.back() - sorted.front() + 1);
  int64_t width = std::min(int64_t(llvm::bit_floor(span)), lanes.count);
  SmallVector<int64_t> starts = coverByRuns(sorted, width);
  if (width == 1 ||
      std::ssize(starts) > std::min(kMostClusters, lanes.count / 2))
    return {};

  Val result;
  for (int64_t start : starts) {
    Val run = buffer.load(origin + start, width);
    int64_t kept = result ? lanes.count : 0;
    SmallVector<int64_t> order;
    for (auto [lane, place] : llvm::enumerate(places)) {
      bool isInRun = place >= start && place < start + width;
      order.push_back(isInRun  ? kept + place - start
                      : result ? int64_t(lane)
                               : 0);
    }
    result = code.make<vector::ShuffleOp>((result ? result : run).value(),
                                          run.value(), order);
  }
  return result;
}

} // namespace onnxc::elemental
