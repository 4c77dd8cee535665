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
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Multipliers.h"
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
    multiplier->store(sums, context.shared(0, elementTypeOf(op->getResult(0))),
                      layout.sums.pitch());
    context.barrier();
    layout.sums.finish(context, product, batch, row, column);
  }

private:
  void launch() {
    Shape grid = product.batch;
    grid.append({ceilDiv(product.rows, config.getRows()),
                 ceilDiv(product.columns, config.getColumns())});
    context.launch(nn::product(grid), layout.threads);
    context.sharedBytes = layout.sharedBytes;
    batch = delinearize(context.block, grid);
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

  Vals mainLoop(const Multiplier &multiplier) const {
    TileCopier input(context, inputMatrix(), layout.left, row);
    TileCopier weights(context,
                       Matrix::of(*context.tensors, op->getOperand(1), batch),
                       layout.right, column);
    auto copyInput = [&](const Extent &step, const Extent &stage) {
      input.copy(step * config.getDepth(), inStage(layout.left, stage));
    };
    auto copyWeights = [&](const Extent &step, const Extent &stage) {
      weights.copy(step * config.getDepth(), inStage(layout.right, stage));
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

    Pipeline pipeline{context, ceilDiv(product.depth(), config.getDepth())};
    // Constant weights can be on their way while the previous kernel runs.
    bool prefetches =
        context.gpu.hasDependentLaunch() &&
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
  /// Where this block's tile starts.
  Shape batch;
  Extent row, column;
};

} // namespace

void contraction(KernelContext &context, Operation *op) {
  ContractionGenerator(context, op).emit();
}

} // namespace onnxc::gpu
