//===- Im2col.cpp - Products of bytes on a microcontroller ----------------===//
//
// There is no room for a padded copy of the input, so each window is padded as
// it is copied to scratch memory, a few pixels at a time:
//
//     for block of pixels:
//       for pixel in block:
//         scratch[pixel] = the pixel's window
//       for tile of columns:
//         sums = scratch times the columns' weights
//         store epilogue(sums)
//
// The copy joins all taps into one run, however few the channels, and may widen
// the bytes once for all columns. Rows that are runs already need none. Pixels
// are finished in order, which lets the result overwrite the input: see
// Overwriting.h.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Im2col.h"

#include "codegen/cpu/microkernels/Smlad.h"
#include "codegen/cpu/microkernels/Tile.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

Windows::Windows(const Product &product, Value input) : source(input) {
  auto conv = dyn_cast<ConvOp>(product.op);
  if (conv)
    window = windowOf(conv);
  if (auto pad = input.getDefiningOp<PadOp>()) {
    source = pad.getInput();
    if (conv) {
      fill = pad.getFill();
      window.low = Shape(pad.getLow().drop_front().drop_back());
    }
  }
  shape = shapeOf(source);
  // What has no strides yet will be stored densely.
  if (std::optional<Strided> strided = asStrided(source, isMarkedStored))
    strides = strided->strides;
  else
    strides = asStrided(source, [](Operation *) { return true; })->strides;
  channels = (conv ? product.channels : shape.back()).value();
  depth = channels * product.taps;
  if (shape.back() == 1)
    strides.back() = 1;
}

bool Windows::hasAdjacentTaps() const {
  return strides.back() == 1 &&
         (window.size.empty() || window.size.back() == 1 ||
          strides.end()[-2] * window.dilations.back() == channels);
}

bool Windows::areRuns() const {
  return !fill && hasAdjacentTaps() &&
         (window.size.empty() || window.size.back() * channels == depth);
}

namespace {

constexpr int64_t kWord = 4, kVector = 16;

/// Where a row's bytes are copied to.
struct Destination {
  /// The bytes that can be stored at once, widest first.
  Ints widths;
  std::function<void(const Extent &position, Val bytes)> store;
};

/// Copies windows to scratch memory.
class Gatherer {
public:
  Gatherer(const KernelContext &context, const Windows &windows)
      : code(context.code), windows(windows),
        unroll(wantsSmallKernels(code.getBlock()->getParentOp()) ? 1 : 4) {
    if (context.target.has("mve"))
      widths.push_back(kVector);
    if (Microcontroller::of(context.target)->allowsUnaligned)
      widths.push_back(kWord);
    widths.push_back(1);
    if (windows.fill)
      fill = context.tensors.read(windows.fill, {}, {});
  }

  /// The bytes as they are.
  Destination plainRow(Buffer row) const {
    return {widths, [row](const Extent &position, Val bytes) {
              Buffer(row.advance(position).base, bytes.elementType(), 1)
                  .store(0, bytes);
            }};
  }

  /// Each word as smlad's two pairs, which go `stride` bytes after the last.
  static Destination widenedRow(Buffer row, int64_t stride) {
    return {{kWord}, [=](const Extent &position, Val word) {
              Buffer pairs(row.advance(floorDiv(position, kWord) * stride).base,
                           word.type());
              for (auto [i, pair] : llvm::enumerate(splitBytes(word)))
                pairs.store(i, pair);
            }};
  }

  /// Copies `count` bytes that lie `stride` apart, or the fill if `from` has no
  /// address.
  void copy(Buffer from, const Extent &stride, int64_t count,
            const Destination &to, const Extent &position) const {
    int64_t done = 0;
    for (int64_t width : to.widths) {
      if (width > 1 && stride != 1)
        continue;
      auto move = [&](const Extent &number) {
        Extent at = done + number * width;
        to.store(position + at,
                 from.base ? load(from, at * stride, width) : filled(width));
      };
      int64_t pieces = (count - done) / width, trips = pieces / unroll;
      code.loop(trips, [&](const Extent &trip) {
        for (int64_t i = 0; i < unroll; ++i)
          move(trip * unroll + i);
      });
      for (int64_t i = trips * unroll; i < pieces; ++i)
        move(i);
      done += pieces * width;
    }
  }

