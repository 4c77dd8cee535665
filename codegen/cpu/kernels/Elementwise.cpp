//===- Elementwise.cpp - Kernels without an anchor, and scatter -----------===//

#include "codegen/cpu/kernels/Generators.h"

#include <set>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// The vectors in one item: few enough to share out, enough to hide its set-up.
constexpr int64_t kVectorsPerItem = 256;

using ElementBody = std::function<void(ShapeRef index, const Lanes &)>;

/// Visits `shape` as rows, each made of its last `merged` axes.
static Work rowsOf(const Stage &stage, ShapeRef shape, size_t merged,
                   int64_t width, const ElementBody &body) {
  Shape outer(shape.drop_back(merged)), inner(shape.take_back(merged));
  VectorLoop loop{stage.code, product(inner), width};
  Shape grid = outer;
  grid.push_back(loop.pieces(kVectorsPerItem));
  return {
      product(grid),
      product(outer) * ceilDiv(loop.count, width) * stage.elementalCycles * 2,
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

/// How many operations of `work` handle their lanes one by one, found by
/// emitting it into a block that is then thrown away.
static int64_t countSlowLanes(Code &code, const Work &work) {
  Region trial;
  OpBuilder::InsertionGuard guard(code);
  Block *block = code.createBlock(&trial);
  Value item = block->addArgument(code.getIndexType(), code.getLoc());
  work.emitItem(code.name(code.wrap(item), work.items));
  int64_t most = 0;
  llvm::SmallDenseMap<Block *, int64_t> counts;
  block->walk([&](Operation *op) {
    auto load = dyn_cast<kernel::LoadOp>(op);
    auto store = dyn_cast<kernel::StoreOp>(op);
    Value offset = load    ? load.getOffset()
                   : store ? store.getOffset()
                           : Value();
    if ((offset && isa<VectorType>(offset.getType())) ||
        (isa<arith::DivUIOp>(op) && isa<VectorType>(op->getResultTypes()[0])))
      most = std::max(most, ++counts[op->getBlock()]);
  });
  return most;
}

/// Makes rows as long as they can be without turning loads into gathers.
static Work cover(const Stage &stage, Value tensor, const ElementBody &body) {
  Shape shape = shapeOf(tensor);
  int64_t width = stage.lanesOf(elementTypeOf(tensor), 2);
  size_t merged = std::min<size_t>(shape.size(), 1);
  while (merged < shape.size() &&
         product(ShapeRef(shape).take_back(merged)) == 1)
    ++merged;
  Work best = rowsOf(stage, shape, merged, width, body);
  if (width == 1 || merged == shape.size())
    return best;
  int64_t slow = countSlowLanes(stage.code, best);
  // Very short rows waste more lanes than gathering costs.
  for (; merged < shape.size(); ++merged) {
    bool isShort = provesLess(product(ShapeRef(shape).take_back(merged)), 3);
    Work longer = rowsOf(stage, shape, merged + 1, width, body);
    int64_t slower = countSlowLanes(stage.code, longer);
    if (slower > slow && !isShort)
      break;
    best = longer;
    slow = slower;
  }
  return best;
}

/// Copies each part in a loop nest of its own, with no test per element.
static Work concatenate(const Stage &stage, ConcatOp op) {
  SmallVector<Work> parts;
  Work all{0, 0, nullptr};
  Extent start = 0;
  for (Value input : op.getInputs()) {
    parts.push_back(cover(
        stage, input,
        [=, &stage, axis = op.getAxis()](ShapeRef index, const Lanes &lanes) {
          Shape target(index);
          target[axis] += start;
          stage.tensors.write(target, stage.tensors.read(input, index, lanes),
                              lanes);
        }));
    start += shapeOf(input)[op.getAxis()];
    all.items += parts.back().items;
    all.cycles += parts.back().cycles;
  }
  all.emitItem = [parts, &code = stage.code](Extent item) {
    for (const Work &part : parts) {
      code.when(code.lessEqual(0, item) & code.lessEqual(item + 1, part.items),
                [&] { part.emitItem(code.name(code.eval(item), part.items)); });
      item -= part.items;
    }
  };
  return all;
}

static void copyElement(const Stage &stage, Value tensor, ShapeRef index,
                        const Lanes &lanes) {
  stage.tensors.write(index, stage.tensors.read(tensor, index, lanes), lanes);
}

static Work copyToOutput(const Stage &stage, Value tensor) {
  return cover(stage, tensor, [=, &stage](ShapeRef index, const Lanes &lanes) {
    copyElement(stage, tensor, index, lanes);
  });
}

/// Adds the places on the last axis of `tensor` where a pad or a concat passes
/// from one source to the next.
static void findSeams(Value tensor, std::set<int64_t> &seams,
                      DenseSet<Value> &seen) {
  if (!seen.insert(tensor).second)
    return;
  auto add = [&](const Extent &place) {
    if (provesLess(0, place) && provesLess(place, shapeOf(tensor).back()))
      seams.insert(place.constant().value_or(0));
  };
  if (auto map = tensor.getDefiningOp<MapOp>()) {
    for (Value input : map.getInputs())
      findSeams(input, seams, seen);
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

/// Gives each stretch of a row between seams a loop of its own, in which the
/// ranges of the indices settle every test. An item is a row.
static std::optional<Work> betweenSeams(const Stage &stage, Value tensor) {
  Shape rows = shapeOf(tensor);
  int64_t width = stage.lanesOf(elementTypeOf(tensor), 2);
  int64_t length = rows.pop_back_val().constant().value_or(0);
  std::set<int64_t> seams = {0, length};
  DenseSet<Value> seen;
  findSeams(tensor, seams, seen);
  if (seams.size() <= 2 || length < width || length > width * kVectorsPerItem)
    return std::nullopt;
  auto emitItem = [=, &stage](const Extent &item) {
    for (auto [from, to] : llvm::zip(seams, llvm::drop_begin(seams)))
      VectorLoop{stage.code, to - from, width}.run(
          [&](const Extent &start, const Lanes &lanes) {
            Shape index = delinearize(item, rows);
            index.push_back(start + lanes.lane + from);
            copyElement(stage, tensor, index, lanes);
          });
  };
  return Work{product(rows),
              product(rows) * ceilDiv(length, width) * stage.elementalCycles *
                  2,
              emitItem};
}

/// Whether `result` is no more than a table's entry for each byte in memory.
static bool isLookUp(Value result) {
  auto gather = result.getDefiningOp<GatherOp>();
  if (!gather || gather.getAxes() != ArrayRef<int64_t>{-1} ||
      gather.getInput().getDefiningOp())
    return false;
  Value index = gather.getIndices()[0];
  while (auto map = index.getDefiningOp<MapOp>()) {
    if (map.getInputs().size() != 1)
      return false;
    index = map.getInputs()[0];
  }
  return isa<BlockArgument>(index) && elementTypeOf(index).isInteger(8);
}

/// No vector instruction gathers bytes, and scalars need no inserting.
static Work lookUp(const Stage &stage, Value result) {
  constexpr int64_t kUnrolled = 16;
  Shape shape = shapeOf(result);
  VectorLoop loop{stage.code, product(shape), kUnrolled};
  auto copy = [=, &stage](const Extent &position) {
    copyElement(stage, result, delinearize(position, shape), {});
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

Work elementwise(const Stage &stage) {
  if (auto concat = stage.tensors.result().getDefiningOp<ConcatOp>())
    return concatenate(stage, concat);
  Value result = stage.tensors.result();
  if (isLookUp(result))
    return lookUp(stage, result);
  Work best = copyToOutput(stage, result);
  // Gathers may go away if the lanes run along another axis.
  constexpr int64_t kShortestEdge = 6;
  Shape shape = shapeOf(result);
  Type element = elementTypeOf(result);
  if (shape.size() < 2 || stage.lanesOf(element) == 1 || element.isInteger(1))
    return best;
  auto isShort = [&](size_t axis) {
    return provesLess(shape[axis], kShortestEdge);
  };
  best = betweenSeams(stage, result).value_or(best);
  int64_t slow = countSlowLanes(stage.code, best);
  for (size_t axis = shape.size() - 1; slow > 0 && axis-- > 0;) {
    Extent rest = product(ShapeRef(shape).drop_front(axis + 1));
    bool isPixel = rest == 2 || rest == 3 || rest == 4;
    if (isShort(axis) || (!isPixel && isShort(shape.size() - 1)))
      continue;
    Work turned =
        isPixel ? interleaving(stage, axis) : transposing(stage, axis);
    if (int64_t slower = countSlowLanes(stage.code, turned); slower < slow) {
      best = turned;
      slow = slower;
    }
  }
  return best;
}

/// Updates may collide, so one worker applies them all, in order.
Work generate(const Stage &stage, ScatterOp op) {
  auto update = [&stage, op](ShapeRef index, const Lanes &lanes) mutable {
    stage.tensors.update(op, index, lanes);
  };
  Shape domain = shapeOf(op.getUpdates());
  bool lanesDiffer =
      !domain.empty() &&
      llvm::is_contained(op.getAxes(), int64_t(domain.size()) - 1);
  std::array steps = {copyToOutput(stage, op.getInput()),
                      rowsOf(stage, domain, domain.empty() ? 0 : 1,
                             lanesDiffer ? stage.lanesOf(elementTypeOf(op)) : 1,
                             update)};
  return {1, steps[0].cycles + steps[1].cycles,
          [steps, &stage](const Extent &) {
            for (const Work &step : steps)
              stage.code.loop(step.items, step.emitItem);
          }};
}

} // namespace onnxc::cpu
