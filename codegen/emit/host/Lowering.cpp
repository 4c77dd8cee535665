//===- Lowering.cpp - From the schedule to the host program ---------------===//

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

/// Names the kernels that `main` launches, and puts them at the end of the
/// module in that order. Other functions are erased.
void keepLaunchedKernels(ModuleOp module, const Interface &model,
                         func::FuncOp main) {
  SymbolTable symbols(module);
  DenseSet<Operation *> kernels;
  main.walk([&](schedule::LaunchOp op) {
    auto kernel = symbols.lookup<func::FuncOp>(op.getCallee());
    if (kernels.insert(kernel).second) {
      kernel.setSymName(model.symbol(kernelName(kernel, kernels.size() - 1)));
      kernel.setPrivate();
      kernel->moveBefore(module.getBody(), module.getBody()->end());
    }
    op.setCallee(kernel.getName());
  });
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!kernels.contains(function) && function != main)
      function.erase();
}

} // namespace

FailureOr<LoweredModel> layOutModel(ModuleOp module, const Options &options) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!main)
    return module.emitError("the module has no @main");
  FailureOr<Interface> model = Interface::of(main, options.name);
  if (failed(model))
    return failure();
  FailureOr<Weights> weights =
      Weights::of(module, options.externalWeights || options.form == Form::Ptx,
                  options.recipe);
  if (failed(weights))
    return failure();
  keepLaunchedKernels(module, *model, main);
  return LoweredModel{std::move(*model), std::move(*weights)};
}

FailureOr<LoweredModel> lowerSchedule(ModuleOp module, const Options &options) {
  FailureOr<LoweredModel> lowered = layOutModel(module, options);
  if (failed(lowered))
    return failure();
  const auto &[model, weights] = *lowered;
  auto main = module.lookupSymbol<func::FuncOp>("main");
  module.getContext()->loadDialect<host::HostDialect>();
  HostCode code(module, model);
  // The user's functions are declared before the kernels that call them.
  for (const Signature &function : llvm::make_first_range(model.externs))
    code.function(function, nullptr)->moveBefore(&module.front());
  if (!model.gpu)
    defineCpuEntryPoints(code, main, weights, options);
  else if (failed(defineGpuEntryPoints(code, main, weights, options)))
    return failure();
  main.erase();
  return lowered;
}

} // namespace onnxc::emit
