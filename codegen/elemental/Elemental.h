//===- Elemental.h - Computes tensors element by element --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_ELEMENTAL_H
#define ONNXC_CODEGEN_ELEMENTAL_ELEMENTAL_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::elemental {

/// Memory that holds a tensor's element i at dot(strides, i).
struct StridedBuffer {
  Buffer buffer;
  Shape strides;
};

/// Emits everything in a kernel but its anchor. An index is pushed back through
/// the ops until it reaches memory, and values come forward again.
class Elemental {
public:
  /// `pointers` are those of the kernel's inputs, and then of its result.
  /// So are `alignments`, on a target that has use for them.
  Elemental(Code &code, nn::KernelOp kernel, mlir::ValueRange pointers,
            llvm::ArrayRef<int64_t> alignments = {});

  /// An anchor's result, and the elements of it that the read is about.
  struct Given {
    mlir::Value tensor;
    Val value;
  };
  Val read(mlir::Value tensor, ShapeRef index, const Lanes &lanes,
           Given given = {}) const;
  /// For a tensor that fusion has left with nothing but views over memory.
  StridedBuffer locate(mlir::Value tensor) const;

  mlir::Value result() const { return yielded; }
  Buffer output() const { return buffers.lookup(yielded); }
  void write(ShapeRef index, Val value, const Lanes &lanes) const;
  struct Element {
    Shape index;
    Val value;
  };
  /// Takes the anchor's `value` at `index` through the epilogue.
  Element conclude(ShapeRef index, Val value, const Lanes &lanes) const;
  /// The same, and on to memory.
  void finish(ShapeRef index, Val value, const Lanes &lanes) const;
  /// Applies the update at `index` to the result.
  void update(nn::ScatterOp op, ShapeRef index, const Lanes &lanes) const;

private:
  class Reader;

  Code &code;
  mlir::Value yielded, anchor;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  /// The views on the way from the anchor to the result.
  llvm::SmallVector<mlir::Operation *> trailingViews;
};

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_ELEMENTAL_H
