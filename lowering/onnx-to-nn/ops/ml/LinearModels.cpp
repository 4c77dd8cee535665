//===- LinearModels.cpp - Linear models and support vector machines -------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"
#include "lowering/onnx-to-nn/ops/ml/Scores.h"

namespace onnxc::lowering {

/// A list attribute as a matrix of `rows`.
static Tensor matrixOf(Node &node, StringRef name, int64_t rows, Type element) {
  int64_t size = std::ssize(node.getFloats(name));
  return parameters(node, name, {rows, size / std::max<int64_t>(rows, 1)},
                    element);
}

static Tensor linearScores(Node &node, int64_t outputs) {
  Tensor x = samplesOf(node);
  Tensor scores = matmul(
      x,
      swapAxes(matrixOf(node, "coefficients", outputs, x.elementType()), 0, 1));
  if (!node.getFloats("intercepts").empty())
    scores = scores + parameters(node, "intercepts", outputs, x.elementType());
  return scores;
}

static Values lowerLinearClassifier(Node &node) {
  Tensor labels = classLabels(node, "classlabels_ints");
  int64_t classes = labels.dim(0).value();
  bool hasOneScore = classes == 2 && node.getFloats("intercepts").size() == 1;
  Tensor scores = linearScores(node, hasOneScore ? 1 : classes);
  if (hasOneScore)
    scores = concat({-scores, scores}, 1);
  return {take(labels, bestColumn(scores), 0),
          toF32(transformScores(scores, postTransformOf(node)))};
}

//===----------------------------------------------------------------------===//
// Support vector machines
//===----------------------------------------------------------------------===//

/// The kernel function of each sample with each row of `vectors`.
static Tensor kernelValues(Node &node, Tensor x, Tensor vectors) {
  node.builder.requireEqual(x.dim(1), vectors.dim(1),
                            "the features of X and of the model");
  StringRef kind =
      node.getChoice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  SmallVector<double> settings = node.getFloats("kernel_params");
  settings.resize(3);
  double gamma = settings[0], offset = settings[1], degree = settings[2];
  if (kind == "RBF") {
    Tensor gap = unsqueeze(x, 1) - vectors;
    return exp(squeeze(sum(gap * gap, {2}), 2) * -gamma);
  }
  Tensor dot = matmul(x, swapAxes(vectors, 0, 1));
  return kind == "LINEAR" ? dot
         : kind == "POLY" ? pow(dot * gamma + offset, degree)
                          : tanh(dot * gamma + offset);
}

static Tensor lowerSVMRegressor(Node &node) {
  Tensor x = samplesOf(node);
  Type element = x.elementType();
  int64_t count = node.getInt("n_supports");
  if (count > 0)
    x = kernelValues(node, x,
                     matrixOf(node, "support_vectors", count, element));
  Tensor y =
      matmul(x, swapAxes(matrixOf(node, "coefficients", 1, element), 0, 1)) +
      parameters(node, "rho", 1, element);
  if (node.getFlag("one_class"))
    y = toF32(y > 0) * 2 - 1;
  return toF32(transformScores(y, postTransformOf(node)));
}

/// The two classes of each one-against-one contest.
static std::array<Ints, 2> contestsOf(int64_t classes) {
  std::array<Ints, 2> sides;
  for (int64_t i = 0; i < classes; ++i)
    for (int64_t j = i + 1; j < classes; ++j) {
      sides[0].push_back(i);
      sides[1].push_back(j);
    }
  return sides;
}

/// Each contest's score, which is positive where its first class wins.
static Tensor contestScores(Node &node, Tensor x, IntsRef sizes,
                            const std::array<Ints, 2> &sides) {
  Builder &b = node.builder;
  Type element = x.elementType();
  int64_t classes = std::ssize(sizes), count = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > kUnbounded)
      fail(Problem::BadAttribute, "vectors_per_class is out of range");
    count += size;
  }
  Tensor values =
      kernelValues(node, x, matrixOf(node, "support_vectors", count, element));
  Tensor weights = swapAxes(
      parameters(node, "coefficients", {classes - 1, count}, element), 0, 1);
  // What the vectors of each class say against each of the other classes.
  Tensors parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    parts.push_back(matmul(sliceAxis(values, 1, start, size),
                           sliceAxis(weights, 0, start, size)));
    start += size;
  }
  Tensor all = concat(parts, 1), i = intList(b, sides[0]),
         j = intList(b, sides[1]);
  return take(all, i * (classes - 1) + j - 1, 1) +
         take(all, j * (classes - 1) + i, 1) +
         parameters(node, "rho", i.dim(0).value(), element);
}

