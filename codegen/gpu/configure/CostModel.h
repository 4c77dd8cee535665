//===- CostModel.h - How a product is cut into blocks -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H

#include "codegen/target/Gpu.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/nn/NN.h"

namespace onnxc::gpu {

/// The widest head whose attention fits a warp's registers.
inline constexpr int64_t kWidestHead = 128;

/// The module's GPU, or else sm_80.
Gpu gpuOf(mlir::ModuleOp module);

/// A guess at an extent, to tune for.
int64_t typical(const nn::Extent &extent);
/// The threads that keep all multiprocessors busy.
inline int64_t threadsToFill(const Gpu &gpu) {
  return gpu.multiprocessors * 512;
}
/// How tensor cores take `operand`, if they do.
std::optional<cuda::Format> formatOf(const Gpu &gpu, mlir::Type operand,
                                     bool tf32);

/// For each index into `batch`, [rows, depth] times [depth, columns]. A
/// convolution's rows are pixels, and its batch is the groups.
struct Product {
  /// Of a matmul or a dense convolution.
  static Product of(mlir::Operation *op);

  nn::Shape batch;
  nn::Extent rows, columns, depth;
  mlir::Type operand;
};

/// What multiplies: FMA, mma.sync or wgmma.
enum class Unit : uint8_t { Thread, Warp, Group };

/// All that follows from the size of a block's tile.
struct Tiling {
  static constexpr int64_t kThreadsAlongEdge = 16, kGroupRows = 64;
  /// The length of a row of sums in shared memory, which spreads the rows of a
  /// fragment over the banks.
  static int64_t pitchOf(int64_t columns) { return columns + 8; }

  Tiling(const Gpu &gpu, const Product &product, bool tf32, int64_t rows,
         int64_t columns);

  int64_t rows, columns;
  Unit unit = Unit::Thread;
  cuda::Format format = cuda::Format::F16;
  /// For mma.sync: a warp's part of the tile, and how many share that part.
  int64_t warpRows = 0, warpColumns = 0, slices = 1;
  int64_t threads = kThreadsAlongEdge * kThreadsAlongEdge;
  /// The depth of a step, in chunks of 16 bytes.
  int64_t chunks = 0;
  /// See Pipeline.
  int64_t ahead = 1, buffers = 2;
  int64_t sharedBytes = 0, residentBlocks = 0;

private:
  void assignWarps();
  void assignBuffers(const Gpu &gpu, const Product &product,
                     int64_t depthChunks);
};

struct Plan {
  int64_t rows, columns;
  /// The parts of the depth that different blocks sum.
  int64_t splits = 1;
};

/// The quickest plan whose splits divide `splittable`.
Plan choosePlan(const Gpu &gpu, const Product &product, bool tf32,
                int64_t splittable);

/// No one tile suits a product that may have one row or thousands.
struct Variant {
  /// It serves from `fewest` rows to the next variant's, and suits `tuned`.
  int64_t fewest;
  nn::Extent tuned;
  Plan plan;
};
/// Variants for fewer and fewer rows, of which the first has the plan `given`.
llvm::SmallVector<Variant> chooseVariants(const Gpu &gpu,
                                          const Product &product, bool tf32,
                                          const Plan &given);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H
