//===- Recurrent.cpp - RNN, GRU and LSTM ----------------------------------===//
//
// The input's share of every gate is one product for all steps. A loop over
// time then adds the state's share. On a CPU each direction has a loop of its
// own, so that only its weights compete for the cache. A GPU takes as long for
// a step of both as for a step of one.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Interface.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/neural/Activations.h"
#include "lowering/onnx-to-nn/ops/shape/Indexing.h"

namespace onnxc::lowering {

namespace {
/// One direction of any of the three operators, or both. States are
/// [directions, batch, hidden].
class Recurrence {
public:
  /// Lowers each direction with `lower`, and joins their outputs.
  static Values lowerAll(Node &node, int64_t gates,
                         ArrayRef<StringRef> defaults,
                         llvm::function_ref<Values(const Recurrence &)> lower);

  /// These directions' part of a tensor that starts with the directions.
  Tensor own(Tensor all) const { return sliceAxis(all, 0, number, count); }
  /// The input's and the state's bias: [count, 1, gates * hidden], or null.
  Tensor inputBias() const { return biasPart(0); }
  Tensor stateBias() const { return biasPart(1); }
  /// Some gates of a tensor that has all of them along its last axis.
  Tensor gate(Tensor all, int64_t first, int64_t gates = 1) const {
    return sliceAxis(all, -1, hidden * first, hidden * gates);
  }
  Tensor activate(size_t which, Tensor x) const {
    return activations[which](x);
  }
  /// The same after clipping, as for a gate.
  Tensor open(size_t which, Tensor x) const;

  /// From the input's share of the gates and the states, the next states. The
  /// first of them is the output.
  using Step = llvm::function_ref<Tensors(Tensor gates, TensorsRef states)>;
  /// `initial` are the inputs that hold the first states.
  Values run(Tensor bias, ArrayRef<unsigned> initial, Step step,
             bool blendsState = false) const;

  Tensor feedBack(Tensor state, Tensor weights) const {
    return matmul(asFactor(state, node.half), weights);
  }

  Node &node;
  int64_t directions;
  Extent hidden;
  /// [count, hidden, gates * hidden].
  Tensor stateWeights;

private:
  Recurrence(Node &node, int64_t gates, ArrayRef<StringRef> defaults,
             int64_t number);
  void readActivations(ArrayRef<StringRef> defaults);
  Tensor biasPart(int64_t which) const;
  Tensor initialState(unsigned input) const;
  /// Reverses time for the reverse direction, in [time, 1 or count, batch,
  /// ...].
  Tensor orient(Tensor x) const;

