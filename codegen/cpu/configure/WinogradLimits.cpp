//===- WinogradLimits.cpp - Where Winograd's errors would show ------------===//

#include "codegen/cpu/configure/WinogradLimits.h"

#include "dialects/nn/Rewriting.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

//===----------------------------------------------------------------------===//
// The users of the result
//===----------------------------------------------------------------------===//

static bool isExactTest(MapOp op) {
  switch (op.getFn()) {
  case Fn::Floor:
  case Fn::Ceil:
  case Fn::Round:
    return true;
  case Fn::Cast:
    return elementTypeOf(op).isInteger();
  case Fn::Equal: // A comparison with itself only looks for NaN.
    return !llvm::all_equal(op.getInputs());
  case Fn::Less:
  case Fn::LessEqual: // Activations choose between pieces that meet.
    return !llvm::all_of(op->getUsers(), [](Operation *user) {
      return isMap(user, Fn::Select);
    });
  default:
    return false;
  }
}

/// Whether `op` adds up many elements, and so rounds in its own way.
static bool isSum(Operation *op) {
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getCombine() == Fn::Add;
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return reduction.getCombine() == Fn::Add;
  return isa<MatmulOp, ConvOp, SoftmaxOp, NormalizeOp, AttentionOp>(op);
}

DenseSet<Operation *> findExactlyTested(Operation *root) {
  DenseSet<Operation *> tested;
  SmallVector<Operation *> ops = graphOps(root);
  for (Operation *op : llvm::reverse(ops)) {
    auto map = dyn_cast<MapOp>(op);
    if ((map && isExactTest(map)) || (tested.contains(op) && !isSum(op)))
      for (Value operand : op->getOperands())
        if (isa<FloatType>(elementTypeOf(operand)))
          tested.insert(operand.getDefiningOp());
  }
  return tested;
}

//===----------------------------------------------------------------------===//
// The weights
//===----------------------------------------------------------------------===//

/// Training leaves some channels and filters dead: their weights are below this
/// share of the largest, and often zero.
constexpr float kDeadShare = 0x1p-30;

Filters::Filters(const Array &array, int64_t groups)
    : weights(array.dense()),
      taps(llvm::product_of(ArrayRef(array.shape).drop_back(2))),
      channels(array.shape.end()[-2]), filters(array.shape.back()),
      filtersPerGroup(filters / groups), ofChannel(groups * channels),
      ofFilter(filters) {
  const auto *weight = reinterpret_cast<const float *>(weights.data);
  for (int64_t row = 0; row < taps * channels; ++row)
    for (int64_t first = 0; first < filters; first += filtersPerGroup) {
      float &inChannel = ofChannel[inputOf(row % channels, first)];
      for (float &inFilter :
           MutableArrayRef(ofFilter).slice(first, filtersPerGroup)) {
        float size = std::abs(*weight++);
        areFinite &= std::isfinite(size);
        inChannel = std::max(inChannel, size);
        inFilter = std::max(inFilter, size);
      }
    }
  for (float size : ofFilter)
    largest = std::max(largest, size);
}

float Filters::at(int64_t tap, int64_t channel, int64_t filter) const {
  const auto *all = reinterpret_cast<const float *>(weights.data);
  return all[(tap * channels + channel) * filters + filter];
}

/// Whether a filter ignores a live channel, or a tap's worth of all of them. It
/// then gives zero for inputs that the kernel's check takes for ordinary.
bool Filters::isSparse(int64_t filter) const {
  int64_t live = 0, zeros = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (ofChannel[inputOf(channel, filter)] <= largest * kDeadShare)
      continue;
    int64_t count = llvm::count_if(llvm::seq(taps), [&](int64_t tap) {
      return at(tap, channel, filter) == 0;
    });
    if (count == taps)
      return true;
    ++live;
    zeros += count;
  }
  return zeros >= live;
}

/// Whether one power of two scales all weights to integers of a few bits.
bool Filters::hasSmallIntegers(int64_t filter) const {
  constexpr int kBits = 12;
  int shift = kBits - std::ilogb(ofFilter[filter]);
  return llvm::all_of(llvm::seq(taps * channels), [&](int64_t i) {
    float scaled = std::ldexp(at(i / channels, i % channels, filter), shift);
    return scaled == std::floor(scaled);
  });
}

bool Filters::suitWinograd() const {
  // Beyond this, a transform could overflow where the direct sum does not.
  constexpr float kLargestWeight = 0x1p30;
  if (!areFinite || largest == 0 || largest > kLargestWeight)
    return false;
  return llvm::none_of(llvm::seq(filters), [&](int64_t filter) {
    return ofFilter[filter] > largest * kDeadShare &&
           (isSparse(filter) || hasSmallIntegers(filter));
  });
}

SmallVector<double> Filters::gains() const {
  return llvm::map_to_vector(ofChannel, [&](float size) -> double {
    return std::max(size / largest, kDeadShare);
  });
}

} // namespace onnxc::cpu
