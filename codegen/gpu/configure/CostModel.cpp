//===- CostModel.cpp - How a product is cut into blocks -------------------===//
//
// Times are in cycles of one multiprocessor. The constants are estimates from
// NVIDIA's figures, and have not been fitted to measurements.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CostModel.h"

#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

Gpu gpuOf(ModuleOp module) {
  return Gpu::of(module).value_or(*Gpu::get(module.getLoc(), "sm_80"));
}

int64_t typical(const Extent &extent) {
  auto guess = [](const Atom &symbol) -> std::optional<Extent> {
    return std::clamp<int64_t>(32, symbol.range.min, symbol.range.max);
  };
  return std::clamp<int64_t>(substitute(extent, guess).value(), 1, kUnbounded);
}

std::optional<cuda::Format> formatOf(const Gpu &gpu, Type operand, bool tf32) {
  if (operand.isF16() && gpu.hasTensorCores())
    return cuda::Format::F16;
  if (!gpu.hasAsyncCopies())
    return std::nullopt;
  if (operand.isF32() && tf32)
    return cuda::Format::TF32;
  if (operand.isSignlessInteger(8))
    return cuda::Format::S8;
  return operand.isBF16() ? std::optional(cuda::Format::BF16) : std::nullopt;
}

Product Product::of(Operation *op) {
  Shape result = shapeOf(op->getResult(0));
  Extent last = result.pop_back_val(),
         depth = shapeOf(op->getOperand(0)).back();
  Type operand = elementTypeOf(op->getOperand(0));
  if (auto conv = dyn_cast<ConvOp>(op)) {
    auto groups = int64_t(conv.getGroups());
    return {{groups},
            product(result),
            floorDiv(last, groups),
            floorDiv(depth, groups) * product(toShape(conv.getWindow())),
            operand};
  }
  Extent rows = result.pop_back_val();
  return {result, rows, last, depth, operand};
}

static int64_t blocksOf(const Product &product, int64_t rows, int64_t columns) {
  return typical(nn::product(product.batch) * ceilDiv(product.rows, rows) *
                 ceilDiv(product.columns, columns));
}

Tiling::Tiling(const Gpu &gpu, const Product &product, bool tf32, int64_t rows,
               int64_t columns)
    : rows(rows), columns(columns) {
  // Small tiles take deeper steps, so that a barrier always serves much work.
  Extent depthBytes = product.depth * byteWidth(product.operand);
  int64_t depthChunks = ceilDiv(depthBytes, kChunkBytes).range().max;
  constexpr int64_t kLinesInStep = 128, kMostSlabs = 4;
  int64_t slabs = std::clamp<int64_t>(
      int64_t(llvm::bit_floor<uint64_t>(kLinesInStep / (rows + columns))), 1,
      kMostSlabs);
  chunks =
      std::clamp<int64_t>(int64_t(llvm::PowerOf2Ceil(depthChunks)),
                          Fragments::kChunks, slabs * SharedTile::kSlabChunks);
  if (std::optional<cuda::Format> known =
          formatOf(gpu, product.operand, tf32)) {
    format = *known;
    // wgmma would truncate to tf32, where mma.sync's operands can be rounded.
    bool inGroups =
        gpu.hasGroupMma() && rows >= kGroupRows && format != cuda::Format::TF32;
    unit = inGroups ? Unit::Group : Unit::Warp;
    assignWarps();
  }
  assignBuffers(gpu, product, depthChunks);
}

void Tiling::assignWarps() {
  if (unit == Unit::Group) {
    threads = rows / Fragments::kRows * kWarpSize;
    return;
  }
  warpRows = std::min<int64_t>(rows, rows * columns > 64 * 64 ? 64 : 32);
  warpColumns = std::min<int64_t>(columns, rows * columns > 128 * 64 ? 64 : 32);
  int64_t warps = rows * columns / (warpRows * warpColumns);
  slices = std::clamp<int64_t>(4 / warps, 1, chunks / Fragments::kChunks);
  threads = warps * slices * kWarpSize;
}

void Tiling::assignBuffers(const Gpu &gpu, const Product &product,
                           int64_t depthChunks) {
  int64_t bufferBytes = SharedTile{rows + columns, chunks}.bytes();
  int64_t sumBytes = slices * rows * pitchOf(columns) *
                     std::max<int64_t>(byteWidth(product.operand), 4);
  int64_t steps = std::max<int64_t>(ceilDiv(depthChunks, chunks).value(), 1);
  // Blocks that share a multiprocessor hide each other's waits. One that is
  // alone must look further ahead, but still leaves room for the next kernel's.
  bool isAlone = blocksOf(product, rows, columns) <= gpu.multiprocessors;
  int64_t half = gpu.sharedBytes / 2 - 1024;
  bool fitsTwice = std::max(3 * bufferBytes, sumBytes) <= half;
  buffers = std::min<int64_t>(
      (fitsTwice ? half : gpu.sharedBytes) / bufferBytes, isAlone ? 8 : 4);
  if (!gpu.hasAsyncCopies() || buffers < 2)
    buffers = 2;
  ahead = buffers - (unit == Unit::Group && buffers > 3 ? 2 : 1);
  if (steps <= buffers) {
    ahead = steps;
    buffers = steps + 2; // None is used twice.
  }
  sharedBytes = std::max(std::min(steps, buffers) * bufferBytes, sumBytes);
  if (unit == Unit::Group && sharedBytes <= half && threads == 256 &&
      rows * columns <= 128 * 128)
    residentBlocks = 2;
}

