//===- Staging.h - Prepares operands once for many tiles --------*- C++ -*-===//
//
// Operands lie in memory in a compact form that all CPU levels share, which may
// not be the one that this CPU multiplies quickest. An item then first copies
// them to its worker's scratch memory in a better form. A copy of the weights
// serves all tiles of a block, and a copy of the rows all its columns.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_STAGING_STAGING_H
#define ONNXC_CODEGEN_CPU_KERNELS_STAGING_STAGING_H

#include "codegen/cpu/kernels/Contraction.h"

namespace onnxc::cpu {

/// An item calls these in the order in which they are declared. This base class
/// stages nothing: its tiles read both operands where they are.
class Staging {
public:
  /// The subclass that the product's configuration names, or null for none.
  static std::unique_ptr<Staging> create(const Contraction &product);

  explicit Staging(const Contraction &product)
      : product(product), code(product.context.code) {}
  virtual ~Staging() = default;

  Extent scratchBytes() const { return scratchWords * 4; }
  virtual bool copiesRows() const { return false; }
  /// The steps that a tile takes for each word of its weights in memory.
  virtual int64_t stepsPerWord() const { return 1; }

  /// Copies the rows of a block, once for all its columns.
  virtual void stageRows(ShapeRef batch, const Extent &first,
                         const Extent &end) const {}
  /// Whether a block of so many rows `wasStaged`, and turned out to suit that.
  virtual Val isUsable(Val wasStaged, const Extent &rows) const {
    return wasStaged;
  }
  /// Copies the weights of `tile`, and has it multiply by the copy.
  virtual void stageWeights(Tile &tile) {}
  /// Points `tile` at rows of the block that starts at row `first`.
  virtual void selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                          const Extent &first) const {
    product.selectRows(tile, batch, rows);
  }
  /// The tile's sums, in registers.
  virtual Vals sum(const Tile &tile) const {
    return tile.accumulate(tile.zeros(product.operands.sums));
  }
  /// Adds whatever `sum` left out to the stored `sums` of `count` rows, from
  /// `row` of the block on.
  virtual void complete(const Tile &tile, Buffer sums, const Extent &row,
                        const Extent &count) const {}

protected:
  /// A part of the scratch memory: the number of words before it.
  struct Area {
    Extent start;
  };
  Area reserve(const Extent &words);
  /// The elements are words unless `element` says otherwise.
  Buffer at(const Area &area, mlir::Type element = nullptr) const;

  /// The words of one tile's weights.
  Extent weightWords() const { return product.steps() * product.tileColumns; }
  /// Has `tile` read its weights from `copy`, which is [steps, columns].
  void readWeightsFrom(Tile &tile, const Area &copy) const;

  const Contraction &product;
  Code &code;

private:
  Extent scratchWords;
};

/// A staging that copies the rows of a block too, as words.
class RowStaging : public Staging {
public:
  bool copiesRows() const override { return true; }
  void selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                  const Extent &first) const override;

protected:
  RowStaging(const Contraction &product, const Extent &wordsPerRow);

  /// The copy of the block's `number`th row.
  Buffer copyOfRow(const Extent &number) const;
  /// Reads a row of the input in vectors of words. `k` is the first lane's
  /// step.
  using VisitWords = llvm::function_ref<void(const Extent &k, Val words)>;
  void forEachWord(ShapeRef batch, const Extent &row, VisitWords visit) const;

  /// A block has at most this many rows.
  Extent blockRows;

private:
  Extent rowStride;
  Area copies;
};

/// Bytes 0 and 2 of a word.
constexpr int32_t kEvenBytes = 0x00ff00ff;

std::unique_ptr<Staging> createExpand(const Contraction &product);
std::unique_ptr<Staging> createWiden(const Contraction &product);
std::unique_ptr<Staging> createDeferWeights(const Contraction &product);
std::unique_ptr<Staging> createDeferInputs(const Contraction &product);
std::unique_ptr<Staging> createDeferCenteredInputs(const Contraction &product);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_STAGING_STAGING_H
