//===- Blockwise.cpp - A product whose weights are in blocks --------------===//
//
// The weights are codes of 4 or 8 bits, with a scale and a zero point for each
// *run* of 16 or 32 along the depth. The input is rounded to bytes in the same
// runs, so that a run is multiplied in integers:
//
//     for run in depth:
//       dot   = sum(inputCodes[run] * (weightCodes[run] - zero[run]))
//       sums += dot * weightScale[run] * inputScale[run]
//
// An item is a block of rows times a tile of columns. A worker rounds the rows
// once, for all the items of theirs that it does.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Blockwise.h"

#include "codegen/cpu/kernels/Addresses.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/cpu/microkernels/Tile.h"
#include "codegen/elemental/Product.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

std::shared_ptr<Microkernel> blockMicrokernel(StringRef name, int64_t bits,
                                              Type bytes,
                                              const Target &target) {
  mlir::Builder types(bytes.getContext());
  Type weights = name == "pairwise_dot" && bits == 4
                     ? types.getIntegerType(4, /*isSigned=*/false)
                     : bytes;
  return Microkernel::create(
      name, {types.getI8Type(), weights, types.getI32Type(), kBlockPanel},
      target);
}

namespace {

/// The bytes of `table` at the indices in the bytes of `words`.
Val lookUp(Buffer table, Val words, const Target &target) {
  Code &code = words.code();
  auto plainly = [&] {
    Val found = code.get(0, words.type());
    for (int shift = 0; shift < 32; shift += 8) {
      Val entry = table.load((words >> shift) & 15, words.lanes());
      found = found | (entry.to(words.elementType(), true) << shift);
    }
    return found;
  };
  int64_t lanes = words.lanes();
  if (lanes < 4)
    return plainly();
  Val once = loadWords(table, 0, 4);
  auto order = llvm::map_to_vector(llvm::seq(lanes),
                                   [](int64_t lane) { return lane % 4; });
  Vals inputs = {kernel::shuffle(once, once, order), words};
  if (target.isX86())
    return lanes == 4   ? kernel::intrinsic("llvm.x86.ssse3.pshuf.b.128", {},
                                            "ssse3", inputs, plainly)
           : lanes == 8 ? kernel::intrinsic("llvm.x86.avx2.pshuf.b", {}, "avx2",
                                            inputs, plainly)
                        : kernel::intrinsic("llvm.x86.avx512.pshuf.b.512", {},
                                            "avx512bw", inputs, plainly);
  if (target.has("simd128"))
    return kernel::intrinsic("llvm.wasm.swizzle", {}, "simd128", inputs,
                             plainly);
  if (target.pointerBytes != 8 || lanes != 4)
    return plainly();
  return kernel::intrinsic("llvm.aarch64.neon.tbl1",
                           VectorType::get(16, code.getI8Type()), "neon",
                           inputs, plainly);
}

class BlockwiseGenerator {
public:
  BlockwiseGenerator(const KernelContext &context, MatmulOp op,
                     ConfigAttr config)
      : context(context), code(context.code), product(op), config(config),
        scales(op.getParameters()[0]), zeros(op.getParameters()[1]),
        table(op.getParameters().size() > 2 ? op.getParameters()[2] : nullptr),
        group(op.getPacking()->getGroup()),
        microkernel(blockMicrokernel(
            config.getMicrokernel(), 32 / group,
            elementTypeOf(table ? table : op.getWeights()), context.target)),
        panels(shapeOf(scales)[0]), runs(shapeOf(scales)[1].value()),
        depth(shapeOf(op.getWeights())[1].value() * group),
        runLength(depth / runs), height(config.getRows()),
        width(config.getColumns()), blockRows(config.getBlock() * height),
        rowBytes(int64_t(llvm::alignTo(depth + 8 * runs, kCacheLine))),
        grid{ceilDiv(product.rows, blockRows),
             ceilDiv(product.columns, width)} {}

  Work work() const {
    Extent words = ceilDiv(product.columns, microkernel->traits.lanes) *
                   (depth / microkernel->traits.depth);
    return {nn::product(grid), words * (product.rows + 4), nullptr,
            min(roundUp(product.rows, height), blockRows) * rowBytes,
            /*reusesScratch=*/true};
  }

