//===- Optimizers.cpp - One step of gradient descent ----------------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

namespace onnxc::lowering {

/// From a parameter, its regularized gradient and its states, the new parameter
/// and states. `rate` and `trip`, the update's number, have the parameter's
/// type.
using Update = llvm::function_ref<Tensors(
    Tensor x, Tensor gradient, TensorsRef states, Tensor rate, Tensor trip)>;

/// After the rate and the count, the inputs are all parameters, all gradients,
/// and each of the `states` for all. The outputs are laid out likewise.
static Values optimize(const Node &node, size_t states, Update update) {
  Tensors inputs = node.inputs(2);
  size_t count = inputs.size() / (2 + states);
  if (inputs.size() != count * (2 + states))
    fail(Problem::BadOperands,
         "each parameter needs a gradient and " + Twine(states) + " states");
  Tensors outputs(count * (1 + states));
  for (size_t i = 0; i < count; ++i) {
    Tensor x = inputs[i];
    Tensors old;
    for (size_t state = 0; state < states; ++state)
      old.push_back(inputs[(2 + state) * count + i]);
    Tensors next =
        update(x, x * node.getFloat("norm_coefficient") + inputs[count + i],
               old, node.builder.scalar(node.input(0), x.elementType()),
               node.builder.scalar(node.input(1), x.elementType()));
    for (auto [which, value] : llvm::enumerate(next))
      outputs[which * count + i] = value;
  }
  return outputs;
}

static Values lowerMomentum(Node &node) {
  double alpha = node.getFloat("alpha");
  bool plain = node.getChoice("mode", {"standard", "nesterov"}) == "standard";
  return optimize(
      node, 1,
      [&](Tensor x, Tensor gradient, TensorsRef states, Tensor rate,
          Tensor trip) -> Tensors {
        Tensor velocity =
            states[0] * alpha +
            where(trip > 0, gradient * node.getFloat("beta"), gradient);
        return {x - rate * (plain ? velocity : gradient + velocity * alpha),
                velocity};
      });
}

static Values lowerAdagrad(Node &node) {
  return optimize(node, 1,
                  [&](Tensor x, Tensor gradient, TensorsRef states, Tensor rate,
                      Tensor trip) -> Tensors {
                    Tensor squares = states[0] + gradient * gradient;
                    rate = rate / (trip * node.getFloat("decay_factor") + 1);
                    return {x - rate * gradient /
                                    (sqrt(squares) + node.getFloat("epsilon")),
                            squares};
                  });
}

static Values lowerAdam(Node &node) {
  double alpha = node.getFloat("alpha"), beta = node.getFloat("beta");
  return optimize(
      node, 2,
      [&](Tensor x, Tensor gradient, TensorsRef states, Tensor rate,
          Tensor trip) -> Tensors {
        Tensor velocity = states[0] * alpha + gradient * (1 - alpha);
        Tensor squares = states[1] * beta + gradient * gradient * (1 - beta);
        rate = where(trip > 0,
                     rate * sqrt(1 - pow(beta, trip)) / (1 - pow(alpha, trip)),
                     rate);
        x = x - rate * velocity / (sqrt(squares) + node.getFloat("epsilon"));
        return {x * (1 - node.getFloat("norm_coefficient_post")), velocity,
                squares};
      });
}

void addOptimizers(OperatorTable &table) {
  table.add("ai.onnx.preview.training.Momentum", lowerMomentum);
  table.add("ai.onnx.preview.training.Adagrad", lowerAdagrad);
  table.add("ai.onnx.preview.training.Adam", lowerAdam);
}

} // namespace onnxc::lowering
