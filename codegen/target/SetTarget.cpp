//===- SetTarget.cpp - Attaches a target to a module ----------------------===//

#include "codegen/target/Gpu.h"
#include "codegen/target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace onnxc {
namespace {

struct SetTarget : PassWrapper<SetTarget, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SetTarget)
  SetTarget() = default;
  SetTarget(const SetTarget &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "set-target"; }
  StringRef getDescription() const override {
    return "Describe the machine that later passes generate for";
  }

  void runOnOperation() override {
    FailureOr<Target> target =
        Target::get(getOperation().getLoc(), {triple, cpu, features, tileFor});
    if (failed(target))
      return signalPassFailure();
    target->attachTo(getOperation());
    if (gpu.empty())
      return;
    FailureOr<Gpu> device = Gpu::get(getOperation().getLoc(), gpu);
    if (failed(device))
      return signalPassFailure();
    device->attachTo(getOperation());
  }

  Option<std::string> triple{*this, "triple"}, cpu{*this, "cpu"},
      features{*this, "features"}, tileFor{*this, "tile-for"},
      gpu{*this, "gpu"};
};

} // namespace

std::unique_ptr<Pass> createSetTargetPass() {
  return std::make_unique<SetTarget>();
}

} // namespace onnxc
