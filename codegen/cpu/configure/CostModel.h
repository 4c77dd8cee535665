//===- CostModel.h - Chooses register tiles ---------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_COSTMODEL_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_COSTMODEL_H

#include "codegen/target/Target.h"
#include "dialects/nn/NN.h"

namespace onnxc::cpu {

struct TileShape {
  int64_t rows = 1, columns = 1;
  /// The width to pack weights to. Where several CPUs share them, it is one
  /// register, and a tile of any width takes as many panels as it needs.
  int64_t panel = 1;
  /// For the whole product, and one step of its depth.
  double cycles = 0;
};

/// How many elements of `bytes` each fill a register.
int64_t lanesOf(const Target &target, int64_t bytes);

/// `extent`, or a typical value if it is unknown until run time; at least 1.
int64_t estimate(const nn::Extent &extent);

/// The quickest tile for a product with so many rows and columns.
TileShape chooseTile(const Target &target, int64_t elementBytes,
                     const nn::Extent &rows, const nn::Extent &columns,
                     int64_t spareRegisters = 0);
/// The same for a product of words of `narrow` elements.
TileShape chooseDotTile(const Target &target, mlir::Type narrow,
                        const nn::Extent &rows, const nn::Extent &columns);

/// The tile whose lanes run along the depth. Its panels are one column wide.
TileShape turnedTile(const Target &target, int64_t columns);
/// The same, if it is much the quicker. The depth has stretches of `run`
/// adjacent inputs.
std::optional<TileShape> chooseTurnedTile(const Target &target, int64_t columns,
                                          int64_t depth, int64_t run);

/// How to compute a 3x3 convolution of unit stride and f32 elements.
struct ConvPlan {
  /// The edge of Winograd's output patches, or 0 to convolve directly.
  int64_t edge = 0;
  TileShape tile;
};
/// `result` is [N, H, W, M].
ConvPlan chooseWinograd(const Target &target, nn::ShapeRef result,
                        int64_t channels);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_COSTMODEL_H
