//===- Staging.h - Prepares operands once for many tiles --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_STAGING_H
#define ONNXC_CODEGEN_CPU_STAGING_H

#include "codegen/cpu/Contraction.h"

namespace onnxc::cpu {

/// Where the operands in memory are not what the target multiplies best, an
/// item first copies them to scratch memory in a better form.
class Staging {
public:
  Staging(const Stage &stage, const Contraction &op);

  /// Whether there is such a form.
  explicit operator bool() const { return kind != None; }
  Extent scratchBytes(int64_t rows) const;

  /// Copies the weights of `tile`, and has it read the copy.
  void stageWeights(Tile &tile) const;
  /// Copies the rows from `first` to `end`, unless the item before had the same
  /// `block` of them.
  void stageRows(ShapeRef batch, const Extent &first, const Extent &end,
                 const Extent &block) const;
  /// Points `tile` at some of those rows.
  void selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                  const Extent &first) const;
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
    Defer,
  };
  static Kind choose(const Stage &stage, const Contraction &op);

  Buffer scratchAt(const Extent &words) const;
  Extent weightWords() const { return op.depth * op.columns; }
  Extent rowStride() const;
  void splitWeights(const Tile &tile, const Extent &k) const;
  void deferWeights(Tile &tile) const;
  void splitRow(Buffer source, llvm::ArrayRef<Axis> axes, Buffer target) const;

  const Stage &stage;
  Code &code;
  Contraction op;
  Kind kind;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_STAGING_H
