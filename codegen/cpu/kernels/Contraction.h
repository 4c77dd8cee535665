//===- Contraction.h - A product, as its tiles see it -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H
#define ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/cpu/microkernels/Tile.h"
#include "codegen/elemental/Product.h"

namespace onnxc::cpu {

/// How the depth of a packed product walks through one row of its input. For a
/// convolution, that is over a window of the padded input.
Axes depthAxesOf(const Product &product);
/// Whether its kernel computes them, as it does with compressed weights.
bool hasComputedWeights(const Product &product);
/// What the microkernel of a packed product in a kernel has to multiply.
Operands operandsOf(const Product &product);

/// Finds the operands of each tile of a packed product, and takes the tile's
/// results through the epilogue.
class Contraction : public Product {
public:
  Contraction(const KernelContext &context, mlir::Operation *op,
              ConfigAttr config);

  /// The tile for the columns from `column`, as yet without rows.
  Tile tileAt(ShapeRef batchIndex, const Extent &column) const;
  /// Where a row of the input starts.
  Buffer rowAt(ShapeRef batchIndex, const Extent &row) const;
  /// How the microkernel's steps walk from there, and how many they are.
  Axes stepAxes() const;
  Extent steps() const { return floorDiv(depth(), microkernel->traits.depth); }
  /// Points `tile` at rows of the input.
  void selectRows(Tile &tile, ShapeRef batchIndex, ShapeRef numbers) const;

  /// Visits a tile's results in the epilogue's vectors: `count` rows, which are
  /// below `limit`. `place` is a vector's among the tile's columns.
  using Visit = llvm::function_ref<void(const Extent &row, const Extent &column,
                                        const Extent &place, const Lanes &)>;
  void forEachResult(const Extent &firstRow, const Extent &count,
                     const Extent &limit, const Extent &column,
                     Visit visit) const;
  /// Passes `count` rows of a tile's sums to `sink`.
  void drain(Buffer sums, ShapeRef batchIndex, const Extent &firstRow,
             const Extent &count, const Extent &column, const Sink &sink) const;
  Extent cycles() const;

  const KernelContext &context;
  ConfigAttr config;
  int64_t tileRows, tileColumns;
  Operands operands;
  std::shared_ptr<Microkernel> microkernel;

private:
  /// Where the input's matrix starts, and how its rows walk from there.
  Buffer matrixAt(ShapeRef batchIndex) const;
  Axes rowAxes() const;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_CONTRACTION_H
