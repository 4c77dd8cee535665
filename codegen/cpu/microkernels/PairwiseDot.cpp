//===- PairwiseDot.cpp - Nibbles by bytes, without VNNI -------------------===//
//
// x86's pmaddubsw adds two products of bytes in 16 bits. With weights of 4 bits
// such a pair is at most 2 * 15 * 127, so the eight steps of a run of 32 add up
// in 16 bits too. Only then are the two halves of each word added in 32.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

class PairwiseDot : public Microkernel {
public:
  explicit PairwiseDot(int64_t lanes)
      : Microkernel({.columns = lanes,
                     .depth = 4,
                     .lanes = lanes,
                     .group = 4,
                     .spareRegisters = 1,
                     .cost = 1.25}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return loadWords(rows[0], offset).spread(traits.lanes);
  }
  Val multiply(Val input, Val weights, Val sums) const override {
    Code &code = input.code();
    return code.make<kernel::DotOp>(
        sums.type(), weights.value(), input.value(), sums.value(),
        code.getIntegerType(8, /*isSigned=*/false), code.getI8Type(),
        /*bounded=*/true, /*pairwise=*/true);
  }
  Val rowOf(Val sums, int64_t) const override {
    Code &code = sums.code();
    return Dot{code.getI16Type(), code.getI16Type()}(
        sums, code.get(0x00010001, sums.type()), code.get(0, sums.type()));
  }
};

} // namespace

std::shared_ptr<Microkernel> createPairwiseDot(const Operands &operands,
                                               const Target &target) {
  if (!operands.weights.isUnsignedInteger(4) ||
      !operands.input.isSignlessInteger(8) || target.integersPerDot != 2 ||
      !target.has("ssse3"))
    return nullptr;
  return std::make_shared<PairwiseDot>(lanesOf(target, 4));
}

} // namespace onnxc::cpu
