//===- Staging.h - Brings tiles of matrices to shared memory ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_STAGING_H
#define ONNXC_CODEGEN_GPU_KERNELS_STAGING_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// A matrix whose rows and columns may each walk over several axes of a tensor.
/// A convolution's rows are pixels, and its columns taps and channels.
struct Matrix {
  /// What a row or a column adds to an element's offset, and to its position on
  /// each axis that it can leave.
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
  Matrix transposed() const { return {buffer, columns, rows, limits}; }

  Buffer buffer;
  Side rows, columns;
  /// An element is zero unless its positions lie within these.
  Shape limits;
};

/// Rows of 16-byte chunks. Each slab of eight chunks holds all rows, and within
/// it chunk c of row r stands at c xor r mod 8: so a column of eight chunks
/// covers all banks. This is also what wgmma calls the 128-byte swizzle.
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
  Val address(Code &code, const Extent &row, const Extent &chunk) const;
  Buffer chunkAt(const KernelContext &context, const Extent &row,
                 const Extent &chunk, mlir::Type element) const;
};

/// The whole block copies some rows of a matrix, a tile at a time. What lies
/// outside the matrix becomes zero.
class TileCopier {
public:
  TileCopier(const KernelContext &context, Matrix matrix,
             const SharedTile &shape, const Extent &firstRow);

  /// The copy may be done only when a Pipeline has waited for it.
  void copy(const Extent &firstColumn, const SharedTile &target) const;

private:
  struct Row {
    Extent number;
    Matrix::Part part;
    Val isOwn, isInside, offset;
    Vals positions;
  };
  bool hasWholeChunks(const Extent &column) const;

  const KernelContext &context;
  Matrix matrix;
  /// The elements of a chunk, and the chunk of each row that this thread takes.
  int64_t width;
  Extent chunk;
  std::vector<Row> rows;
};

/// A loop over tiles whose copies start `ahead` steps before their use. Step s
/// uses buffer s mod `buffers`.
struct Pipeline {
  using Copy =
      llvm::function_ref<void(const Extent &step, const Extent &buffer)>;
  /// It must call `refill` once.
  using Use = llvm::function_ref<Vals(const Extent &step, const Extent &buffer,
                                      ValsRef carried,
                                      llvm::function_ref<void()> refill)>;

  /// Makes the copies of the steps that come before the loop, ahead of time.
  void prefetch(Copy copy) const;
  /// `copyFirst` serves those steps, and `copy` the others. Afterwards the
  /// buffers are in use until the next barrier.
  Vals run(ValsRef inits, Copy copyFirst, Copy copy, Use use) const;

  const KernelContext &context;
  Extent steps;
  int64_t ahead, buffers;
  /// Whether wgmma reads the tiles.
  bool publishes = false;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_STAGING_H
