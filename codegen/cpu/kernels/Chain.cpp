//===- Chain.cpp - A convolution, and a window over its result ------------===//
//
// A depthwise convolution or a pool needs only a few rows of a few channels at
// a time. So those are all that is ever stored of the 1x1 convolution before
// it: a ring of rows, one tile wide. An item is one row of results for those
// channels. It adds to the ring what the item before has not left there.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"
#include "codegen/cpu/kernels/Window.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class ChainGenerator {
public:
  ChainGenerator(const KernelContext &context, ConvOp first, Operation *second,
                 ArrayRef<ConfigAttr> configs)
      : context(context), code(context.code), sums(first),
        between(second->getOperand(0)), second(second),
        windowConfig(configs[1]), conv(context, first, configs[0]),
        window(windowOf(second)), shape(shapeOf(between)),
        ringRows(window.size[0]) {}

  Work work() const {
    Shape grid = {shape[0], ceilDiv(shape[3], conv.tileColumns),
                  shapeOf(second->getResult(0))[1]};
    auto emitItem = [*this, grid](const Extent &item) {
      Shape at = delinearize(item, grid);
      Extent column = at[1] * conv.tileColumns;
      Extent top = at[2] * window.strides[0] - window.low[0];
      Val isFresh =
          ~equal(context.previousItem, item - 1) | code.lessEqual(at[2], 0);
      Extent kept = std::max<int64_t>(ringRows - window.strides[0], 0);
      code.loopFrom(select(isFresh, code.eval(max(top, 0)), max(top + kept, 0)),
                    min(top + ringRows, shape[1]), shape[1],
                    [&](const Extent &y) { fillRow(at[0], y, column); });
      forEachColumnRun(code, column, conv.tileColumns, shape[3],
                       [&](const Extent &first, const Extent &count) {
                         auto read = [&](ShapeRef index, const Lanes &lanes) {
                           return lanes.load(ring(), offsetOf(index));
                         };
                         emitWindowRow(context, second, windowConfig,
                                       {at[0], at[2]}, {read, first, count});
                       });
    };
    return {product(grid), conv.cycles() + windowCycles(context, second),
            emitItem,
            shape[2] * ringRows * conv.tileColumns *
                byteWidth(elementTypeOf(between)),
            /*reusesScratch=*/true};
  }

private:
  Buffer ring() const { return {context.scratch, elementTypeOf(between)}; }

  Extent offsetOf(ShapeRef index) const {
    return (mod(index[1], ringRows) * shape[2] + index[2]) * conv.tileColumns +
           mod(index[3], conv.tileColumns);
  }

  void fillRow(const Extent &image, const Extent &y,
               const Extent &column) const {
    Tile tile = conv.tileAt({0}, column);
    Buffer tileSums =
        code.stack(conv.tileRows * conv.tileColumns, conv.operands.sums);
    RowTiles tiles(shape[2], conv.tileRows);
    code.loop(tiles.size(), [&](const Extent &number) {
      tiles.emit(code, number, [&](ShapeRef pixels) {
        conv.selectRows(
            tile, {0}, llvm::map_to_vector(pixels, [&](const Extent &x) {
              return linearize({image, y, x}, ShapeRef(shape).drop_back());
            }));
        tile.emit(tileSums, conv.tileColumns);
      });
      Extent left = tiles.begin(number);
      auto keep = [&](const Extent &x, const Extent &channel,
                      const Extent &place, const Lanes &lanes) {
        Shape index = {image, y, x, channel};
        Val sum =
            tileSums.load((x - left) * conv.tileColumns + place, lanes.count);
        lanes.store(ring(), offsetOf(index),
                    context.tensors.read(between, index, lanes, {sums, sum}));
      };
      conv.forEachResult(left, tiles.rowsIn(number), shape[2], column, keep);
    });
  }

  const KernelContext &context;
  Code &code;
  /// What enters and leaves the convolution's epilogue.
  Value sums, between;
  Operation *second;
  ConfigAttr windowConfig;
  Contraction conv;
  Window window;
  Shape shape;
  int64_t ringRows;
};

} // namespace

Work chain(const KernelContext &context, ArrayRef<Operation *> anchors,
           ArrayRef<ConfigAttr> configs) {
  return ChainGenerator(context, cast<ConvOp>(anchors[0]), anchors[1], configs)
      .work();
}

} // namespace onnxc::cpu
