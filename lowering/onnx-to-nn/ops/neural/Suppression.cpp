//===- Suppression.cpp - NonMaxSuppression --------------------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

/// Each box as its least corner and then its greatest.
static Tensor cornersOf(Tensor boxes, bool centered) {
  Tensor a = sliceAxis(boxes, 2, 0, 2), b = sliceAxis(boxes, 2, 2, 2);
  return centered ? concat({a - b / 2, a + b / 2}, 2)
                  : concat({minimum(a, b), maximum(a, b)}, 2);
}

static Val overlapsMoreThan(Buffer a, Buffer b, Val threshold) {
  auto shared = [&](int axis) {
    return minimum(a.load(axis + 2), b.load(axis + 2)) -
           maximum(a.load(axis), b.load(axis));
  };
  auto area = [](Buffer box) {
    return (box.load(2) - box.load(0)) * (box.load(3) - box.load(1));
  };
  Val height = shared(0), width = shared(1), both = height * width;
  return andThen((height > 0) & (width > 0),
                 [&] { return both / (area(a) + area(b) - both) > threshold; });
}

/// Fills `chosen` from the best candidate down, and then with -1.
static void suppress(Code &code, const Heap &candidates, Buffer corners,
                     Val threshold, Buffer chosen, const Extent &room) {
  Variable count(code.eval(0));
  code.loopWhile(
      [&] { return ~candidates.isEmpty() & (count.get() < room); },
      [&] {
        Val box = candidates.top();
        candidates.pop();
        Variable rival(code.eval(0));
        auto survives = [&] {
          return ~overlapsMoreThan(
              corners.advance(box * 4),
              corners.advance(chosen.load(rival.get()) * 4), threshold);
        };
        code.loopWhile(
            [&] { return andThen(rival.get() < count.get(), survives); },
            [&] { increment(rival); });
        chosen.store(count.get(), box);
        increment(count, equal(rival.get(), count.get()));
      });
  code.loopFrom(count.get(), room, room,
                [&](const Extent &i) { chosen.store(i, -1); });
}

static Tensor lowerNonMaxSuppression(Node &node) {
  Builder &b = node.builder;
  Type i64 = b.getI64Type(), f32 = b.getF32Type();
  Tensor boxes = toF32(node.input(0, 3)), scores = toF32(node.input(1, 3));
  Extent batch = scores.dim(0), classes = scores.dim(1), count = scores.dim(2);
  requireShape(boxes, {batch, count, 4}, "boxes");
  auto setting = [&](unsigned index, Type type) {
    Tensor given = node.optional(index);
    return given && given.count() != 0 ? b.scalar(given, type) : Tensor();
  };
  Tensor most = setting(2, i64), overlap = setting(3, f32),
         least = setting(4, f32);
  Extent room = most ? min(bindScalar(clip(most, 0, kUnbounded)), count) : 0;
  if (room == 0 || batch * classes == 0)
    return b.full({0, 3}, 0, i64);

  Tensors inputs = {cornersOf(boxes, node.getFlag("center_point_box")), scores,
                    overlap ? overlap : b.scalar(0, f32)};
  if (least)
    inputs.push_back(least);
  auto body = [&](RoutineScope &s) {
    Buffer score = s.inputs[1].advance(s.item * count);
    Buffer slots = s.outputs[1].advance(s.item * count);
    Variable eligible(s.code.eval(0));
    s.code.loop(count, [&](const Extent &i) {
      slots.store(eligible.get(), i);
      increment(eligible, least ? Arg(score.load(i) > s.inputs[3].load(0)) : 1);
    });
    Heap candidates(slots, eligible.get(), [&](Val i, Val j) {
      Val a = score.load(i), b = score.load(j);
      return (a < b) | (equal(a, b) & (i > j));
    });
    suppress(s.code, candidates,
             s.inputs[0].advance(floorDiv(s.item, classes) * count * 4),
             s.inputs[2].load(0), s.outputs[0].advance(s.item * room), room);
  };
  Tensor chosen = routine(b, inputs,
                          {tensorType({batch * classes * room}, i64),
                           tensorType(scores.shape(), i64)},
                          batch * classes, body)[0];
  Tensor at = unsqueeze(truePositions(chosen >= 0), 1), row = at / room;
  return concat({row / classes, row % classes, take(chosen, at, 0)}, 1);
}

void addSuppression(OperatorTable &table) {
  table.add("NonMaxSuppression", lowerNonMaxSuppression);
}

} // namespace onnxc::lowering
