//===- Product.h - A matmul or a convolution, as matrices -------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_PRODUCT_H
#define ONNXC_CODEGEN_ELEMENTAL_PRODUCT_H

#include "dialects/nn/NN.h"

namespace onnxc::elemental {

/// For each index into `batch`, [rows, depth] times [depth, columns]. A dense
/// convolution's rows are pixels, its batch is the groups, and its depth is the
/// taps of the window times the channels of a group.
struct Product {
  explicit Product(mlir::Operation *op);

  nn::Extent depth() const { return channels * taps; }
  /// The fewest matrices that the batch can hold, if it holds any.
  int64_t leastBatch() const {
    return std::max<int64_t>(nn::product(batch).range().min, 1);
  }
  /// The index into the op's result.
  nn::Shape resultIndex(nn::ShapeRef batchIndex, const nn::Extent &row,
                        const nn::Extent &column) const;

  mlir::Operation *op;
  nn::Shape batch;
  nn::Extent rows, columns, channels;
  int64_t taps = 1;
};

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_PRODUCT_H
