//===- Contraction.cpp - Matrix products and dense convolution ------------===//
//
// A block gives one tile of the result. A convolution is a product whose left
// operand is never stored: its rows are gathered on the way to shared memory.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Contraction.h"

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Multipliers.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// The windows of one group of `op`, a row for each pixel of the result.
static Matrix windowsOf(const Elemental &tensors, ConvOp op,
                        const Extent &group) {
  auto [buffer, strides] = tensors.locate(op.getInput());
  Shape input = shapeOf(op.getInput()), pixels = shapeOf(op.getType());
  pixels.pop_back();
  Shape window = toShape(op.getWindow());
  window.push_back(floorDiv(input.back(), int64_t(op.getGroups())));
  Shape spatial(ShapeRef(strides).drop_front().drop_back());

  auto pixelPart = [=, first = strides.front()](const Extent &row) mutable {
    Shape index = delinearize(row, pixels), positions;
    for (auto [i, low] : llvm::enumerate(op.getLow()))
      positions.push_back(index[i + 1] * op.getStrides()[i] - low);
    return Matrix::Part{index[0] * first + dot(positions, spatial), positions};
  };
  auto tapPart = [=, last = strides.back()](const Extent &column) mutable {
    Shape positions = delinearize(column, window);
    Extent channel = positions.pop_back_val();
    for (auto [position, dilation] : llvm::zip(positions, op.getDilations()))
      position *= dilation;
    return Matrix::Part{dot(positions, spatial) + channel * last, positions};
  };
  // Rows and columns past the end are never read, so they may claim any bounds.
  Shape limits(ShapeRef(input).drop_front().drop_back());
  return {buffer.advance(group * window.back() * strides.back()),
          {product(pixels), pixelPart},
          {product(window), tapPart},
          limits};
}

static Shape resultIndex(Operation *op, const Product &product, ShapeRef batch,
                         const Extent &row, const Extent &column) {
  Shape index(batch);
  if (isa<MatmulOp>(op)) {
    index.append({row, column});
    return index;
  }
  index = delinearize(row, ShapeRef(shapeOf(op->getResult(0))).drop_back());
  index.push_back(batch[0] * product.columns + column);
  return index;
}

void SumTile::finish(const KernelContext &context, Operation *op,
                     ShapeRef batch, const Extent &row,
                     const Extent &column) const {
  constexpr int64_t kVectorsAtOnce = 4;
  Code &code = context.code;
  Product product = Product::of(op);
  int64_t width = std::gcd(context.lanesFor(product.columns), columns);
  while (width > 2 && rows * columns < width * context.threads)
    width /= 2;
  Lanes lanes = Lanes::first(code, width, width);
  Buffer sums = context.shared(0, elementTypeOf(op->getResult(0)));

  auto resultAt = [&](const Extent &number) {
    Clamped own = clampBelow(code, number, rows * columns / width);
    Shape at = delinearize(own.index, {rows, columns / width});
    Val sum;
    for (int64_t slice = 0; slice < slices; ++slice) {
      Val part =
          sums.load((slice * rows + at[0]) * pitch() + at[1] * width, width);
      sum = sum ? sum + part : part;
    }
    Clamped i = clampBelow(code, row + at[0], product.rows);
    Clamped j = clampBelow(code, floorDiv(column, width) + at[1],
                           floorDiv(product.columns, width));
    return Result{
        resultIndex(op, product, batch, i.index, j.index * width + lanes.lane),
        sum, own.isReal & i.isReal & j.isReal};
  };
  int64_t turns = ceilDiv(rows * columns / width, context.threads).value();
  int64_t atOnce = std::min(turns, kVectorsAtOnce);
  code.loop(ceilDiv(turns, atOnce), [&](const Extent &trip) {
    SmallVector<Result> results;
    for (int64_t i = 0; i < atOnce; ++i)
      results.push_back(
          resultAt((trip * atOnce + i) * context.threads + context.thread));
    context.finish(results, lanes);
  });
}

static void multiplyTiles(KernelContext &context, Operation *op,
                          const Product &product, const Tiling &tiling) {
  Shape grid = product.batch;
  grid.append({ceilDiv(product.rows, tiling.rows),
               ceilDiv(product.columns, tiling.columns)});
  context.launch(nn::product(grid), tiling.threads);
  context.sharedBytes = tiling.sharedBytes;
  context.residentBlocks = tiling.residentBlocks;
  Shape batch = delinearize(context.block, grid);
  Extent column = batch.pop_back_val() * tiling.columns;
  Extent row = batch.pop_back_val() * tiling.rows;

  SharedTile left{tiling.rows, tiling.chunks};
  SharedTile right{tiling.columns, tiling.chunks, left.bytes()};
  int64_t bufferBytes = left.bytes() + right.bytes();
  int64_t depth = tiling.chunks * kChunkBytes / byteWidth(product.operand);
  auto conv = dyn_cast<ConvOp>(op);
  const Elemental &tensors = *context.tensors;
  TileCopier input(context,
                   conv ? windowsOf(tensors, conv, batch[0])
                        : Matrix::of(tensors, op->getOperand(0), batch),
                   left, row);
  TileCopier weights(context, Matrix::of(tensors, op->getOperand(1), batch),
                     right, column);
  auto copyInput = [&](const Extent &step, const Extent &buffer) {
    input.copy(step * depth, left.at(buffer * bufferBytes));
  };
  auto copyWeights = [&](const Extent &step, const Extent &buffer) {
    weights.copy(step * depth, right.at(buffer * bufferBytes));
  };
  auto copyBoth = [&](const Extent &step, const Extent &buffer) {
    copyInput(step, buffer);
    copyWeights(step, buffer);
  };

  Pipeline pipeline{context, ceilDiv(product.depth, depth), tiling.ahead,
                    tiling.buffers, tiling.unit == Unit::Group};
  bool isDependentLaunch =
      context.gpu.hasDependentLaunch() &&
      context.constants.contains(asStrided(op->getOperand(1))->base);
  if (isDependentLaunch)
    pipeline.prefetch(copyWeights);
  context.awaitPreviousKernel();
  Type sumType = elementTypeOf(op->getResult(0));
  std::unique_ptr<Multiplier> multiplier =
      Multiplier::create(context, tiling, sumType);
  Vals sums = multiplier->settle(pipeline.run(
      multiplier->zeros(),
      isDependentLaunch ? Pipeline::Copy(copyInput) : copyBoth, copyBoth,
      [&](const Extent &, const Extent &buffer, ValsRef carried, auto refill) {
        return multiplier->multiply(left.at(buffer * bufferBytes),
                                    right.at(buffer * bufferBytes),
                                    Vals(carried), refill);
      }));

  SumTile results{tiling.rows, tiling.columns, tiling.slices};
  context.barrier();
  multiplier->store(sums, context.shared(0, sumType), results.pitch());
  context.barrier();
  results.finish(context, op, batch, row, column);
}

void contraction(KernelContext &context, Operation *op, bool tf32) {
  Product product = Product::of(op);
  Plan plan = choosePlan(context.gpu, product, tf32, 1);
  multiplyTiles(context, op, product,
                Tiling(context.gpu, product, tf32, plan.rows, plan.columns));
}

} // namespace onnxc::gpu
