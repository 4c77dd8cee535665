//===- Smlad.cpp - Arm's DSP extension ------------------------------------===//
//
// A Cortex-M4, M7 or M33 multiplies pairs of 16-bit numbers in its general
// registers. A word of four bytes is first split into two such pairs:
//
//     even = sxtb16 word            // bytes 0 and 2
//     odd  = sxtb16 word, ror 8     // bytes 1 and 3
//     sum  = smlad evenInputs, evenWeights, sum
//     sum  = smlad oddInputs, oddWeights, sum
//
// Weights are split as they are read. So are inputs of i8, while those of i16
// have been split beforehand, by `splitBytes`.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/Smlad.h"

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {

/// Bytes 0 and 2 of `word`, each sign-extended to 16 bits.
static Val evenBytes(Val word) {
  return kernel::intrinsic("llvm.arm.sxtb16", {}, "dsp", word, [&] {
    return (((word << 24) >> 24) & 0xffff) | (((word << 8) >> 24) << 16);
  });
}

static Val rotateByOneByte(Val word) {
  Val bits = word.code().get(8, word.type());
  return kernel::intrinsic(
      "llvm.fshr", word.type(), "dsp", {word, word, bits},
      [&] { return ((word >> 8) & 0xffffff) | (word << 24); });
}

std::array<Val, 2> splitBytes(Val word) {
  return {evenBytes(word), evenBytes(rotateByOneByte(word))};
}

namespace {

class Smlad : public Microkernel {
public:
  Smlad() : Microkernel({.depth = 4, .group = 4, .cost = 2}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    Code &code = rows[0].base.code();
    std::array<Val, 2> pairs;
    if (rows[0].element.isInteger(8))
      pairs = splitBytes(loadWords(rows[0], offset));
    else
      pairs = {loadWords(rows[0], offset), loadWords(rows[0], offset + 2)};
    return code.make<vector::FromElementsOp>(
        kernel::withLanes(code.getI32Type(), 2),
        ValueRange{pairs[0].value(), pairs[1].value()});
  }

  Val multiply(Val input, Val weights, Val sum) const override {
    Type half = sum.code().getI16Type();
    for (auto [i, pair] : llvm::enumerate(splitBytes(weights))) {
      Val x = extractLanes(input, int64_t(i), 1);
      sum = kernel::intrinsic("llvm.arm.smlad", {}, "dsp", {x, pair, sum},
                              [&] { return Dot{half, half}(x, pair, sum); });
    }
    return sum;
  }
};

} // namespace

std::shared_ptr<Microkernel> createSmlad(const Operands &operands,
                                         const Target &target) {
  if (!operands.hasScalarSums || !target.has("dsp") ||
      operands.input.isUnsignedInteger())
    return nullptr;
  return std::make_shared<Smlad>();
}

} // namespace onnxc::cpu
