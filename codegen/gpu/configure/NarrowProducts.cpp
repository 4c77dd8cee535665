//===- NarrowProducts.cpp - Finds the operands that tensor cores take -----===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/Halves.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_NARROWPRODUCTS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// Attention often scales its queries and keys before their product, which
/// would take a kernel for each. Given half(x * c), this returns x and
/// multiplies `scale` by c, so that the product's epilogue can apply it
/// instead.
Tensor beforeScaling(Tensor half, double &scale) {
  Operation *op = half.value().getDefiningOp();
  nn::Builder &builder = half.builder();
  if (isView(op)) {
    Tensor inner = beforeScaling(builder.wrap(op->getOperand(0)), scale);
    return builder.wrap(
        cloneWith(builder, op, inner.value(), half.elementType()));
  }
  auto map =
      isMap(op, Fn::Cast) ? op->getOperand(0).getDefiningOp<MapOp>() : nullptr;
  if (!map || (map.getFn() != Fn::Mul && map.getFn() != Fn::Div))
    return half;
  std::optional<double> factor = builder.wrap(map.getInputs()[1]).splat();
  Tensor unscaled =
      narrowed(builder.wrap(map.getInputs()[0]), half.elementType());
  if (!factor || !std::isnormal(*factor) || !unscaled)
    return half;
  scale *= map.getFn() == Fn::Mul ? *factor : 1 / *factor;
  return unscaled;
}

/// The weights of `op` as `narrow`, or null. An operator on halves, such as
/// MatMulNBits, may round the weights that it dequantizes.
Tensor narrowWeights(Operation *op, Tensor weights, Type narrow) {
  if (Tensor exact = narrowed(weights, narrow))
    return exact;
  if (!isNarrowFloat(narrow) || !isKnownEarly(weights.value()) ||
      !endsInHalves(op->getResult(0), narrow))
    return {};
  return besideWeights(weights, [&](Tensor matrix) {
    return asQuantized(matrix) ? cast(matrix, narrow) : Tensor();
  });
}

Tensor narrowProduct(nn::Builder &builder, Operation *op, const Gpu &gpu) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv ? isDepthwise(conv) : !isa<MatmulOp>(op))
    return {};
  Tensor x = builder.wrap(op->getOperand(0)),
         weights = builder.wrap(op->getOperand(1));
  Type sum = x.elementType(), narrow = typeBeforeWidening(x.value());
  narrow = narrow ? narrow : typeBeforeWidening(weights.value());
  if (!narrow || narrow.isF32() || !tensorCoreFormat(gpu, narrow) ||
      byteWidth(sum) != 4 || sum.isInteger() != narrow.isInteger())
    return {};
  x = narrowed(x, narrow);
  weights = narrowWeights(op, weights, narrow);
  if (!x || !weights)
    return {};
  double scale = 1;
  if (!conv && !narrow.isInteger()) {
    x = beforeScaling(x, scale);
    weights = beforeScaling(weights, scale);
  }
  Tensor result =
      builder.wrap(cloneWith(builder, op, {x.value(), weights.value()}, sum));
  return scale == 1 ? result : result * scale;
}

struct NarrowProducts : impl::NarrowProductsBase<NarrowProducts> {
  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    if (failed(rewriteGraph(getOperation(),
                            [&](nn::Builder &builder, Operation *op) {
                              return narrowProduct(builder, op, gpu);
                            })))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
