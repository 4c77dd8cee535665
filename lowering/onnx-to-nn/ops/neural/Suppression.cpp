//===- Suppression.cpp - NonMaxSuppression --------------------------------===//

#include "dialects/cuda/Cuda.h"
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

namespace {

/// The operator's inputs. A *list* is the boxes of one image, with the scores
/// of one class.
struct Detections {
  Extent classes() const { return scores.dim(1); }
  Extent boxes() const { return scores.dim(2); }
  Extent lists() const { return scores.dim(0) * classes(); }
  Type chosenType() const {
    return tensorType({lists() * room}, scores.builder().getI64Type());
  }

  Tensor corners, scores, overlap;
  /// The score that a box must exceed, or null.
  Tensor least;
  /// The most boxes that are chosen from a list.
  Extent room;
};

/// The boxes that have been chosen from one list so far. The routine's inputs
/// begin with the corners and the overlap, and its outputs with the choices.
struct Chosen {
  Chosen(const Detections &all, RoutineScope &s, const Extent &list)
      : corners(s.inputs[0].advance(floorDiv(list, all.classes()) *
                                    all.boxes() * 4)),
        boxes(s.outputs[0].advance(list * all.room)),
        threshold(s.inputs[1].load(0)), count(s.code.eval(0)) {}

  Val overlap(Val box, Val other) const {
    return overlapsMoreThan(corners.advance(box * 4),
                            corners.advance(other * 4), threshold);
  }

  /// Whether none of them suppresses `box`.
  Val spare(Val box) const {
    Variable rival(box.code().eval(0));
    auto survives = [&] { return ~overlap(box, boxes.load(rival.get())); };
    box.code().loopWhile(
        [&] { return andThen(rival.get() < count.get(), survives); },
        [&] { increment(rival); });
    return equal(rival.get(), count.get());
  }

  Buffer corners, boxes;
  Val threshold;
  Variable count;
};

} // namespace

/// For each list, its chosen boxes from the best down, and then -1 for the rest
/// of its room. One thread takes a list's candidates from a heap.
static Tensor suppressOneByOne(const Detections &all) {
  Builder &b = all.scores.builder();
  Tensors inputs = {all.corners, all.overlap, all.scores};
  if (all.least)
    inputs.push_back(all.least);
  auto body = [&](RoutineScope &s) {
    Buffer score = s.inputs[2].advance(s.item * all.boxes());
    Buffer slots = s.outputs[1].advance(s.item * all.boxes());
    Variable eligible(s.code.eval(0));
    s.code.loop(all.boxes(), [&](const Extent &i) {
      slots.store(eligible.get(), i);
      increment(eligible,
                all.least ? Arg(score.load(i) > s.inputs[3].load(0)) : 1);
    });
    Heap candidates(slots, eligible.get(), [&](Val i, Val j) {
      Val first = score.load(i), second = score.load(j);
      return (first < second) | (equal(first, second) & (i > j));
    });
    Chosen chosen(all, s, s.item);
    s.code.loopWhile(
        [&] { return ~candidates.isEmpty() & (chosen.count.get() < all.room); },
        [&] {
          Val box = candidates.top();
          candidates.pop();
          chosen.boxes.store(chosen.count.get(), box);
          increment(chosen.count, chosen.spare(box));
        });
    s.code.loopFrom(chosen.count.get(), all.room, all.room,
                    [&](const Extent &i) { chosen.boxes.store(i, -1); });
  };
  Type slots = tensorType(all.scores.shape(), b.getI64Type());
  return routine(b, inputs, {all.chosenType(), slots}, all.lists(), body)[0];
}

/// One round of `suppressInBlocks`. Each thread has one of the next best
/// candidates, which is its `box` unless that is -1, and drops it if a chosen
/// box overlaps it. Then the best one that is left is chosen, and suppresses
/// the others, until none is left. The threads share those that are in `left`.
static void chooseAmongThreads(const Chosen &chosen, const Extent &room,
                               const Extent &thread, Val box, Buffer left) {
  Code &code = box.code();
  left.store(
      thread,
      select(andThen(box >= 0, [&] { return chosen.spare(box); }), box, -1));
  cuda::BarrierOp::create(code);
  code.loop(cuda::kRoutineThreads, [&](const Extent &turn) {
    Val best = left.load(turn);
    code.when((best >= 0) & (chosen.count.get() < room), [&] {
      code.when(equal(box, best),
                [&] { chosen.boxes.store(chosen.count.get(), best); });
      increment(chosen.count);
      Val comesLater = (box >= 0) & code.lessEqual(turn + 1, thread);
      code.when(andThen(comesLater, [&] { return chosen.overlap(box, best); }),
                [&] { left.store(thread, -1); });
      cuda::BarrierOp::create(code);
    });
  });
}

/// Each list's boxes from the best down, and then -1 in the place of those that
/// score too little, and at least once more.
static Tensor rankCandidates(const Detections &all, const Extent &length) {
  Tensor scores = mergeAxes(all.scores, 0, 1), keys = ~orderKeys(scores);
  if (all.least)
    keys = where(scores > all.least, keys, INT32_MAX);
  Tensor order = leastPositions(keys, all.boxes(), RowThreads::Many);
  if (all.least)
    order = where(gather(scores, order, {0, -1}, order.shape()) > all.least,
                  order, -1);
  return padAxis(order, 1, 0, length - all.boxes(), -1);
}

/// The same as `suppressOneByOne`, with a GPU's block of threads for each list.
static Tensor suppressInBlocks(const Detections &all) {
  constexpr int64_t kThreads = cuda::kRoutineThreads;
  Builder &b = all.scores.builder();
  b.getContext()->loadDialect<cuda::CudaDialect>();
  Extent length = roundUp(all.boxes(), kThreads) + 1;
  Tensor ranked = rankCandidates(all, length);
  auto body = [&](RoutineScope &s) {
    Extent list = floorDiv(s.item, kThreads), thread = mod(s.item, kThreads);
    Buffer candidates = s.inputs[2].advance(list * length),
           left = s.outputs[1].advance(list * length);
    Chosen chosen(all, s, list);
    Variable next(s.code.eval(0));
    auto goesOn = [&] {
      return (candidates.load(next.get()) >= 0) &
             (chosen.count.get() < all.room);
    };
    s.code.loopWhile(goesOn, [&] {
      chooseAmongThreads(chosen, all.room, thread,
                         candidates.load(next.get() + thread),
                         left.advance(next.get()));
      increment(next, kThreads);
    });
    s.code.loop(ceilDiv(all.room, kThreads), [&](const Extent &trip) {
      Val slot = s.code.eval(trip * kThreads + thread);
      s.code.when((slot >= chosen.count.get()) & (slot < all.room),
                  [&] { chosen.boxes.store(slot, -1); });
    });
  };
  return routine(b, {all.corners, all.overlap, ranked},
                 {all.chosenType(), typeOf(ranked)}, all.lists() * kThreads,
                 body)[0];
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

  Detections all{cornersOf(boxes, node.getFlag("center_point_box")), scores,
                 overlap ? overlap : b.scalar(0, f32), least, room};
  RowThreads threads = rowThreadsFor(node);
  Tensor chosen = threads == RowThreads::Many ? suppressInBlocks(all)
                                              : suppressOneByOne(all);
  Tensor at = unsqueeze(truePositions(chosen >= 0, threads), 1),
         row = at / room;
  return concat({row / classes, row % classes, take(chosen, at, 0)}, 1);
}

void addSuppression(OperatorTable &table) {
  table.add("NonMaxSuppression", lowerNonMaxSuppression);
}

} // namespace onnxc::lowering
