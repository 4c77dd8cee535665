//===- ByteMla.cpp - One product of bytes at a time -----------------------===//
//
// For cores with nothing better, such as a Cortex-M0+ or an RV32IMC. Each byte
// is extended by its load, so the tile's loads are all that can be saved.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/microkernels/Microkernel.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

class ByteMla : public Microkernel {
public:
  explicit ByteMla(double instructions) : Microkernel({.cost = instructions}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return rows[0].load(offset).to(rows[0].base.code().getI32Type(),
                                   rows[0].element.isUnsignedInteger());
  }
  Val multiply(Val input, Val weight, Val sum) const override {
    return fma(input, weight.to(sum.type()), sum);
  }
};

} // namespace

std::shared_ptr<Microkernel> createByteMla(const Operands &operands,
                                           const Target &target) {
  if (!operands.hasScalarSums || !operands.input.isInteger(8))
    return nullptr;
  return std::make_shared<ByteMla>(target.has("thumb2") ? 1 : 2);
}

} // namespace onnxc::cpu
