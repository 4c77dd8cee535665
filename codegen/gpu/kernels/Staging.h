//===- Staging.h - Brings tiles of matrices to shared memory ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_STAGING_H
#define ONNXC_CODEGEN_GPU_KERNELS_STAGING_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// A tensor, seen as a matrix. The offset of element (i, j) is what row i adds
/// plus what column j adds. For a matmul those are i and j times a stride. For
/// a convolution a row is a pixel of the result, and a column a tap and a
/// channel; there the two also add up to a position in the image, or in its
/// padding.
struct Matrix {
  /// What a row or a column adds to the offset, and to the position on each of
  /// the padded axes.
  struct Part {
    Extent offset;
    Shape positions;
  };
  struct Side {
    Extent count;
    std::function<Part(const Extent &)> partOf;
  };

  /// The matrix at `batch` of a tensor [batch..., rows, columns].
  static Matrix of(const Elemental &tensors, mlir::Value tensor,
                   ShapeRef batch);
  static Matrix of(const StridedBuffer &memory, ShapeRef shape, ShapeRef batch);
  Matrix transposed() const { return {buffer, columns, rows, limits}; }

  Buffer buffer;
  Side rows, columns;
  /// An element is zero unless its positions lie within these.
  Shape limits;
};

/// A tile in shared memory, with what wgmma calls the 128-byte swizzle:
///
///     row 0    chunks 0 1 2 3 4 5 6 7
///     row 1           1 0 3 2 5 4 7 6
///     row 2           2 3 0 1 6 7 4 5
///
/// Chunk c of row r stands at c xor (r mod 8). So the same chunk of eight rows,
/// which is what ldmatrix reads, covers all banks. A tile with longer rows is
/// several such slabs of eight chunks, one after the other.
struct SharedTile {
  static constexpr int64_t kSlabChunks = 8;
  static constexpr int64_t kRowBytes = kSlabChunks * kChunkBytes;

  int64_t rows, chunks;
  /// In bytes, and a multiple of 1024.
  Extent start = 0;

  int64_t bytes() const {
    return rows * kRowBytes * int64_t(llvm::divideCeil(chunks, kSlabChunks));
  }
  SharedTile at(const Extent &offset) const {
    return {rows, chunks, start + offset};
  }
  /// Where a chunk is, as a shared address and as a pointer.
  Val address(Code &code, const Extent &row, const Extent &chunk) const;
  Buffer chunkAt(const KernelContext &context, const Extent &row,
                 const Extent &chunk, mlir::Type element) const;
};

/// Copies some rows of a matrix to shared memory, a tile of columns at a time.
/// What lies outside the matrix becomes zero. The block's threads are laid over
/// the tile row by row, so each copies the same chunk of a few rows. What
/// depends only on those rows is computed once, by the constructor.
class TileCopier {
public:
  TileCopier(const KernelContext &context, Matrix matrix,
             const SharedTile &shape, const Extent &firstRow);

  /// The copy may be asynchronous, so it belongs in a Pipeline.
  void copy(const Extent &firstColumn, const SharedTile &target) const;

private:
  /// One of the rows that this thread copies a chunk of.
  struct Row {
    Extent number;
    Matrix::Part part;
    /// The values of `part`.
    Val offset;
    Vals positions;
    Val isInTile, isInMatrix;
  };
  /// The elements that this thread copies from each of those rows.
  struct Columns {
    Matrix::Part part;
    Val offset;
    Vals positions;
    Val isInMatrix;
  };
  bool hasWholeChunks(const Extent &column) const;
  Columns columnsAt(const Extent &column) const;
  Val isInside(const Row &row, const Columns &columns) const;
  Buffer chunkAt(const Row &row, const Columns &columns) const;
  void copyAsync(const Columns &columns, const SharedTile &target) const;
  Val loadChunk(const Row &row, const Columns &columns, Val wanted) const;

  const KernelContext &context;
  Matrix matrix;
  /// The elements of a chunk, and the chunk of each row that this thread takes.
  int64_t width;
  Extent chunk;
  std::vector<Row> rows;
};

/// The counterpart of a copy for a tensor [batch..., rows, columns] that is not
/// in memory, such as compressed weights: the block's threads compute the tile
/// that starts at `corner`, with zeros from the row `end` on. The tensor's rows
/// are whole chunks.
void computeTile(const KernelContext &context, mlir::Value tensor,
                 ShapeRef corner, const Extent &end, const SharedTile &target);

/// A software pipeline: a loop over tiles, whose copies to shared memory start
/// some steps before their use. With `lookahead = 2` and `stages = 3`:
///
///     before the loop    copy tile 0 to stage 0, and tile 1 to stage 1
///     step 0             wait for tile 0; copy tile 2 to stage 2; use stage 0
///     step 1             wait for tile 1; copy tile 3 to stage 0; use stage 1
struct Pipeline {
  using Copy =
      llvm::function_ref<void(const Extent &step, const Extent &stage)>;
  /// It must call `copyNext` once.
  using Use = llvm::function_ref<Vals(const Extent &step, const Extent &stage,
                                      ValsRef carried,
                                      llvm::function_ref<void()> copyNext)>;

  /// Starts some of the copies that come before the loop sooner than the rest.
  void prefetch(Copy copy) const;
  /// `copyFirst` makes the rest of those, and `copy` the ones in the loop.
  /// Afterwards the stages are in use until the next barrier.
  Vals run(ValsRef inits, Copy copyFirst, Copy copy, Use use) const;

  const KernelContext &context;
  Extent steps;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_STAGING_H
