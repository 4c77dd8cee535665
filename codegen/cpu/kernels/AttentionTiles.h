//===- AttentionTiles.h - Attention's two products --------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_ATTENTIONTILES_H
#define ONNXC_CODEGEN_CPU_KERNELS_ATTENTIONTILES_H

#include "codegen/cpu/kernels/Generators.h"

namespace onnxc::cpu {

/// The keys that attention takes at a time. Their scores, and the keys or the
/// values themselves, fit the first-level cache.
constexpr int64_t kKeysPerStep = 128;

/// Keys or values of one head, from the first of a step on.
class CacheRows {
public:
  /// `count` of them take part in the step.
  CacheRows(const KernelContext &context, mlir::Value tensor, ShapeRef head,
            const Extent &first, const Extent &count);

  /// A vector of a row, with zeros past its end.
  Val read(const Extent &row, const Extent &feature, int64_t lanes) const;
  /// Where a row starts, as bytes. Null unless the rows lie in memory.
  Buffer addressOf(const Extent &row) const;

  const KernelContext &context;
  mlir::Value tensor;
  Shape head;
  Extent first, count;
  /// The elements in a row, and its bytes in memory.
  int64_t size, bytes;
};

/// The products of a tile of `config.getRows()` queries. Its scores are rows of
/// `kKeysPerStep`, and its queries and sums are padded to whole vectors.
class AttentionTiles {
public:
  AttentionTiles(const KernelContext &context, ConfigAttr config);

  /// Whether `score` needs the step's keys transposed first. That pays where
  /// many tiles use them.
  bool transposesKeys() const { return config.getMicrokernel() == "fma"; }
  /// Stores them as [feature, kKeysPerStep], in panels.
  void transposeKeys(const CacheRows &keys, Buffer transposed) const;
  /// scores = queries * the first `count` of those
  void scoreTransposed(Buffer queries, int64_t size, Buffer transposed,
                       const Extent &count, Buffer scores) const;
  /// scores = queries * keys, by dot products. This fetches `values` meanwhile.
  void score(Buffer queries, const CacheRows &keys, const CacheRows &values,
             Buffer scores) const;
  /// sums = sums * factors + weights * the first `count` values. This fetches
  /// the next step's `keys` meanwhile.
  void addValues(Buffer sums, Buffer factors, Buffer weights,
                 const CacheRows &values, const Extent &count,
                 const CacheRows &keys) const;

  int64_t padded(int64_t size) const {
    return int64_t(llvm::alignTo(size, lanes));
  }

  const int64_t lanes, height, width;

private:
  Code &code;
  ConfigAttr config;
  std::shared_ptr<Microkernel> fma;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_ATTENTIONTILES_H
