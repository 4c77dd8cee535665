//===- Packing.cpp - Lays operands out for the tiles ----------------------===//

#include "codegen/cpu/configure/Packing.h"

#include "codegen/cpu/microkernels/Microkernel.h"
#include "codegen/elemental/Product.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

Factors factorsOf(const Workload &workload) {
  const Target &target = workload.target;
  Factors wide{workload.builder->wrap(workload.op->getOperand(0)),
               workload.builder->wrap(workload.op->getOperand(1))};
  Tensor x = beforeWidening(wide.input), weights = beforeWidening(wide.weights);
  if (workload.plain || !x || !weights)
    return wide;
  bool areBytes = wide.input.elementType().isInteger(32) &&
                  x.elementType().isInteger(8) &&
                  weights.elementType().isSignlessInteger(8);
  bool mayDotHalves = target.halvesPerDot == 2 ||
                      (!target.fallbacks.empty() && target.has("avx512vl"));
  bool areHalves = wide.input.elementType().isF32() &&
                   x.elementType().isBF16() && weights.elementType().isBF16() &&
                   mayDotHalves && isKnownEarly(weights.value());
  return areBytes || areHalves ? Factors{x, weights} : wide;
}

bool isPadded(ConvOp op) {
  Window window = windowOf(op);
  return llvm::any_of(llvm::concat<Extent>(window.low, window.high),
                      [](const Extent &amount) { return amount != 0; });
}

namespace {

using nn::Builder;

/// [..., K, N] as [..., ceil(N / panel), K, panel].
Tensor toPanels(Tensor weights, int64_t panel) {
  return moveAxis(cut(weights, -1, panel), -2, -3);
}

/// [..., K, N] as [..., ceil(K / group), N * group].
Tensor interleaveDepth(Tensor weights, int64_t group) {
  return mergeAxes(moveAxis(cut(weights, -2, group), -2, -1), -2, -1);
}

/// `x` padded with zeros, as a slice of an earlier such copy if there is one.
/// The phases of a transposed convolution all read the same image.
Tensor padOnce(Tensor x, ShapeRef low, ShapeRef high) {
  Builder &builder = x.builder();
  Operation *here = &*builder.getInsertionPoint();
  auto cutFrom = [&](PadOp earlier) {
    Tensor part = builder.wrap(earlier);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      Extent start = earlier.getLow()[axis] - low[axis],
             size = x.dim(axis) + low[axis] + high[axis];
      if (!provesLessEqual(0, start) ||
          !provesLessEqual(start + size, part.dim(axis)))
        return Tensor();
      part = sliceAxis(part, axis, start, size);
    }
    return part;
  };
  for (Operation *user : x.value().getUsers())
    if (auto earlier = dyn_cast<PadOp>(user);
        earlier && earlier.getInput() == x.value() &&
        builder.wrap(earlier.getFill()).splat() == 0 &&
        earlier->getBlock() == here->getBlock() &&
        earlier->isBeforeInBlock(here))
      if (Tensor part = cutFrom(earlier))
        return part;
  return pad(x, low, high);
}

class Packer {
public:
  Packer(const Workload &workload, Factors factors, ConfigAttr config)
      : workload(workload), builder(*workload.builder), x(factors.input),
        weights(factors.weights), config(config),
        group(config.getPacking().getGroup()) {}

  Tensor rewrite(MatmulOp op) {
    Shape shape = weights.shape();
    auto pack = [&](Tensor matrices) {
      return packMatrix(matrices, [](Tensor all) { return all; });
    };
    // Where the batch repeats a matrix, that is packed only once.
    Tensor panels = besideWeights(unbroadcast(weights), [&](Tensor distinct) {
      bool isWhole = distinct.dim(-2) == weights.dim(-2) &&
                     distinct.dim(-1) == weights.dim(-1);
      return isWhole ? pack(distinct) : Tensor();
    });
    if (!panels)
      panels = pack(weights);
    storeUnlessReadable(panels);
    if (group > 1)
      x = withAdjacentLastAxis(padToMultiple(x, -1, group));
    shape.pop_back_n(2);
    shape.append({panels.dim(-3), panels.dim(-2), panels.dim(-1)});
    return builder.wrap(MatmulOp::create(builder, op.getType(), x.value(),
                                         broadcastTo(panels, shape).value(),
                                         config.getPacking()));
  }

