//===- Transposing.cpp - Elementwise work that transposes a tensor --------===//
//
// A square is computed with its lanes along the axis on which the inputs are
// adjacent, transposed in registers, and stored along the result's last axis.
// So both sides use whole cache lines.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Elementwise.h"
#include "codegen/cpu/kernels/Squares.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// The edge of a square: a cache line of f32.
constexpr int64_t kEdge = 16;

static void transposeSquare(Buffer from, Buffer to, int64_t lanes) {
  int64_t parts = kEdge / lanes;
  from.base.code().loop(parts * parts, [&](const Extent &part) {
    Extent top = floorDiv(part, parts) * lanes, left = mod(part, parts) * lanes;
    Vals rows;
    for (int64_t i = 0; i < lanes; ++i)
      rows.push_back(from.load((top + i) * kEdge + left, lanes));
    transposeInRegisters(rows);
    for (int64_t i = 0; i < lanes; ++i)
      to.store((left + i) * kEdge + top, rows[i]);
  });
}

Work transposing(const KernelContext &context, size_t axis) {
  Value tensor = context.tensors.result();
  Type element = elementTypeOf(tensor);
  Shape shape = shapeOf(tensor), grid = shape;
  VectorLoop down{context.code, shape[axis], kEdge};
  VectorLoop across{context.code, shape.back(), kEdge};
  grid[axis] = down.pieces(1);
  grid.back() = across.pieces(1);

  auto emitItem = [=, &context, &code = context.code](const Extent &item) {
    Shape at = delinearize(item, grid);
    auto indexOf = [&](const Extent &row, const Extent &column) {
      Shape index = at;
      index[axis] = row;
      index.back() = column;
      return index;
    };
    // The lines of the square along one axis, with their positions on it.
    auto forEachLine = [&](size_t along,
                           function_ref<void(Extent, Extent)> body) {
      Extent first = at[along] * kEdge;
      code.loopFrom(first, min(first + kEdge, shape[along]), shape[along],
                    [&](const Extent &line) { body(line - first, line); });
    };
    Buffer columns = code.stack(kEdge * kEdge, element);
    Buffer rows = code.stack(kEdge * kEdge, element);
    down.runPiece(at[axis], 1, [&](const Extent &top, const Lanes &lanes) {
      forEachLine(shape.size() - 1, [&](const Extent &i, const Extent &column) {
        Val line = context.tensors.read(
            tensor, indexOf(top + lanes.lane, column), lanes);
        columns.store(i * kEdge, line.spread(lanes.count));
      });
    });
    transposeSquare(columns, rows, std::min(context.lanesOf(element), kEdge));
    across.runPiece(at.back(), 1, [&](const Extent &left, const Lanes &lanes) {
      forEachLine(axis, [&](const Extent &i, const Extent &row) {
        context.tensors.write(indexOf(row, left + lanes.lane),
                              rows.load(i * kEdge, lanes.count), lanes);
      });
    });
  };
  return {product(grid), product(grid) * 32 * (context.elementalCycles + 6),
          emitItem};
}

Work interleaving(const KernelContext &context, size_t axis) {
  Value tensor = context.tensors.result();
  Shape shape = shapeOf(tensor), pixel(ShapeRef(shape).drop_front(axis + 1));
  Shape grid(ShapeRef(shape).take_front(axis));
  int64_t channels = product(pixel).value();
  constexpr int64_t kPixelVectors = 64;
  VectorLoop pixels{context.code, shape[axis],
                    context.lanesOf(elementTypeOf(tensor)),
                    /*narrowsTail=*/false};
  grid.push_back(pixels.pieces(kPixelVectors));

  auto emitItem = [=, &context](const Extent &item) {
    Shape row = delinearize(item, grid);
    Extent piece = row.pop_back_val();
    auto indexOf = [&](const Extent &position, int64_t channel) {
      Shape index = row;
      index.push_back(position);
      index.append(delinearize(channel, pixel));
      return index;
    };
    pixels.runPiece(
        piece, kPixelVectors, [&](const Extent &start, const Lanes &lanes) {
          Vals parts;
          for (int64_t channel = 0; channel < channels; ++channel)
            parts.push_back(
                context.tensors
                    .read(tensor, indexOf(start + lanes.lane, channel), lanes)
                    .spread(lanes.count));
          Val mask =
              lanes.mask ? interleave(Vals(channels, lanes.mask)) : Val();
          context.tensors.output().store(linearize(indexOf(start, 0), shape),
                                         interleave(parts), mask);
        });
  };
  return {product(grid),
          ceilDiv(product(shape), pixels.width) * (context.elementalCycles + 2),
          emitItem};
}

} // namespace onnxc::cpu
