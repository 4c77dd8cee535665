//===- OrderKernels.cpp - Orders kernels to keep the peak of memory low ---===//
//
// Greedy list scheduling: of the kernels that are ready, the one that adds
// least to live memory goes next. That can walk into a corner, so the model's
// own order stays unless the new one is better. With dynamic extents, it must
// be better at the top of their ranges and no worse at the bottom.
//
//===----------------------------------------------------------------------===//

#include "codegen/schedule/Aliases.h"
#include "codegen/schedule/Passes.h"
#include "support/symbolic/Sample.h"

using namespace mlir;

namespace onnxc::schedule {
#define GEN_PASS_DEF_ORDERKERNELS
#include "codegen/schedule/Passes.h.inc"

namespace {

/// Looking at no more ready kernels than this keeps the time linear.
constexpr size_t kMostCandidates = 32;

/// Gives a number for a size that may depend on symbols.
using Measure = double (*)(const nn::Extent &);
double atLargest(const nn::Extent &bytes) { return nn::Sample()(bytes); }
double atSmallest(const nn::Extent &bytes) {
  return nn::Sample().withSmallest(bytes)(bytes);
}

/// Follows the bytes that are live as the ops of one run are done.
class LiveMemory {
public:
  LiveMemory(ArrayRef<Operation *> run, Measure measure) {
    for (Operation *op : run) {
      for (Value result : op->getResults())
        if (isa<DispatchOp, nn::EmptyOp>(op) && ownerOf(result) == result)
          buffers[result].bytes = measure(nn::byteSize(result.getType()));
      for (Value result : op->getResults())
        buffers[ownerOf(result)].usesLeft += result.getNumUses();
    }
  }

  /// How much more is live after `op` than before.
  double growth(Operation *op) const {
    double bytes = allocatedBy(op);
    llvm::SmallDenseMap<Value, size_t> uses;
    for (Value operand : op->getOperands())
      if (Use buffer = buffers.lookup(ownerOf(operand));
          ++uses[ownerOf(operand)] == buffer.usesLeft)
        bytes -= buffer.bytes;
    return bytes;
  }

  void add(Operation *op) {
    peak = std::max(peak, live + allocatedBy(op));
    live += growth(op);
    for (Value operand : op->getOperands())
      --buffers[ownerOf(operand)].usesLeft;
  }

  double peak = 0;

private:
  double allocatedBy(Operation *op) const {
    double bytes = 0;
    for (Value result : op->getResults())
      bytes += buffers.lookup(result).bytes;
    return bytes;
  }

  struct Use {
    double bytes = 0;
    size_t usesLeft = 0;
  };
  DenseMap<Value, Use> buffers;
  double live = 0;
};

SmallVector<Operation *> orderGreedily(ArrayRef<Operation *> run) {
  LiveMemory memory(run, atLargest);
  DenseMap<Operation *, size_t> waiting;
  for (Operation *op : run)
    waiting.try_emplace(op, 0);
  for (Operation *op : run)
    for (Operation *user : op->getUsers())
      if (waiting.contains(user))
        ++waiting[user];
  SmallVector<Operation *> order, ready;
  for (Operation *op : llvm::reverse(run))
    if (!waiting[op])
      ready.push_back(op);

  while (!ready.empty()) {
    // Among equals the latest wins, whose inputs are still in the cache.
    auto best = std::min_element(ready.rbegin(),
                                 ready.rbegin() +
                                     std::min(ready.size(), kMostCandidates),
                                 [&](Operation *a, Operation *b) {
                                   return memory.growth(a) < memory.growth(b);
                                 });
    Operation *op = order.emplace_back(*best);
    ready.erase(std::next(best).base());
    memory.add(op);
    for (Operation *user : op->getUsers())
      if (waiting.contains(user) && --waiting[user] == 0)
        ready.push_back(user);
  }
  return order;
}

double peakOf(ArrayRef<Operation *> order, Measure measure) {
  LiveMemory memory(order, measure);
  for (Operation *op : order)
    memory.add(op);
  return memory.peak;
}

/// `run` are the ops right before `end`.
void reorder(ArrayRef<Operation *> run, Operation *end) {
  SmallVector<Operation *> order = orderGreedily(run);
  if (peakOf(order, atLargest) < peakOf(run, atLargest) &&
      peakOf(order, atSmallest) <= peakOf(run, atSmallest))
    for (Operation *op : order)
      op->moveBefore(end);
}

struct OrderKernels : impl::OrderKernelsBase<OrderKernels> {
  void runOnOperation() override {
    auto model = getOperation().lookupSymbol<func::FuncOp>("main");
    if (!model)
      return;
    // Nothing may cross a check, nor an op that binds a symbol. A read that
    // crossed an update could keep that from being done in place.
    model.walk([](Block *block) {
      SmallVector<Operation *> run;
      for (Operation &op : *block) {
        if (wouldOpBeTriviallyDead(&op) && !isUpdate(&op))
          run.push_back(&op);
        else
          reorder(std::exchange(run, {}), &op);
      }
    });
  }
};

} // namespace
} // namespace onnxc::schedule
