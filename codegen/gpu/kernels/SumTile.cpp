//===- SumTile.cpp - Takes a block's sums through the epilogue ------------===//

#include "codegen/gpu/kernels/SumTile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

void SumTile::finish(const KernelContext &context, const Product &product,
                     ShapeRef batch, const Extent &row,
                     const Extent &column) const {
  Code &code = context.code;
  int64_t width = context.config.getWidth(),
          unroll = context.config.getUnroll(), vectors = rows * columns / width;
  Lanes lanes = Lanes::first(code, width, width);
  Buffer sums = context.shared(0, elementTypeOf(product.op->getResult(0)));

  // The tile's vectors are numbered row by row, and dealt out to the threads.
  auto resultAt = [&](const Extent &number) {
    Clamped own = clampBelow(code, number, vectors);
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
        product.resultIndex(batch, i.index, j.index * width + lanes.lane), sum,
        own.inRange & i.inRange & j.inRange};
  };
  code.loop(
      ceilDiv(vectors, context.threads * unroll), [&](const Extent &trip) {
        SmallVector<Result> results;
        for (int64_t i = 0; i < unroll; ++i)
          results.push_back(
              resultAt((trip * unroll + i) * context.threads + context.thread));
        context.finish(results, lanes);
      });
}

} // namespace onnxc::gpu
