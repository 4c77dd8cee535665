//===- LongDot.cpp - Dot products on weights that are packed for smmla ----===//
//
// All levels of an AArch64 build share one copy of the weights, which has eight
// steps of a column side by side if the best level has smmla. The other levels
// multiply those by the same eight bytes of one row, twice over:
//
//     input      k0..3      k4..7      k0..3      k4..7
//     weights    column 0   column 0   column 1   column 1
//
// That takes as many sdots as word_dot does. Each column has two sums, which
// are added at the end.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

class LongDot : public Microkernel {
public:
  LongDot(std::shared_ptr<Microkernel> wordDot, const Traits &traits)
      : Microkernel(traits), wordDot(std::move(wordDot)) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    Val words = loadWords(rows[0], offset, 2);
    return kernel::shuffle(words, words, {0, 1, 0, 1});
  }
  Val multiply(Val input, Val weights, Val sums) const override {
    return wordDot->multiply(input, weights, sums);
  }
  Val rowOf(Val sums, int64_t row) const override {
    return kernel::shuffle(sums, sums, {0, 2}) +
           kernel::shuffle(sums, sums, {1, 3});
  }

private:
  std::shared_ptr<Microkernel> wordDot;
};

} // namespace

std::shared_ptr<Microkernel> createLongDot(const Operands &operands,
                                           const Target &target) {
  constexpr int64_t kLanes = 4;
  if (!target.has("neon") || target.pointerBytes != 8 ||
      target.vectorBytes < 4 * kLanes || operands.columns < 2 ||
      !operands.input.isSignlessInteger(8) || operands.input == operands.sums)
    return nullptr;
  Operands byLane = operands;
  byLane.columns = kLanes;
  std::shared_ptr<Microkernel> wordDot = createWordDot(byLane, target);
  Microkernel::Traits traits = wordDot->traits;
  traits.columns = 2;
  traits.depth = traits.group = 8;
  traits.finishCycles = 1;
  return std::make_shared<LongDot>(wordDot, traits);
}

} // namespace onnxc::cpu
