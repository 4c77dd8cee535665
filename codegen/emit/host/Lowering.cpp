//===- Lowering.cpp - Gathers all levels into one host program ------------===//

#include "codegen/emit/host/Lowering.h"

#include "codegen/emit/interface/Names.h"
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
void adoptKernels(ModuleOp module, const Interface &model, func::FuncOp main,
                  DenseSet<Operation *> &adopted) {
  SymbolTable symbols(main->getParentOp());
  Target target = Target::of(main);
  main.walk([&](schedule::LaunchOp op) {
    auto kernel = symbols.lookup<func::FuncOp>(op.getCallee());
    if (adopted.insert(kernel).second) {
      kernel.setSymName(model.symbol(kernelName(kernel, adopted.size() - 1)));
      kernel.setPrivate();
      kernel->moveBefore(module.getBody(), module.getBody()->end());
      if (main->getParentOp() != module)
        target.attachTo(kernel);
    }
    op.setCallee(kernel.getName());
  });
}

SmallVector<func::FuncOp> mainsOf(ModuleOp module) {
  return llvm::map_to_vector(levelsOf(module), [](ModuleOp level) {
    return level.lookupSymbol<func::FuncOp>("main");
  });
}

} // namespace

FailureOr<LoweredModel> layOutModel(ModuleOp module, const Options &options) {
  SmallVector<func::FuncOp> mains = mainsOf(module);
  if (llvm::is_contained(mains, nullptr))
    return module.emitError("the module has no @main");
  std::optional<Interface> model;
  for (func::FuncOp main : mains) {
    FailureOr<Interface> next = Interface::of(main, options.name);
    if (failed(next))
      return failure();
    if (model)
      next->workspace = nn::max(next->workspace, model->workspace);
    model = std::move(*next);
  }
  FailureOr<Weights> weights =
      Weights::of(module, options.externalWeights || options.form == Form::Ptx);
  if (failed(weights))
    return failure();

  DenseSet<Operation *> kernels;
  for (func::FuncOp main : mains)
    adoptKernels(module, *model, main, kernels);
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!kernels.contains(function) && function != mains.front())
      function.erase();
  return LoweredModel{std::move(*model), std::move(*weights)};
}

FailureOr<LoweredModel> lowerSchedule(ModuleOp module, const Options &options) {
  FailureOr<LoweredModel> lowered = layOutModel(module, options);
  if (failed(lowered))
    return failure();
  const auto &[model, weights] = *lowered;
  SmallVector<func::FuncOp> mains = mainsOf(module);
  module.getContext()->loadDialect<host::HostDialect>();
  HostCode code(module, model);
  // The user's functions are declared before the kernels that call them.
  for (const Signature &function : llvm::make_first_range(model.externs))
    code.function(function, nullptr)->moveBefore(&module.front());
  if (!model.gpu)
    defineCpuEntryPoints(code, mains, weights, options);
  else if (failed(defineGpuEntryPoints(code, mains.front(), weights, options)))
    return failure();
  for (func::FuncOp main : mains)
    (main->getParentOp() == module ? main.getOperation() : main->getParentOp())
        ->erase();
  return lowered;
}

} // namespace onnxc::emit
