//===- Rows.h - Passes over one row in scratch memory -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_ROWS_H
#define ONNXC_CODEGEN_CPU_KERNELS_ROWS_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::cpu {

using namespace elemental;

/// A row in memory with room for a whole last vector, so that only arithmetic
/// has to mind the tail.
struct ScratchRow {
  using Source = llvm::function_ref<Val(Extent start, const Lanes &)>;

  ScratchRow(Buffer buffer, const Extent &length, int64_t width)
      : buffer(buffer), loop{buffer.base.code(), length, width, false} {}

  Val at(const Extent &start) const { return buffer.load(start, loop.width); }

  /// What a softmax divides by, and what it subtracted first.
  struct Exponentials {
    Val sum, largest;
  };
  enum class Use { Softmax, LogSoftmax, Attention };
  /// Fills the row from `source`, and sums exp(x - largest) over it. Those
  /// powers replace the row, except for a log-softmax: there the row stays, and
  /// `sum` is the logarithm of the sum.
  Exponentials exponentiate(Source source, Use use) const;

  Buffer buffer;
  VectorLoop loop;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_ROWS_H
