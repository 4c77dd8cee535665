//===- Lowering.cpp - Gathers all levels into one host program ------------===//

#include "codegen/emit/host/Lowering.h"

#include "codegen/emit/Names.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Such as `k3_Conv_Relu`, which nothing else can be called.
std::string kernelName(func::FuncOp kernel, size_t number) {
  constexpr size_t kLongest = 40;
  llvm::SetVector<StringRef> operators;
  for (NodeName node : nodesOf(kernel.getLoc()))
    operators.insert(node.opType);
  std::string name =
      words(llvm::join(operators, " "), words(kernel.getName(), "kernel"));
  return "k" + std::to_string(number) + "_" +
         words(name.substr(0, kLongest), "");
}

/// Moves the kernels that `main` launches to the end of the outermost module.
void adoptKernels(HostCode &code, func::FuncOp main,
                  DenseSet<Operation *> &adopted) {
  SymbolTable symbols(main->getParentOp());
  Target target = Target::of(main);
  main.walk([&](schedule::LaunchOp op) {
    auto kernel = symbols.lookup<func::FuncOp>(op.getCallee());
    if (adopted.insert(kernel).second) {
      kernel.setSymName(
          code.model.symbol(kernelName(kernel, adopted.size() - 1)));
      kernel.setPrivate();
      kernel->moveBefore(code.module.getBody(), code.module.getBody()->end());
      if (main->getParentOp() != code.module)
        target.attachTo(kernel);
    }
    op.setCallee(kernel.getName());
  });
}

} // namespace

FailureOr<LoweredModel> lowerSchedule(ModuleOp module, const Options &options) {
  SmallVector<func::FuncOp> mains;
  std::optional<Interface> model;
  for (ModuleOp level : levelsOf(module)) {
    if (!mains.emplace_back(level.lookupSymbol<func::FuncOp>("main")))
      return level.emitError("the module has no @main");
    FailureOr<Interface> next = Interface::of(mains.back(), options.name);
    if (failed(next))
      return failure();
    if (model)
      next->workspace = nn::max(next->workspace, model->workspace);
    model = std::move(*next);
  }
  FailureOr<Weights> weights = Weights::of(module);
  if (failed(weights))
    return failure();

  auto leftovers = llvm::to_vector(llvm::make_pointer_range(module.getOps()));
  module.getContext()->loadDialect<host::HostDialect>();
  HostCode code(module, *model);
  for (const Signature &function : llvm::make_first_range(model->externs))
    code.function(function, nullptr);
  DenseSet<Operation *> kernels;
  for (func::FuncOp main : mains)
    adoptKernels(code, main, kernels);
  defineEntryPoints(code, mains, *weights, options);
  for (Operation *op : leftovers)
    if (!kernels.contains(op))
      op->erase();
  return LoweredModel{std::move(*model), std::move(*weights)};
}

} // namespace onnxc::emit