  /// Copies the window whose first tap is at `corner` of `image`, which may be
  /// outside. It goes line by line; a line runs along the window's last axis.
  void gather(Buffer image, ShapeRef corner, const Destination &to) const {
    const Window &window = windows.window;
    if (corner.empty())
      return copy(image, windows.strides.back(), windows.channels, to, 0);
    Shape lines = toShape(IntsRef(window.size).drop_back());
    code.loop(product(lines), [&](const Extent &line) {
      Buffer start = image;
      Val isInside = code.lessEqual(0, 0);
      for (auto [axis, tap] : llvm::enumerate(delinearize(line, lines))) {
        Extent place = corner[axis] + tap * window.dilations[axis];
        isInside = isInside & contains(axis, place, 1);
        start = start.advance(place * windows.strides[axis + 1]);
      }
      gatherLine(start, isInside, corner.back(), to,
                 line * window.size.back() * windows.channels);
    });
  }

private:
  void gatherLine(Buffer line, Val isInside, const Extent &first,
                  const Destination &to, const Extent &position) const {
    size_t axis = windows.window.size.size() - 1;
    int64_t taps = windows.window.size[axis], channels = windows.channels;
    auto copyFrom = [&](const Extent &place, int64_t count, const Extent &at) {
      copy(line.advance(place * windows.strides[axis + 1]),
           windows.strides.back(), count, to, at);
    };
    auto tapByTap = [&] {
      code.loop(taps, [&](const Extent &tap) {
        Extent place = first + tap * windows.window.dilations[axis];
        Extent at = position + tap * channels;
        code.when(
            isInside & contains(axis, place, 1),
            [&] { copyFrom(place, channels, at); },
            [&] { copy({}, 1, channels, to, at); });
      });
    };
    if (taps == 1 || !windows.hasAdjacentTaps())
      return tapByTap();
    code.when(
        isInside & contains(axis, first, taps),
        [&] { copyFrom(first, taps * channels, position); }, tapByTap);
  }

  /// Whether `count` places from `first` on lie inside the image.
  Val contains(size_t axis, const Extent &first, int64_t count) const {
    if (!fill)
      return code.lessEqual(0, 0);
    return code.lessEqual(0, first) &
           code.lessEqual(first + count, windows.shape[axis + 1]);
  }

  static Val load(Buffer from, const Extent &offset, int64_t width) {
    return width == 1 ? from.load(offset)
                      : loadWords(from, offset, width / kWord);
  }

  Val filled(int64_t width) const {
    if (width == 1)
      return fill;
    return (fill.to(code.getI32Type(), /*isUnsigned=*/true) * 0x01010101)
        .spread(width / kWord);
  }

  Code &code;
  const Windows &windows;
  int64_t unroll;
  Ints widths;
  Val fill;
};

class Im2colGenerator {
public:
  Im2colGenerator(const KernelContext &context, Operation *op,
                  ConfigAttr config)
      : context(context), code(context.code), product(op), config(config),
        windows(product, op->getOperand(0)),
        widens(config.getStaging() == StagingKind::Widen),
        microkernel(Microkernel::create(
            config.getMicrokernel(),
            {.input = elementTypeOf(windows.source), .hasScalarSums = true},
            context.target)),
        step(microkernel->traits.depth),
        depth(llvm::alignTo(windows.depth, step)) {}

  Work work() const {
    int64_t rowBytes = config.getRows() * depth;
    return {1, 0, nullptr,
            !isCopied() ? 0
            : !widens   ? rowBytes
                        : 2 * rowBytes + (isWidenedLater() ? depth : 0)};
  }

  /// A matmul's batch comes before its rows in the result, while the groups of
  /// a convolution come after its pixels.
  void emit() const {
    bool isConv = isa<ConvOp>(product.op);
    forEachIndex(isConv ? Shape() : product.batch, [&](ShapeRef matrix) {
      auto emitBlock = [&](const Extent &first, int64_t count) {
        forEachIndex(isConv ? product.batch : Shape(), [&](ShapeRef group) {
          multiply({Shape(isConv ? group : matrix), first, count});
        });
      };
      int64_t height = config.getRows();
      Extent blocks = floorDiv(product.rows, height);
      code.loop(blocks,
                [&](const Extent &i) { emitBlock(i * height, height); });
      code.loop(mod(product.rows, height),
                [&](const Extent &i) { emitBlock(blocks * height + i, 1); });
    });
  }

private:
  /// `count` rows of one matrix or group.
  struct Block {
    Shape batch;
    Extent first;
    int64_t count;
  };

  bool isCopied() const {
    return widens || !windows.areRuns() || depth != windows.depth;
  }
  /// Whether taps are not whole words, and so are joined before widening.
  bool isWidenedLater() const {
    return windows.channels % kWord != 0 || windows.strides.back() != 1;
  }

  void forEachIndex(ShapeRef shape, function_ref<void(ShapeRef)> body) const {
    code.loop(nn::product(shape),
              [&](const Extent &i) { body(delinearize(i, shape)); });
  }

  /// The image that `row` reads, and the place of its first tap there.
  std::pair<Buffer, Shape> locate(ShapeRef batch, const Extent &row) const {
    Buffer input = context.tensors.locate(windows.source).buffer;
    Shape index = product.resultIndex(batch, row, 0), corner;
    index.pop_back();
    if (isa<MatmulOp>(product.op))
      return {input.advance(nn::dot(index, windows.strides)), corner};
    const Window &window = windows.window;
    for (auto [axis, stride] : llvm::enumerate(window.strides))
      corner.push_back(index[axis + 1] * stride - window.low[axis]);
    return {input.advance(index[0] * windows.strides[0] +
                          batch[0] * windows.channels * windows.strides.back()),
            corner};
  }