  void emitItem(const Extent &item) const {
    Shape at = delinearize(item, grid);
    Extent firstRow = at[0] * blockRows, column = at[1] * width;
    Extent tiles = ceilDiv(min(product.rows - firstRow, blockRows), height);
    code.when(context.startsRun(item, grid[1]), [&] {
      // Spare rows repeat the last.
      code.loop(tiles * height, [&](const Extent &row) {
        quantizeRow(min(firstRow + row, product.rows - 1), rowAt(row));
      });
    });
    Buffer sums = code.stack(height * width, code.getF32Type());
    code.loop(tiles, [&](const Extent &tile) {
      multiply(tile * height, column, sums);
      drain(sums, firstRow + tile * height, column);
    });
  }

private:
  /// A row of the input in the scratch memory.
  struct Row {
    Buffer codes;
    /// For each run. An offset is minus the sum of the run's codes, and times
    /// the weights' zero point if they have just one.
    Buffer scales, offsets;
  };

  Row rowAt(const Extent &row) const {
    Buffer codes =
        Buffer(context.scratch, code.getI8Type()).advance(row * rowBytes);
    return {codes,
            {codes.advance(depth).base, code.getF32Type()},
            {codes.advance(depth + 4 * runs).base, code.getI32Type()}};
  }

  bool hasOneZeroPoint() const {
    auto spread = zeros.getDefiningOp<BroadcastOp>();
    return spread && nn::product(shapeOf(spread.getInput())) == 1;
  }

  /// The largest magnitude of a run becomes 127. A NaN or an infinity reaches
  /// the scale, and so all results of its row.
  void quantizeRow(const Extent &number, const Row &row) const {
    Type i32 = code.getI32Type();
    // Adding this rounds to an integer, and leaves that in the lowest bits.
    constexpr double kRounder = 0x1.8p23, kTiny = 0x1p-120;
    constexpr int64_t kRounderBits = 0x4b400000;
    VectorLoop{code, product.depth(), runLength, /*narrowsTail=*/false}.run(
        [&](const Extent &start, const Lanes &lanes) {
          Val x = lanes.keep(context.tensors.read(product.op->getOperand(0),
                                                  {number, start + lanes.lane},
                                                  lanes),
                             0);
          Val largest = foldLanes(x.bitcast(i32) & INT32_MAX, [](Val a, Val b) {
                          return maximum(a, b);
                        }).bitcast(x.elementType());
          Val inverse = select(largest > kTiny, 127 / largest, 0);
          Val codes = (x * inverse + kRounder).bitcast(i32) - kRounderBits;
          Val offset = -sumLanes(codes);
          if (hasOneZeroPoint())
            offset = offset * context.tensors.read(zeros, {0, 0, 0}, {});
          row.codes.store(start, codes.to(row.codes.element));
          row.scales.store(floorDiv(start, runLength), largest / 127);
          row.offsets.store(floorDiv(start, runLength), offset);
        });
  }

  /// A register of one of the weights' parameters.
  Val parameterAt(Value tensor, const Extent &run, const Extent &column) const {
    int64_t count = microkernel->traits.lanes;
    Lanes lanes = Lanes::first(code, count, count);
    Shape index = {min(floorDiv(column, kBlockPanel), panels - 1), run,
                   mod(column, kBlockPanel) + lanes.lane};
    return context.tensors.read(tensor, index, lanes).spread(count);
  }

  /// Part 0 of a word of nibbles is the low ones, and part 1 the high ones.
  Val unpack(Val words, int64_t part) const {
    if (group == 4)
      return words;
    Val nibbles = (part == 0 ? words : words >> 4) & 0x0f0f0f0f;
    return table ? lookUp(context.tensors.locate(table).buffer, nibbles,
                          context.target)
                 : nibbles;
  }

  /// How far ahead weights are fetched: at least a tile, and enough bytes to
  /// cover the memory's latency.
  int64_t panelsAhead() const {
    constexpr int64_t kBytesAhead = 12 << 10;
    return std::max(
        width / kBlockPanel,
        llvm::divideCeilSigned(kBytesAhead, depth / group * kCacheLine));
  }

  /// Fetches what `parameterAt` will read of a later panel.
  void prefetchParameter(Value tensor, const Extent &run,
                         const Extent &column) const {
    Extent panel = floorDiv(column, kBlockPanel) + panelsAhead();
    if (Buffer address = addressOf(context, tensor, {panel, run, 0});
        address.base)
      address.prefetch(0);
  }

