//===- Blockwise.cpp - Configures products in blocks ----------------------===//
//
// For a matmul that `may_quantize` its input, and whose weights are quantized
// in blocks. See kernels/Blockwise.cpp. A candidate is a register tile.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Blockwise.h"
#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/elemental/Product.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Narrowing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// The length of the runs in which to multiply `blocks`, or 0 if none fits.
int64_t runLengthOf(const QuantizedBlocks &blocks) {
  for (int64_t length : {32, 16})
    if (blocks.length % length == 0 ||
        blocks.length >= blocks.x.codes.dim(0).value())
      return length;
  return 0;
}

/// x86 multiplies unsigned weights by the signed input, and others signed ones.
Type byteTypeFor(const Target &target, MLIRContext *context) {
  return IntegerType::get(context, 8,
                          target.isX86() ? IntegerType::Unsigned
                                         : IntegerType::Signless);
}

/// `parameter` in fewer bits, if those hold it exactly. That is so for the
/// scales of 4-bit weights that were bf16, which then take a tenth less memory.
Tensor narrowest(Tensor parameter) {
  if (Tensor narrow = beforeWidening(parameter))
    return narrow;
  if (!parameter.elementType().isF32())
    return parameter;
  Array values = evaluate(parameter.value()).dense();
  bool fits =
      llvm::all_of(ArrayRef(reinterpret_cast<const uint32_t *>(values.data),
                            parameter.count().value()),
                   [](uint32_t bits) { return (bits & 0xffff) == 0; });
  return fits ? cast(parameter, parameter.builder().getBF16Type()) : parameter;
}

/// Packs [K, N] weights, and multiplies by them.
class BlockPacker {
public:
  BlockPacker(const QuantizedBlocks &blocks, PackingAttr packing, Type bytes)
      : builder(blocks.x.codes.builder()), x(blocks.x),
        blockLength(blocks.length), runLength(runLengthOf(blocks)),
        runs(ceilDiv(x.codes.dim(0), runLength)), packing(packing),
        bytes(bytes) {
    // Nibbles are made unsigned, and bytes what the target wants.
    bool isSigned = !x.codes.elementType().isUnsignedInteger();
    bool wantsSigned = x.bits() == 8 && !bytes.isUnsignedInteger();
    shift = (int(isSigned) - int(wantsSigned)) * (1 << (x.bits() - 1));
  }

  Tensor multiply(MatmulOp op) const {
    Type i32 = builder.getI32Type();
    Type zeroByte = x.zero.elementType().isUnsignedInteger()
                        ? builder.getIntegerType(8, /*isSigned=*/false)
                        : builder.getI8Type();
    // A table's values are signed, and take the shift in place of the codes.
    int tableShift = x.table && bytes.isUnsignedInteger() ? 128 : 0;
    Tensor zeros = cast(bitcast(x.zero, zeroByte), i32) + (shift + tableShift);
    SmallVector<Value> parameters = {
        perRun(x.scale, builder.getF32Type()).value(),
        perRun(cast(zeros, bytes), i32).value()};
    if (x.table)
      parameters.push_back(
          cast(cast(x.table, i32) + tableShift, bytes).value());
    return builder.wrap(MatmulOp::create(builder, op.getType(), op.getInput(),
                                         words().value(), packing, parameters,
                                         /*may_quantize=*/true));
  }

private:
  /// [panels, K / group, panel * 4]
  Tensor words() const {
    Type byte = builder.getIntegerType(8, /*isSigned=*/false);
    Tensor codes = bitcast(moveAxis(x.codes, 0, 1), byte);
    if (shift != 0)
      codes = codes + (shift & 0xff);
    codes = cut(padToMultiple(codes, 1, runLength), 1, packing.getGroup());
    if (x.bits() == 4)
      codes = sliceAxis(codes, 2, 0, 4) | (sliceAxis(codes, 2, 4, 4) << 4);
    Tensor panels = moveAxis(cut(codes, 0, kBlockPanel), 1, 2);
    return bitcast(mergeAxes(panels, 2, 3), bytes);
  }

  /// A parameter as [panels, runs, panel] of `wide`. Memory holds it narrow,
  /// and once for each block.
  Tensor perRun(Tensor parameter, Type wide) const {
    Extent panels = ceilDiv(x.codes.dim(1), kBlockPanel);
    if (parameter.rank() == 0)
      return broadcastTo(cast(parameter, wide), {panels, runs, kBlockPanel});
    parameter = narrowest(parameter);
    parameter = unsqueeze(moveAxis(cut(parameter, 1, kBlockPanel), 1, 0), 2);
    if (parameter.elementType() != wide)
      parameter = recomputed(cast(parameter, wide));
    Shape shape = parameter.shape();
    shape[2] = llvm::divideCeilSigned(blockLength, runLength);
    if (shape[2] != 1)
      parameter = recomputed(broadcastTo(parameter, shape));
    return sliceAxis(mergeAxes(parameter, 1, 2), 1, 0, runs);
  }

