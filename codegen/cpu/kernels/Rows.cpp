//===- Rows.cpp - Softmax and normalization -------------------------------===//
//
// Each row is computed once into scratch memory, and stays in the first-level
// cache for the further passes.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Rows.h"

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/elemental/RowFormulas.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

ScratchRow::Exponentials ScratchRow::exponentiate(Source source,
                                                  Use use) const {
  Code &code = loop.code;
  bool keepPowers = use != Use::LogSoftmax;
  Accumulator maxima(code, Fn::Max, buffer.element, loop.width);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    Val x = source(start, lanes).spread(lanes.count);
    buffer.store(start, x);
    maxima.add(x, lanes);
  });
  Val largest = maxima.total();
  Accumulator sums(code, Fn::Add, buffer.element, loop.width);
  Accumulator ties(code, Fn::Add, buffer.element, loop.width);
  loop.run([&](const Extent &start, const Lanes &lanes) {
    Val shifted = at(start) - largest;
    Val power = lanes.keep(use == Use::Attention
                               ? flushingExp(shifted)
                               : code.make<math::ExpOp>(shifted.value()),
                           0);
    if (keepPowers) {
      buffer.store(start, power);
    } else {
      LogSoftmaxTerm term(shifted, power);
      ties.add(term.tie());
      power = term.rest();
    }
    sums.add(power);
  });
  Val sum = sums.total();
  return {keepPowers ? sum : logOfSum(sum, ties.total()), largest};
}

/// `prepare` fills the row, and returns what makes results of its elements.
using Prepare = std::function<std::function<Val(Val)>(const ScratchRow &,
                                                      ScratchRow::Source)>;

static Work forEachRow(const KernelContext &context, Value input, int64_t width,
                       int64_t cycles, const Prepare &prepare) {
  Shape outer = shapeOf(input);
  Extent length = outer.pop_back_val();
  Type element = elementTypeOf(input);

  auto emitItem = [=, &context](const Extent &item) {
    auto indexOf = [&](const Extent &position) {
      Shape index = delinearize(item, outer);
      index.push_back(position);
      return index;
    };
    ScratchRow row({context.scratch, element}, length, width);
    auto conclude = prepare(row, [&](const Extent &start, const Lanes &lanes) {
      return context.tensors.read(input, indexOf(start + lanes.lane), lanes);
    });
    row.loop.run([&](const Extent &start, const Lanes &lanes) {
      context.tensors.finish(indexOf(start + lanes.lane),
                             conclude(row.at(start)), lanes);
    });
  };
  Extent vectors = ceilDiv(length, context.lanesOf(element));
  return {product(outer),
          product(outer) * (vectors * (cycles + context.elementalCycles) + 60),
          emitItem, roundUp(max(length, 1), width) * byteWidth(element)};
}

static Work softmax(const KernelContext &context, SoftmaxOp op, int64_t width) {
  auto prepare = [isLog = op.getLog()](const ScratchRow &row, auto source) {
    auto [sum, largest] = row.exponentiate(
        source, isLog ? ScratchRow::Use::LogSoftmax : ScratchRow::Use::Softmax);
    Val amount = isLog ? sum : 1 / sum;
    return std::function(
        [=](Val x) { return isLog ? x - largest - amount : x * amount; });
  };
  return forEachRow(context, op.getInput(), width, 12, prepare);
}

static Work normalize(const KernelContext &context, NormalizeOp op,
                      int64_t width) {
  auto prepare = [&code = context.code, op](const ScratchRow &row,
                                            auto source) mutable {
    Type element = row.buffer.element;
    Accumulator sums(code, Fn::Add, element, row.loop.width);
    row.loop.run([&](const Extent &start, const Lanes &lanes) {
      Val x = lanes.keep(source(start, lanes), 0);
      row.buffer.store(start, x);
      sums.add(op.getCenter() ? x : x * x);
    });
    Val mean = sums.total() / row.loop.count, meanSquare = mean;
    if (op.getCenter()) {
      // A second pass, as mean(x * x) - mean(x)^2 cancels catastrophically.
      Accumulator squares(code, Fn::Add, element, row.loop.width);
      row.loop.run([&](const Extent &start, const Lanes &lanes) {
        Val deviation = lanes.keep(row.at(start) - mean, 0);
        squares.add(deviation * deviation);
      });
      meanSquare = squares.total() / row.loop.count;
    }
    Val scale = normalizingScale(op, meanSquare);
    return std::function([=, center = op.getCenter()](Val x) {
      return (center ? x - mean : x) * scale;
    });
  };
  return forEachRow(context, op.getInput(), width, 4, prepare);
}

Work rowwise(const KernelContext &context, Operation *op, ConfigAttr config) {
  if (auto normalization = dyn_cast<NormalizeOp>(op))
    return normalize(context, normalization, config.getColumns());
  return softmax(context, cast<SoftmaxOp>(op), config.getColumns());
}

} // namespace onnxc::cpu
