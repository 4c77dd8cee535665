//===- Smmla.cpp - Arm's int8 matrix multiplication -----------------------===//
//
// One smmla of the i8mm extension multiplies 2 rows of 8 signed bytes by 2 such
// columns, and adds the 2x2 result to four sums. That is twice the work of an
// sdot.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

constexpr int64_t kWordsPerRow = 2, kLanes = 4;

class Smmla : public Microkernel {
public:
  Smmla()
      : Microkernel({.rows = 2,
                     .columns = 2,
                     .depth = 8,
                     .lanes = kLanes,
                     .group = 8}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return kernel::shuffle(loadWords(rows[0], offset, kWordsPerRow),
                           loadWords(rows[1], offset, kWordsPerRow),
                           {0, 1, 2, 3});
  }

  Val multiply(Val input, Val weights, Val sums) const override {
    Type byte = sums.code().getI8Type();
    Type bytes = kernel::withLanes(byte, 4 * kLanes);
    // Lane 2i + j takes both words of row i and of column j.
    auto asDots = [&] {
      Val total = sums;
      for (int64_t word : {0, 1})
        total = Dot{byte, byte}(
            kernel::shuffle(input, input, {word, word, word + 2, word + 2}),
            kernel::shuffle(weights, weights, {word, word + 2, word, word + 2}),
            total);
      return total;
    };
    return kernel::intrinsic("llvm.aarch64.neon.smmla", {sums.type(), bytes},
                             "i8mm", {sums, input, weights}, asDots);
  }

  Val rowOf(Val sums, int64_t row) const override {
    return extractLanes(sums, row * traits.columns, traits.columns);
  }
};

} // namespace

std::shared_ptr<Microkernel> createSmmla(const Operands &operands,
                                         const Target &target) {
  if (!target.has("i8mm") || target.vectorBytes < 4 * kLanes ||
      !operands.input.isSignlessInteger(8) || operands.input == operands.sums ||
      operands.columns < 2)
    return nullptr;
  return std::make_shared<Smmla>();
}

} // namespace onnxc::cpu
