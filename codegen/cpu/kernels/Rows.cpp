//===- Rows.cpp - Softmax and normalization -------------------------------===//

#include "codegen/cpu/kernels/Rows.h"

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/elemental/RowFormulas.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

RowPasses::RowPasses(Buffer scratch, const Extent &length, int64_t width,
                     bool flushesSubnormals)
    : code(scratch.base.code()), scratch(scratch),
      loop{code, length, width, /*narrowsTail=*/false},
      flushesSubnormals(flushesSubnormals) {}

/// One pass finds the largest element, and a second sums exp(x - largest).
/// Those powers replace the row, except for a log-softmax, which needs x again.
RowPasses::LastStep RowPasses::softmax(SoftmaxOp op, Source source) const {
  Accumulator maxima(code, Fn::Max, scratch.element, loop.width);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    Val x = source(start, lanes).spread(lanes.count);
    scratch.store(start, x);
    maxima.add(x, lanes);
  });
  Val largest = maxima.total();
  Accumulator sums(code, Fn::Add, scratch.element, loop.width);
  Accumulator ties(code, Fn::Add, scratch.element, loop.width);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    Val shifted = at(start) - largest;
    Val power =
        lanes.keep(flushesSubnormals ? flushingExp(shifted)
                                     : code.make<math::ExpOp>(shifted.value()),
                   0);
    if (op.getLog()) {
      LogSoftmaxTerm term(shifted, power);
      ties.add(term.tie());
      sums.add(term.rest());
    } else {
      scratch.store(start, power);
      sums.add(power);
    }
  });
  if (op.getLog())
    return [largest, log = logOfSum(sums.total(), ties.total())](Val x) {
      return x - largest - log;
    };
  return [scale = 1 / sums.total()](Val power) { return power * scale; };
}

RowPasses::LastStep RowPasses::normalize(NormalizeOp op, Source source) const {
  bool centers = op.getCenter();
  Accumulator sums(code, Fn::Add, scratch.element, loop.width);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    Val x = lanes.keep(source(start, lanes), 0);
    scratch.store(start, x);
    sums.add(centers ? x : x * x);
  });
  Val mean = sums.total() / loop.count, meanSquare = mean;
  if (centers) {
    // A second pass, as mean(x * x) - mean(x)^2 cancels catastrophically.
    Accumulator squares(code, Fn::Add, scratch.element, loop.width);
    loop.run([&](const Extent &start, const Lanes &lanes) {
      Val deviation = lanes.keep(at(start) - mean, 0);
      squares.add(deviation * deviation);
    });
    meanSquare = squares.total() / loop.count;
  }
  Val scale = normalizingScale(op, meanSquare);
  return [=](Val x) { return (centers ? x - mean : x) * scale; };
}

void RowPasses::emit(Operation *op, ShapeRef row, const Reader &reader,
                     const Sink &sink) const {
  auto indexOf = [&](const Extent &start, const Lanes &lanes) {
    Shape index(row);
    index.push_back(start + lanes.lane);
    return index;
  };
  auto source = [&](const Extent &start, const Lanes &lanes) {
    return reader(indexOf(start, lanes), lanes);
  };
  LastStep last = isa<SoftmaxOp>(op) ? softmax(cast<SoftmaxOp>(op), source)
                                     : normalize(cast<NormalizeOp>(op), source);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    sink(indexOf(start, lanes), last(at(start)), lanes);
  });
}

/// An item is a row.
Work rowwise(const KernelContext &context, Operation *op, ConfigAttr config) {
  Value input = op->getOperand(0);
  Shape rows = shapeOf(input);
  Extent length = rows.pop_back_val();
  Type element = elementTypeOf(input);
  int64_t width = config.getColumns();
  auto emitItem = [=, &context](const Extent &item) {
    RowPasses({context.scratch, element}, length, width)
        .emit(op, delinearize(item, rows), context.tensors.readerOf(input),
              context.tensors.sink());
  };
  constexpr int64_t kCyclesPerRow = 60;
  int64_t perVector = (isa<SoftmaxOp>(op) ? 12 : 4) + context.elementalCycles;
  Extent vectors = ceilDiv(length, context.lanesOf(element));
  return {product(rows), product(rows) * (vectors * perVector + kCyclesPerRow),
          emitItem, roundUp(max(length, 1), width) * byteWidth(element)};
}

} // namespace onnxc::cpu
