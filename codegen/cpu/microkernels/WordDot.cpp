//===- WordDot.cpp - Dot products of 32-bit words -------------------------===//
//
// Each lane is a column. It holds a word of four bytes or two halves of
// neighbouring steps, and one word of the input is broadcast to all lanes.
// kernel.dot becomes VNNI's vpdpbusd, Arm's sdot or AVX-512's vdpbf16ps where
// the target has those, and otherwise a few plainer instructions.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {

Val Dot::operator()(Val a, Val b, Val sums) const {
  if (right.isUnsignedInteger())
    return Dot{right, left, bounded}(b, a, sums);
  return a.code().make<kernel::DotOp>(sums.type(), a.value(), b.value(),
                                      sums.value(), left, right, bounded);
}

namespace {

class WordDot : public Microkernel {
public:
  WordDot(const Dot &dot, const Traits &traits)
      : Microkernel(traits), dot(dot) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return loadWords(rows[0], offset).spread(traits.lanes);
  }
  Val multiply(Val input, Val weights, Val sums) const override {
    return dot(input, weights.spread(traits.lanes), sums);
  }

private:
  Dot dot;
};

Microkernel::Traits traitsOf(Type element, int64_t lanes) {
  int64_t perWord = 4 / nn::byteWidth(element);
  return {.columns = lanes, .depth = perWord, .lanes = lanes, .group = perWord};
}

Microkernel::Traits traitsOf(const Operands &operands, const Target &target) {
  return traitsOf(
      operands.input,
      std::min<int64_t>(lanesOf(target, 4),
                        int64_t(llvm::bit_floor<uint64_t>(operands.columns))));
}

/// x86 sums pairs of products first, which takes a register for those and one
/// of ones.
constexpr int64_t kRegistersForPairs = 2;

} // namespace

std::shared_ptr<Microkernel> wordDot(const Dot &dot, int64_t lanes) {
  return std::make_shared<WordDot>(dot, traitsOf(dot.left, lanes));
}

std::shared_ptr<Microkernel> createWordDot(const Operands &operands,
                                           const Target &target) {
  if (operands.input == operands.sums)
    return nullptr;
  Microkernel::Traits traits = traitsOf(operands, target);
  if (operands.input.isBF16()) {
    traits.cost = target.halvesPerDot == 2 ? 1 : 3;
  } else if (operands.input.isInteger(16)) {
    // Without VNNI, the addition is a further instruction.
    traits.cost = target.integersPerDot == 4 ? 1.05 : 1.2;
    traits.spareRegisters = 1;
  } else if (target.integersPerDot == 2) {
    traits.cost = 4;
    traits.spareRegisters = kRegistersForPairs;
  } else if (target.integersPerDot == 1) { // Each word is unpacked into four.
    traits.cost = 6;
    traits.spareRegisters = target.vectorRegisters * 3 / 8;
  }
  return std::make_shared<WordDot>(Dot{operands.input, operands.weights},
                                   traits);
}

std::shared_ptr<Microkernel> createPmaddubsw(const Operands &operands,
                                             const Target &target) {
  if (!operands.input.isUnsignedInteger(8) || operands.input == operands.sums ||
      target.integersPerDot != 2 || !target.has("ssse3"))
    return nullptr;
  Microkernel::Traits traits = traitsOf(operands, target);
  traits.cost = 2;
  traits.spareRegisters = kRegistersForPairs;
  traits.saturates = true;
  return std::make_shared<WordDot>(
      Dot{operands.input, operands.weights, /*bounded=*/true}, traits);
}

} // namespace onnxc::cpu
