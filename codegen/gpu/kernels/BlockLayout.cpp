//===- BlockLayout.cpp - A block's threads and shared memory --------------===//

#include "codegen/gpu/kernels/BlockLayout.h"

#include "codegen/elemental/Product.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

static int64_t threadsOf(ConfigAttr config) {
  switch (config.getMultiplier()) {
  case MultiplierKind::Fma:
    return ProductLayout::kThreadsAlongEdge * ProductLayout::kThreadsAlongEdge;
  case MultiplierKind::Mma:
    return (config.getRows() / config.getWarpRows()) *
           (config.getColumns() / config.getWarpColumns()) *
           config.getSlices() * kWarpSize;
  case MultiplierKind::Wgmma:
    return config.getRows() / Fragments::kRows * kWarpSize;
  }
  llvm_unreachable("every multiplier has threads");
}

ProductLayout::ProductLayout(ConfigAttr config, Type operand,
                             int64_t longestDepth)
    : mostSteps(std::max<int64_t>(
          llvm::divideCeilSigned(longestDepth,
                                 config.getDepth() * config.getSplit()),
          1)),
      threads(threadsOf(config)) {
  int64_t chunks = config.getDepth() * byteWidth(operand) / kChunkBytes;
  left = {config.getRows(), chunks};
  right = {config.getColumns(), chunks, left.bytes()};
  sums = {config.getRows(), config.getColumns(), config.getSlices(),
          std::max<int64_t>(byteWidth(operand), 4)};
  sharedBytes = std::max(std::min(mostSteps, config.getStages()) * stageBytes(),
                         sums.bytes());
}

/// Whether nothing but reshapes and casts lead from `from` to `to`.
static bool onlyConverts(Value from, Value to) {
  while (to != from) {
    Operation *op = to.getDefiningOp();
    if (!isa_and_present<ReshapeOp>(op) && !isMap(op, Fn::Narrow) &&
        !(isMap(op, Fn::Cast) && isa<FloatType>(elementTypeOf(to))))
      return false;
    to = op->getOperand(0);
  }
  return true;
}

AttentionShape::AttentionShape(ArrayRef<Operation *> anchors)
    : keyWidth(shapeOf(anchors.front()->getOperand(0)).back().value()),
      valueWidth(shapeOf(anchors.back()->getResult(0)).back().value()),
      operand(elementTypeOf(anchors.front()->getOperand(0))) {
  if (auto op = dyn_cast<AttentionOp>(anchors.front())) {
    Shape query = shapeOf(op.getQuery()), key = shapeOf(op.getKey());
    batch = {key[0], key[1]};
    queries = query[2] * floorDiv(query[1], key[1]);
    keys = key[2];
    return;
  }
  Product scores(anchors.front());
  batch = scores.batch;
  queries = scores.rows;
  keys = scores.columns;
  takesTwoPasses =
      !onlyConverts(anchors[1]->getResult(0), anchors[2]->getOperand(0));
}

/// The tile of so many queries with the most keys, if any fits.
static std::optional<AttentionTile>
longestTile(int64_t queries, const AttentionShape &shape, const Gpu &gpu) {
  constexpr int64_t kWarps = 4, kMostKeys = 64,
                    kFewestKeys = AttentionLayout::kMmaDepth;
  // Without tensor cores a warp's keys take much code. With wide heads, their
  // scores have few registers left.
  int64_t mostOfWarp = shape.operand.isF32()                ? kFewestKeys
                       : 2 * shape.valueWidth > kWidestHead ? kMostKeys / 2
                                                            : kMostKeys;
  auto longest = int64_t(llvm::PowerOf2Ceil(
      std::clamp(shape.keys.range().max, kFewestKeys, kMostKeys)));
  for (int64_t keys = longest; keys >= kFewestKeys; keys /= 2) {
    AttentionTile tile{
        queries, keys,
        std::min(kWarps * Fragments::kRows / queries, keys / kFewestKeys)};
    AttentionLayout layout(tile, shape);
    if (keys <= mostOfWarp * tile.slices &&
        layout.sharedBytes <= gpu.sharedBytes &&
        std::max(layout.keys.chunks, layout.values.chunks) <= layout.threads)
      return tile;
  }
  return std::nullopt;
}

SmallVector<AttentionTile> attentionTiles(const AttentionShape &shape,
                                          const Gpu &gpu) {
  SmallVector<AttentionTile> tiles;
  if (std::max(shape.keyWidth, shape.valueWidth) > kWidestHead)
    return tiles;
  for (int64_t queries : {16, 32, 64})
    if (tiles.empty() || tiles.back().queries < shape.queries.range().max)
      if (std::optional<AttentionTile> tile = longestTile(queries, shape, gpu))
        tiles.push_back(*tile);
  return tiles;
}

AttentionLayout::AttentionLayout(const AttentionTile &tile,
                                 const AttentionShape &shape)
    : threads(tile.queries / Fragments::kRows * tile.slices * kWarpSize) {
  auto padded = [](int64_t width) { return roundUp(width, kMmaDepth).value(); };
  int64_t inChunk = kChunkBytes / byteWidth(shape.operand);
  queries = {tile.queries, padded(shape.keyWidth) / inChunk};
  keys = {tile.keys, queries.chunks, queries.bytes()};
  values = {tile.keys, padded(shape.valueWidth) / inChunk,
            keys.start + keys.bytes()};
  sums = {tile.queries, padded(shape.valueWidth), tile.slices};
  exchangeStart =
      std::max(queries.bytes() + kStages * stageBytes(), sums.bytes());
  int64_t exchanged = tile.slices == 1 ? 0 : 2 * tile.slices * tile.queries;
  sharedBytes = exchangeStart + exchanged * sums.sumBytes;
}

} // namespace onnxc::gpu