  int64_t number, count = 1;
  StringRef direction;
  bool batchFirst;
  Tensor sequence, lengths;
  SmallVector<Activation> activations;
};
} // namespace

Values
Recurrence::lowerAll(Node &node, int64_t gates, ArrayRef<StringRef> defaults,
                     llvm::function_ref<Values(const Recurrence &)> lower) {
  Recurrence first(node, gates, defaults, 0);
  Values outputs = lower(first);
  if (first.directions == first.count)
    return outputs;
  Values reverse = lower({node, gates, defaults, 1});
  for (auto [i, output] : llvm::enumerate(outputs))
    if (output)
      output = concat({output.tensor(), reverse[i].tensor()},
                      (i == 0) + first.batchFirst);
  return outputs;
}

Recurrence::Recurrence(Node &node, int64_t gates, ArrayRef<StringRef> defaults,
                       int64_t number)
    : node(node), number(number),
      direction(
          node.getChoice("direction", {"forward", "reverse", "bidirectional"})),
      batchFirst(node.getFlag("layout")), sequence(node.input(0, 3)),
      lengths(node.optional(4)) {
  if (batchFirst)
    sequence = swapAxes(sequence, 0, 1);
  directions = direction == "bidirectional" ? 2 : 1;
  hidden = node.has("hidden_size") ? node.getInt("hidden_size")
                                   : node.input(2, 3).dim(2);
  requireShape(node.input(1), {directions, hidden * gates, sequence.dim(2)},
               "W");
  requireShape(node.input(2), {directions, hidden * gates, hidden}, "R");
  if (Tensor bias = node.optional(3))
    requireShape(bias, {directions, 2 * hidden * gates}, "B");
  readActivations(defaults);
  stateWeights = swapAxes(own(node.input(2)), 1, 2);
  if (!lengths)
    return;
  requireShape(lengths, {sequence.dim(1)}, "the sequence lengths");
  lengths = toI64(lengths);
  node.builder.require((lengths >= 0) & (lengths <= sequence.dim(0)),
                       ONNXC_BAD_INDEX, "a sequence length is out of range");
}

void Recurrence::readActivations(ArrayRef<StringRef> defaults) {
  size_t needed = defaults.size() * directions;
  SmallVector<StringRef> names = node.getStrings("activations");
  if (names.empty())
    for (size_t i = 0; i < needed; ++i)
      names.push_back(defaults[i % defaults.size()]);
  if (names.size() < needed)
    fail(Problem::BadAttribute,
         "there must be " + Twine(needed) + " activations");
  SmallVector<double> alphas = node.getFloats("activation_alpha");
  SmallVector<double> betas = node.getFloats("activation_beta");
  auto consume = [](std::optional<double> &parameter,
                    SmallVector<double> &values) {
    if (parameter && !values.empty()) {
      parameter = values.front();
      values.erase(values.begin());
    }
  };
  for (StringRef name : ArrayRef(names).take_front(needed)) {
    Activation &activation = activations.emplace_back(activationNamed(name));
    consume(activation.alpha, alphas);
    consume(activation.beta, betas);
  }
  auto isAlike = [](const Activation &a, const Activation &b) {
    return std::tie(a.name, a.alpha, a.beta) ==
           std::tie(b.name, b.alpha, b.beta);
  };
  ArrayRef<Activation> all = activations;
  if (node.state.module->hasAttr(kGpuAttr) &&
      llvm::equal(all.take_front(defaults.size()),
                  all.take_back(defaults.size()), isAlike))
    count = directions;
  activations.erase(activations.begin(),
                    activations.begin() + number * defaults.size());
}

Tensor Recurrence::biasPart(int64_t which) const {
  Tensor both = node.optional(3);
  Extent width = stateWeights.dim(2);
  return both ? unsqueeze(sliceAxis(own(both), 1, width * which, width), 1)
              : both;
}

Tensor Recurrence::open(size_t which, Tensor x) const {
  if (node.has("clip"))
    x = clip(x, -node.getFloat("clip"), node.getFloat("clip"));
  return activate(which, x);
}

Tensor Recurrence::initialState(unsigned input) const {
  Shape shape = {directions, sequence.dim(1), hidden};
  Tensor state = node.optional(input);
  if (!state)
    return own(node.builder.full(shape, 0, sequence.elementType()));
  state = batchFirst ? swapAxes(state, 0, 1) : state;
  requireShape(state, shape, "the initial state");
  return own(reshape(state, shape));
}

Tensor Recurrence::orient(Tensor x) const {
  if (direction != "reverse" && number + count == 1)
    return x;
  Tensor last = sliceAxis(x, 1, x.dim(1) - 1, 1);
  last = lengths ? reverseSequences(last, lengths, 0, 2) : flip(last, 0);
  return count == 1 ? last : concat({sliceAxis(x, 1, 0, 1), last}, 1);
}

Values Recurrence::run(Tensor bias, ArrayRef<unsigned> initial, Step step,
                       bool blendsState) const {
  Builder &b = node.builder;
  Extent steps = sequence.dim(0), batch = sequence.dim(1);
  Tensor rows = mergeAxes(swapAxes(orient(unsqueeze(sequence, 1)), 0, 1), 1, 2);
  Tensor gates =
      splitAxis(plus(matmul(rows, swapAxes(own(node.input(1)), 1, 2)), bias), 1,
                {steps, batch});
  Tensor length = lengths ? unsqueeze(lengths, 1) : lengths;
  Tensors inits;
  for (unsigned input : initial)
    inits.push_back(initialState(input));
  // A first state that only products read may as well be carried as a half.
  Type carriedType =
      node.half && !blendsState ? node.half : sequence.elementType();
  inits.front() = cast(inits.front(), carriedType);

  Tensors results =
      b.loop(steps, inits, [&](const Extent &time, TensorsRef states) {
        Tensors wide(states);
        wide.front() = widen(wide.front());
        Tensors next = step(pick(gates, 1, time), wide);
        next.front() = cast(next.front(), carriedType);
        Tensor output = next.front();
        if (length) {
          Tensor running = length > time;
          output = where(running, output, 0);
          for (auto [state, old] : llvm::zip(next, states))
            state = where(running, state, old);
        }
        if (node.uses(0))
          next.push_back(output);
        return next;
      });

  Values outputs = {Lowered()};
  if (node.uses(0)) {
    Tensor y = orient(results.pop_back_val());
    outputs[0] = batchFirst ? moveAxis(y, 2, 0) : y;
  }
  for (Tensor state : results) {
    state = length ? where(length > 0, state, 0) : state;
    outputs.push_back(batchFirst ? swapAxes(state, 0, 1) : state);
  }
  return outputs;
}

static Values rnnDirection(const Recurrence &r) {
  return r.run(plus(r.inputBias(), r.stateBias()), {5},
               [&](Tensor gates, TensorsRef states) -> Tensors {
                 return {
                     r.open(0, r.feedBack(states[0], r.stateWeights) + gates)};
               });
}

/// The gates are update, reset and candidate.
static Values gruDirection(const Recurrence &r) {
  bool resetLast = r.node.getFlag("linear_before_reset");
  Tensor weights = r.stateWeights, stateBias = r.stateBias();
  Tensor gateWeights = r.gate(weights, 0, 2),
         candidateWeights = r.gate(weights, 2);
  Tensor bias = resetLast ? r.inputBias() : plus(r.inputBias(), stateBias);
  return r.run(
      bias, {5},
      [&](Tensor gates, TensorsRef states) -> Tensors {
        Tensor h = states[0];
        Tensor past = resetLast ? plus(r.feedBack(h, weights), stateBias)
                                : r.feedBack(h, gateWeights);
        Tensor update = r.open(0, r.gate(past, 0) + r.gate(gates, 0));
        Tensor reset = r.open(0, r.gate(past, 1) + r.gate(gates, 1));
        Tensor kept = resetLast ? reset * r.gate(past, 2)
                                : r.feedBack(reset * h, candidateWeights);
        return {(1 - update) * r.open(1, kept + r.gate(gates, 2)) + update * h};
      },
      /*blendsState=*/true);
}

/// The gates are input, output, forget and candidate.
static Values lstmDirection(const Recurrence &r) {
  Tensor peepholes = r.node.optional(7);
  if (peepholes) {
    requireShape(peepholes, {r.directions, r.hidden * 3}, "P");
    peepholes = unsqueeze(r.own(peepholes), 1);
  }
  auto step = [&](Tensor fromInput, TensorsRef states) -> Tensors {
    Tensor gates = r.feedBack(states[0], r.stateWeights) + fromInput;
    auto gate = [&](int64_t which, Tensor cell) {
      Tensor x = r.gate(gates, which);
      return r.open(0, peepholes ? x + r.gate(peepholes, which) * cell : x);
    };
    Tensor input = gate(0, states[1]);
    Tensor forget =
        r.node.getFlag("input_forget") ? 1 - input : gate(2, states[1]);
    Tensor cell = forget * states[1] + input * r.open(1, r.gate(gates, 3));
    return {gate(1, cell) * r.activate(2, cell), cell};
  };
  return r.run(plus(r.inputBias(), r.stateBias()), {5, 6}, step);
}

void addRecurrent(OperatorTable &table) {
  table.addWidened("RNN", [](Node &node) {
    return Recurrence::lowerAll(node, 1, {"Tanh"}, rnnDirection);
  });
  table.addWidened("GRU", [](Node &node) {
    return Recurrence::lowerAll(node, 3, {"Sigmoid", "Tanh"}, gruDirection);
  });
  table.addWidened("LSTM", [](Node &node) {
    return Recurrence::lowerAll(node, 4, {"Sigmoid", "Tanh", "Tanh"},
                                lstmDirection);
  });
}

} // namespace onnxc::lowering
