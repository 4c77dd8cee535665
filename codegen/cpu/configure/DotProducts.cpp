//===- DotProducts.cpp - Products that are too thin for tiles -------------===//
//
// A matmul becomes a multiplication and a sum along the depth. That suits one
// with hardly any columns, or with too few rows to repay packing its weights at
// run time, such as a decoder's single query times its keys.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/microkernels/Microkernel.h"
#include "codegen/elemental/Product.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class DotProducts : public Algorithm {
public:
  DotProducts(const Workload &workload, Tensor rows, Tensor columns)
      : workload(workload), product(workload.op), rows(rows), columns(columns) {
  }

  SmallVector<ConfigAttr> candidates() const override {
    return {workload.configure({.algorithm = AlgorithmKind::DotProducts})};
  }

  double cost(ConfigAttr, const Sample &sample) const override {
    constexpr double kCyclesToAddLanes = 10;
    auto lanes =
        double(lanesOf(workload.target, byteWidth(rows.elementType())));
    return double(product.leastBatch()) * sample(product.rows) *
           sample(product.columns) *
           (sample(product.depth()) / lanes + kCyclesToAddLanes);
  }

  Tensor apply(ConfigAttr) const override {
    return sum(unsqueeze(rows, -2) * unsqueeze(columns, -3), -1);
  }

private:
  Workload workload;
  Product product;
  /// Both have the depth as their last axis.
  Tensor rows, columns;
};

} // namespace

std::unique_ptr<Algorithm> createDotProducts(const Workload &workload) {
  constexpr int64_t kThin = 2;
  auto op = dyn_cast<MatmulOp>(workload.op);
  if (!op || !workload.builder || workload.plain)
    return nullptr;
  Tensor rows = workload.builder->wrap(op.getInput()),
         weights = workload.builder->wrap(op.getWeights());
  bool hasFewColumns = provesLessEqual(weights.dim(-1), kThin);
  bool hasFewRows =
      provesLessEqual(rows.dim(-2), kThin) && !isKnownEarly(weights.value());
  if (!(hasFewColumns || hasFewRows) || !hasAdjacentLastAxis(rows))
    return nullptr;
  Tensor columns = moveAxis(weights, -1, -2);
  if (!hasFewColumns && !hasAdjacentLastAxis(columns))
    return nullptr;
  return std::make_unique<DotProducts>(workload, rows, columns);
}

} // namespace onnxc::cpu
