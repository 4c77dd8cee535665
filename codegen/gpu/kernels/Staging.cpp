//===- Staging.cpp - Brings tiles of matrices to shared memory ------------===//

#include "codegen/gpu/kernels/Staging.h"

#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

Matrix Matrix::of(const Elemental &tensors, Value tensor, ShapeRef batch) {
  auto [buffer, strides] = tensors.locate(tensor);
  auto side = [&](size_t axis) {
    return Side{shapeOf(tensor)[axis],
                [stride = strides[axis]](const Extent &i) {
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

/// In bytes from `origin`. The constant comes last, to end up in the access.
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
  auto abreast = int64_t(llvm::PowerOf2Ceil(shape.chunks));
  chunk = mod(context.thread, abreast);
  for (int64_t first = 0; first < shape.rows;
       first += context.threads / abreast) {
    Extent number = floorDiv(context.thread, abreast) + first;
    Matrix::Part part = matrix.rows.partOf(firstRow + number);
    rows.push_back({number, part,
                    code.lessEqual(number + 1, shape.rows) &
                        code.lessEqual(chunk + 1, shape.chunks),
                    code.lessEqual(firstRow + number + 1, matrix.rows.count),
                    code.eval(part.offset), evalAll(code, part.positions)});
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

void TileCopier::copy(const Extent &firstColumn,
                      const SharedTile &target) const {
  Code &code = context.code;
  Type element = matrix.buffer.element;
  Extent column = firstColumn + chunk * width;
  bool isWhole = hasWholeChunks(column);
  if (!isWhole)
    column += Lanes::first(code, width, width).lane;
  Matrix::Part part = matrix.columns.partOf(column);
  Val offset = code.eval(part.offset);
  Vals positions = evalAll(code, part.positions);
  Val hasColumn = code.lessEqual(column + 1, matrix.columns.count);

  Vals loaded;
  for (const Row &row : rows) {
    Val valid = row.isInside & hasColumn;
    for (auto [axis, limit] : llvm::enumerate(matrix.limits)) {
      Extent known = row.part.positions[axis] + part.positions[axis];
      Val position = row.positions[axis] + positions[axis];
      if (!provesLessEqual(0, known) || !provesLess(known, limit))
        valid = valid & (position >= 0) & (position < limit);
    }
    if (!isWhole) {
      loaded.push_back(matrix.buffer.load((row.offset + offset).spread(width),
                                          width, valid & row.isOwn));
      continue;
    }
    Buffer source(matrix.buffer.advance(row.offset + offset).base, element,
                  kChunkBytes);
    if (context.gpu.hasAsyncCopies())
      code.when(row.isOwn, [&] {
        cuda::CopyAsyncOp::create(
            code, target.address(code, row.number, chunk).value(),
            source.base.value(), valid.value());
      });
    else
      loaded.push_back(code.choose(
          valid & row.isOwn, [&] { return Vals{source.load(0, width)}; },
          [&] {
            return Vals{
                code.get(0, kernel::registerType(element)).spread(width)};
          })[0]);
  }
  for (auto [row, value] : llvm::zip(rows, loaded))
    code.when(row.isOwn, [&] {
      target.chunkAt(context, row.number, chunk, element).store(0, value);
    });
}

//===----------------------------------------------------------------------===//
// Pipeline
//===----------------------------------------------------------------------===//

static void copyIfAny(const Pipeline &pipeline, Pipeline::Copy copy,
                      const Extent &step, const Extent &buffer) {
  Code &code = pipeline.context.code;
  code.when(code.lessEqual(step + 1, pipeline.steps), [&] {
    copy(pipeline.steps == 1 ? 0 : code.name(code.eval(step), pipeline.steps),
         buffer);
  });
}

void Pipeline::prefetch(Copy copy) const {
  context.code.loop(
      ahead, [&](const Extent &step) { copyIfAny(*this, copy, step, step); });
}

Vals Pipeline::run(ValsRef inits, Copy copyFirst, Copy copy, Use use) const {
  Code &code = context.code;
  // Empty groups count too, so that the number to wait for never changes.
  auto commit = [&] {
    if (context.gpu.hasAsyncCopies())
      cuda::CommitCopiesOp::create(code);
  };
  code.loop(ahead, [&](const Extent &step) {
    copyIfAny(*this, copyFirst, step, step);
    commit();
  });
  // Counters that wrap cost less than remainders.
  kernel::Variable used(code.eval(0)), filled(code.eval(ahead));
  auto advance = [&](const kernel::Variable &counter) {
    Val present = counter.get();
    counter.set(select(equal(present, buffers - 1), 0, present + 1));
    return code.name(present, buffers);
  };
  return code.loop(steps, inits, [&](const Extent &step, ValsRef carried) {
    if (context.gpu.hasAsyncCopies())
      cuda::AwaitCopiesOp::create(code, ahead - 1);
    if (publishes)
      cuda::PublishSharedOp::create(code);
    context.barrier();
    return use(step, advance(used), carried, [&] {
      copyIfAny(*this, copy, step + ahead, advance(filled));
      commit();
    });
  });
}

} // namespace onnxc::gpu
