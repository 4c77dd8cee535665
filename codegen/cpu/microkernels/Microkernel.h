//===- Microkernel.h - How registers are multiplied -------------*- C++ -*-===//
//
// A microkernel is one instruction's way to multiply a tiny matrix of the input
// by one of the weights, and add the product to a register of sums. With AVX2:
//
//                        input     weights    sums
//     fma                1 x 1     1 x 8      1 x 8
//     fma_along_depth    1 x 8     8 x 1      1 x 1, spread over the lanes
//     word_dot (bytes)   1 x 4     4 x 8      1 x 8
//
// Tile.h builds the loops around it. To add one, write a file beside this that
// defines a subclass and its factory, and name that in Microkernels.def.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_MICROKERNEL_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_MICROKERNEL_H

#include "codegen/elemental/Lanes.h"
#include "codegen/target/Target.h"

namespace onnxc::cpu {

using namespace elemental;

/// How many elements of `bytes` each fill a register. Narrow ones count as 32
/// bits, since they are mostly converted from or to that.
inline int64_t lanesOf(const Target &target, int64_t bytes) {
  return std::max<int64_t>(target.vectorBytes / std::max<int64_t>(bytes, 4), 1);
}

inline Val sumLanes(Val vector) {
  return foldLanes(vector, [](Val a, Val b) { return a + b; });
}

/// The 32-bit words that begin `offset` elements into `buffer`.
Val loadWords(Buffer buffer, const Extent &offset, int64_t lanes = 1);

/// What a microkernel is asked to multiply.
struct Operands {
  mlir::Type input, weights = nullptr, sums = nullptr;
  /// At most this many columns of the weights lie side by side.
  int64_t columns = 1;
  /// Along the depth, both operands have runs of adjacent elements whose
  /// lengths are multiples of this.
  int64_t adjacentDepth = 1;
  /// Whether each sum is to have a general register, as on a microcontroller.
  bool hasScalarSums = false;
};

class Microkernel {
public:
  struct Traits {
    /// The matrix product that one `multiply` adds to one register of sums.
    int64_t rows = 1, columns = 1, depth = 1;
    /// The lanes of a register of sums, and of one of weights.
    int64_t lanes = 1;
    /// The `group` of the nn.packing that it reads. If `depth` is more than
    /// that, the panels must be one column wide.
    int64_t group = 1;
    /// The registers that `multiply` needs for itself.
    int64_t spareRegisters = 0;
    /// The time of one `multiply`, in FMAs.
    double cost = 1;
    /// The cycles that `rowOf` takes.
    double finishCycles = 0;
    /// Whether it is exact only for small weights; see Saturation.h.
    bool saturates = false;
    /// Whether a trip of the innermost loop is better for taking several steps.
    bool unrolls = true;
  };

  /// Those of Microkernels.def.
  static llvm::ArrayRef<llvm::StringRef> names();
  /// Null if the target lacks the instruction, or the operands do not suit it.
  static std::shared_ptr<Microkernel>
  create(llvm::StringRef name, const Operands &operands, const Target &target);

  virtual ~Microkernel() = default;

  /// A register of the input: one step of `traits.rows` rows, which is `offset`
  /// elements into each.
  virtual Val loadInput(llvm::ArrayRef<Buffer> rows,
                        const Extent &offset) const = 0;
  /// `sums` plus the product of `input` and `weights`.
  virtual Val multiply(Val input, Val weights, Val sums) const = 0;
  /// The `traits.columns` results of one row in a register of finished sums.
  virtual Val rowOf(Val sums, int64_t row) const { return sums; }

  /// The cycles for one step of a tile that has so many registers of the input
  /// and of the weights.
  double cyclesPerStep(double inputs, double weights) const;

  const Traits traits;

protected:
  explicit Microkernel(const Traits &traits) : traits(traits) {}
};

#define MICROKERNEL(name, factory)                                             \
  std::shared_ptr<Microkernel> factory(const Operands &, const Target &);
#include "codegen/cpu/microkernels/Microkernels.def"

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_MICROKERNEL_H
