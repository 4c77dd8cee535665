//===- Loops.cpp - Loop, Scan and SequenceMap -----------------------------===//

#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Subgraphs.h"

#include "llvm/ADT/ScopeExit.h"

namespace onnxc::lowering {

namespace {
/// What one trip gives. `goesOn` is null where the loop has no condition.
struct Trip {
  Tensor goesOn;
  Values carried;
  Tensors stacked;
};
using TripBuilder = function_ref<Trip(const Extent &, const Values &)>;

/// What a loop carries. It starts as little as may be, and grows until the body
/// fits it.
struct Carry {
  Forms forms;
  bool condition = false, strings = false;
  bool operator==(const Carry &) const = default;
};
} // namespace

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

/// Throws the Carry that is needed, if `carry` is not enough.
static Values buildLoopWith(Node &node, const Carry &carry, const Extent &trips,
                            const Values &inits, TripBuilder buildTrip) {
  Builder &b = node.builder;
  StringPool &strings = node.state.strings;
  auto pack = [&](Tensor goesOn, const Values &values) {
    Tensors parts(carry.condition,
                  goesOn ? goesOn : b.scalar(1, b.getI1Type()));
    flatten(b, carry.forms, values, parts);
    if (carry.strings)
      parts.push_back(strings.bytes(b));
    return parts;
  };
  auto unpack = [&](TensorsRef parts) {
    parts = parts.drop_front(carry.condition);
    Values values = rebuild(carry.forms, parts);
    if (carry.strings)
      strings = StringPool(parts.consume_front());
    llvm::append_range(values, parts);
    return values;
  };
  auto body = [&](const Extent &number, TensorsRef parts) {
    Values carried = unpack(parts);
    StringPool before = strings;
    Trip trip = buildTrip(number, carried);
    Carry needed = {join(carry.forms, trip.carried),
                    carry.condition ||
                        (trip.goesOn && trip.goesOn.splat() != 1),
                    carry.strings || strings != before};
    if (needed != carry)
      throw needed;
    Tensors next = pack(trip.goesOn, trip.carried);
    next.append(trip.stacked);
    return next;
  };
  return unpack(b.loop(trips, pack({}, inits), body, carry.condition));
}

static Values buildLoop(Node &node, const Extent &trips, const Values &inits,
                        TripBuilder buildTrip) {
  Carry carry = {formsOf(inits), /*condition=*/trips == kUnbounded};
  StringPool before = node.state.strings;
  while (true) {
    try {
      return buildLoopWith(node, carry, trips, inits, buildTrip);
    } catch (const Carry &needed) {
      carry = needed;
      node.state.strings = before;
    }
    if (findRankConflict(carry.forms))
      fail(Problem::DynamicRank,
           "a carried value changes its rank from trip to trip");
  }
}

/// Writes out a short loop, unless its condition turns out to be unknown. That
/// keeps a sequence a list, and lets a rank change.
static std::optional<Values> unroll(Node &node, int64_t trips, Values carried,
                                    TripBuilder buildTrip) {
  bool isKnown = true;
  Draft draft(node);
  bool succeeds = draft.attempt([&] {
    SmallVector<Tensors> stacks;
    for (int64_t number = 0; number < trips; ++number) {
      Trip trip = buildTrip(number, carried);
      carried = trip.carried;
      stacks.resize(trip.stacked.size());
      for (auto [stack, value] : llvm::zip(stacks, trip.stacked))
        stack.push_back(unsqueeze(value, 0));
      std::optional<double> goesOn = trip.goesOn ? trip.goesOn.splat() : 1;
      isKnown = goesOn || number == trips - 1;
      if (goesOn != 1)
        break;
    }
    for (const Tensors &stack : stacks)
      carried.push_back(concat(stack, 0));
    return carried;
  });
  return succeeds && isKnown ? std::optional(draft.keep()) : std::nullopt;
}

/// A loop, which is written out if it is short and carries a sequence.
static Values repeat(Node &node, const Extent &trips, const Values &inits,
                     TripBuilder buildTrip) {
  constexpr int64_t kMostUnrolledTrips = 32;
  int64_t count = trips.constant().value_or(0);
  // Loops within loops stay, so that the model cannot grow without bound.
  if (count >= 1 && count <= kMostUnrolledTrips && node.state.trips.empty() &&
      llvm::any_of(inits, asSequence))
    if (std::optional<Values> results = unroll(node, count, inits, buildTrip))
      return *results;
  return buildLoop(node, trips, inits, buildTrip);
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

  auto buildTrip = [&](const Extent &number, const Values &carried) {
    // The body runs only while its condition holds.
    Values arguments = {b.scalar(number, b.getI64Type()),
                        b.scalar(1, b.getI1Type())};
    arguments.append(carried);
    Trip trip = lowerTrip(node, number, arguments, carried.size(), true);
    if (limit && !starts) // The standard makes this a plain for-loop.
      trip.goesOn = b.scalar(1, b.getI1Type());
    return trip;
  };
  return repeat(node, trips, inits, buildTrip);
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
  return repeat(node, first->length(), empties,
                [&](const Extent &number, const Values &outputs) {
                  Values arguments = node.values;
                  for (Lowered &argument : arguments)
                    if (const Sequence *sequence = asSequence(argument))
                      argument = sequence->at(number);
                  Trip trip;
                  Tensors items =
                      lowerTrip(node, number, arguments, 0, false).stacked;
                  for (auto [output, item] : llvm::zip(outputs, items))
                    trip.carried.push_back(asSequence(output)->inserted(
                        asSequence(output)->length(), item));
                  return trip;
                });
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
  Values results =
      buildLoop(node, series.front().dim(0), inputs,
                [&](const Extent &number, Values arguments) {
                  for (Tensor x : series)
                    arguments.push_back(pick(x, 0, number));
                  return lowerTrip(node, number, arguments, states, false);
                });
  for (auto [i, result] : llvm::enumerate(llvm::drop_begin(results, states))) {
    Tensor y = result.tensor();
    result = moveAxis(setting("scan_output_directions", i) ? flip(y, 0) : y, 0,
                      setting("scan_output_axes", i));
  }
  return results;
}

void addLoops(OperatorTable &table) {
  table.add("Loop", lowerLoop);
  table.add("Scan", lowerScan);
  table.add("SequenceMap", lowerSequenceMap);
}

} // namespace onnxc::lowering
