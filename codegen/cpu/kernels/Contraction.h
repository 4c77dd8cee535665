//===- Contraction.h - A product, as its tiles see it -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H
#define ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/microkernels/Tile.h"

namespace onnxc::cpu {

/// What could saturate x86's pmaddubsw in a product of bytes. `Never` is a
/// proof, and the others are forecasts.
enum class Saturation {
  Often,
  FewLowInputs,
  FewMiddleInputs,
  FewWeights,
  Never
};
void setSaturation(mlir::Operation *product, Saturation saturation);

class Staging;

struct Blocking {
  int64_t tiles;
  /// Whether the weights are too many to stay in the second-level cache.
  bool streams;
};

/// The tiles from `first` to `end`, of the columns from `column`.
struct Item {
  Shape batch;
  Extent first, end, column;
};

/// For each index into `batch`, [rowCount, depth] times [depth, columnCount].
/// A convolution's rows are pixels, its batch is the groups, and its depth
/// walks over a window of the padded input.
class Contraction {
public:
  Contraction(const Stage &stage, nn::MatmulOp op);
  Contraction(const Stage &stage, nn::ConvOp op);

  /// The tile for the columns from `column`, as yet without rows.
  Tile tileAt(ShapeRef batchIndex, const Extent &column) const;
  /// Where a row of the input starts, and how the depth walks from there.
  Buffer rowAt(ShapeRef batchIndex, const Extent &row) const;
  Axes depthAxes() const;
  /// Points `tile` at rows of the input.
  void selectRows(Tile &tile, ShapeRef batchIndex, ShapeRef rows) const;
  /// Visits a tile's results in the epilogue's vectors: `count` rows, which are
  /// below `limit`. `place` is a vector's among the tile's columns.
  using Visit = llvm::function_ref<void(const Extent &row, const Extent &column,
                                        const Extent &place, const Lanes &)>;
  void forEachResult(const Extent &firstRow, const Extent &count,
                     const Extent &limit, const Extent &column,
                     Visit visit) const;
  /// Takes `count` rows of a tile's sums through the epilogue.
  void finish(Buffer sums, ShapeRef batchIndex, const Extent &firstRow,
              const Extent &count, const Extent &column) const;
  /// Does an item, tile by tile. `staging` is null for operands that are read
  /// where they are.
  void multiply(const RowTiles &tiles, const Blocking &block, const Item &item,
                const Staging *staging, Buffer sums) const;
  Extent cycles() const;
  bool hasComputedWeights() const;
  Saturation saturation() const;

  Shape batch;
  Extent rowCount, columnCount, depth;
  mlir::Type element;
  /// Set if the operands are narrow, and `depth` counts their words.
  std::optional<Dot> dot;
  /// The tile attribute.
  int64_t height, columns, panel;

private:
  Contraction(const Stage &stage, mlir::Operation *op,
              llvm::ArrayRef<int64_t> tile);
  Shape resultIndex(ShapeRef batchIndex, const Extent &row,
                    const Extent &column) const;

  const Stage &stage;
  mlir::Operation *op;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H
