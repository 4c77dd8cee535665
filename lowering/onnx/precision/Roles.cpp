//===- Roles.cpp - What operators do to the size of numbers ---------------===//

#include "lowering/onnx/precision/Roles.h"

#include "dialects/nn/Interface.h"
#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx/Matching.h"

using namespace mlir;

namespace onnxc {

/// The operators of ONNX Runtime's domain go without its name.
static constexpr std::pair<Role, StringLiteral> roles[] = {
    {Role::Product,
     "Conv ConvTranspose MatMul Gemm Einsum Attention RNN GRU LSTM FusedConv "
     "FusedGemm FusedMatMul MultiHeadAttention GroupQueryAttention "
     "EmbedLayerNormalization MatMulNBits"},
    {Role::Move,
     "Identity Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Slice "
     "Pad Expand Tile DepthToSpace SpaceToDepth Trilu Gather GatherElements "
     "GatherND TensorScatter ReverseSequence Compress Where Dropout MaxPool "
     "GlobalMaxPool Relu Neg Abs"},
    {Role::Follow,
     "Add Sub Sum Mean Min Max LeakyRelu PRelu Elu Selu Celu ThresholdedRelu "
     "Softplus HardSwish Swish Mish Gelu BiasGelu FastGelu QuickGelu "
     "LogSoftmax AveragePool GlobalAveragePool ReduceMean ReduceMax ReduceMin "
     "Resize LRN RotaryEmbedding"},
    {Role::Clip, "Clip"},
    {Role::Multiply, "Mul"},
    {Role::Divide, "Div"},
    {Role::Bound,
     "Softmax Sigmoid HardSigmoid Tanh Softsign Erf BatchNormalization "
     "InstanceNormalization GroupNormalization LayerNormalization "
     "RMSNormalization LpNormalization SimplifiedLayerNormalization "
     "SkipLayerNormalization SkipSimplifiedLayerNormalization"},
    {Role::Sum, "ReduceSum ReduceL1"},
    {Role::Explode, "Exp Expm1 Cosh Sinh Tan Pow Reciprocal ReduceSumSquare "
                    "ReduceProd CumProd Det"},
    {Role::Shrink, "Sqrt Log Log1p ReduceLogSum Sin Cos Atan Sign "
                   "DequantizeLinear MeanVarianceNormalization"}};

static StringRef shortName(Operation *op) {
  StringRef name = onnxir::operatorName(op);
  name.consume_front("com.microsoft.");
  return name;
}

Role roleOf(Operation *op) {
  static const llvm::StringMap<Role> table = [] {
    llvm::StringMap<Role> all;
    for (auto [role, names] : roles)
      for (StringRef name : llvm::split(names, ' '))
        all[name] = role;
    return all;
  }();
  StringRef name = shortName(op);
  auto found = table.find(name);
  if (found == table.end() || op->hasAttr(onnxir::externAttr))
    return Role::Other;
  if (name == "Mul" && llvm::all_equal(op->getOperands()))
    return Role::Explode;
  // Halves take it to tensor cores. A CPU is quicker with the codes as they
  // are.
  if (name == "MatMulNBits" &&
      !op->getParentOfType<ModuleOp>()->hasAttr(nn::kGpuAttr))
    return Role::Other;
  return found->second;
}

bool isData(OpOperand &operand) {
  StringRef name = onnxir::operatorName(operand.getOwner());
  if (llvm::is_contained({"BatchNormalization", "Resize", "Dropout"}, name))
    return operand.getOperandNumber() == 0;
  return name != "Attention" || operand.getOperandNumber() != 3;
}

bool isData(OpResult result) {
  bool isStatistic = roleOf(result.getOwner()) == Role::Bound &&
                     llvm::is_contained({1U, 2U}, result.getResultNumber());
  return !isStatistic;
}

bool isMask(OpOperand &operand) {
  StringRef name = onnxir::operatorName(operand.getOwner());
  if (!name.consume_front("com.microsoft.") || !name.ends_with("Attention"))
    return false;
  return operand.getOperandNumber() == (name.starts_with("Group") ? 10U : 5U);
}

bool needsAllDigits(OpOperand &operand) {
  Operation *op = operand.getOwner();
  StringRef name = shortName(op);
  if (name == "Cast") {
    Type to = onnxir::elementType(op->getContext(), intAttr(op, "to", 0));
    return to && to.isInteger() && !to.isInteger(1);
  }
  if (llvm::is_contained({"Resize", "GridSample", "RoiAlign", "MaxRoiPool",
                          "DeformConv", "QuantizeLinear", "DequantizeLinear"},
                         name))
    return operand.getOperandNumber() > 0;
  return llvm::is_contained({"Floor", "Ceil", "Round", "Mod", "Range", "Sin",
                             "Cos", "Tan", "CumSum", "OneHot", "AffineGrid",
                             "NonMaxSuppression"},
                            name);
}

} // namespace onnxc
