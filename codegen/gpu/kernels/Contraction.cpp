//===- Contraction.cpp - Matrix products and dense convolution ------------===//
//
// A block computes one tile of the result:
//
//     sums = 0
//     for each step along the depth:
//       start to copy a later step's tiles of both operands to shared memory
//       sums += this step's tile of the input * its tile of the weights
//     take the sums through the epilogue
//
// A convolution is an implicit GEMM. Its left operand has a row for each pixel
// of the result, and is never stored: the copy gathers it from the image.
//
// Two kinds of configuration take a second launch. With `split`, several blocks
// share a tile's depth, and the second launch adds their sums in order before
// the epilogue. With `expands`, the first launch only expands the weights.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/Product.h"
#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Multipliers.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// The im2col matrix of one group of `op`: [pixels, taps * channels].
static Matrix im2col(const Elemental &tensors, ConvOp op, const Extent &group) {
  auto [buffer, strides] = tensors.locate(op.getInput());
  Shape input = shapeOf(op.getInput()), pixels = shapeOf(op.getType());
  pixels.pop_back();
  Shape window = toShape(op.getWindow());
  window.push_back(floorDiv(input.back(), int64_t(op.getGroups())));
  Shape spatial(ShapeRef(strides).drop_front().drop_back());

  // A row says where in the image its window starts.
  auto pixelPart = [=, first = strides.front()](const Extent &row) mutable {
    Shape index = delinearize(row, pixels), positions;
    for (auto [i, low] : llvm::enumerate(op.getLow()))
      positions.push_back(index[i + 1] * op.getStrides()[i] - low);
    return Matrix::Part{index[0] * first + dot(positions, spatial), positions};
  };
  // A column says how far into the window to go, and which channel to take.
  auto tapPart = [=, last = strides.back()](const Extent &column) mutable {
    Shape positions = delinearize(column, window);
    Extent channel = positions.pop_back_val();
    for (auto [position, dilation] : llvm::zip(positions, op.getDilations()))
      position *= dilation;
    return Matrix::Part{dot(positions, spatial) + channel * last, positions};
  };
  return {buffer.advance(group * window.back() * strides.back()),
          {product(pixels), pixelPart},
          {product(window), tapPart},
          Shape(ShapeRef(input).drop_front().drop_back())};
}

namespace {

PartialResults partialSums(KernelContext &context, Operation *op) {
  Shape shape = shapeOf(op->getResult(0));
  return {context.scratch(product(shape) * context.config.getSplit(),
                          elementTypeOf(op->getResult(0))),
          shape};
}

void addPartialSums(KernelContext &context, Operation *op) {
  PartialResults parts = partialSums(context, op);
  int64_t width = context.config.getWidth();
  Team team(context, floorDiv(product(parts.shape), width));
  Lanes lanes = Lanes::first(context.code, width, width);
  Shape index = delinearize(team.item.index * width + lanes.lane, parts.shape);
  Val sum = parts.load(0, index, lanes);
  for (int64_t part = 1; part < context.config.getSplit(); ++part)
    sum = sum + parts.load(part, index, lanes);
  context.finish(Result{index, sum, team.item.inRange}, lanes);
}

/// Where the [N, K] `weights` lie once they are expanded.
StridedBuffer expandedWeights(KernelContext &context, Value weights) {
  Shape shape = shapeOf(weights);
  return {context.scratch(product(shape), elementTypeOf(weights)),
          {shape.back(), 1}};
}

void expandWeights(KernelContext &context, Value weights) {
  Shape shape = shapeOf(weights);
  int64_t width = kChunkBytes / byteWidth(elementTypeOf(weights));
  Team team(context, floorDiv(product(shape), width));
  Lanes lanes = Lanes::first(context.code, width, width);
  Extent offset = team.item.index * width + lanes.lane;
  Val chunk = context.tensors->read(weights, delinearize(offset, shape), lanes);
  Buffer target = expandedWeights(context, weights).buffer;
  context.code.when(team.item.inRange,
                    [&] { lanes.store(target, offset, chunk); });
}

class ContractionGenerator {
public:
  ContractionGenerator(KernelContext &context, Operation *op)
      : context(context), config(context.config), op(op), product(op),
        layout(config, elementTypeOf(op->getOperand(0)),
               product.depth().range().max) {}

