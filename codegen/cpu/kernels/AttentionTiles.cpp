//===- AttentionTiles.cpp - Attention's two products ----------------------===//

#include "codegen/cpu/kernels/AttentionTiles.h"

#include "codegen/cpu/kernels/Addresses.h"
#include "codegen/cpu/kernels/Squares.h"
#include "codegen/cpu/microkernels/Tile.h"
#include "dialects/nn/Narrowing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

CacheRows::CacheRows(const KernelContext &context, Value tensor, ShapeRef head,
                     const Extent &first, const Extent &count)
    : context(context), tensor(tensor), head(head), first(first), count(count),
      size(shapeOf(tensor).back().value()) {
  Type narrow = typeBeforeWidening(tensor);
  bytes = size * byteWidth(narrow ? narrow : elementTypeOf(tensor));
}

Val CacheRows::read(const Extent &row, const Extent &feature,
                    int64_t lanes) const {
  Code &code = context.code;
  Lanes some = Lanes::first(
      code, lanes, size % lanes == 0 ? lanes : min(size - feature, lanes));
  Extent position = code.name(code.eval(first + row), shapeOf(tensor)[2]);
  Shape index = {head[0], head[1], position, feature + some.lane};
  return some.keep(context.tensors.read(tensor, index, some), 0);
}

Buffer CacheRows::addressOf(const Extent &row) const {
  Buffer address =
      cpu::addressOf(context, tensor, {head[0], head[1], first + row, 0});
  return {address.base, context.code.getI8Type()};
}

static void prefetchRow(const CacheRows &rows, const Extent &row) {
  if (Buffer address = rows.addressOf(row); address.base)
    for (int64_t byte = 0; byte < rows.bytes; byte += kCacheLine)
      address.prefetch(byte);
}

AttentionTiles::AttentionTiles(const KernelContext &context, ConfigAttr config)
    : lanes(context.lanesOf(context.code.getF32Type())),
      height(config.getRows()), width(config.getColumns()), code(context.code),
      config(config) {
  Type f32 = code.getF32Type();
  fma = createFma({f32, f32, f32, lanes}, context.target);
}

void AttentionTiles::transposeKeys(const CacheRows &keys,
                                   Buffer transposed) const {
  // Whole panels are filled. Keys past the last repeat it.
  Extent squares = ceilDiv(keys.count, width) * (width / lanes);
  code.loop(squares, [&](const Extent &square) {
    Extent key = square * lanes;
    Buffer panel = transposed.advance(
        floorDiv(key, width) * padded(keys.size) * width + mod(key, width));
    code.loop(padded(keys.size) / lanes, [&](const Extent &vector) {
      Vals rows;
      for (int64_t i = 0; i < lanes; ++i)
        rows.push_back(
            keys.read(min(key + i, keys.count - 1), vector * lanes, lanes));
      transposeInRegisters(rows);
      for (int64_t i = 0; i < lanes; ++i)
        panel.store((vector * lanes + i) * width, rows[i]);
    });
  });
}

void AttentionTiles::scoreTransposed(Buffer queries, int64_t size,
                                     Buffer transposed, const Extent &count,
                                     Buffer scores) const {
  Panels panels{transposed,
                kKeysPerStep / width,
                width,
                {padded(size) * width, width, 1}};
  code.loop(ceilDiv(count, width), [&](const Extent &panel) {
    Tile tile(fma, panels, panel * width, width);
    tile.depth = {{size, 1}};
    for (int64_t i = 0; i < height; ++i)
      tile.rows.push_back(queries.advance(i * padded(size)));
    tile.emit(scores.advance(panel * width), kKeysPerStep);
  });
}

/// Each product leaves a vector whose lanes are yet to be added. That is done
/// for as many keys at once as there are lanes.
void AttentionTiles::score(Buffer queries, const CacheRows &keys,
                           const CacheRows &values, Buffer scores) const {
  Buffer squares = code.stack(height * lanes * lanes, scores.element);
  Val zero = code.get(0, kernel::withLanes(scores.element, lanes));
  code.loop(ceilDiv(keys.count, lanes), [&](const Extent &group) {
    code.loop(lanes, [&](const Extent &j) {
      Extent key = min(group * lanes + j, keys.count - 1);
      prefetchRow(values, key);
      Vals sums(height, zero);
      for (int64_t feature = 0; feature < keys.size; feature += lanes) {
        Val part = keys.read(key, feature, lanes);
        for (auto [i, sum] : llvm::enumerate(sums))
          sum = kernel::fma(
              queries.load(i * padded(keys.size) + feature, lanes), part, sum);
      }
      for (auto [i, sum] : llvm::enumerate(sums))
        squares.store((int64_t(i) * lanes + j) * lanes, sum);
    });
    code.loop(height, [&](const Extent &i) {
      Vals square;
      for (int64_t j = 0; j < lanes; ++j)
        square.push_back(squares.load((i * lanes + j) * lanes, lanes));
      scores.store(i * kKeysPerStep + group * lanes, sumEachRow(square));
    });
  });
}

void AttentionTiles::addValues(Buffer sums, Buffer factors, Buffer weights,
                               const CacheRows &values, const Extent &count,
                               const CacheRows &keys) const {
  int64_t size = padded(values.size);
  auto addColumns = [&](const Extent &first, const Extent &columns) {
    auto read = [&](const Extent &, const Extent &key, const Extent &column,
                    int64_t) {
      return values.read(key, first + column, lanes);
    };
    Tile tile(fma, {{}, 1, columns.value(), {}, read}, 0, columns.value());
    tile.depth = {{count, 1}};
    if (Buffer next = keys.addressOf(kKeysPerStep);
        next.base && !transposesKeys()) {
      // Each run of columns fetches its share.
      int64_t bytes = llvm::divideCeilSigned(
          keys.bytes, ceilDiv(Extent(size), width).value());
      tile.ahead = {
          {next.advance(floorDiv(first, width) * count * bytes), bytes}};
    }
    Vals earlier;
    for (int64_t i = 0; i < height; ++i) {
      tile.rows.push_back(weights.advance(i * kKeysPerStep));
      for (int64_t j = 0; j < tile.vectors; ++j)
        earlier.push_back(sums.load(i * size + first + j * lanes, lanes) *
                          factors.load(i));
    }
    tile.store(tile.accumulate(earlier), sums.advance(first), size);
  };
  code.loop(size / width,
            [&](const Extent &run) { addColumns(run * width, width); });
  if (size % width)
    addColumns(size - size % width, size % width);
}

} // namespace onnxc::cpu
