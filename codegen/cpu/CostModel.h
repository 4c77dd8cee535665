//===- CostModel.h - Chooses register tiles ---------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_COSTMODEL_H
#define ONNXC_CODEGEN_CPU_COSTMODEL_H

#include "codegen/target/Target.h"
#include "dialects/nn/Extent.h"

namespace onnxc::cpu {

struct TileShape {
  int64_t rows = 1, columns = 1;
  /// For the whole product, and one step of its depth.
  double cycles = 0;
};

/// How many elements of `bytes` each fill a register.
int64_t lanesOf(const Target &target, int64_t bytes);

/// The quickest tile for a product with so many rows and columns. Rows at
/// irregular addresses each take a general register, which limits their number.
TileShape chooseTile(const Target &target, int64_t elementBytes,
                     const nn::Extent &rows, const nn::Extent &columns,
                     bool regularRows);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_COSTMODEL_H
