//===- HostBuilder.h - Writes the host program for a graph ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H
#define ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H

#include "dialects/kernel/Code.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

using nn::Extent;

/// Whether `extent` is known before a run starts.
bool isKnownUpFront(const Extent &extent, nn::ShapeRef dims);

/// The tensor in whose memory `tensor` lies.
mlir::Value ownerOf(mlir::Value tensor);
/// The new tensor, a kernel's result or an empty one, that is all of `tensor`.
/// Null if there is none.
mlir::Value writtenAs(mlir::Value tensor);

/// Sizes that cannot be compared now are compared at typical extents.
double typicalBytes(const Extent &bytes);

class HostBuilder {
public:
  HostBuilder(kernel::Code &code, nn::ShapeRef dims);

  /// Says where a tensor is, or where its kernel is to put it.
  void place(mlir::Value tensor, mlir::Value pointer) {
    pointers[tensor] = pointer;
  }
  mlir::Value pointerTo(mlir::Value tensor) const {
    return pointers.lookup(tensor);
  }
  void copy(mlir::Value tensor, mlir::Value target);

  /// Lowers all ops of `block` but its terminator.
  void lower(mlir::Block &block);

  /// What must not be negative for the dims to be valid.
  nn::Shape requirements;

private:
  /// Memory for a value that reaches one place along several ways: the result
  /// of a branch, or what a loop carries or stacks.
  struct Join {
    mlir::Type type;
    /// A buffer if the size is known beforehand, and else a heap slot.
    mlir::Value buffer;
    int64_t slot = -1;
    /// In a loop, a kernel may write each trip's value straight to its place:
    /// then the bytes between those places, and how many it alternates between,
    /// if it does not stack them all.
    Extent stride = 0;
    int64_t places = 0;
  };
  using Joins = llvm::SmallVector<Join>;

  void lower(DispatchOp op);
  void lower(nn::BindOp op);
  void lower(nn::CheckOp op);
  void lower(nn::IfOp op);
  void lower(nn::LoopOp op);
  void lowerView(mlir::Operation *op);

  Join makeJoin(mlir::Type type, nn::ShapeRef binds);
  Joins makeJoins(nn::LoopOp loop);
  /// Where a value is once `trips` trips have been made.
  mlir::Value placeAfter(const Join &join, const Extent &trips);
  mlir::Value reserve(const Join &join, const Extent &bytes, bool keep = false);
  void placeAll(mlir::ValueRange tensors, llvm::ArrayRef<Join> joins,
                const Extent &trips = 0);
  void assign(llvm::ArrayRef<Join> joins, mlir::ValueRange values,
              nn::ShapeRef binds, mlir::Block *carriedIn = nullptr);
  void append(const Join &join, mlir::Value element, nn::LoopOp loop);

  mlir::Value temporary(const Extent &bytes);
  /// Gives `tensor` a buffer, unless it has a place.
  void allocate(mlir::Value tensor);
  void set(const Extent &symbol, kernel::Val value);

  kernel::Code &code;
  nn::ShapeRef dims;
  mlir::Type pointer;
  llvm::DenseMap<mlir::Value, mlir::Value> pointers;
  mlir::SymbolTableCollection functions;
  int64_t slotCount = 0;
};

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H
