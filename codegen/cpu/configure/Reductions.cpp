//===- Reductions.cpp - Configures reductions, softmax and norms ----------===//
//
// See kernels/Reduction.cpp and kernels/Rows.cpp. Their one choice is
// `columns`: the lanes of a vector, which may be several registers wide.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/microkernels/Microkernel.h"
#include "codegen/elemental/ReducedAxes.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class VectorWidths : public Algorithm {
public:
  /// Offers the powers of two from `widest` down to one register.
  VectorWidths(const Workload &workload, AlgorithmKind kind, int64_t lanes,
               int64_t widest)
      : workload(workload), kind(kind), lanes(lanes),
        widest(lanes == 1 ? 1 : widest),
        elements(product(shapeOf(workload.op->getOperand(0)))) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (int64_t width = widest; width >= std::min(lanes, widest); width /= 2)
      all.push_back(workload.configure({.algorithm = kind, .columns = width}));
    return all;
  }

  /// Each vector waits for the one before it, however many registers it has.
  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kLatency = 4;
    return sample(elements) *
           (1 / double(lanes) + kLatency / double(config.getColumns()));
  }

private:
  Workload workload;
  AlgorithmKind kind;
  int64_t lanes, widest;
  Extent elements;
};

int64_t lanesOfResult(const Workload &workload) {
  return lanesOf(workload.target,
                 byteWidth(elementTypeOf(workload.op->getResult(0))));
}

uint64_t longest(const Extent &length) {
  return std::clamp<int64_t>(length.range().max, 1, kUnbounded);
}

} // namespace

std::unique_ptr<Algorithm> createRowPasses(const Workload &workload) {
  if (!isa<SoftmaxOp, NormalizeOp>(workload.op))
    return nullptr;
  Extent length = shapeOf(workload.op->getOperand(0)).back();
  int64_t lanes = lanesOfResult(workload);
  // A tail costs as much as a whole vector, so the widest must leave none.
  bool fillsFour = !workload.isChained && length.isConstant() &&
                   length.value() % (4 * lanes) == 0;
  int64_t widest = std::min(lanes * (fillsFour ? 4 : 2),
                            int64_t(llvm::bit_ceil(longest(length))));
  return std::make_unique<VectorWidths>(workload, AlgorithmKind::Rows, lanes,
                                        widest);
}

std::unique_ptr<Algorithm> createReduction(const Workload &workload) {
  auto op = dyn_cast<ReduceOp>(workload.op);
  if (!op)
    return nullptr;
  int64_t lanes = lanesOfResult(workload);
  ReducedAxes axes(op);
  if (axes.keepsLastAxis())
    return std::make_unique<VectorWidths>(
        workload, AlgorithmKind::ReduceColumns, lanes, 4 * lanes);
  Extent length = axes.rowLength(axes.reduced);
  int64_t widest = std::min(lanes * (length.isConstant() ? 4 : 2),
                            int64_t(llvm::bit_floor(longest(length))));
  return std::make_unique<VectorWidths>(workload, AlgorithmKind::ReduceRows,
                                        lanes, widest);
}

} // namespace onnxc::cpu
