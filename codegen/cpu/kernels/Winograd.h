//===- Winograd.h - Convolution with fewer products -------------*- C++ -*-===//
//
// An item takes a block of patches through all three steps while they are in
// the cache:
//
//     for patch in block:
//       transform its pixels to points
//     for each tile of columns:
//       at each point, multiply [patches, channels] by [channels, columns]
//       for patch in block:
//         transform its products to outputs, and store their epilogue
//
// Each group of a grouped convolution has items of its own. FloatWinograd.cpp
// and IntegerWinograd.cpp add what is particular to each kind of number.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_WINOGRAD_H
#define ONNXC_CODEGEN_CPU_KERNELS_WINOGRAD_H

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/kernels/Patches.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/cpu/microkernels/Tile.h"

namespace onnxc::cpu {

class WinogradGenerator
    : public std::enable_shared_from_this<WinogradGenerator> {
public:
  virtual ~WinogradGenerator() = default;

  Work work() const;

protected:
  /// A transformed pixel is a `point`, and the input transform takes at most
  /// `width` channels at a time.
  WinogradGenerator(const KernelContext &context, nn::ConvOp op,
                    ConfigAttr config, mlir::Type point, int64_t width);

  struct Block {
    Extent firstTile, endTile, firstPatch, endPatch, group;
  };

  /// Fills `transformed()` for the block's patches.
  virtual void transformInputs(const Block &block) const = 0;
  /// Fills `products()` for the tile of columns from `column`.
  virtual void computeProducts(const Block &block,
                               const Extent &column) const = 0;
  /// The size of `ownScratch()`.
  virtual int64_t ownBytes() const = 0;
  /// Channels of the input, in the form that the transform takes.
  virtual Val toPoint(Val pixel) const { return pixel; }
  /// Whether a patch's products are its outputs already.
  virtual Val isDirect(const Extent &patch) const {
    return code.lessEqual(1, 0);
  }
  /// What the output transform gives, as a result of the op.
  virtual Val toResult(Val output) const { return output; }

  /// The scratch memory: [points][patches][channels], then
  /// [points][patches][columns], then what the subclass needs.
  Buffer transformed() const { return {context.scratch, pointType}; }
  Buffer products() const;
  Val ownScratch() const;

  /// Calls `body` with a patch's number in the block, and its place in the
  /// grid.
  void forEachPatch(const Block &block,
                    llvm::function_ref<void(const Extent &, ShapeRef)>) const;
  /// What `read` gives if the patch's `i`th input along an axis is in the
  /// image, and otherwise so many zeros.
  Vals unlessPadding(const PatchAxis &along, ShapeRef place, const Extent &i,
                     int64_t count, const Lanes &lanes,
                     llvm::function_ref<Vals()> read) const;
  /// A pixel of a patch, in a row that is inside the image.
  Val readPixel(ShapeRef place, const Extent &row, const Extent &column,
                const Extent &channel, const Lanes &lanes) const;
  /// Transforms some channels of a patch. `watch` sees each row that is read.
  using WatchRow = llvm::function_ref<void(const Extent &row, ValsRef pixels)>;
  void transformPatch(Buffer target, ShapeRef place, const Extent &channel,
                      const Lanes &lanes, WatchRow watch = nullptr) const;
  /// Multiplies the block at one point. `tile` has that point's weights.
  void multiplyAt(const Block &block, const Extent &point, Tile tile) const;

  const KernelContext &context;
  Code &code;
  ConfigAttr config;
  mlir::Value input;
  mlir::Type pointType, sumType;
  Patches patches;
  /// The points of a patch, down and across.
  int64_t height, length;
  /// The channels and filters are those of one group.
  int64_t groups, channels, filters, columns;
  RowTiles tiles;
  int64_t blockPatches, width, rowLength, inStride, outStride;

private:
  Block blockAt(const Extent &number, const Extent &group) const;
  void transformOutputs(const Block &block, const Extent &column) const;
  void finishPatch(Buffer sums, Val isDirect, ShapeRef place,
                   const Extent &channel, const Lanes &lanes) const;
};

/// The distance between points that have so many elements each. One more cache
/// line keeps them out of each other's cache sets.
int64_t strideOfPoints(int64_t elements, mlir::Type element);
/// Stores each value `stride` after the one before.
void storeLine(Buffer buffer, const Extent &stride, ValsRef values);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_WINOGRAD_H