  /// The products of the codes of one run, as integers.
  Vals multiplyRun(const Tile &tile, const Extent &run) const {
    Vals dots = tile.zeros(code.getI32Type());
    for (int64_t k = 0; k < runLength; k += group) {
      Extent word = run * (runLength / group) + k / group;
      if (config.getPrefetch())
        for (int64_t j = 0; j < width; j += kBlockPanel)
          tile.weights[j / tile.lanes()].prefetch(
              (word + panelsAhead() * depth / group) * kBlockPanel);
      for (int64_t part = 0; part < group / 4; ++part) {
        Vals weights;
        for (int64_t j = 0; j < tile.vectors; ++j)
          weights.push_back(unpack(tile.weightsAt(word, j), part));
        dots = tile.step(dots, weights, run * runLength + k + 4 * part);
      }
    }
    return dots;
  }

  void multiply(const Extent &firstRow, const Extent &column,
                Buffer sums) const {
    Buffer words(context.tensors.locate(product.op->getOperand(1)).buffer.base,
                 code.getI32Type());
    Shape strides = {depth / group * kBlockPanel, kBlockPanel, 1};
    Tile tile(microkernel, {words, panels, kBlockPanel, strides}, column,
              width);
    for (int64_t i = 0; i < height; ++i)
      tile.rows.push_back(rowAt(firstRow + i).codes);
    int64_t lanes = tile.lanes();
    for (int64_t place = 0; place < height * width; place += lanes)
      sums.store(place, code.get(0, kernel::withLanes(sums.element, lanes)));
    code.loop(runs, [&](const Extent &run) {
      Vals dots = multiplyRun(tile, run);
      for (int64_t j = 0; j < tile.vectors; ++j) {
        if (config.getPrefetch() && j * lanes % kBlockPanel == 0)
          for (Value parameter : {scales, zeros})
            prefetchParameter(parameter, run, column + j * lanes);
        Val scale = parameterAt(scales, run, column + j * lanes);
        for (int64_t i = 0; i < height; ++i) {
          Row row = rowAt(firstRow + i);
          Val offset = row.offsets.load(run);
          if (!hasOneZeroPoint())
            offset = offset * parameterAt(zeros, run, column + j * lanes);
          Val dot = microkernel->rowOf(dots[i * tile.vectors + j], 0) + offset;
          int64_t place = i * width + j * lanes;
          sums.store(place, fma(dot.to(sums.element) * scale,
                                row.scales.load(run), sums.load(place, lanes)));
        }
      }
    });
  }

  void drain(Buffer sums, const Extent &firstRow, const Extent &column) const {
    int64_t lanes = context.tensors.adjacentLanes(
        std::gcd(context.lanesOf(sums.element, 4), width));
    Extent endRow = min(firstRow + height, product.rows);
    auto drainColumns = [&](const Extent &start, const Extent &count) {
      code.loopFrom(firstRow, endRow, product.rows, [&](const Extent &row) {
        VectorLoop{code, count, lanes}.run(
            [&](const Extent &j, const Lanes &some) {
              context.tensors.finish(
                  {row, start + j + some.lane},
                  sums.load((row - firstRow) * width + j, some.count), some);
            });
      });
    };
    forEachColumnRun(code, column, width, product.columns, drainColumns);
  }

  const KernelContext &context;
  Code &code;
  Product product;
  ConfigAttr config;
  /// The weights' parameters. `table` may be null.
  Value scales, zeros, table;
  /// The codes in a word of the weights.
  int64_t group;
  std::shared_ptr<Microkernel> microkernel;
  Extent panels;
  /// The depth is padded to whole runs.
  int64_t runs, depth, runLength;
  int64_t height, width, blockRows, rowBytes;
  /// The items: [block of rows, tile of columns].
  Shape grid;
};

} // namespace

Work blockwiseProduct(const KernelContext &context, MatmulOp op,
                      ConfigAttr config) {
  auto generator = std::make_shared<BlockwiseGenerator>(context, op, config);
  Work work = generator->work();
  work.emitItem = [generator](const Extent &item) {
    generator->emitItem(item);
  };
  return work;
}

} // namespace onnxc::cpu
