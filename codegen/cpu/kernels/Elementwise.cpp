//===- Elementwise.cpp - Kernels without an anchor, and scatter -----------===//

#include "codegen/cpu/kernels/Elementwise.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

using ElementBody = std::function<void(ShapeRef index, const Lanes &)>;

/// Visits `shape` as rows, each made of its last `merged` axes.
static Work rowsOf(const KernelContext &context, ShapeRef shape, size_t merged,
                   int64_t width, const ElementBody &body) {
  Shape outer(shape.drop_back(merged)), inner(shape.take_back(merged));
  VectorLoop loop{context.code, product(inner), width};
  Shape grid = outer;
  grid.push_back(loop.pieces(kVectorsPerItem));
  return {
      product(grid),
      product(outer) * ceilDiv(loop.count, width) * context.elementalCycles * 2,
      [=](const Extent &item) {
        Shape row = delinearize(item, grid);
        Extent piece = row.pop_back_val();
        loop.runPiece(piece, kVectorsPerItem,
                      [&](const Extent &start, const Lanes &lanes) {
                        Shape index = row;
                        index.append(delinearize(start + lanes.lane, inner));
                        body(index, lanes);
                      });
      }};
}

/// Visits `tensor` as rows that are made of all axes from `axis` on.
static Work cover(const KernelContext &context, Value tensor, size_t axis,
                  const ElementBody &body) {
  Shape shape = shapeOf(tensor);
  return rowsOf(context, shape, shape.size() - axis,
                context.lanesOf(elementTypeOf(tensor), 2), body);
}

/// Copies each part in a loop nest of its own, with no test per element.
static Work concatenate(const KernelContext &context, ConcatOp op,
                        size_t rowAxis) {
  SmallVector<Work> parts;
  Work all{0, 0, nullptr};
  Extent start = 0;
  for (Value input : op.getInputs()) {
    parts.push_back(cover(
        context, input, rowAxis,
        [=, &context, axis = op.getAxis()](ShapeRef index, const Lanes &lanes) {
          Shape target(index);
          target[axis] += start;
          context.tensors.write(
              target, context.tensors.read(input, index, lanes), lanes);
        }));
    start += shapeOf(input)[op.getAxis()];
    all.items += parts.back().items;
    all.cycles += parts.back().cycles;
  }
  all.emitItem = [parts, &code = context.code](Extent item) {
    for (const Work &part : parts) {
      code.when(code.lessEqual(0, item) & code.lessEqual(item + 1, part.items),
                [&] { part.emitItem(code.name(code.eval(item), part.items)); });
      item -= part.items;
    }
  };
  return all;
}

static void copyElement(const KernelContext &context, Value tensor,
                        ShapeRef index, const Lanes &lanes) {
  context.tensors.write(index, context.tensors.read(tensor, index, lanes),
                        lanes);
}

static Work copyRows(const KernelContext &context, Value tensor, size_t axis) {
  return cover(context, tensor, axis,
               [=, &context](ShapeRef index, const Lanes &lanes) {
                 copyElement(context, tensor, index, lanes);
               });
}

static void findBounds(Value tensor, std::set<int64_t> &bounds,
                       DenseSet<Value> &seen) {
  if (!seen.insert(tensor).second)
    return;
  auto add = [&](const Extent &place) {
    if (provesLess(0, place) && provesLess(place, shapeOf(tensor).back()))
      bounds.insert(place.constant().value_or(0));
  };
  if (auto map = tensor.getDefiningOp<MapOp>()) {
    for (Value input : map.getInputs())
      findBounds(input, bounds, seen);
  } else if (auto pad = tensor.getDefiningOp<PadOp>()) {
    add(pad.getLow().back());
    add(pad.getLow().back() + shapeOf(pad.getInput()).back());
  } else if (auto concat = tensor.getDefiningOp<ConcatOp>();
             concat && concat.getAxis() + 1 == shapeOf(tensor).size()) {
    Extent end = 0;
    for (Value input : concat.getInputs())
      add(end += shapeOf(input).back());
  }
}

std::set<int64_t> segmentBounds(Value tensor) {
  std::set<int64_t> bounds = {0, shapeOf(tensor).back().value()};
  DenseSet<Value> seen;
  findBounds(tensor, bounds, seen);
  return bounds;
}

/// Gives each segment of a row a loop of its own, in which the ranges of the
/// indices settle every test of a pad or a concat. An item is a row.
static Work copySegments(const KernelContext &context, Value tensor) {
  Shape rows = shapeOf(tensor);
  Extent length = rows.pop_back_val();
  int64_t width = context.lanesOf(elementTypeOf(tensor), 2);
  std::set<int64_t> bounds = segmentBounds(tensor);
  auto emitItem = [=, &context](const Extent &item) {
    for (auto [from, to] : llvm::zip(bounds, llvm::drop_begin(bounds)))
      VectorLoop{context.code, to - from, width}.run(
          [&](const Extent &start, const Lanes &lanes) {
            Shape index = delinearize(item, rows);
            index.push_back(start + lanes.lane + from);
            copyElement(context, tensor, index, lanes);
          });
  };
  return Work{product(rows),
              product(rows) * ceilDiv(length, width) * context.elementalCycles *
                  2,
              emitItem};
}

/// No vector instruction gathers bytes, and scalars need no inserting.
static Work lookUp(const KernelContext &context, Value result) {
  constexpr int64_t kUnrolled = 16;
  Shape shape = shapeOf(result);
  VectorLoop loop{context.code, product(shape), kUnrolled};
  auto copy = [=, &context](const Extent &position) {
    copyElement(context, result, delinearize(position, shape), {});
  };
  return {loop.pieces(kVectorsPerItem), loop.count, [=](const Extent &piece) {
            loop.runPiece(piece, kVectorsPerItem,
                          [&](const Extent &start, const Lanes &lanes) {
                            if (lanes.mask)
                              return loop.code.loopFrom(start, loop.count,
                                                        loop.count, copy);
                            for (int64_t i = 0; i < lanes.count; ++i)
                              copy(start + i);
                          });
          }};
}

Work elementwise(const KernelContext &context, ConfigAttr config) {
  Value result = context.tensors.result();
  switch (config.getAlgorithm()) {
  case AlgorithmKind::Concat:
    return concatenate(context, result.getDefiningOp<ConcatOp>(),
                       config.getAxis());
  case AlgorithmKind::Segments:
    return copySegments(context, result);
  case AlgorithmKind::Lookup:
    return lookUp(context, result);
  case AlgorithmKind::Transpose:
    return transposing(context, config.getAxis());
  case AlgorithmKind::Interleave:
    return interleaving(context, config.getAxis());
  default:
    return copyRows(context, result, config.getAxis());
  }
}

/// Updates may collide, so one worker applies them all, in order.
Work scatter(const KernelContext &context, ScatterOp op) {
  auto update = [&context, op](ShapeRef index, const Lanes &lanes) mutable {
    context.tensors.update(op, index, lanes);
  };
  Shape domain = shapeOf(op.getUpdates());
  bool lanesDiffer =
      !domain.empty() &&
      llvm::is_contained(op.getAxes(), int64_t(domain.size()) - 1);
  Work rows =
      rowsOf(context, domain, domain.empty() ? 0 : 1,
             lanesDiffer ? context.lanesOf(elementTypeOf(op)) : 1, update);
  return {1, rows.cycles, [rows, &context](const Extent &) {
            context.code.loop(rows.items, rows.emitItem);
          }};
}

} // namespace onnxc::cpu
