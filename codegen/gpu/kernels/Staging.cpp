//===- Staging.cpp - Brings tiles of matrices to shared memory ------------===//

#include "codegen/gpu/kernels/Staging.h"

#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

Matrix Matrix::of(const Elemental &tensors, Value tensor, ShapeRef batch) {
  return of(tensors.locate(tensor), shapeOf(tensor), batch);
}

Matrix Matrix::of(const StridedBuffer &memory, ShapeRef shape, ShapeRef batch) {
  const auto &[buffer, strides] = memory;
  auto side = [&](size_t axis) {
    return Side{shape[axis], [stride = strides[axis]](const Extent &i) {
                  return Part{i * stride, {}};
                }};
  };
  return {buffer.advance(dot(batch, strides)),
          side(batch.size()),
          side(batch.size() + 1),
          {}};
}

//===----------------------------------------------------------------------===//
// SharedTile
//===----------------------------------------------------------------------===//

/// `origin` plus the offset of a chunk in bytes. The constant terms are added
/// last, so that they become the immediate offset of a load or a store.
static Val swizzled(const SharedTile &tile, Val origin, const Extent &row,
                    const Extent &chunk) {
  Code &code = origin.code();
  constexpr int64_t kChunks = SharedTile::kSlabChunks;
  Extent line =
      (floorDiv(chunk, kChunks) * tile.rows + row) * SharedTile::kRowBytes;
  Val place =
      (code.eval(mod(chunk, kChunks)) ^ mod(row, kChunks)) * kChunkBytes;
  Val own = origin + (line - line.constantTerm()) + place;
  return own + (tile.start - tile.start.constantTerm()) +
         (line.constantTerm() + tile.start.constantTerm());
}

Val SharedTile::address(Code &code, const Extent &row,
                        const Extent &chunk) const {
  return swizzled(*this, code.make<cuda::SharedAddressOp>(), row, chunk);
}

Buffer SharedTile::chunkAt(const KernelContext &context, const Extent &row,
                           const Extent &chunk, Type element) const {
  Val offset = swizzled(*this, context.code.eval(0), row, chunk);
  return {context.shared(0, context.code.getI8Type()).advance(offset).base,
          element, kChunkBytes};
}

//===----------------------------------------------------------------------===//
// TileCopier
//===----------------------------------------------------------------------===//

static Vals evalAll(Code &code, ShapeRef extents) {
  return llvm::map_to_vector<4>(extents,
                                [&](const Extent &e) { return code.eval(e); });
}

TileCopier::TileCopier(const KernelContext &context, Matrix source,
                       const SharedTile &shape, const Extent &firstRow)
    : context(context), matrix(std::move(source)),
      width(kChunkBytes / byteWidth(matrix.buffer.element)) {
  Code &code = context.code;
  auto threadsInRow = int64_t(llvm::PowerOf2Ceil(shape.chunks));
  chunk = mod(context.thread, threadsInRow);
  for (int64_t first = 0; first < shape.rows;
       first += context.threads / threadsInRow) {
    Extent number = floorDiv(context.thread, threadsInRow) + first;
    Matrix::Part part = matrix.rows.partOf(firstRow + number);
    rows.push_back({number, part, code.eval(part.offset),
                    evalAll(code, part.positions),
                    code.lessEqual(number + 1, shape.rows) &
                        code.lessEqual(chunk + 1, shape.chunks),
                    code.lessEqual(firstRow + number + 1, matrix.rows.count)});
  }
}

/// Whether the chunk at `column` of every row is one aligned piece of memory,
/// and all inside the matrix or all outside.
bool TileCopier::hasWholeChunks(const Extent &column) const {
  Extent lane = Extent::counter("%lane", width);
  Matrix::Part first = matrix.columns.partOf(column),
               any = matrix.columns.partOf(column + lane);
  auto isAligned = [&](const Extent &offset) {
    return matrix.buffer.alignmentAt(offset) == kChunkBytes;
  };
  return any.offset == first.offset + lane &&
         any.positions == first.positions &&
         commonFactor(matrix.columns.count) % width == 0 &&
         isAligned(first.offset) && llvm::all_of(rows, [&](const Row &row) {
           return isAligned(row.part.offset);
         });
}

TileCopier::Columns TileCopier::columnsAt(const Extent &column) const {
  Code &code = context.code;
  Matrix::Part part = matrix.columns.partOf(column);
  return {part, code.eval(part.offset), evalAll(code, part.positions),
          code.lessEqual(column + 1, matrix.columns.count)};
}

/// Whether there are such elements, as opposed to zeros of padding.
Val TileCopier::isInside(const Row &row, const Columns &columns) const {
  Val inside = row.isInMatrix & columns.isInMatrix;
  for (auto [axis, limit] : llvm::enumerate(matrix.limits)) {
    Extent known = row.part.positions[axis] + columns.part.positions[axis];
    Val position = row.positions[axis] + columns.positions[axis];
    if (!provesLessEqual(0, known) || !provesLess(known, limit))
      inside = inside & (position >= 0) & (position < limit);
  }
  return inside;
}

Buffer TileCopier::chunkAt(const Row &row, const Columns &columns) const {
  return {matrix.buffer.advance(row.offset + columns.offset).base,
          matrix.buffer.element, kChunkBytes};
}