  /// Copies the block's windows to scratch memory. Widened rows alternate step
  /// by step, so that small offsets from one pointer reach them all. The last
  /// step may end in bytes that mean nothing, whose weights are zero.
  void copyRows(const Block &block) const {
    Gatherer gatherer(context, windows);
    Buffer scratch(context.scratch, code.getI8Type());
    code.loop(block.count, [&](const Extent &i) {
      auto [image, corner] = locate(block.batch, block.first + i);
      if (!widens)
        return gatherer.gather(image, corner,
                               gatherer.plainRow(scratch.advance(i * depth)));
      Destination wide = Gatherer::widenedRow(scratch.advance(i * 2 * step),
                                              block.count * 2 * step);
      if (!isWidenedLater())
        return gatherer.gather(image, corner, wide);
      Buffer joined = scratch.advance(2 * block.count * depth);
      gatherer.gather(image, corner, gatherer.plainRow(joined));
      gatherer.copy(joined, 1, depth, wide, 0);
    });
  }

  /// Where a tile reads row `i` of the block.
  Buffer rowAt(const Block &block, int64_t i) const {
    if (widens)
      return Buffer(context.scratch, code.getI16Type(), kWord)
          .advance(i * step);
    if (isCopied())
      return Buffer(context.scratch, elementTypeOf(windows.source), kWord)
          .advance(i * depth);
    auto [image, corner] = locate(block.batch, block.first + i);
    return image.advance(
        nn::dot(corner, ShapeRef(windows.strides).drop_front()));
  }

  /// The weights of one step and one column are a byte, a word or a vector.
  Panels panelsAt(ShapeRef batch) const {
    auto [all, strides] = context.tensors.locate(product.op->getOperand(1));
    Buffer bytes(all.advance(nn::dot(batch, strides)).base, all.element, kWord);
    int64_t width = config.getColumns();
    return {{},
            ceilDiv(product.columns, width),
            width,
            {},
            [=, this](const Extent &panel, const Extent &k,
                      const Extent &column, int64_t) {
              Extent offset =
                  (panel * depth + k * step) * width + column * step;
              return step == 1 ? bytes.load(offset)
                               : loadWords(bytes, offset, step / kWord);
            }};
  }

  void multiply(const Block &block) const {
    if (isCopied())
      copyRows(block);
    SmallVector<Buffer> rows;
    for (int64_t i = 0; i < block.count; ++i)
      rows.push_back(rowAt(block, i));
    Panels panels = panelsAt(block.batch);
    auto emitTile = [&](const Extent &column, int64_t width) {
      Tile tile(microkernel, panels, column, width);
      tile.rows = rows;
      tile.depth = {{depth / step, widens ? block.count * step : step}};
      // Tiles at the edges are few, so their code is kept short.
      bool isWhole = block.count == config.getRows() && width == panels.width;
      tile.unroll = isWhole ? config.getBlock() : 1;
      finish(block, column, tile.accumulate(tile.zeros(code.getI32Type())));
    };
    int64_t columns = product.columns.value(), rest = columns % panels.width;
    code.loop(columns / panels.width, [&](const Extent &panel) {
      emitTile(panel * panels.width, panels.width);
    });
    if (rest)
      emitTile(columns - rest, rest);
  }

  /// Takes a tile's sums through the epilogue, in vectors if there are any.
  void finish(const Block &block, const Extent &column, ValsRef sums) const {
    int64_t width = std::ssize(sums) / block.count;
    int64_t count = context.lanesOf(code.getI32Type());
    for (int64_t j = 0; j < width; j += count) {
      int64_t active = std::min(count, width - j);
      Lanes lanes = Lanes::first(code, active == 1 ? 1 : count, active);
      for (int64_t i = 0; i < block.count; ++i)
        context.tensors.finish(
            product.resultIndex(block.batch, block.first + i,
                                column + j + lanes.lane),
            asVector(sums.slice(i * width + j, active), lanes.count), lanes);
    }
  }

  Val asVector(ValsRef scalars, int64_t lanes) const {
    if (lanes == 1)
      return scalars.front();
    auto values = llvm::map_to_vector(scalars, [](Val x) { return x.value(); });
    values.resize(lanes, values.back());
    return code.make<vector::FromElementsOp>(
        kernel::withLanes(scalars.front().type(), lanes), values);
  }

  const KernelContext &context;
  Code &code;
  Product product;
  ConfigAttr config;
  Windows windows;
  bool widens;
  std::shared_ptr<Microkernel> microkernel;
  /// The products of one step for one sum, and of all steps.
  int64_t step, depth;
};

} // namespace

Work im2colProduct(const KernelContext &context, Operation *op,
                   ConfigAttr config) {
  auto generator = std::make_shared<Im2colGenerator>(context, op, config);
  Work work = generator->work();
  work.emitItem = [generator](const Extent &) { generator->emit(); };
  return work;
}

} // namespace onnxc::cpu
