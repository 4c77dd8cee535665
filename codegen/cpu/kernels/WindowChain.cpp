//===- WindowChain.cpp - A convolution, and a window over it --------------===//
//
// A depthwise convolution or a pool needs only a few rows of a few channels at
// a time. So those are all that is ever stored of the 1x1 convolution before
// it: a ring of rows, one tile of channels wide. An item is one row of results
// for those channels.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"
#include "codegen/cpu/kernels/Link.h"
#include "codegen/cpu/kernels/Window.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class WindowChain {
public:
  WindowChain(const KernelContext &context, ArrayRef<Operation *> anchors,
              ArrayRef<ConfigAttr> configs)
      : context(context), code(context.code),
        conv(context, anchors[0], configs[0]), second(anchors[1]),
        secondConfig(configs[1]), window(windowOf(second)),
        shape(shapeOf(second->getOperand(0))),
        element(elementTypeOf(second->getOperand(0))),
        ringRows(window.size[0]) {}

  Work work() const {
    Shape grid = {shape[0], ceilDiv(shape[3], conv.tileColumns),
                  shapeOf(second->getResult(0))[1]};
    auto emitItem = [*this, grid](const Extent &item) {
      Shape at = delinearize(item, grid);
      Extent image = at[0], column = at[1] * conv.tileColumns, row = at[2];
      fillRing(item, image, row, column);
      auto slide = [&](const Extent &first, const Extent &count) {
        emitWindowRow(context, second, secondConfig, {image, row},
                      {first, count, ring().reader(), context.tensors.sink()});
      };
      forEachColumnRun(code, column, conv.tileColumns, shape[3], slide);
    };
    return {product(grid), conv.cycles() + windowCycles(context, second),
            emitItem,
            shape[2] * ringRows * conv.tileColumns * byteWidth(element),
            /*reusesScratch=*/true};
  }

private:
  Link ring() const {
    auto offsetOf = [this](ShapeRef index) {
      return (mod(index[1], ringRows) * shape[2] + index[2]) *
                 conv.tileColumns +
             mod(index[3], conv.tileColumns);
    };
    return {context.tensors, conv.op->getResult(0), second->getOperand(0),
            Buffer(context.scratch, element), offsetOf};
  }

  /// Computes the rows that the window reads for its `row` of results. If this
  /// worker did the row above just before, some of them are there already.
  void fillRing(const Extent &item, const Extent &image, const Extent &row,
                const Extent &column) const {
    Extent top = row * window.strides[0] - window.low[0];
    Extent kept = std::max<int64_t>(ringRows - window.strides[0], 0);
    Val isFresh =
        ~equal(context.previousItem, item - 1) | code.lessEqual(row, 0);
    code.loopFrom(select(isFresh, code.eval(max(top, 0)), max(top + kept, 0)),
                  min(top + ringRows, shape[1]), shape[1],
                  [&](const Extent &y) { fillRow(image, y, column); });
  }

  void fillRow(const Extent &image, const Extent &y,
               const Extent &column) const {
    Tile tile = conv.tileAt({0}, column);
    Buffer sums =
        code.stack(conv.tileRows * conv.tileColumns, conv.operands.sums);
    RowTiles tiles(shape[2], conv.tileRows);
    auto pixelAt = [&](const Extent &x) {
      return linearize({image, y, x}, ShapeRef(shape).drop_back());
    };
    code.loop(tiles.size(), [&](const Extent &number) {
      tiles.emit(code, number, [&](ShapeRef xs) {
        conv.selectRows(tile, {0}, llvm::map_to_vector(xs, pixelAt));
        tile.emit(sums, conv.tileColumns);
      });
      Extent left = tiles.begin(number);
      auto keep = [&](const Extent &x, const Extent &channel,
                      const Extent &place, const Lanes &lanes) {
        Val sum = sums.load((x - left) * conv.tileColumns + place, lanes.count);
        ring().sink()({image, y, x, channel}, sum, lanes);
      };
      conv.forEachResult(left, tiles.rowsIn(number), shape[2], column, keep);
    });
  }

  const KernelContext &context;
  Code &code;
  Contraction conv;
  Operation *second;
  ConfigAttr secondConfig;
  Window window;
  /// Of the image between the two.
  Shape shape;
  Type element;
  int64_t ringRows;
};

} // namespace

Work windowChain(const KernelContext &context, ArrayRef<Operation *> anchors,
                 ArrayRef<ConfigAttr> configs) {
  return WindowChain(context, anchors, configs).work();
}

} // namespace onnxc::cpu
