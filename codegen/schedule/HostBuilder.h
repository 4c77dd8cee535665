//===- HostBuilder.h - Writes the host program for a graph ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H
#define ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H

#include "dialects/kernel/Code.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

using nn::Extent;

/// Whether `extent` is known before a run starts.
bool isKnownUpFront(const Extent &extent, nn::ShapeRef dims);

/// A buffer of a fixed size, or a numbered block on the heap, which can grow.
struct Memory {
  /// A block moves as it grows, so this is its address at one time.
  mlir::Value start;
  std::optional<int64_t> block = std::nullopt;

  bool operator==(const Memory &other) const {
    return block == other.block && (block || start == other.start);
  }
};

/// Gives each tensor a place in memory, and writes the launches and checks.
/// Branches and loops are left to ControlFlow.h.
class HostBuilder {
public:
  HostBuilder(kernel::Code &code, nn::ShapeRef dims);

  /// Lowers all ops of `block` but its terminator.
  void lower(mlir::Block &block);

  /// Says where a tensor is, or where its kernel is to put it.
  void place(mlir::Value tensor, const Memory &memory) {
    places[tensor] = {memory, memory.start};
  }
  /// Null if `tensor` has no place yet.
  mlir::Value pointerTo(mlir::Value tensor) const {
    return places.lookup(tensor).pointer;
  }
  /// A view may lie anywhere within its memory.
  Memory memoryOf(mlir::Value tensor) const {
    return places.lookup(tensor).memory;
  }
  bool isAtStart(mlir::Value tensor) const {
    return pointerTo(tensor) == memoryOf(tensor).start;
  }

  /// Keeps updates from taking over the memory of `tensor`.
  void protect(mlir::Value tensor) { readOnly.insert(tensor); }
  /// Whether the memory of `old` can hold a tensor of `type` instead, provided
  /// that nothing needs `old` any more.
  bool canReplace(mlir::Value old, mlir::Type type) const;

  Memory newBuffer(const Extent &bytes);
  Memory newBlock() { return {nullptr, blockCount++}; }
  /// `memory` with its present address. A block grows to at least `bytes`, and
  /// loses its contents unless `keep`.
  Memory reserve(const Memory &memory, const Extent &bytes, bool keep);

  /// Does nothing if `tensor` is there already.
  void copy(mlir::Value tensor, mlir::Value target);
  void set(const Extent &symbol, kernel::Val value);

  kernel::Code &code;
  const nn::ShapeRef dims;
  const mlir::Type pointerType;
  /// What must not be negative for the dims to be valid.
  nn::Shape requirements;

private:
  struct Place {
    Memory memory;
    mlir::Value pointer;
  };

  void lower(DispatchOp op);
  void lower(nn::BindOp op);
  void lower(nn::CheckOp op);
  void lowerView(mlir::Operation *op);
  void placeTiedResult(DispatchOp op);
  /// Gives `tensor` a buffer, unless it has a place.
  void allocate(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, Place> places;
  llvm::DenseSet<mlir::Value> readOnly;
  mlir::SymbolTableCollection functions;
  int64_t blockCount = 0;
};

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_HOSTBUILDER_H
