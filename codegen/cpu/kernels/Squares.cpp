//===- Squares.cpp - As many vectors as each has lanes --------------------===//

#include "codegen/cpu/kernels/Squares.h"

using namespace onnxc::kernel;

namespace onnxc::cpu {

/// Swaps the odd runs of `block` lanes in `a` with the even ones in `b`.
static void swapBlocks(Val &a, Val &b, int64_t block) {
  llvm::SmallVector<int64_t> upper, lower;
  for (int64_t lane = 0; lane < a.lanes(); ++lane) {
    upper.push_back(lane & block ? a.lanes() + lane - block : lane);
    lower.push_back(upper.back() + block);
  }
  std::tie(a, b) =
      std::pair{kernel::shuffle(a, b, upper), kernel::shuffle(a, b, lower)};
}

/// Swaps the blocks off the diagonal, from halves down to single elements.
void transposeInRegisters(Vals &rows) {
  for (int64_t block = std::ssize(rows) / 2; block >= 1; block /= 2)
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      if (!(i & block))
        swapBlocks(rows[i], rows[i + block], block);
}

/// The same steps, but each adds its two vectors, and so halves their number.
Val sumEachRow(Vals rows) {
  for (int64_t block = std::ssize(rows) / 2; block >= 1; block /= 2)
    for (int64_t i = 0; i < block; ++i) {
      swapBlocks(rows[i], rows[i + block], block);
      rows[i] = rows[i] + rows[i + block];
    }
  return rows.front();
}

} // namespace onnxc::cpu