  void emit() {
    launch();
    std::unique_ptr<Multiplier> multiplier = Multiplier::create(context, op);
    Vals sums = mainLoop(*multiplier);
    // The sums take the place of the operands in shared memory.
    context.barrier();
    multiplier->store(sums, layout.sums);
    context.barrier();
    storeResults();
  }

private:
  void storeResults() {
    auto indexOf = [&](const Extent &i, const Extent &j) {
      return product.resultIndex(batch, i, j);
    };
    Type element = elementTypeOf(op->getResult(0));
    layout.sums.drain(
        context, {product.rows, product.columns, row, column, element, indexOf},
        [&](ArrayRef<Result> results, const Lanes &lanes) {
          if (config.getSplit() > 1)
            partialSums(context, op).store(part, results, lanes);
          else
            context.finish(results, lanes);
        });
  }

  void launch() {
    Shape grid = product.batch;
    grid.append({ceilDiv(product.rows, config.getRows()),
                 ceilDiv(product.columns, config.getColumns()),
                 config.getSplit()});
    context.launch(nn::product(grid), layout.threads);
    context.sharedBytes = layout.sharedBytes;
    batch = delinearize(context.block, grid);
    part = batch.pop_back_val();
    column = batch.pop_back_val() * config.getColumns();
    row = batch.pop_back_val() * config.getRows();
  }

  Matrix inputMatrix() const {
    auto conv = dyn_cast<ConvOp>(op);
    return conv ? im2col(*context.tensors, conv, batch[0])
                : Matrix::of(*context.tensors, op->getOperand(0), batch);
  }

  SharedTile inStage(const SharedTile &tile, const Extent &stage) const {
    return tile.at(stage * layout.stageBytes());
  }

  /// Null if the weights are not in memory, so that tiles must be computed.
  std::optional<TileCopier> weightsCopier() const {
    Value weights = op->getOperand(1);
    if (hasCompressedWeights(op) && !config.getExpands())
      return std::nullopt;
    StridedBuffer memory = config.getExpands()
                               ? expandedWeights(context, weights)
                               : context.tensors->locate(weights);
    return TileCopier(context, Matrix::of(memory, shapeOf(weights), batch),
                      layout.right, column);
  }

  Vals mainLoop(const Multiplier &multiplier) const {
    // The last part of a split may reach past the depth, where all is zero.
    Extent steps =
        ceilDiv(product.depth(), config.getDepth() * config.getSplit());
    auto depthAt = [&](const Extent &step) {
      return (part * steps + step) * config.getDepth();
    };
    TileCopier input(context, inputMatrix(), layout.left, row);
    std::optional<TileCopier> weights = weightsCopier();
    auto copyInput = [&](const Extent &step, const Extent &stage) {
      input.copy(depthAt(step), inStage(layout.left, stage));
    };
    auto copyWeights = [&](const Extent &step, const Extent &stage) {
      if (weights)
        return weights->copy(depthAt(step), inStage(layout.right, stage));
      computeTile(context, op->getOperand(1), {column, depthAt(step)},
                  product.columns, inStage(layout.right, stage));
    };
    auto copyBoth = [&](const Extent &step, const Extent &stage) {
      copyInput(step, stage);
      copyWeights(step, stage);
    };
    auto multiply = [&](const Extent &, const Extent &stage, ValsRef sums,
                        function_ref<void()> copyNext) {
      return multiplier.multiply(inStage(layout.left, stage),
                                 inStage(layout.right, stage), Vals(sums),
                                 copyNext);
    };

    Pipeline pipeline{context, steps};
    // Constant weights can be on their way while the previous kernel runs.
    bool prefetches =
        context.gpu.hasDependentLaunch() && !hasCompressedWeights(op) &&
        context.constants.contains(asStrided(op->getOperand(1))->base);
    if (prefetches)
      pipeline.prefetch(copyWeights);
    context.awaitPreviousKernel();
    return multiplier.finish(pipeline.run(
        multiplier.zeros(), prefetches ? Pipeline::Copy(copyInput) : copyBoth,
        copyBoth, multiply));
  }

  KernelContext &context;
  ConfigAttr config;
  Operation *op;
  Product product;
  ProductLayout layout;
  /// Where this block's tile starts, and its part of a split.
  Shape batch;
  Extent row, column, part;
};

} // namespace

void contraction(KernelContext &context, Operation *op) {
  if (context.config.getExpands() && !context.isSequel)
    return expandWeights(context, op->getOperand(1));
  if (context.config.getSplit() > 1 && context.isSequel)
    return addPartialSums(context, op);
  ContractionGenerator(context, op).emit();
}

} // namespace onnxc::gpu
