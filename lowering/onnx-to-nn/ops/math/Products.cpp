//===- Products.cpp - Matrix products -------------------------------------===//

#include "dialects/nn/Quantized.h"
#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

namespace onnxc::lowering {

static Tensor multiply(const Node &node, Tensor a, Tensor b) {
  if (!node.has(kMayQuantizeAttr))
    return matmul(a, b);
  Tensor wide = matmul(widen(a), widen(b));
  allowQuantizing(wide);
  return cast(wide, a.elementType());
}

static Tensor lowerGemm(Node &node) {
  Tensor a = node.input(0);
  // ONNX Runtime reads a vector as one row, as when Squeeze drops a batch of 1.
  if (node.op->hasAttr(onnxir::matricesAttr))
    a = a.rank() == 1 ? unsqueeze(a, 0) : node.input(0, 2);
  Tensor b = node.input(1, 2), c = node.optional(2);
  if (node.getFlag("transA") && a.rank() > 1)
    a = swapAxes(a, -1, -2);
  Tensor y =
      scaled(multiply(node, a, node.getFlag("transB") ? swapAxes(b, 0, 1) : b),
             node.getFloat("alpha", 1));
  double beta = node.getFloat("beta", 1);
  return c && beta != 0 ? y + broadcastTo(scaled(c, beta), y.shape()) : y;
}

void addProducts(OperatorTable &table) {
  table.add("MatMul", [](Node &node) {
    return multiply(node, node.input(0), node.input(1));
  });
  table.addWidened("Gemm", lowerGemm);
}

} // namespace onnxc::lowering