  Tensor rewrite(ConvOp op) {
    auto groups = int64_t(op.getGroups());
    auto groupsFirst = [&](Tensor matrix) {
      Extent columns = floorDiv(matrix.dim(1), groups);
      return moveAxis(splitAxis(matrix, 1, {groups, columns}), 1, 0);
    };
    Tensor panels = besideWeights(weights, [&](Tensor filters) {
      return packMatrix(mergeAxes(padToMultiple(filters, -2, group), 0, -2),
                        groupsFirst);
    });
    if (Tensor gate = takeGate(op))
      panels = panels * gate;
    storeUnlessReadable(panels);
    return builder.wrap(ConvOp::create(
        builder, op.getType(), paddedInput(op).value(), panels.value(),
        op.getWindow(), op.getStrides(), op.getDilations(),
        Shape(op.getWindow().size()), groups, config.getPacking()));
  }

private:
  /// `matrix` in panels, after `split` has put any batch axes in front.
  Tensor packMatrix(Tensor matrix, Arrange split) const {
    int64_t panel = config.getPacking().getPanel();
    if (group > 1) {
      Tensor panels = toInterleavedPanels(split(matrix), config.getPacking());
      markStored(panels.value());
      return panels;
    }
    auto arrange = [&](Tensor part) { return toPanels(split(part), panel); };
    return workload.plain ? arrange(matrix)
                          : arrangeCompressed(matrix, arrange);
  }

  /// Tiles can read panels through a view if its rows are adjacent elements,
  /// and either lie close together or are read only once.
  void storeUnlessReadable(Tensor panels) const {
    constexpr int64_t kCloseRows = 128;
    std::optional<Strided> strided = asStrided(panels.value(), isMarkedStored);
    bool isReadable =
        strided && hasAdjacentLastAxis(panels) &&
        (provesLessEqual(strided->strides.end()[-2], kCloseRows) ||
         provesLessEqual(Product(workload.op).rows, config.getRows()));
    if (!isReadable && !workload.plain &&
        !isMarkedRecomputed(sourceOfViews(panels.value())))
      markStored(panels.value());
  }

  /// The input with the padding that the windows reach, so that tiles need not
  /// test for borders.
  Tensor paddedInput(ConvOp op) const {
    Window window = windowOf(op);
    Shape low = aroundSpace(window.low), high = aroundSpace(window.high);
    if (group > 1) {
      Extent groups = int64_t(op.getGroups());
      Tensor byGroup = splitAxis(pad(x, low, high), -1,
                                 {groups, floorDiv(x.dim(-1), groups)});
      return withAdjacentLastAxis(
          mergeAxes(padToMultiple(byGroup, -1, group), -2, -1));
    }
    // A few channels are best left in their planes, and read from there.
    auto view = op.getInput().getDefiningOp<TransposeOp>();
    if (!view || !provesLess(x.dim(-1), lanesOf(workload.target, 4)))
      return isPadded(op) ? padOnce(x, low, high) : pad(x, low, high);
    Ints inverse = invertPermutationVector(view.getOrder());
    return transpose(pad(builder.wrap(view.getInput()),
                         applyPermutation(ShapeRef(low), inverse),
                         applyPermutation(ShapeRef(high), inverse)),
                     view.getOrder());
  }

  /// Squeeze-and-excite multiplies each channel by a gate before a 1x1
  /// convolution. Where the weights are far fewer than the inputs, this takes
  /// the gate off the input, and returns it to scale the weights instead. With
  /// padding that would be wrong: a gate that is NaN would reach the border.
  Tensor takeGate(ConvOp op) {
    Operation *gated = op.getInput().getDefiningOp();
    if (workload.plain || !isMap(gated, Fn::Mul) || !gated->hasOneUse() ||
        op.getGroups() != 1 || !weights.elementType().isF32() ||
        isCompressed(weights) || product(toShape(op.getWindow())) != 1 ||
        isPadded(op) || !provesLessEqual(weights.count() * 2, x.count()))
      return {};
    for (int side : {0, 1}) {
      Tensor gate = unbroadcast(builder.wrap(gated->getOperand(side)));
      if (gate.count() == gate.dim(-1) && gate.dim(-1) == weights.dim(-2)) {
        x = withAdjacentLastAxis(builder.wrap(gated->getOperand(1 - side)));
        return reshape(gate, {gate.count(), 1});
      }
    }
    return {};
  }

  const Workload &workload;
  Builder &builder;
  Tensor x, weights;
  ConfigAttr config;
  int64_t group;
};

} // namespace

Tensor toInterleavedPanels(Tensor matrices, PackingAttr packing) {
  return toPanels(interleaveDepth(matrices, packing.getGroup()),
                  packing.getPanel() * packing.getGroup());
}

Tensor packProduct(const Workload &workload, Factors factors,
                   ConfigAttr config) {
  Packer packer(workload, factors, config);
  if (auto conv = dyn_cast<ConvOp>(workload.op))
    return packer.rewrite(conv);
  return packer.rewrite(llvm::cast<MatmulOp>(workload.op));
}

} // namespace onnxc::cpu
