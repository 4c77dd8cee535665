//===- Rows.cpp - Softmax and normalization -------------------------------===//
//
// A team takes one row, and makes several passes over it: for a softmax, one
// for the largest element, one for the sum of the powers and one for the
// results. A row that the team loads in a single trip stays in its registers
// for them all.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/RowFormulas.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class Row {
public:
  using Function = function_ref<Val(Val)>;

  Row(KernelContext &context, Value input)
      : length(shapeOf(input).back()), context(context), input(input),
        outer(ShapeRef(shapeOf(input)).drop_back()),
        width(context.config.getWidth()), steps(floorDiv(length, width)),
        team(context, product(outer)),
        lanes(Lanes::first(context.code, width, width)) {
    if (team.takesOneTrip(steps))
      visit({}, [&](ArrayRef<Result> elements, ValsRef) {
        held.assign(elements.begin(), elements.end());
        return Vals();
      });
  }

  /// A pass that combines `function` of each element by `fn`.
  Val reduce(Fn fn, Function function) const {
    Combiner combine{fn, elementTypeOf(input)};
    Val identity = combine.identity(context.code);
    Vals total = visit(identity, [&](ArrayRef<Result> vectors, ValsRef totals) {
      Val sum = totals[0];
      for (const Result &x : vectors) {
        Val part = foldLanes(function(x.value), combine);
        sum = combine(sum, select(x.inRange, part, identity));
      }
      return Vals{sum};
    });
    return team.combine(combine, total[0]);
  }

  /// The last pass: the anchor's result is `function` of each element.
  void finish(Function function) const {
    visit({}, [&](ArrayRef<Result> elements, ValsRef) {
      SmallVector<Result> results;
      for (const Result &x : elements)
        results.push_back(
            {x.index, function(x.value), x.inRange & team.item.inRange});
      context.finish(results, lanes);
      return Vals();
    });
  }

  Extent length;

private:
  /// Gives `body` this thread's vectors of the row, a few at a time.
  Vals visit(ValsRef inits,
             function_ref<Vals(ArrayRef<Result>, ValsRef)> body) const {
    if (!held.empty())
      return body(held, inits);
    return team.share(
        steps, inits, [&](ArrayRef<Clamped> some, ValsRef carried) {
          SmallVector<Result> elements;
          for (const Clamped &step : some) {
            Shape index = delinearize(team.item.index, outer);
            index.push_back(step.index * width + lanes.lane);
            elements.push_back(
                {index,
                 context.tensors->read(input, index, lanes).spread(width),
                 step.inRange});
          }
          return body(elements, carried);
        });
  }

  KernelContext &context;
  Value input;
  Shape outer;
  int64_t width;
  Extent steps;
  Team team;
  Lanes lanes;
  /// This thread's vectors, if they stay in registers.
  SmallVector<Result> held;
};

void softmax(KernelContext &context, SoftmaxOp op) {
  Code &code = context.code;
  Row row(context, op.getInput());
  Val largest = row.reduce(Fn::Max, [](Val x) { return x; });
  auto power = [&](Val x) {
    return code.make<math::ExpOp>((x - largest).value());
  };
  if (!op.getLog()) {
    Val scale = 1 / row.reduce(Fn::Add, power);
    return row.finish([&](Val x) { return power(x) * scale; });
  }
  auto term = [&](Val x) { return LogSoftmaxTerm(x - largest, power(x)); };
  Val rests = row.reduce(Fn::Add, [&](Val x) { return term(x).rest(); });
  Val ties = row.reduce(Fn::Add, [&](Val x) { return term(x).tie(); });
  Val amount = logOfSum(rests, ties);
  row.finish([&](Val x) { return x - largest - amount; });
}

void normalize(KernelContext &context, NormalizeOp op) {
  Row row(context, op.getInput());
  Val mean;
  if (op.getCenter())
    mean = row.reduce(Fn::Add, [](Val x) { return x; }) / row.length;
  auto centered = [&](Val x) { return mean ? x - mean : x; };
  Val squares =
      row.reduce(Fn::Add, [&](Val x) { return centered(x) * centered(x); });
  Val scale = normalizingScale(op, squares / row.length);
  row.finish([&](Val x) { return centered(x) * scale; });
}

} // namespace

void rowwise(KernelContext &context, Operation *op) {
  if (auto normalization = dyn_cast<NormalizeOp>(op))
    return normalize(context, normalization);
  softmax(context, cast<SoftmaxOp>(op));
}

} // namespace onnxc::gpu
