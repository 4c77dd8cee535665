//===- Elementwise.cpp - Configures kernels without an anchor -------------===//
//
// See kernels/Elementwise.cpp. Neighbouring threads usually store neighbouring
// vectors. In a transposition that scatters their loads, so another candidate
// lines the threads up along the axis that is contiguous in the input.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

/// Where in an input an element is read, and how large that input can be.
struct Source {
  Extent offset;
  double bytes = 0;
};

/// The largest input that maps and views lead to from `index` of `tensor`.
Source largestSource(Value tensor, ShapeRef index, DenseSet<Value> &seen) {
  Operation *op = tensor.getDefiningOp();
  if (!seen.insert(tensor).second)
    return {};
  if (!op)
    return {linearize(index, shapeOf(tensor)),
            Sample()(byteSize(tensor.getType()))};
  if (isView(op))
    return largestSource(op->getOperand(0), indexIntoInput(op, index), seen);
  Source largest;
  if (isa<MapOp>(op))
    for (Value operand : op->getOperands())
      if (Source source = largestSource(operand, index, seen);
          source.bytes > largest.bytes)
        largest = source;
  return largest;
}

Extent elementsAfter(ShapeRef shape, int64_t axis) {
  return product(shape.drop_front(axis + 1));
}

/// An axis of `result`, other than the last, along which its largest input is
/// contiguous; or else -1. The cache absorbs a transposition with a short side.
int64_t findTransposedAxis(Value result) {
  constexpr int64_t kShortestSide = 8;
  Shape shape = shapeOf(result);
  auto offsetOf = [&](ShapeRef index) {
    DenseSet<Value> seen;
    return largestSource(result, index, seen).offset;
  };
  for (int64_t axis = 0; axis + 1 < std::ssize(shape); ++axis) {
    Shape origin(shape.size()), next = origin;
    next[axis] = 1;
    if (shape[axis].range().max >= kShortestSide &&
        elementsAfter(shape, axis).range().max >= kShortestSide &&
        offsetOf(next) - offsetOf(origin) == 1)
      return axis;
  }
  return -1;
}

class Elementwise : public Algorithm {
public:
  Elementwise(const Workload &workload, Value result)
      : workload(workload), shape(shapeOf(result)),
        transposedAxis(findTransposedAxis(result)) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all = {configure(-1)};
    if (transposedAxis >= 0)
      all.push_back(configure(transposedAxis));
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    auto vectorBytes = double(workload.bytesOf(config.getWidth())),
         elementBytes = double(workload.bytesOf(1));
    // The adjacent bytes that a warp reads and writes.
    double readRun = Gpu::kLineBytes, writeRun = Gpu::kLineBytes;
    if (config.getThreadAxis() >= 0) {
      readRun = elementBytes * sizeAt(sample, shape[transposedAxis]);
      writeRun = vectorBytes;
    } else if (transposedAxis >= 0) {
      readRun = elementBytes;
    }
    int64_t threads = Team::threadsInBlock(config);
    double blockBytes = double(threads) * vectorBytes;
    double blocks =
        std::ceil(sizeAt(sample, product(shape)) * elementBytes / blockBytes);
    double penalty = uncoalescedPenalty(readRun) + uncoalescedPenalty(writeRun);
    return Grid(workload.gpu, blocks, threads)
        .cycles(blockBytes * penalty / double(workload.gpu.loadRate),
                kLoadLatency);
  }

private:
  /// A vector runs along the axes behind `threadAxis`.
  ConfigAttr configure(int64_t threadAxis) const {
    return workload.configure(
        {.algorithm = AlgorithmKind::Elementwise,
         .threadAxis = threadAxis,
         .width = workload.widthFor(elementsAfter(shape, threadAxis))});
  }

  const Workload &workload;
  Shape shape;
  int64_t transposedAxis;
};

/// A routine brings its own loops, so there is nothing to choose or estimate.
class Routine : public Algorithm {
public:
  explicit Routine(const Workload &workload) : workload(workload) {}

  SmallVector<ConfigAttr> candidates() const override {
    return {workload.configure({.algorithm = AlgorithmKind::Routine})};
  }
  double cost(ConfigAttr, const Sample &) const override { return 0; }

private:
  const Workload &workload;
};

} // namespace

std::unique_ptr<Algorithm> createElementwise(const Workload &workload) {
  auto kernel = dyn_cast<KernelOp>(workload.op);
  if (!kernel)
    return nullptr;
  return std::make_unique<Elementwise>(workload, coveredBy(kernel));
}

std::unique_ptr<Algorithm> createRoutine(const Workload &workload) {
  return isa<RoutineOp>(workload.op) ? std::make_unique<Routine>(workload)
                                     : nullptr;
}

} // namespace onnxc::gpu
