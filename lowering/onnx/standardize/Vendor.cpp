//===- Vendor.cpp - ONNX Runtime's layers in standard operators -----------===//
//
// Most have a body that lowering uses too. The other rules, here and in the
// Vendor*.cpp beside this, are for export alone: lowering gives their operators
// better kernels than it would give these spellings.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/vendor/Bodies.h"
#include "lowering/onnx/standardize/Rewriter.h"

using namespace mlir;

namespace onnxc::standardize {
namespace {

Values functionBody(Rewriter &r) {
  const vendor::Body *body = vendor::findBody(onnxir::operatorName(r.node));
  return body ? body->build(r) : Values();
}

Values rmsNorm(Rewriter &r) {
  return {r.standard("RMSNormalization", {r.x(), r.input(1)})};
}

/// Each group is a channel of an InstanceNormalization.
Values groupNorm(Rewriter &r) {
  bool isChannelsLast = r.getInt("channels_last", 1);
  auto wide = [&](unsigned input) {
    return r.cast(r.input(input), r.getF32Type());
  };
  Value x = isChannelsLast ? r.transpose(wide(0), {0, 3, 1, 2}) : wide(0);
  int64_t groups = r.getInt("groups");
  auto epsilon = static_cast<float>(r.getFloat("epsilon", 1e-5));
  Value unit = r.op("InstanceNormalization",
                    {r.op("Reshape", {x, r.integers({0, groups, -1})}),
                     r.reals(SmallVector<float>(groups, 1)),
                     r.reals(SmallVector<float>(groups, 0))},
                    {{"epsilon", r.getF32FloatAttr(epsilon)}});
  Value y = r.plus(
      r.op("Mul", {r.reshape(unit, r.shape(x)), r.unsqueeze(wide(1), {1, 2})}),
      r.unsqueeze(wide(2), {1, 2}));
  if (r.getInt("activation"))
    y = r.op("Mul", {y, r.op("Sigmoid", {y})});
  return {r.castLike(isChannelsLast ? r.transpose(y, {0, 2, 3, 1}) : y, r.x())};
}

} // namespace

ArrayRef<Rule> vendorRules() {
  static constexpr Rule rules[] = {
      {"*", functionBody},
      {"com.microsoft.SimplifiedLayerNormalization "
       "SimplifiedLayerNormalization",
       rmsNorm},
      {"com.microsoft.GroupNorm", groupNorm},
  };
  return rules;
}

} // namespace onnxc::standardize
