//===- Lanes.cpp - Loops over vectors, and their tails --------------------===//

#include "codegen/elemental/Lanes.h"

#include "codegen/elemental/Clusters.h"

using namespace mlir;

namespace onnxc::elemental {

/// The lanes below `active`. Lanes of 32 bits compare in fewer registers.
static Val maskBelow(Code &code, int64_t count, const Extent &active) {
  auto numbers = llvm::to_vector(llvm::seq<int32_t>(int32_t(count)));
  return code.constant(code.getI32VectorAttr(numbers)) < active;
}

Lanes Lanes::first(Code &code, int64_t count, const Extent &active) {
  if (count == 1)
    return {};
  Lanes lanes{count, code.name(code.laneNumbers(count), active), {}};
  if (active != count)
    lanes.mask = maskBelow(code, count, active);
  return lanes;
}

namespace {
/// offset == start + stride * lane
struct Progression {
  Extent start, stride;
};
} // namespace

static std::optional<Progression>
asProgression(Code &code, const Extent &offset, const Extent &lane) {
  Extent start = substitute(offset, lane, 0);
  std::optional<Extent> stride = nn::exactDiv(offset - start, lane);
  if (!stride || code.varies(start) || code.varies(*stride))
    return std::nullopt;
  return Progression{start, *stride};
}

Val Lanes::load(Buffer buffer, const Extent &offset) const {
  Code &code = buffer.base.code();
  if (!code.varies(offset))
    return buffer.load(offset);
  std::optional<Progression> walk = asProgression(code, offset, lane);
  // A GPU, which alone states alignments, loads lane by lane in any case.
  if (buffer.alignment == 0 && (!walk || walk->stride != 1))
    if (Val picked = loadClusters(buffer, offset, *this))
      return picked;
  if (!walk)
    return buffer.load(offset, count, mask);
  auto adjacent = [&] { return Vals{buffer.load(walk->start, count, mask)}; };
  auto strided = [&] {
    return Vals{
        buffer.advance(walk->start).load(walk->stride * lane, count, mask)};
  };
  // A broadcast that is settled at run time has a stride of 0 or 1.
  if (nn::Interval range = walk->stride.range();
      range.min == 0 && range.max == 1)
    return code.choose(code.lessEqual(1, walk->stride), adjacent,
                       [&] { return Vals{buffer.load(walk->start)}; })[0];
  return (walk->stride == 1 ? adjacent() : strided())[0];
}

void Lanes::store(Buffer buffer, const Extent &offset, Val value) const {
  Code &code = buffer.base.code();
  value = value.spread(count);
  if (count == 1)
    return buffer.store(offset, value);
  std::optional<Progression> walk = asProgression(code, offset, lane);
  // A stride of 0 means that a single lane takes part.
  if (walk && (walk->stride == 1 || walk->stride == 0))
    buffer.store(walk->start, value, mask);
  else if (walk)
    buffer.advance(walk->start).store(walk->stride * lane, value, mask);
  else
    buffer.store(offset, value, mask);
}

Val Lanes::keep(Val value, const kernel::Arg &otherwise) const {
  return mask ? select(mask, value, otherwise) : value.spread(count);
}

void VectorLoop::run(VectorBody body) const {
  code.loop(wholeVectors(), [&](const Extent &vector) {
    body(vector * width, Lanes::first(code, width, width));
  });
  tail(body);
}

void VectorLoop::tail(VectorBody body) const {
  Extent rest = nn::mod(count, width);
  int64_t lanes = width;
  if (narrowsTail && rest.range().max > 0)
    lanes = int64_t(llvm::PowerOf2Ceil(std::min(rest.range().max, width)));
  code.when(code.lessEqual(1, rest), [&] {
    body(wholeVectors() * width, Lanes::first(code, lanes, rest));
  });
}

Extent VectorLoop::pieces(int64_t vectors) const {
  return nn::ceilDiv(count, width * vectors);
}

void VectorLoop::runPiece(const Extent &piece, int64_t vectors,
                          VectorBody body) const {
  if (pieces(vectors) == 1)
    return run(body);
  Extent end = nn::min((piece + 1) * vectors, wholeVectors());
  code.loopFrom(piece * vectors, end, wholeVectors(),
                [&](const Extent &vector) {
                  body(vector * width, Lanes::first(code, width, width));
                });
  if (nn::mod(count, width) != 0)
    code.when(code.lessEqual(pieces(vectors) - 1, piece), [&] { tail(body); });
}

Accumulator::Accumulator(Code &code, nn::Fn combine, Type element,
                         int64_t lanes)
    : combine(combine), cell(code.stack(lanes, element)), count(lanes),
      identity(kernel::scalarConstant(code, nn::identityOf(combine, element))) {
  cell.store(0, identity.spread(count));
}

Val Accumulator::merge(Val a, Val b) const {
  return kernel::apply(combine, {a, b}, cell.element, cell.element);
}

void Accumulator::add(Val value, const Lanes &lanes) const {
  cell.store(0,
             merge(vector(), lanes.mask ? lanes.keep(value, identity) : value));
}

Val Accumulator::total() const {
  return foldLanes(vector(), [&](Val a, Val b) { return merge(a, b); });
}

Val interleave(ValsRef parts) {
  int64_t lanes = parts[0].lanes();
  SmallVector<int64_t> order;
  for (int64_t lane = 0; lane < lanes; ++lane)
    for (int64_t part = 0; part < std::ssize(parts); ++part)
      order.push_back(part * lanes + lane);
  if (parts.size() == 2)
    return kernel::shuffle(parts[0], parts[1], order);
  auto join = [&](Val a, Val b) {
    return kernel::shuffle(a, b, llvm::to_vector(llvm::seq(2 * lanes)));
  };
  return kernel::shuffle(join(parts[0], parts[1]), join(parts[2], parts.back()),
                         order);
}

Val foldLanes(Val vector, function_ref<Val(Val, Val)> combine) {
  int64_t half = vector.lanes() / 2;
  if (!half)
    return vector;
  Val low = kernel::extractLanes(vector, 0, half);
  Val total = foldLanes(combine(low, kernel::extractLanes(vector, half, half)),
                        combine);
  return vector.lanes() % 2
             ? combine(total, kernel::extractLanes(vector, 2 * half, 1))
             : total;
}

} // namespace onnxc::elemental
