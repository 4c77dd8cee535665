//===- Optimize.cpp - Runs LLVM's passes on each function -----------------===//

#include "codegen/emit/llvm/Addresses.h"
#include "codegen/emit/llvm/Translate.h"

#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

namespace onnxc::emit {

void setOption(StringRef name, bool value) {
  if (auto *option = llvm::cl::getRegisteredOptions().lookup(name))
    static_cast<llvm::cl::opt<bool> *>(option)->setValue(value);
}

LogicalResult optimize(Location loc, llvm::Module &module,
                       llvm::TargetMachine &machine, StringRef pipeline) {
  std::string fault;
  if (llvm::raw_string_ostream os(fault); llvm::verifyModule(module, &os))
    return emitError(loc) << "invalid LLVM IR: " << fault;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager cycles;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, cycles, modules);
  builder.registerPipelineParsingCallback(
      [](StringRef name, llvm::FunctionPassManager &passes, auto) {
        if (name == SumInvariantOffsets::kName)
          passes.addPass(SumInvariantOffsets());
        else if (name == CarryPointers::kName)
          passes.addPass(CarryPointers());
        else
          return false;
        return true;
      });
  llvm::FunctionPassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  for (llvm::Function &function : module)
    if (!function.isDeclaration() && !function.hasOptNone())
      passes.run(function, functions);
  return success();
}

} // namespace onnxc::emit
