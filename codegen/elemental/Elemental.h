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

/// How a generator gets the elements of its anchor's input at `index`.
using Reader = std::function<Val(ShapeRef index, const Lanes &)>;
/// Where it puts its anchor's results.
using Sink = std::function<void(ShapeRef index, Val value, const Lanes &)>;

/// Emits everything in a kernel but its anchors. An index is pushed back
/// through the ops until it reaches memory, and values come forward again.
class Elemental {
public:
  /// `pointers` are those of the kernel's inputs, and then of its results.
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

  /// `read` and `finish`, for a generator that may be given others instead.
  Reader readerOf(mlir::Value tensor) const;
  Sink sink() const;

  /// The tensor that the kernel's loops must cover: its main result, or the
  /// part that it inserts there. Further results are stored as they are
  /// computed.
  mlir::Value result() const { return covered; }
  /// The memory of the main result.
  Buffer output() const { return outputBuffer; }
  /// A number of lanes, at most `widest`, whose results stay adjacent in memory
  /// even if the epilogue splits the anchor's last axis, as into heads.
  int64_t adjacentLanes(int64_t widest) const;
  /// Stores elements of `result()`.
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
  class Evaluation;

  void writeParts(ShapeRef index, Val value, const Lanes &lanes) const;

  Code &code;
  mlir::Value covered;
  /// The result of the last anchor.
  mlir::Value anchor;
  Buffer outputBuffer;
  llvm::DenseMap<mlir::Value, Buffer> inputs, sideResults;
  /// See nn::insertsOf.
  llvm::SmallVector<nn::InsertOp, 2> inserts;
  /// The views on the way from the anchor to the result.
  llvm::SmallVector<mlir::Operation *> trailingViews;
};

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_ELEMENTAL_H
