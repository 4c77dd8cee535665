//===- Loops.cpp - Loop, Scan and SequenceMap -----------------------------===//

#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Forks.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Subgraphs.h"

#include "llvm/ADT/ScopeExit.h"

namespace onnxc::lowering {

/// The most trips that are written out one by one.
constexpr int64_t kMostUnrolledTrips = 32;

namespace {
/// What one trip gives. `goesOn` is null where the loop has no condition.
struct Trip {
  Tensor goesOn;
  Values carried;
  Tensors stacked;
};

struct Body {
  function_ref<Trip(const Extent &number, const Values &carried)> lower;
  /// The positions of the carried values that it passes on unchanged.
  SmallVector<size_t> invariants = {};
};

/// What a loop carries. It starts as little as may be, and grows until the body
/// fits it.
struct Carry {
  Forms forms;
  bool condition = false, strings = false;
  bool operator==(const Carry &) const = default;
};

/// A loop after the trips that have been written out.
struct Progress {
  Extent tripsLeft;
  Values carried;
  int64_t tripsDone = 0;
  /// For each output that is stacked, its parts so far.
  SmallVector<Tensors> stacks = {};
};
} // namespace

/// Which of the `count` carried values the node's body only passes on. They
/// start at these positions among the body's inputs and outputs.
static SmallVector<size_t> findInvariants(const Node &node, size_t count,
                                          size_t firstInput,
                                          size_t firstOutput) {
  mlir::Block &block = node.op->getRegion(0).front();
  mlir::ValueRange inputs = block.getArguments(),
                   outputs = block.back().getOperands();
  if (inputs.size() < firstInput + count ||
      outputs.size() < firstOutput + count)
    return {};
  return llvm::filter_to_vector(llvm::seq(count), [&](size_t index) {
    mlir::Value output = outputs[firstOutput + index];
    while (onnxir::operatorName(output.getDefiningOp()) == "Identity")
      output = output.getDefiningOp()->getOperand(0);
    return output == inputs[firstInput + index];
  });
}

static Values withoutInvariants(const Body &body, Values values) {
  for (size_t index : llvm::reverse(body.invariants))
    values.erase(values.begin() + index);
  return values;
}

static Trip lowerTrip(Node &node, const Extent &number, const Values &arguments,
                      size_t carried, bool hasCondition) {
  node.state.trips.push_back(number);
  llvm::scope_exit leave([&] { node.state.trips.pop_back(); });
  Values results = node.lowerRegion(0, arguments);
  if (results.size() <
      hasCondition + std::max<size_t>(carried, node.outputCount()))
    fail(Problem::BadOperands, "the body has too few outputs");
  Trip trip;
  ArrayRef<Lowered> rest = results;
  if (!llvm::all_of(rest, [](const Lowered &value) { return bool(value); }))
    fail(Problem::UndefinedValue, "an output of the body has no value");
  if (hasCondition)
    trip.goesOn = node.builder.scalar(rest.consume_front().tensor(),
                                      node.builder.getI1Type());
  llvm::append_range(trip.carried, rest.take_front(carried));
  for (const Lowered &value : rest.drop_front(carried))
    trip.stacked.push_back(value.tensor());
  return trip;
}

/// The loop's results, if `carry` is enough for the body. Sets `needed` to what
/// is enough.
static Values buildLoopWith(Node &node, const Body &body, const Progress &from,
                            const Carry &carry, Carry &needed) {
  Builder &b = node.builder;
  StringPool &strings = node.state.strings;
  auto pack = [&](Tensor goesOn, const Values &values) {
    Tensors parts(carry.condition,
                  goesOn ? goesOn : b.scalar(1, b.getI1Type()));
    flatten(b, carry.forms, withoutInvariants(body, values), parts);
    if (carry.strings)
      parts.push_back(strings.bytes(b));
    return parts;
  };
  auto unpack = [&](TensorsRef parts) {
    parts = parts.drop_front(carry.condition);
    Values values = rebuild(carry.forms, parts);
    for (size_t index : body.invariants)
      values.insert(values.begin() + index, from.carried[index]);
    if (carry.strings)
      strings = StringPool(parts.consume_front());
    llvm::append_range(values, parts);
    return values;
  };
  auto buildTrip = [&](const Extent &number, TensorsRef parts) {
    // Only the last time that the body is built counts.
    node.state.droppedBranches.clear();
    Values carried = unpack(parts);
    StringPool before = strings;
    Trip trip = body.lower(from.tripsDone + number, carried);
    needed = {join(carry.forms, withoutInvariants(body, trip.carried)),
              carry.condition || (trip.goesOn && trip.goesOn.splat() != 1),
              carry.strings || strings != before};
    if (needed != carry)
      return Tensors(parts);
    Tensors next = pack(trip.goesOn, trip.carried);
    next.append(trip.stacked);
    return next;
  };
  return unpack(b.loop(from.tripsLeft, pack({}, from.carried), buildTrip,
                       carry.condition));
}

/// The trips that are left, as an nn.loop. Empty if a carried value would
/// change its rank.
static std::optional<Values> buildLoop(Node &node, const Body &body,
                                       const Progress &from) {
  Carry needed = {formsOf(withoutInvariants(body, from.carried)),
                  /*condition=*/from.tripsLeft == kUnbounded};
  while (!findRankConflict(needed.forms)) {
    Carry carry = needed;
    Draft draft(node);
    draft.build([&] { return buildLoopWith(node, body, from, carry, needed); });
    if (needed == carry)
      return draft.keep();
  }
  return std::nullopt;
}

[[noreturn]] static void failChangingRank() {
  fail(Problem::DynamicRank,
       "a carried value keeps changing its rank from trip to trip");
}

/// Writes out one more trip.
static Progress advance(Builder &b, const Body &body, Progress loop) {
  Trip trip = body.lower(loop.tripsDone++, loop.carried);
  loop.carried = trip.carried;
  loop.stacks.resize(trip.stacked.size());
  for (auto [stack, value] : llvm::zip(loop.stacks, trip.stacked))
    stack.push_back(unsqueeze(value, 0));
  loop.tripsLeft = max(loop.tripsLeft - 1, 0);
  if (trip.goesOn && loop.tripsLeft != 0)
    loop.tripsLeft = bindScalar(
        where(trip.goesOn, b.scalar(loop.tripsLeft, b.getI64Type()), 0));
  return loop;
}

/// The results of a loop that ends here.
static Values resultsOf(const Progress &loop) {
  Values results = loop.carried;
  for (const Tensors &stack : loop.stacks)
    results.push_back(concat(stack, 0));
  return results;
}

/// Writes out all trips, unless the condition turns out to be unknown.
static std::optional<Values> unroll(Node &node, const Body &body,
                                    Progress loop) {
  Draft draft(node);
  bool succeeds = draft.attempt([&] {
    while (loop.tripsLeft.constant() > 0)
      loop = advance(node.builder, body, loop);
    return resultsOf(loop);
  });
  return succeeds && loop.tripsLeft == 0 ? std::optional(draft.keep())
                                         : std::nullopt;
}

/// `results` of the trips that were left, with the earlier trips' parts in
/// front of each stack.
static Values prependStacks(Progress loop, Values results) {
  for (auto [stack, result] :
       llvm::zip(loop.stacks, llvm::drop_begin(results, loop.carried.size()))) {
    // A stack of no trips may lack its other extents.
    Shape shape = stack.front().shape();
    shape.front() = result.tensor().dim(0);
    stack.push_back(reshape(result.tensor(), shape));
    result = concat(stack, 0);
  }
  return results;
}

/// Peels trips off the front of the loop until the ranks of its carried values
/// settle, as when a sum starts from the scalar 0. The results' ranks then
/// depend on whether each of those trips is made.
static Values finishLoop(Node &node, const Body &body, Progress loop) {
  Builder &b = node.builder;
  if (std::optional<Values> results = buildLoop(node, body, loop))
    return prependStacks(loop, *results);
  if (loop.tripsDone > kMostUnrolledTrips)
    failChangingRank();
  Progress next;
  Draft peeled(node);
  peeled.build([&] {
    next = advance(b, body, loop);
    return Values();
  });
  auto lower = [&](Node &forked, unsigned side) {
    if (side == 0) {
      peeled.keep();
      return finishLoop(forked, body, next);
    }
    // Before the first trip, the stacks are empty.
    for (const Tensors &stack :
         llvm::drop_begin(next.stacks, loop.stacks.size())) {
      Shape empty = Pattern::of(stack.front().shape()).smallest();
      empty.front() = 0;
      loop.stacks.push_back({b.full(empty, 0, stack.front().elementType())});
    }
    return resultsOf(loop);
  };
  auto assume = [&](unsigned) {
    b.requireLessEqual(1, loop.tripsLeft, "1 and the number of trips");
  };
  return lowerFork(node,
                   {.condition = b.scalar(loop.tripsLeft, b.getI64Type()) > 0,
                    .lower = lower,
                    .assume = assume,
                    .needsLikelier = true});
}

/// A loop, which is written out if it is short and carries a sequence. That
/// keeps the sequence a list.
static Values repeat(Node &node, const Body &body, const Extent &trips,
                     const Values &inits) {
  int64_t count = trips.constant().value_or(0);
  // Loops within loops stay, so that the model cannot grow without bound.
  if (count >= 1 && count <= kMostUnrolledTrips && node.state.trips.empty() &&
      llvm::any_of(inits, asSequence))
    if (std::optional<Values> results = unroll(node, body, {trips, inits}))
      return *results;
  return finishLoop(node, body, {trips, inits});
}

static Values lowerLoop(Node &node) {
  Builder &b = node.builder;
  Tensor limit = node.optional(0), starts = node.optional(1);
  Tensor most = limit ? clip(toScalar(toI64(limit)), 0, kUnbounded)
                      : b.scalar(kUnbounded, b.getI64Type());
  if (starts)
    most = where(b.scalar(starts, b.getI1Type()), most, 0);
  Extent trips = bindScalar(most);
  Values inits;
  for (size_t index = 2; index < node.values.size(); ++index)
    inits.push_back(node.value(index));

  // As in ONNX Runtime, the body can end a loop that has no condition input.
  auto lower = [&](const Extent &number, const Values &carried) {
    // The body runs only while its condition holds.
    Values arguments = {b.scalar(number, b.getI64Type()),
                        b.scalar(1, b.getI1Type())};
    arguments.append(carried);
    return lowerTrip(node, number, arguments, carried.size(), true);
  };
  return repeat(node, {lower, findInvariants(node, inits.size(), 2, 1)}, trips,
                inits);
}

static Values lowerSequenceMap(Node &node) {
  const Sequence *first = asSequence(node.value(0));
  if (!first)
    fail(Problem::TypeMismatch, "input 0 must be a sequence");
  for (const Lowered &input : node.values)
    if (const Sequence *other = asSequence(input))
      node.builder.requireEqual(first->length(), other->length(),
                                "the sequences' lengths");
  Values empties;
  empties.assign(node.outputCount(),
                 Sequence(node.builder, first->element, {}));
  if (first->length() == 0)
    return empties;
  auto lower = [&](const Extent &number, const Values &outputs) {
    Values arguments = node.values;
    for (Lowered &argument : arguments)
      if (const Sequence *sequence = asSequence(argument))
        argument = sequence->at(number);
    Trip trip;
    Tensors items = lowerTrip(node, number, arguments, 0, false).stacked;
    for (auto [output, item] : llvm::zip(outputs, items))
      trip.carried.push_back(
          asSequence(output)->inserted(asSequence(output)->length(), item));
    return trip;
  };
  return repeat(node, {lower}, first->length(), empties);
}

static Values lowerScan(Node &node) {
  Tensors inputs = node.inputs();
  int64_t scanned = node.getInt("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    fail(Problem::BadAttribute,
         "num_scan_inputs does not fit the node's inputs");
  size_t states = inputs.size() - scanned;
  auto setting = [&](StringRef name, size_t index) {
    Ints values = node.getInts(name);
    if (!values.empty() && index >= values.size())
      fail(Problem::BadAttribute, "the attribute '" + name + "' is too short");
    return values.empty() ? 0 : values[index];
  };
  Tensors series;
  for (auto [i, input] :
       llvm::enumerate(TensorsRef(inputs).drop_front(states))) {
    Tensor x = moveAxis(input, setting("scan_input_axes", i), 0);
    series.push_back(setting("scan_input_directions", i) ? flip(x, 0) : x);
    node.builder.requireEqual(series.front().dim(0), x.dim(0),
                              "the scanned inputs' lengths");
  }
  inputs.truncate(states);
  auto lower = [&](const Extent &number, Values arguments) {
    for (Tensor x : series)
      arguments.push_back(pick(x, 0, number));
    return lowerTrip(node, number, arguments, states, false);
  };
  std::optional<Values> results =
      buildLoop(node, {lower, findInvariants(node, states, 0, 0)},
                {series.front().dim(0), inputs});
  if (!results)
    failChangingRank();
  for (auto [i, result] : llvm::enumerate(llvm::drop_begin(*results, states))) {
    Tensor y = result.tensor();
    result = moveAxis(setting("scan_output_directions", i) ? flip(y, 0) : y, 0,
                      setting("scan_output_axes", i));
  }
  return *results;
}

void addLoops(OperatorTable &table) {
  table.add("Loop", lowerLoop);
  table.add("Scan", lowerScan);
  table.add("SequenceMap", lowerSequenceMap);
}

} // namespace onnxc::lowering