  nn::Builder &builder;
  Quantized x;
  int64_t blockLength, runLength;
  Extent runs;
  PackingAttr packing;
  Type bytes;
  /// What is added to each code and zero point.
  int64_t shift;
};

class Blockwise : public Algorithm {
public:
  /// `blocks` are null once the weights are packed.
  Blockwise(const Workload &workload, PackingAttr packing, Type bytes,
            bool hasTable, std::optional<QuantizedBlocks> blocks)
      : workload(workload), product(workload.op), packing(packing),
        bytes(bytes), bits(hasTable ? 8 : 32 / packing.getGroup()),
        blocks(blocks) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    StringRef name = microkernel("pairwise_dot") ? "pairwise_dot" : "word_dot";
    const Microkernel::Traits traits = microkernel(name)->traits;
    for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors) {
      int64_t columns = vectors * traits.lanes;
      if (columns % kBlockPanel != 0)
        continue;
      // Each vector of weights is in a register packed, and in one unpacked.
      int64_t registers = workload.target.vectorRegisters - 2 * vectors -
                          traits.spareRegisters - 3;
      int64_t tallest = std::clamp<int64_t>(
          std::min(registers / vectors, product.rows.range().max), 1,
          kMostRows);
      // A single row waits for memory, which serves one stream best.
      bool isOneStream = columns == kBlockPanel;
      for (int64_t rows : {tallest, std::min<int64_t>(tallest, 2), int64_t(1)})
        if ((rows > 1 || isOneStream) &&
            (rows == tallest || product.rows.range().min <= 2 * rows))
          all.push_back(
              workload.configure({.algorithm = AlgorithmKind::Blockwise,
                                  .rows = rows,
                                  .columns = columns,
                                  .microkernel = name,
                                  .packing = packing,
                                  .block = tilesPerBlock(rows),
                                  .prefetch = true}));
    }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    const Microkernel::Traits traits =
        microkernel(config.getMicrokernel())->traits;
    auto rows = double(config.getRows());
    double vectors = double(config.getColumns()) / double(traits.lanes);
    // Beside the products there is unpacking, and loading the input.
    double perStep = rows * vectors * (traits.cost + 0.4) + vectors + rows / 2;
    return std::ceil(sample(product.rows) / rows) *
           std::ceil(sample(product.columns) / double(config.getColumns())) *
           sample(product.depth()) / double(traits.depth) * perStep / 2;
  }

  Tensor apply(ConfigAttr) const override {
    return BlockPacker(*blocks, packing, bytes)
        .multiply(llvm::cast<MatmulOp>(workload.op));
  }

private:
  static constexpr int64_t kMostRows = 8, kMostVectors = 4;

  std::shared_ptr<Microkernel> microkernel(StringRef name) const {
    return blockMicrokernel(name, bits, bytes, workload.target);
  }

  /// A block's rows, as bytes, take a quarter of the second-level cache.
  int64_t tilesPerBlock(int64_t height) const {
    constexpr int64_t kFewestRows = 32, kMostBlockRows = 128;
    int64_t rows = workload.target.l2Bytes / 4 / product.depth().value();
    return std::clamp(rows, kFewestRows, kMostBlockRows) / height;
  }

  Workload workload;
  Product product;
  PackingAttr packing;
  Type bytes;
  /// Those of an unpacked code.
  int64_t bits;
  std::optional<QuantizedBlocks> blocks;
};

} // namespace

std::unique_ptr<Algorithm> createBlockwise(const Workload &workload) {
  auto op = dyn_cast<MatmulOp>(workload.op);
  if (!op || !op.getMayQuantize())
    return nullptr;
  if (PackingAttr packing = packingOf(op))
    return std::make_unique<Blockwise>(
        workload, packing, elementTypeOf(op.getWeights()),
        op.getParameters().size() > 2, std::nullopt);
  if (!workload.builder || lanesOf(workload.target, 4) == 1 ||
      workload.target.integersPerDot == 1)
    return nullptr;
  std::optional<QuantizedBlocks> blocks =
      asBlocks(workload.builder->wrap(op.getWeights()));
  if (!blocks || (blocks->x.bits() != 4 && blocks->x.bits() != 8) ||
      blocks->x.codes.count() == 0 || runLengthOf(*blocks) == 0)
    return nullptr;
  auto packing = PackingAttr::get(op.getContext(), WeightLayout::Blocks,
                                  kBlockPanel, 32 / blocks->x.bits(), 0);
  return std::make_unique<Blockwise>(
      workload, packing, byteTypeFor(workload.target, op.getContext()),
      bool(blocks->x.table), blocks);
}

} // namespace onnxc::cpu
