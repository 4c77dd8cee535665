//===- CompressedWeights.cpp - Quantized weights, as a GPU reads them -----===//
//
// A thread expands eight neighbouring weights of a column at a time, which is a
// chunk of halves. Their 4-bit codes are one word of 32 bits:
//
//     weight[8 j + i] = ((word[j] >> 4 i & 15) - zero[block]) * scale[block]
//
// So a warp's load is 128 adjacent bytes, and no lane takes another branch.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CompressedWeights.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/CodeTable.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

constexpr int64_t kCodesInWord = 8, kCodeBits = 4;

static Tensor stored(Tensor x) {
  markStored(x.value());
  return x;
}

/// Packs [N, K] bytes that are below 16, and gives them back as i32.
static Tensor throughWords(Tensor nibbles) {
  nn::Builder &builder = nibbles.builder();
  Type i32 = builder.getI32Type();
  Tensor eights = cut(nibbles, 1, kCodesInWord), words;
  for (int64_t i = 0; i < kCodesInWord; ++i) {
    Tensor code = cast(sliceAxis(eights, 2, i, 1), i32) << i * kCodeBits;
    words = words ? words | code : code;
  }
  Tensor places = builder.wrap(
      IotaOp::create(builder, tensorType(eights.shape(), i32), /*axis=*/2));
  Tensor shifted = recomputed(stored(words) >> recomputed(places * kCodeBits));
  return mergeAxes(recomputed(shifted & 15), 1, 2);
}

/// Takes [blocks, N] parameters to [N, count, 1]. Halves stay halves in memory.
static Tensor transposeParameter(Tensor parameter, const Extent &count) {
  if (parameter.rank() == 0)
    return parameter;
  Tensor narrow = beforeWidening(parameter), kept = narrow ? narrow : parameter;
  kept = padAxis(moveAxis(kept, 0, 1), 1, 0, count - kept.dim(0));
  kept = stored(unsqueeze(kept, 2));
  return narrow ? recomputed(cast(kept, parameter.elementType())) : kept;
}

/// Nibbles unpack as unsigned, so signed ones are moved up by 8.
static Tensor unsignedNibbles(Tensor codes) {
  Tensor bytes = bitcast(codes, codes.builder().getIntegerType(8, false));
  return codes.elementType().isUnsignedInteger() ? bytes : bytes + 8;
}

static Tensor transposeBlocks(Quantized x, int64_t length) {
  // One block for a whole column covers its padding too.
  Extent depth = roundUp(x.codes.dim(0), kCodesInWord);
  if (provesLessEqual(x.codes.dim(0), length))
    length = depth.value();
  x.codes =
      padToMultiple(moveAxis(x.codes, 0, 1), 1, std::lcm(length, kCodesInWord));
  Extent blocks = floorDiv(x.codes.dim(1), length);
  x.scale = transposeParameter(x.scale, blocks);
  if (x.bits() == kCodeBits) {
    x.codes = throughWords(unsignedNibbles(x.codes));
    x.zero =
        recomputed(cast(transposeParameter(unsignedNibbles(x.zero), blocks),
                        x.codes.elementType()));
  } else {
    x.zero = transposeParameter(x.zero, blocks);
  }
  x.codes = splitAxis(x.codes, 1, {blocks, length});
  return sliceAxis(mergeAxes(recomputed(x.value()), 1, 2), 1, 0, depth);
}

Tensor transposeCompressed(Tensor weights) {
  Type type = weights.elementType(), f32 = weights.builder().getF32Type();
  if ((type != f32 && !isNarrowFloat(type)) || !isKnownEarly(weights.value()) ||
      weights.count() == 0 ||
      !(asQuantized(weights) || asScaledLookup(weights)))
    return {};
  std::optional<QuantizedBlocks> blocks = asBlocks(cast(weights, f32));
  if (!blocks)
    return {};
  return recomputed(cast(transposeBlocks(blocks->x, blocks->length), type));
}

} // namespace onnxc::gpu
