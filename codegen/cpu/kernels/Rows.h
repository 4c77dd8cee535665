//===- Rows.h - Softmax or normalization of one row -------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_ROWS_H
#define ONNXC_CODEGEN_CPU_KERNELS_ROWS_H

#include "codegen/elemental/Elemental.h"

namespace onnxc::cpu {

using namespace elemental;

/// Reads a row once into scratch memory, where it stays in the first-level
/// cache for the further passes.
class RowPasses {
public:
  /// `scratch` has room for a whole last vector, so that only arithmetic has to
  /// mind the tail. With `flushesSubnormals`, a softmax gives 0 for those,
  /// which would slow a product after it.
  RowPasses(Buffer scratch, const Extent &length, int64_t width,
            bool flushesSubnormals = false);

  /// Computes a row of `op`, whose index on all other axes is `row`.
  void emit(mlir::Operation *op, ShapeRef row, const Reader &reader,
            const Sink &sink) const;

private:
  using Source = llvm::function_ref<Val(const Extent &start, const Lanes &)>;
  /// Makes results of the elements that the passes have left in the scratch.
  using LastStep = std::function<Val(Val)>;

  LastStep softmax(nn::SoftmaxOp op, Source source) const;
  LastStep normalize(nn::NormalizeOp op, Source source) const;
  Val at(const Extent &start) const { return scratch.load(start, loop.width); }

  Code &code;
  Buffer scratch;
  VectorLoop loop;
  bool flushesSubnormals;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_ROWS_H
