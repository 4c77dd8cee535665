//===- Vmladav.cpp - Helium's dot product ---------------------------------===//
//
// On a Cortex-M55 or M85, one vmladava multiplies two vectors of 16 bytes, and
// adds all the products to a general register.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

constexpr int64_t kBytes = 16, kWords = 4;

class Vmladav : public Microkernel {
public:
  Vmladav() : Microkernel({.depth = kBytes, .group = kBytes}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return loadWords(rows[0], offset, kWords);
  }

  Val multiply(Val input, Val weights, Val sum) const override {
    Code &code = sum.code();
    Type byte = code.getI8Type();
    auto asDots = [&] {
      return sum + sumLanes(Dot{byte, byte}(input, weights,
                                            code.get(0, input.type())));
    };
    // It is not unsigned, does not subtract, and exchanges no lanes.
    Val no = code.get(0, sum.type());
    return kernel::intrinsic("llvm.arm.mve.vmldava",
                             kernel::withLanes(byte, kBytes), "mve",
                             {no, no, no, sum, input, weights}, asDots);
  }
};

} // namespace

std::shared_ptr<Microkernel> createVmladav(const Operands &operands,
                                           const Target &target) {
  if (!operands.hasScalarSums || !target.has("mve") ||
      !operands.input.isSignlessInteger(8))
    return nullptr;
  return std::make_shared<Vmladav>();
}

} // namespace onnxc::cpu
