//===- Fma.cpp - Multiply-adds on whole elements --------------------------===//

#include "codegen/cpu/microkernels/Microkernel.h"

using namespace mlir;

namespace onnxc::cpu {
namespace {

/// The lanes are columns, and one element of the input is broadcast to them.
class Fma : public Microkernel {
public:
  Fma(int64_t lanes, bool unrolls)
      : Microkernel({.columns = lanes, .lanes = lanes, .unrolls = unrolls}) {}

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return rows[0].load(offset).spread(traits.lanes);
  }
  Val multiply(Val input, Val weights, Val sums) const override {
    return fma(input, weights, sums);
  }
};

/// The lanes are neighbouring steps of one column, and are added up at the end.
/// That fills them where there are few columns, as in a network's last layer.
class FmaAlongDepth : public Microkernel {
public:
  // It costs more than Fma because its loads of the input are whole vectors.
  explicit FmaAlongDepth(int64_t lanes)
      : Microkernel(
            {.depth = lanes, .lanes = lanes, .cost = 1.25, .finishCycles = 6}) {
  }

  Val loadInput(ArrayRef<Buffer> rows, const Extent &offset) const override {
    return rows[0].load(offset, traits.lanes);
  }
  Val multiply(Val input, Val weights, Val sums) const override {
    return fma(input, weights, sums);
  }
  Val rowOf(Val sums, int64_t) const override { return sumLanes(sums); }
};

} // namespace

std::shared_ptr<Microkernel> createFma(const Operands &operands,
                                       const Target &target) {
  if (operands.input != operands.sums)
    return nullptr;
  // V8 would do all loads of an unrolled trip first, and spill them.
  return std::make_shared<Fma>(
      std::min<int64_t>(lanesOf(target, nn::byteWidth(operands.sums)),
                        int64_t(llvm::bit_floor<uint64_t>(operands.columns))),
      /*unrolls=*/!target.has("simd128"));
}

std::shared_ptr<Microkernel> createFmaAlongDepth(const Operands &operands,
                                                 const Target &target) {
  // With more columns than this, Fma fills its lanes well enough.
  constexpr int64_t kMostColumns = 8;
  int64_t lanes = std::gcd(lanesOf(target, nn::byteWidth(operands.sums)),
                           operands.adjacentDepth);
  if (operands.input != operands.sums || lanes == 1 ||
      operands.columns > kMostColumns)
    return nullptr;
  return std::make_shared<FmaAlongDepth>(lanes);
}

} // namespace onnxc::cpu
