//===- Random.cpp - Random operators --------------------------------------===//
//
// Each number is a hash (SplitMix64) of the run's seed, the node, the trips of
// the loops around it and the element's position. So kernels have no state, and
// a seed gives the same values on any number of threads. The host program
// chooses the seed: see codegen/emit/host/Seeds.cpp.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Interface.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

#include <numbers>

namespace onnxc::lowering {

/// Output number `position` of the generator whose state is `key`.
static Tensor splitMix(Tensor key, Tensor position) {
  Tensor x = key + (position + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// Nodes with equal `seed` attributes draw equal numbers; others never do. As
/// in ONNX Runtime, that attribute fixes a series of draws, one for each run.
static Tensor keyOf(Node &node) {
  Builder &b = node.builder;
  Shape path = {0, node.state.randomStreams++};
  if (llvm::isa_and_present<mlir::IntegerAttr>(node.op->getAttr("seed")))
    path = {1, node.getInt("seed")};
  else if (node.has("seed"))
    path = {1, std::bit_cast<int64_t>(node.getFloat("seed"))};
  path.append(node.state.trips);
  Tensor key = b.seed();
  if (node.has("seed"))
    key.value().getDefiningOp()->setAttr(kRepeatableAttr, b.getUnitAttr());
  for (const Extent &step : path)
    key = splitMix(key, b.scalar(step, key.elementType()));
  return key;
}

/// Uniform in [0, 1), as f64 if `like` is that and otherwise as f32.
static Tensor uniform(Tensor key, ShapeRef shape, Type like) {
  Tensor positions = key.builder().arange(product(shape));
  Tensor bits = splitMix(key, bitcast(positions, key.elementType()));
  return reshape(like.isF64() ? toF64(toI64(bits >> 11)) * 0x1p-53
                              : toF32(toI32(bits >> 40)) * 0x1p-24,
                 shape);
}

static Tensor drawUniform(Node &node, ShapeRef shape, Type element) {
  double low = node.getFloat("low"), high = node.getFloat("high");
  return uniform(keyOf(node), shape, element) * (high - low) + low;
}

/// The Box-Muller transform.
static Tensor drawNormal(Node &node, ShapeRef shape, Type element) {
  Tensor key = keyOf(node);
  Tensor radius = sqrt(log(1 - uniform(key, shape, element)) * -2);
  Tensor angle = uniform(~key, shape, element) * (2 * std::numbers::pi);
  return radius * map(Fn::Cos, {angle}) * node.getFloat("scale") +
         node.getFloat("mean");
}

static Tensor lowerBernoulli(Node &node) {
  Tensor p = widen(requireFloats(node.input(0), "the input"));
  return cast(uniform(keyOf(node), p.shape(), p.elementType()) < p,
              node.getElementType("dtype", node.input(0).elementType()));
}

static Tensor lowerMultinomial(Node &node) {
  Tensor logits = toF64(requireFloats(node.input(0, 2), "the input"));
  Extent classes = logits.dim(1), samples = node.getInt("sample_size");
  node.builder.requireLessEqual(1, classes, "1 and the number of classes");
  node.builder.requireLessEqual(0, samples, "0 and sample_size");
  Tensor sums = cumulativeSum(exp(logits - reduce(Fn::Max, logits, {1})), 1,
                              rowThreadsFor(node));
  Tensor draws =
      uniform(keyOf(node), {logits.dim(0), samples}, sums.elementType()) *
      sliceAxis(sums, 1, classes - 1, 1);
  Tensors picks = routine(
      node.builder, {sums, draws},
      {tensorType(draws.shape(), node.builder.getI64Type())}, draws.count(),
      [&](RoutineScope &s) {
        Buffer row =
            s.inputs[0].advance(floorDiv(s.item, max(samples, 1)) * classes);
        Val draw = s.inputs[1].load(s.item);
        s.outputs[0].store(
            s.item, lowerBound(s.code.eval(classes - 1),
                               [&](Val i) { return row.load(i) <= draw; }));
      });
  return cast(picks[0], node.getElementType("dtype"));
}

static Values lowerDropout(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0);
  auto keepAll = [&] {
    return Tensors{x, b.full(x.shape(), 1, b.getI1Type())};
  };
  if (!node.optional(2))
    return keepAll();
  auto drop = [&] {
    Tensor wide = widen(requireFloats(x, "the data"));
    Tensor ratio = b.scalar(node.optional(1) ? Operand(node.input(1)) : 0.5,
                            wide.elementType());
    Tensor mask = uniform(keyOf(node), x.shape(), wide.elementType()) >= ratio;
    return Tensors{
        cast(where(mask, wide * (1 / (1 - ratio)), 0), x.elementType()), mask};
  };
  return b.ifElse(node.input(2), drop, keepAll);
}

void addRandom(OperatorTable &table) {
  auto addDistribution = [&](const std::string &name, auto draw) {
    table.add(name, [draw](Node &node) {
      Type element = node.getElementType("dtype");
      Shape shape = toShape(node.getInts("shape"));
      node.builder.full(shape, 0, element); // Checks the shape.
      return cast(draw(node, shape, element), element);
    });
    table.add(name + "Like", [draw](Node &node) {
      Type element = node.getElementType("dtype", node.input(0).elementType());
      return cast(draw(node, node.input(0).shape(), element), element);
    });
  };
  addDistribution("RandomUniform", drawUniform);
  addDistribution("RandomNormal", drawNormal);
  table.add("Bernoulli", lowerBernoulli);
  table.add("Multinomial", lowerMultinomial);
  table.add("Dropout", lowerDropout);
}

} // namespace onnxc::lowering