/// A block's cycles for each of its multiply-adds.
static double arithmeticCost(const Gpu &gpu, const Product &product,
                             const Tiling &tiling) {
  auto bytes = double(byteWidth(product.operand));
  auto loadsOf = [&](int64_t rows, int64_t columns) {
    constexpr double kSharedBytesPerCycle = 128;
    return bytes * (1.0 / double(rows) + 1.0 / double(columns)) /
           kSharedBytesPerCycle;
  };
  double staging = loadsOf(tiling.rows, tiling.columns);
  double peak = bytes / 2 / double(gpu.tensorRate);
  switch (tiling.unit) {
  case Unit::Thread:
    return std::max(bytes / 4 / 100,
                    loadsOf(tiling.rows / 4, tiling.columns / 8));
  case Unit::Warp:
    return std::max(peak * (gpu.hasDependentLaunch() ? 1.6 : 1.1),
                    loadsOf(tiling.warpRows, tiling.warpColumns) + staging);
  case Unit::Group:
    return std::max(peak,
                    loadsOf(Tiling::kGroupRows, tiling.columns) + staging);
  }
  llvm_unreachable("every unit has a cost");
}

static double cyclesOf(const Gpu &gpu, const Product &product,
                       const Tiling &tiling) {
  constexpr double kLatency = 1500, kPerStep = 120, kPerResult = 0.15;
  auto depthBytes = double(typical(product.depth) * byteWidth(product.operand));
  double steps = std::ceil(depthBytes / double(tiling.chunks * kChunkBytes));
  auto area = double(tiling.rows * tiling.columns);
  double arithmetic = area * steps * double(tiling.chunks * kChunkBytes) /
                      double(byteWidth(product.operand)) *
                      arithmeticCost(gpu, product, tiling);
  double loads = double(std::min(tiling.rows, typical(product.rows)) +
                        std::min(tiling.columns, typical(product.columns))) *
                 depthBytes / double(gpu.loadRate);
  double queue =
      std::ceil(double(blocksOf(product, tiling.rows, tiling.columns)) /
                double(gpu.multiprocessors));
  double resident = double(std::clamp<int64_t>(
      gpu.sharedBytes / (tiling.sharedBytes + 1024), 1, 1024 / tiling.threads));
  return queue * (std::max(arithmetic, loads) + area * kPerResult) +
         std::ceil(queue / resident) * (kLatency + steps * kPerStep);
}

/// Whether the tile needs no more shared memory or registers than there are.
static bool fits(const Gpu &gpu, const Product &product, const Tiling &tiling) {
  int64_t sums = tiling.rows * tiling.columns / tiling.threads;
  // Wider operands take more of the registers themselves.
  int64_t bytes = byteWidth(product.operand);
  return tiling.sharedBytes <= gpu.sharedBytes &&
         sums <= (bytes > 4                             ? 16
                  : bytes == 4 || !gpu.hasAsyncCopies() ? 64
                                                        : 128) &&
         (tiling.unit == Unit::Group || tiling.columns <= 128);
}

Plan choosePlan(const Gpu &gpu, const Product &product, bool tf32,
                int64_t splittable) {
  constexpr double kAnotherKernel = 3000;
  constexpr int64_t kMostSplits = 8;
  Plan best{16, 16};
  double least = std::numeric_limits<double>::max();
  for (int64_t splits = 1; splits <= kMostSplits; ++splits) {
    // Partial sums are too dear to spend on evening out a GPU that is full.
    if (splittable % splits ||
        (splits > 1 && blocksOf(product, 128, 128) >= gpu.multiprocessors))
      continue;
    Product parts = product;
    parts.batch.push_back(splits);
    parts.depth = floorDiv(product.depth, splits);
    double partialBytes =
        double(typical(nn::product(parts.batch) * parts.rows * parts.columns)) *
        4;
    double joining =
        splits == 1
            ? 0
            : kAnotherKernel +
                  2 * partialBytes / double(gpu.multiprocessors * gpu.loadRate);
    for (int64_t rows : {16, 32, 64, 128})
      for (int64_t columns : {16, 32, 64, 128, 256}) {
        Tiling tiling(gpu, parts, tf32, rows, columns);
        if (!fits(gpu, parts, tiling))
          continue;
        if (double cycles = cyclesOf(gpu, parts, tiling) + joining;
            cycles < least) {
          least = cycles;
          best = {rows, columns, splits};
        }
      }
  }
  return best;
}

SmallVector<Variant> chooseVariants(const Gpu &gpu, const Product &product,
                                    bool tf32, const Plan &given) {
  constexpr double kWorthAnother = 1.4;
  constexpr size_t kMostVariants = 3;
  SmallVector<Variant> variants = {{0, product.rows, given}};
  if (!product.columns.isConstant() || !product.depth.isConstant() ||
      !nn::product(product.batch).isConstant())
    return variants;
  auto smallest = [](const Atom &symbol) -> std::optional<Extent> {
    return std::clamp<int64_t>(1, symbol.range.min, symbol.range.max);
  };
  int64_t fewest =
      std::max<int64_t>(substitute(product.rows, smallest).value(), 1);
  Product smaller = product;
  for (int64_t rows = typical(product.rows) / 2;
       rows >= fewest && variants.size() < kMostVariants; rows /= 2) {
    smaller.rows = rows;
    auto timeOf = [&](const Plan &plan) {
      return cyclesOf(gpu, smaller,
                      Tiling(gpu, smaller, tf32, plan.rows, plan.columns));
    };
    Plan best = choosePlan(gpu, smaller, tf32, 1);
    if (timeOf(variants.back().plan) > kWorthAnother * timeOf(best)) {
      variants.back().fewest = rows + rows / 2 + 1;
      variants.push_back({0, rows, best});
    }
  }
  return variants;
}

} // namespace onnxc::gpu
