//===- Staging.h - Prepares operands once for many tiles --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_STAGING_H
#define ONNXC_CODEGEN_CPU_KERNELS_STAGING_H

#include "codegen/cpu/kernels/Contraction.h"

namespace onnxc::cpu {

/// Where the operands in memory are not what the target multiplies best, an
/// item first copies them to scratch memory in a better form.
class Staging {
public:
  Staging(const Stage &stage, const Contraction &op);

  /// Whether there is such a form.
  explicit operator bool() const { return kind != None; }
  /// To be called first. A block has at most so many rows.
  void setBlockRows(int64_t rows) { blockRows = nn::min(op.rowCount, rows); }
  Extent scratchBytes() const;

  bool copiesRows() const { return kind == Split || defersInputs(); }
  /// Copies the rows from `first` to `end`.
  void stageRows(ShapeRef batch, const Extent &first, const Extent &end) const;
  /// Whether a block of so many rows `wasStaged`, and few inputs were deferred.
  Val isWorthUsing(Val wasStaged, const Extent &rows) const;
  /// Copies the weights of `tile`, and has it read the copy.
  void stageWeights(Tile &tile) const;
  /// Points `tile` at rows of the block that starts at `first`.
  void selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                  const Extent &first) const;
  /// Adds what was left out of `count` rows, from `row` of the block on.
  void complete(const Tile &tile, Buffer sums, const Extent &row,
                const Extent &count) const;
  /// The steps that a tile takes for each word of its weights in memory.
  int64_t stepsPerWord() const { return kind == Split ? 2 : 1; }

private:
  enum Kind {
    None,
    /// Compressed weights become floats.
    Expand,
    /// The even elements of both operands' words come first and then the odd
    /// ones, twice as wide: bytes as i16, and bf16 as f32.
    Split,
    /// The few steps whose weights might saturate pmaddubsw keep their even
    /// bytes, and leave the odd ones to extra steps.
    DeferWeights,
    /// The same for the few words of the rows that might.
    DeferInputs,
    /// The same for inputs around 128. Both operands trade signs, which makes
    /// those small, and each sum starts with what that changes:
    /// x * w = (x - 128)(w + 128) - 128 (x - 128) + 128 w.
    DeferMiddleInputs,
  };
  static Kind choose(const Stage &stage, const Contraction &op);

  bool copiesWeights() const { return kind != None && kind != DeferInputs; }
  bool defersInputs() const {
    return kind == DeferInputs || kind == DeferMiddleInputs;
  }

  /// The scratch memory, in this order.
  enum Part { Weights, Rows, Starts, Deferred, End };
  Extent wordsBefore(Part part) const;
  Buffer scratch(Part part, mlir::Type element = nullptr) const;
  Extent weightWords() const { return op.depth * op.columns; }
  Extent rowStride() const;
  Extent mostDeferredInputs() const;

  void expandWeights(const Tile &tile) const;
  void splitWeights(const Tile &tile, const Extent &k) const;
  void deferWeights(Tile &tile) const;
  void flipWeights(const Tile &tile) const;
  void splitRow(ShapeRef batch, const Extent &row, Buffer target) const;
  void deferInputs(ShapeRef batch, const Extent &row, const Extent &number,
                   const kernel::Variable &count) const;

  const Stage &stage;
  Code &code;
  Contraction op;
  Kind kind;
  Extent blockRows;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_STAGING_H