/// One sweep of the second method of Wu, Lin and Weng, as in libsvm. Returns
/// whether `p` was still too far from minimizing p'Qp to be left alone.
static Val improveCoupling(Code &code, Buffer q, Buffer p, Buffer qp,
                           int64_t k) {
  Variable energy(code.get(0, p.element)), error(energy.get());
  code.loop(k, [&](const Extent &i) {
    qp.store(i, 0);
    code.loop(k, [&](const Extent &j) {
      qp.store(i, qp.load(i) + q.load(i * k + j) * p.load(j));
    });
    increment(energy, p.load(i) * qp.load(i));
  });
  code.loop(k, [&](const Extent &i) {
    error.set(
        maximum(applyFn(Fn::Abs, {qp.load(i) - energy.get()}), error.get()));
  });
  Val isFar = error.get() >= 0.005 / double(k);
  code.when(isFar, [&] {
    code.loop(k, [&](const Extent &i) {
      Val own = q.load(i * k + i), step = (energy.get() - qp.load(i)) / own;
      p.store(i, p.load(i) + step);
      energy.set((energy.get() + step * (step * own + qp.load(i) * 2)) /
                 (step + 1) / (step + 1));
      code.loop(k, [&](const Extent &j) {
        qp.store(j, (qp.load(j) + step * q.load(i * k + j)) / (step + 1));
        p.store(j, p.load(j) / (step + 1));
      });
    });
  });
  return isFar;
}

/// The classes' probabilities, from each contest's.
static Tensor coupleProbabilities(Tensor wins, const std::array<Ints, 2> &sides,
                                  int64_t k) {
  Builder &b = wins.builder();
  Tensor i = intList(b, sides[0]), j = intList(b, sides[1]);
  Tensor r = b.full({wins.dim(0), k, k}, 0, wins.elementType());
  r = scatter(scatter(r, wins, {i, j}, {0, -1, -1}), 1 - wins, {j, i},
              {0, -1, -1});
  Tensor isDiagonal = equal(b.iota({k, k}, 0), b.iota({k, k}, 1));
  Tensor q = where(isDiagonal, sum(r * r, {1}), -r * swapAxes(r, 1, 2));
  Type rows = tensorType({wins.dim(0), k}, wins.elementType());
  return routine(b, {q}, {rows, rows}, wins.dim(0), [&](RoutineScope &s) {
    Buffer p = s.outputs[0].advance(s.item * k),
           qp = s.outputs[1].advance(s.item * k);
    s.code.loop(k, [&](const Extent &c) { p.store(c, 1.0 / double(k)); });
    Variable sweeps(s.code.eval(1));
    s.code.loopWhile(
        [&] {
          return improveCoupling(s.code, s.inputs[0].advance(s.item * k * k), p,
                                 qp, k) &
                 (sweeps.get() < 100);
        },
        [&] { increment(sweeps); });
  })[0];
}

static Values lowerSVMClassifier(Node &node) {
  Builder &b = node.builder;
  Tensor x = samplesOf(node), labels = classLabels(node, "classlabels_ints");
  Type element = x.elementType();
  int64_t classes = labels.dim(0).value(),
          contests = classes * (classes - 1) / 2;
  Ints sizes = node.getInts("vectors_per_class");
  Tensor scores, best;
  if (sizes.empty()) {
    scores = kernelValues(node, x,
                          matrixOf(node, "coefficients", classes, element)) +
             matrixOf(node, "rho", 1, element);
    best = bestColumn(scores);
  } else {
    if (std::ssize(sizes) != classes ||
        std::ssize(node.getFloats("rho")) != contests)
      fail(Problem::BadAttribute,
           "vectors_per_class or rho does not fit the labels");
    std::array<Ints, 2> sides = contestsOf(classes);
    scores = contestScores(node, x, sizes, sides);
    Tensor winners =
        where(scores > 0, intList(b, sides[0]), intList(b, sides[1]));
    best = bestColumn(scatter(b.full({x.dim(0), classes}, 0, element),
                              b.full(scores.shape(), 1, element), winners,
                              {0, -1}, Fn::Add));
    if (!node.getFloats("prob_a").empty()) {
      Tensor logit = scores * parameters(node, "prob_a", contests, element) +
                     parameters(node, "prob_b", contests, element);
      scores = coupleProbabilities(clip(sigmoid(-logit), 1e-7, 1 - 1e-7), sides,
                                   classes);
    } else if (classes == 2) {
      scores = concat({-scores, scores}, 1);
    }
  }
  return {take(labels, best, 0),
          toF32(transformScores(scores, postTransformOf(node)))};
}

void addLinearModels(OperatorTable &table) {
  table.add("ai.onnx.ml.LinearRegressor", [](Node &node) {
    return toF32(transformScores(linearScores(node, node.getInt("targets")),
                                 postTransformOf(node)));
  });
  table.add("ai.onnx.ml.LinearClassifier", lowerLinearClassifier);
  table.add("ai.onnx.ml.SVMRegressor", lowerSVMRegressor);
  table.add("ai.onnx.ml.SVMClassifier", lowerSVMClassifier);
}

} // namespace onnxc::lowering
