//===- Addresses.cpp - Where a tensor's elements come from ----------------===//

#include "codegen/cpu/kernels/Addresses.h"

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

Buffer addressOf(const KernelContext &context, Value tensor, Shape index) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (isView(op))
      index = indexIntoInput(op, index);
    else if (!isWidening(op))
      return {};
    tensor = op->getOperand(0);
  }
  auto [memory, strides] = context.tensors.locate(tensor);
  return memory.advance(dot(index, strides));
}

SmallVector<Value> inputsBehind(Value tensor) {
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t i = 0; i < reached.size(); ++i)
    if (Operation *op = reached[i].getDefiningOp())
      reached.insert_range(op->getOperands());
  return llvm::filter_to_vector(reached, llvm::IsaPred<BlockArgument>);
}

} // namespace onnxc::cpu
