//===- RegisterTiles.h - The tiles that fit a CPU ---------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_REGISTERTILES_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_REGISTERTILES_H

#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/microkernels/Microkernel.h"

namespace onnxc::cpu {

/// The register tiles for one product of [rows, depth] by [depth, columns].
class RegisterTiles {
public:
  /// The `columns` of `operands` are the packed weights' panel, if there is one
  /// yet.
  RegisterTiles(const Workload &workload, Operands operands, const Extent &rows,
                const Extent &columns);

  /// For each microkernel and each width, the tallest tile that fits the
  /// registers. Only `rows`, `columns` and `microkernel` are set.
  llvm::SmallVector<Choices> list(AlgorithmKind algorithm) const;
  const Microkernel &microkernel(llvm::StringRef name) const {
    return *microkernels.lookup(name);
  }

  /// The panel to pack weights in for `tile`. One of a cache line serves tiles
  /// of any width, and is taken if that is preferred, or others may be wanted:
  /// by further CPU levels, or by variants for dynamic rows.
  int64_t panelFor(const Choices &tile, bool lineIsPreferred = false) const;

  /// The cycles for a product of these sizes, with its operands in the caches.
  double cycles(ConfigAttr tile, double rows, double columns,
                double steps) const;

private:
  Workload workload;
  mlir::Type sums;
  Extent rows, columns;
  llvm::SmallMapVector<llvm::StringRef, std::shared_ptr<Microkernel>, 4>
      microkernels;
};

/// How many items are to share the columns of each block of rows, so that
/// threads have work even if the blocks are few.
int64_t partsOfColumns(const Extent &blocks, int64_t columns);

/// The cycles for `arithmetic` on so many `weights` that come from main memory.
double withWeightsFromMemory(double arithmetic, double weights);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_REGISTERTILES_H
