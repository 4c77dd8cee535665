//===- SkipRounding.cpp - Keeps f32 between the ops of a kernel -----------===//

#include "codegen/gpu/Passes.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_SKIPROUNDING
#include "codegen/gpu/Passes.h.inc"

namespace {

/// What `half` was before this kernel rounded it, or null.
Value unrounded(OpBuilder &builder, Value half) {
  Operation *op = half.getDefiningOp();
  if (isMap(op, Fn::Cast))
    return op->getOperand(0);
  Value inner = isView(op) ? unrounded(builder, op->getOperand(0)) : nullptr;
  return inner ? cloneWith(builder, op, inner, elementTypeOf(inner)) : nullptr;
}

struct SkipRounding : impl::SkipRoundingBase<SkipRounding> {
  void runOnOperation() override {
    getOperation().walk([](KernelOp kernel) {
      for (MapOp map : kernel.getOps<MapOp>()) {
        if (!isWidening(map) ||
            !isNarrowFloat(elementTypeOf(map.getInputs()[0])))
          continue;
        OpBuilder builder(map);
        Value wide = unrounded(builder, map.getInputs()[0]);
        // A kernel's result cannot be one of its inputs.
        if (wide && (wide.getDefiningOp() ||
                     llvm::none_of(map->getUsers(), llvm::IsaPred<YieldOp>)))
          map.replaceAllUsesWith(wide);
      }
      for (Operation &op :
           llvm::make_early_inc_range(llvm::reverse(*kernel.getBody())))
        if (isOpTriviallyDead(&op))
          op.erase();
    });
  }
};

} // namespace
} // namespace onnxc::gpu
