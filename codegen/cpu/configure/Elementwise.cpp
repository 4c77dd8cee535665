//===- Elementwise.cpp - Configures kernels without an anchor -------------===//
//
// The candidates are the loop nests of kernels/Elementwise.h. A scatter has
// only one.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Elementwise.h"

#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/schedule/Dispatch.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Whether `result` is no more than a table's entry for each byte in memory.
bool isLookup(Value result) {
  auto gather = result.getDefiningOp<GatherOp>();
  if (!gather || gather.getAxes() != ArrayRef<int64_t>{-1} ||
      gather.getInput().getDefiningOp())
    return false;
  Value index = gather.getIndices()[0];
  while (auto map = index.getDefiningOp<MapOp>()) {
    if (map.getInputs().size() != 1)
      return false;
    index = map.getInputs()[0];
  }
  return isa<BlockArgument>(index) && elementTypeOf(index).isInteger(8);
}

/// Whether `op` is a gather, a scatter or a division of vectors: those take
/// their lanes one by one.
bool takesLanesSingly(Operation *op) {
  if (auto load = dyn_cast<kernel::LoadOp>(op))
    return isa<VectorType>(load.getOffset().getType());
  if (auto store = dyn_cast<kernel::StoreOp>(op))
    return isa<VectorType>(store.getOffset().getType());
  return isa<arith::DivUIOp>(op) && isa<VectorType>(op->getResult(0).getType());
}

class Elementwise : public Algorithm {
public:
  Elementwise(const Workload &workload, KernelOp kernel)
      : workload(workload), kernel(kernel), result(coveredBy(kernel)),
        shape(shapeOf(result)),
        lanes(lanesOf(workload.target, byteWidth(elementTypeOf(result)))) {}

  SmallVector<ConfigAttr> candidates() const override {
    if (isa<ScatterOp>(workload.op))
      return {at(AlgorithmKind::Scatter, 0)};
    if (result.getDefiningOp<ConcatOp>())
      return alongRows(AlgorithmKind::Concat);
    SmallVector<ConfigAttr> all;
    if (isLookup(result))
      all.push_back(at(AlgorithmKind::Lookup, 0));
    bool mayRearrange =
        shape.size() >= 2 && lanes > 1 && !elementTypeOf(result).isInteger(1);
    if (mayRearrange && hasSegments())
      all.push_back(at(AlgorithmKind::Segments, 0));
    all.append(alongRows(AlgorithmKind::Elementwise));
    if (mayRearrange)
      all.append(transpositions());
    return all;
  }

  /// All candidates do the same arithmetic, so this counts only the cycles lost
  /// to lanes that are taken singly. It writes the kernel to find those.
  double cost(ConfigAttr config, const Sample &sample) const override {
    schedule::FunctionBuilder trial(kernel, "trial");
    Code &code = trial.code;
    Elemental tensors(code, kernel, trial.pointers);
    KernelContext context{code, tensors, workload.target, {}, {}, 1};
    Work work = describeKernel(context, kernel, config);
    work.emitItem(code.name(trial.addIndex(), work.items));
    // A tail repeats the body of its loop, so only the worst block counts.
    int64_t most = 0;
    trial.function.op->walk([&](Block *block) {
      most = std::max<int64_t>(
          most,
          llvm::count_if(llvm::make_pointer_range(*block), takesLanesSingly));
    });
    trial.function.op.erase();
    // A square takes all its lanes even if its axis turns out to be short, as a
    // batch mostly does.
    if (config.getAlgorithm() == AlgorithmKind::Transpose &&
        config.getAxis() == 0 && shape.size() > 2 && !shape[0].isConstant())
      most *= lanes;
    return double(most) * sample(product(shape));
  }

private:
  ConfigAttr at(AlgorithmKind algorithm, size_t axis) const {
    return workload.configure({.algorithm = algorithm, .axis = int64_t(axis)});
  }

  /// Rows made of the axes from some axis on, longest first.
  SmallVector<ConfigAttr> alongRows(AlgorithmKind algorithm) const {
    // Shorter rows waste more lanes than any gather costs.
    int64_t shortest = lanes == 1 ? 2 : 3;
    SmallVector<ConfigAttr> all = {at(algorithm, 0)};
    for (size_t axis = 1; axis < shape.size(); ++axis)
      if (shape[axis - 1] != 1 &&
          !provesLess(product(ShapeRef(shape).drop_front(axis)), shortest))
        all.push_back(at(algorithm, axis));
    // Scalars gain nothing from long rows, and would divide to find an index.
    if (lanes == 1)
      return {all.back()};
    return all;
  }

  bool hasSegments() const {
    int64_t length = shape.back().constant().value_or(0), width = 2 * lanes;
    return length >= width && length <= width * kVectorsPerItem &&
           segmentBounds(result).size() > 2;
  }

  /// Loop nests that read along another axis than they write.
  SmallVector<ConfigAttr> transpositions() const {
    constexpr int64_t kShortestEdge = 6;
    SmallVector<ConfigAttr> all;
    for (size_t axis : llvm::reverse(llvm::seq(shape.size() - 1))) {
      if (provesLess(shape[axis], kShortestEdge))
        continue;
      Extent rest = product(ShapeRef(shape).drop_front(axis + 1));
      if ((rest == 2 || rest == 3 || rest == 4) && insertsOf(kernel).empty())
        all.push_back(at(AlgorithmKind::Interleave, axis));
      else if (!provesLess(shape.back(), kShortestEdge))
        all.push_back(at(AlgorithmKind::Transpose, axis));
    }
    return all;
  }

  Workload workload;
  KernelOp kernel;
  Value result;
  Shape shape;
  int64_t lanes;
};

} // namespace

std::unique_ptr<Algorithm> createElementwise(const Workload &workload) {
  Operation *op = workload.op;
  auto kernel = dyn_cast<KernelOp>(isa<ScatterOp>(op) ? op->getParentOp() : op);
  return kernel ? std::make_unique<Elementwise>(workload, kernel) : nullptr;
}

} // namespace onnxc::cpu