void TileCopier::copyAsync(const Columns &columns,
                           const SharedTile &target) const {
  Code &code = context.code;
  for (const Row &row : rows) {
    Val inside = isInside(row, columns);
    Buffer source = chunkAt(row, columns);
    code.when(row.isInTile, [&] {
      cuda::CopyAsyncOp::create(code,
                                target.address(code, row.number, chunk).value(),
                                source.base.value(), inside.value());
    });
  }
}

void TileCopier::copy(const Extent &firstColumn,
                      const SharedTile &target) const {
  Code &code = context.code;
  Type element = matrix.buffer.element;
  Extent column = firstColumn + chunk * width;
  bool isWhole = hasWholeChunks(column);
  Columns columns = columnsAt(
      isWhole ? column : column + Lanes::first(code, width, width).lane);
  if (isWhole && context.gpu.hasAsyncCopies())
    return copyAsync(columns, target);

  // Otherwise the chunks pass through registers: all loads, then all stores.
  Vals loaded;
  for (const Row &row : rows) {
    Val wanted = isInside(row, columns) & row.isInTile;
    loaded.push_back(isWhole ? loadChunk(row, columns, wanted)
                             : matrix.buffer.load(
                                   (row.offset + columns.offset).spread(width),
                                   width, wanted));
  }
  for (auto [row, value] : llvm::zip(rows, loaded))
    code.when(row.isInTile, [&] {
      target.chunkAt(context, row.number, chunk, element).store(0, value);
    });
}

/// A whole chunk if it is `wanted`, and otherwise zeros.
Val TileCopier::loadChunk(const Row &row, const Columns &columns,
                          Val wanted) const {
  Code &code = context.code;
  Buffer source = chunkAt(row, columns);
  Type type = kernel::registerType(source.element);
  return code.choose(
      wanted, [&] { return Vals{source.load(0, width)}; },
      [&] { return Vals{code.get(0, type).spread(width)}; })[0];
}

void computeTile(const KernelContext &context, Value tensor, ShapeRef corner,
                 const Extent &end, const SharedTile &target) {
  Code &code = context.code;
  Shape shape = shapeOf(tensor);
  Type element = elementTypeOf(tensor);
  int64_t width = kChunkBytes / byteWidth(element),
          count = target.rows * target.chunks;
  Lanes lanes = Lanes::first(code, width, width);
  SmallVector<Result> chunks;
  for (int64_t first = 0; first < count; first += context.threads) {
    Clamped own = clampBelow(code, context.thread + first, count);
    Shape at = delinearize(own.index, {target.rows, target.chunks});
    Clamped row = clampBelow(code, corner.end()[-2] + at[0], end);
    Clamped chunk = clampBelow(code, floorDiv(corner.back(), width) + at[1],
                               floorDiv(shape.back(), width));
    Shape index(corner.drop_back(2));
    index.append({row.index, chunk.index * width + lanes.lane});
    Val value = context.tensors->read(tensor, index, lanes).spread(width);
    chunks.push_back(
        {at, select(row.inRange & chunk.inRange, value, 0), own.inRange});
  }
  for (const auto &[at, value, inRange] : chunks)
    code.when(inRange, [&] {
      target.chunkAt(context, at[0], at[1], element).store(0, value);
    });
}

//===----------------------------------------------------------------------===//
// Pipeline
//===----------------------------------------------------------------------===//

/// Copies the tiles of `step`, unless the loop ends before that.
static void copyIfAny(const Pipeline &pipeline, Pipeline::Copy copy,
                      const Extent &step, const Extent &stage) {
  Code &code = pipeline.context.code;
  code.when(code.lessEqual(step + 1, pipeline.steps), [&] {
    copy(pipeline.steps == 1 ? 0 : code.name(code.eval(step), pipeline.steps),
         stage);
  });
}

void Pipeline::prefetch(Copy copy) const {
  context.code.loop(context.config.getLookahead(), [&](const Extent &step) {
    copyIfAny(*this, copy, step, step);
  });
}

Vals Pipeline::run(ValsRef inits, Copy copyFirst, Copy copy, Use use) const {
  Code &code = context.code;
  int64_t lookahead = context.config.getLookahead(),
          stages = context.config.getStages();
  // Each step commits a group of copies, even an empty one. So the tile of this
  // step has arrived once all but the latest `lookahead - 1` groups have.
  auto commit = [&] {
    if (context.gpu.hasAsyncCopies())
      cuda::CommitCopiesOp::create(code);
  };
  code.loop(lookahead, [&](const Extent &step) {
    copyIfAny(*this, copyFirst, step, step);
    commit();
  });
  // The stages to use and to fill next. A counter that wraps is cheaper than
  // the remainder of a division.
  kernel::Variable used(code.eval(0)), filled(code.eval(lookahead));
  auto advance = [&](const kernel::Variable &counter) {
    Val present = counter.get();
    counter.set(select(equal(present, stages - 1), 0, present + 1));
    return code.name(present, stages);
  };
  return code.loop(steps, inits, [&](const Extent &step, ValsRef carried) {
    if (context.gpu.hasAsyncCopies())
      cuda::AwaitCopiesOp::create(code, lookahead - 1);
    if (context.config.getMultiplier() == MultiplierKind::Wgmma)
      cuda::PublishSharedOp::create(code);
    context.barrier();
    return use(step, advance(used), carried, [&] {
      copyIfAny(*this, copy, step + lookahead, advance(filled));
      commit();
    });
  });
}

} // namespace onnxc::gpu
