//===- Cleanup.cpp - Removes nodes that do nothing ------------------------===//

#include "dialects/onnx/Builder.h"
#include "lowering/onnx/Passes.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_REMOVEIDENTITIES
#define GEN_PASS_DEF_REMOVEDEADNODES
#include "lowering/onnx/Passes.h.inc"

namespace {

struct RemoveIdentities : impl::RemoveIdentitiesBase<RemoveIdentities> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (onnxir::operatorName(op) != "Identity")
        return;
      // A result of @main keeps the type that the signature gives it.
      op->replaceUsesWithIf(op->getOperands(), [](OpOperand &use) {
        return !onnxir::operatorName(use.getOwner()).empty();
      });
      if (op->use_empty())
        op->erase();
    });
  }
};

struct RemoveDeadNodes : impl::RemoveDeadNodesBase<RemoveDeadNodes> {
  void runOnOperation() override {
    for (Operation &function : *getOperation().getBody())
      for (Region &region : function.getRegions())
        for (Block &block : region)
          onnxir::eraseUnusedNodes(block);
  }
};

} // namespace
} // namespace onnxc
