//===- Elemental.cpp - Computes tensors element by element ----------------===//

#include "codegen/elemental/Elemental.h"

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::elemental {

/// One evaluation, which computes each (tensor, index) once. A copy serves each
/// branch, so that nothing computed there is used outside it.
class Elemental::Evaluation {
public:
  Evaluation(const Elemental &owner, Lanes lanes, Given given)
      : owner(owner), code(owner.code), lanes(std::move(lanes)), given(given) {}

  Val read(Value tensor, ShapeRef index) {
    for (const Known &entry : known)
      if (entry.tensor == tensor && ShapeRef(entry.index) == index)
        return entry.value;
    Val value = tensor == given.tensor ? given.value : compute(tensor, index);
    if (isSideResult(tensor))
      lanes.store(owner.sideResults.lookup(tensor),
                  linearize(index, shapeOf(tensor)), value);
    known.push_back({tensor, Shape(index), value});
    return value;
  }

private:
  bool isSideResult(Value tensor) const {
    return owner.sideResults.contains(tensor);
  }

  /// The map by `fn` that gives `tensor`, if its value need not be computed.
  MapOp skippableMap(Value tensor, Fn fn) const {
    return isMap(tensor.getDefiningOp(), fn) && !isSideResult(tensor)
               ? tensor.getDefiningOp<MapOp>()
               : nullptr;
  }

  Val compute(Value tensor, ShapeRef index) {
    Operation *op = tensor.getDefiningOp();
    if (!op)
      return lanes.load(owner.inputs.lookup(tensor),
                        linearize(index, shapeOf(tensor)));
    if (isView(op))
      return read(op->getOperand(0), indexIntoInput(op, index));
    return TypeSwitch<Operation *, Val>(op)
        .Case<ConstantOp, ExtentsOp, IotaOp, MapOp, PadOp, ConcatOp, GatherOp>(
            [&](auto op) { return emit(op, index); })
        .DefaultUnreachable("fusion puts no other op around an anchor");
  }

  Val emit(ConstantOp op, ShapeRef) {
    return kernel::scalarConstant(
        code,
        cast<DenseElementsAttr>(op.getValue()).getSplatValue<TypedAttr>());
  }

  Val emit(ExtentsOp op, ShapeRef index) {
    Type type = kernel::registerType(elementTypeOf(op));
    Extent position = linearize(index, shapeOf(op.getType()));
    Val value = code.get(0, type);
    for (auto [i, extent] : llvm::enumerate(op.getValues()))
      value = select(code.lessEqual(int64_t(i), position),
                     code.get(extent, type), value);
    return value;
  }

  Val emit(IotaOp op, ShapeRef index) {
    return code.get(index[op.getAxis()], elementTypeOf(op));
  }

  Val emit(MapOp op, ShapeRef index) {
    if (auto inner = skippableMap(op.getInputs()[0], Fn::Softplus);
        inner && op.getFn() == Fn::Tanh)
      return tanhOfSoftplus(read(inner.getInputs()[0], index));
    if (auto gate = skippableMap(op.getInputs().back(), Fn::Sigmoid);
        gate && op.getFn() == Fn::Mul) {
      Val x = read(gate.getInputs()[0], index);
      return read(op.getInputs()[0], index) /
             (1 + code.make<math::ExpOp>((-x).value()));
    }
    if (auto inner = skippableMap(op.getInputs().back(), Fn::Quantize);
        inner && op.getFn() == Fn::Dequantize && elementTypeOf(op).isF32() &&
        inner.getInputs()[1] == op.getInputs()[1])
      return stepsFromZero(inner, index) * read(op.getInputs()[0], index);
    Vals operands;
    for (Value input : op.getInputs())
      operands.push_back(read(input, index));
    return kernel::apply(op.getFn(), operands,
                         elementTypeOf(op.getInputs().back()),
                         elementTypeOf(op));
  }

  /// The codes of a `quantize` less its zero point, which need no integers:
  /// past 2^23 an f32 has no fraction, so adding 1.5 * 2^23 rounds.
  Val stepsFromZero(MapOp quantize, ShapeRef index) {
    Val x = read(quantize.getInputs()[2], index) /
            read(quantize.getInputs()[0], index);
    Type codes = elementTypeOf(quantize);
    bool isUnsigned = codes.isUnsignedInteger();
    int64_t span = int64_t(1) << codes.getIntOrFloatBitWidth();
    Val least =
        (isUnsigned ? 0 : -span / 2) -
        read(quantize.getInputs()[1], index).to(x.elementType(), isUnsigned);
    return minimum(maximum(x, least), least + (span - 1)) + 0x1.8p23 - 0x1.8p23;
  }

  /// Mish's gate takes one exponential: with n = e^x (e^x + 2) it is
  /// n / (n + 2), which past x = 20 is 1 even in f64.
  Val tanhOfSoftplus(Val x) {
    Val power = code.make<math::ExpOp>(minimum(20, x).value());
    Val n = power * (power + 2);
    return n / (n + 2);
  }

  Val emit(PadOp op, ShapeRef index) {
    Shape inner(index);
    for (auto [position, low] : llvm::zip(inner, op.getLow()))
      position -= low;
    Shape bounds = shapeOf(op.getInput()), outer = shapeOf(op.getType());
    SmallVector<int64_t> padded;
    for (size_t axis = 0; axis < inner.size(); ++axis)
      if (op.getLow()[axis] != 0 || bounds[axis] != outer[axis])
        padded.push_back(int64_t(axis));
    return readWithin(op.getInput(), inner, padded, read(op.getFill(), {}));
  }

  Val emit(ConcatOp op, ShapeRef index) {
    Val value = code.get(0, kernel::registerType(elementTypeOf(op)));
    Shape inner(index);
    for (Value input : op.getInputs()) {
      value = readWithin(input, inner, int64_t(op.getAxis()), value);
      inner[op.getAxis()] -= shapeOf(input)[op.getAxis()];
    }
    return value;
  }

  Val emit(GatherOp op, ShapeRef index) {
    Shape source;
    auto next = op.getIndices().begin();
    for (auto [axis, extent] : llvm::zip(op.getAxes(), shapeOf(op.getInput())))
      source.push_back(axis < 0 ? code.name(read(*next++, index), extent)
                                : index[axis]);
    return read(op.getInput(), source);
  }

  /// `tensor` where `index` lies inside it along `axes`, and else `otherwise`.
  Val readWithin(Value tensor, ShapeRef index, ArrayRef<int64_t> axes,
                 Val otherwise) {
    Shape shape = shapeOf(tensor);
    Val uniform = code.get(1, code.getI1Type()), perLane = uniform;
    for (int64_t axis : axes) {
      // Dividing first lets lanes that cannot straddle a bound drop out.
      for (const Extent &margin :
           {index[axis], shape[axis] - 1 - index[axis]}) {
        Extent coarse = floorDiv(margin, lanes.count);
        if (!code.varies(coarse))
          uniform = uniform &
                    code.lessEqual(0, code.varies(margin) ? coarse : margin);
        else if (!provesLessEqual(0, margin))
          perLane = perLane & code.lessEqual(0, margin);
      }
    }
    Evaluation branch = *this;
    if (perLane.isVector()) {
      branch.lanes.mask = lanes.mask ? lanes.mask & perLane : perLane;
      uniform = uniform & anyLane(branch.lanes.mask);
    } else {
      uniform = uniform & perLane;
    }
    auto inside = [&] {
      return Vals{select(perLane, branch.read(tensor, index), otherwise)};
    };
    return code.choose(uniform, inside, [&] { return Vals{otherwise}; })[0];
  }

  struct Known {
    Value tensor;
    Shape index;
    Val value;
  };
  const Elemental &owner;
  Code &code;
  Lanes lanes;
  Given given;
  SmallVector<Known> known;
};

Elemental::Elemental(Code &code, KernelOp kernel, ValueRange pointers,
                     ArrayRef<int64_t> alignments)
    : code(code), covered(coveredBy(kernel)), inserts(insertsOf(kernel)) {
  size_t next = 0;
  auto bufferFor = [&](Value tensor) {
    size_t i = next++;
    return Buffer(code.wrap(pointers[i]), elementTypeOf(tensor),
                  i < alignments.size() ? alignments[i] : 0);
  };
  for (Value input : kernel.getBody()->getArguments())
    inputs[input] = bufferFor(input);
  ValueRange results = kernel.getBody()->getTerminator()->getOperands();
  outputBuffer = bufferFor(results.front());
  for (Value result : results.drop_front())
    sideResults[result] = bufferFor(result);

  if (SmallVector<Operation *> anchors = anchorsOf(kernel); !anchors.empty())
    anchor = anchors.back()->getResult(0);
  // Fusion has made sure that all ways to the result rearrange alike.
  for (Value value = anchor; value && value != covered;) {
    Operation *user =
        *llvm::find_if_not(value.getUsers(), llvm::IsaPred<YieldOp>);
    if (isView(user))
      trailingViews.push_back(user);
    value = user->getResult(0);
  }
}

Val Elemental::read(Value tensor, ShapeRef index, const Lanes &lanes,
                    Given given) const {
  return Evaluation(*this, lanes, given).read(tensor, index);
}

StridedBuffer Elemental::locate(Value tensor) const {
  Strided strided = *asStrided(tensor);
  return {inputs.lookup(strided.base).advance(strided.offset), strided.strides};
}

Reader Elemental::readerOf(Value tensor) const {
  return [this, tensor](ShapeRef index, const Lanes &lanes) {
    return read(tensor, index, lanes);
  };
}

Sink Elemental::sink() const {
  return [this](ShapeRef index, Val value, const Lanes &lanes) {
    finish(index, value, lanes);
  };
}

int64_t Elemental::adjacentLanes(int64_t widest) const {
  // Narrower vectors would lose more than scattered stores do.
  constexpr int64_t kFewestLanes = 4;
  Shape shape = shapeOf(covered);
  if (trailingViews.empty() || shape.empty() ||
      shape.back() == shapeOf(anchor).back())
    return widest;
  int64_t lanes = std::gcd(widest, commonFactor(shape.back()));
  return lanes >= kFewestLanes ? lanes : widest;
}

void Elemental::write(ShapeRef index, Val value, const Lanes &lanes) const {
  if (inserts.empty())
    lanes.store(output(), linearize(index, shapeOf(covered)), value);
  else
    writeParts(index, value, lanes);
}

/// Where `insert` puts the element of its part at `index`.
static Extent offsetOf(InsertOp insert, ShapeRef index) {
  Shape target(insert.getStarts());
  for (auto [position, step, i] : llvm::zip(target, insert.getSteps(), index))
    position += step * i;
  return linearize(target, shapeOf(insert.getType()));
}

void Elemental::writeParts(ShapeRef index, Val value,
                           const Lanes &lanes) const {
  Vals parts;
  Shape offsets;
  for (InsertOp insert : inserts) {
    Val part = parts.empty() ? value : read(insert.getPart(), index, lanes);
    parts.push_back(part.spread(lanes.count));
    offsets.push_back(offsetOf(insert, index));
  }
  // Two parts whose elements alternate make one vector of adjacent elements.
  if (parts.size() == 2 && lanes.count > 1)
    for (int even : {0, 1})
      if (Extent start = offsets[even] - 2 * lanes.lane;
          offsets[1 - even] == offsets[even] + 1 && !code.varies(start))
        return output().store(start, interleave({parts[even], parts[1 - even]}),
                              lanes.mask ? interleave({lanes.mask, lanes.mask})
                                         : Val());
  for (auto [offset, part] : llvm::zip(offsets, parts))
    lanes.store(output(), offset, part);
}

Elemental::Element Elemental::conclude(ShapeRef index, Val value,
                                       const Lanes &lanes) const {
  Shape target(index);
  for (Operation *view : trailingViews) {
    if (auto transpose = dyn_cast<TransposeOp>(view))
      applyPermutationToVector(target, transpose.getOrder());
    else
      target = reshapeIndex(target, shapeOf(view->getOperand(0)),
                            shapeOf(view->getResult(0)));
  }
  return {target, read(covered, target, lanes, {anchor, value})};
}

void Elemental::finish(ShapeRef index, Val value, const Lanes &lanes) const {
  Element element = conclude(index, value, lanes);
  write(element.index, element.value, lanes);
}

void Elemental::update(ScatterOp op, ShapeRef index, const Lanes &lanes) const {
  Shape shape = shapeOf(op.getType()), target;
  auto next = op.getIndices().begin();
  for (auto [axis, extent] : llvm::zip(op.getAxes(), shape))
    target.push_back(axis < 0 ? code.name(read(*next++, index, lanes), extent)
                              : index[axis]);
  Val value = read(op.getUpdates(), index, lanes);
  Type element = elementTypeOf(op);
  if (op.getCombine()) {
    Val old = lanes.load(output(), linearize(target, shape));
    value = kernel::apply(*op.getCombine(), {old, value}, element, element);
  }
  write(target, value, lanes);
}

} // namespace onnxc::elemental
