//===- Plan.cpp - Which kernel computes each op ---------------------------===//

#include "lowering/nn/fusion/Plan.h"

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn::fusion {

Plan::Plan(Operation *module, const FusionPolicy &policy, bool viewsOnly)
    : policy(policy), viewsOnly(viewsOnly), ops(graphOps(module)) {
  for (auto [position, op] : llvm::enumerate(ops))
    positions[op] = position;
}

Group &Plan::addGroup(ArrayRef<Operation *> members) {
  Group &group = storage.emplace_back(members.back());
  for (Operation *member : members)
    addMember(group, member);
  return group;
}

void Plan::addMember(Group &group, Operation *op) {
  group.members.push_back(op);
  group.anchors += isAnchor(op);
  groups[op] = &group;
}

void Plan::merge(Group &from, Group &into) {
  for (Operation *member : std::exchange(from.members, {}))
    addMember(into, member);
}

bool isScalarConstant(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return constant && constant.getType().getNumElements() == 1 &&
         isa<DenseElementsAttr>(constant.getValue());
}

bool isDestination(OpOperand &use) {
  return isa<InsertOp, ScatterOp>(use.getOwner()) &&
         use.getOperandNumber() == 0;
}

bool dequantizesNarrow(Operation *op) {
  return isMap(op, Fn::Dequantize) &&
         byteWidth(elementTypeOf(op->getOperand(2))) < 4;
}

bool isFree(Operation *op) {
  return isView(op) || isa<IotaOp, ExtentsOp>(op) || isScalarConstant(op) ||
         isWidening(op) || dequantizesNarrow(op) || isMarkedRecomputed(op);
}

} // namespace onnxc::nn::fusion
