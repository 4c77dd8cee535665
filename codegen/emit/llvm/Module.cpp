//===- Module.cpp - Functions and globals in LLVM IR ----------------------===//

#include "codegen/emit/llvm/Translate.h"
#include "codegen/schedule/Overlaps.h"
#include "dialects/schedule/Schedule.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

llvm::GlobalVariable *defineConstant(llvm::Module &output,
                                     llvm::Constant *value, StringRef name) {
  return new llvm::GlobalVariable(output, value->getType(), /*isConstant=*/true,
                                  llvm::GlobalValue::PrivateLinkage, value,
                                  name);
}

/// A struct of LLVM's is laid out as C's is, and so is an array written as one.
llvm::Constant *initializer(Translator &translator, Attribute value) {
  llvm::Module &output = translator.output;
  if (auto list = dyn_cast<ArrayAttr>(value))
    return llvm::ConstantStruct::getAnon(
        output.getContext(), llvm::map_to_vector(list, [&](Attribute item) {
          return initializer(translator, item);
        }));
  if (auto symbol = dyn_cast<FlatSymbolRefAttr>(value))
    return output.getNamedValue(symbol.getValue());
  if (auto text = dyn_cast<StringAttr>(value))
    return defineConstant(
        output, llvm::ConstantDataArray::getString(output.getContext(), text),
        "text");
  if (isa<UnitAttr>(value))
    return llvm::ConstantPointerNull::get(translator.getPtrTy());
  return translator.constantOf(cast<TypedAttr>(value));
}

void describeKernel(llvm::Function &function, func::FuncOp source,
                    const Target &target) {
  function.addFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr("target-cpu", target.cpu);
  function.addFnAttr("target-features", target.features);
  if (target.isX86()) {
    // Otherwise 512-bit vectors are split in two.
    std::string bits = std::to_string(target.vectorBytes * 8);
    function.addFnAttr("min-legal-vector-width", bits);
    function.addFnAttr("prefer-vector-width", bits);
  }
  // This binds only memory that is written.
  for (llvm::Argument &argument : function.args())
    if (argument.getType()->isPointerTy() &&
        !schedule::mayOverlap(source, argument.getArgNo()))
      argument.addAttr(llvm::Attribute::NoAlias);
}

/// Host code is long and runs once, so quick compilation matters most, except
/// where it goes into flash or is downloaded.
void describeHostCode(llvm::Function &function, const Target &target) {
  function.addFnAttr(llvm::Attribute::NoInline);
  bool isSmall =
      target.isBareMetal() || function.getParent()->getTargetTriple().isWasm();
  function.addFnAttr(isSmall ? llvm::Attribute::OptimizeForSize
                             : llvm::Attribute::OptimizeNone);
}

llvm::Function *declare(func::FuncOp source, Translator &translator) {
  auto typeOf = [&](Type type) { return translator.typeOf(type); };
  auto *type = llvm::FunctionType::get(
      source.getNumResults() ? typeOf(source.getResultTypes()[0])
                             : translator.getVoidTy(),
      llvm::map_to_vector(source.getArgumentTypes(), typeOf), false);
  auto *function =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage,
                             source.getName(), translator.output);
  function->setDoesNotThrow();
  function->setDSOLocal(source.isPrivate() && !source.isDeclaration());
  return function;
}

void translateFunction(func::FuncOp source, const SymbolTable &symbols,
                       const Options &options, llvm::Module &output) {
  Translator translator(output, Target::of(source));
  source.walk([&](func::CallOp call) {
    if (!output.getFunction(call.getCallee()))
      declare(symbols.lookup<func::FuncOp>(call.getCalleeAttr().getAttr()),
              translator);
  });
  llvm::Function *function = declare(source, translator);
  if (source.isDeclaration())
    return;

  bool isShared = options.form == Form::SharedLibrary;
  if (source.isPrivate())
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
  else if (isShared && output.getTargetTriple().isOSWindows())
    function->setDLLStorageClass(llvm::GlobalValue::DLLExportStorageClass);
  else if (!isShared && options.hidden)
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  // Profilers and debuggers can then walk the stack.
  if (!translator.target.isBareMetal() && !output.getTargetTriple().isARM())
    function->setUWTableKind(llvm::UWTableKind::Default);
  // A loop must not become a call of something that only some libraries have.
  function->addFnAttr("no-builtins");
  if (source->hasAttr(host::kReturns))
    describeHostCode(*function, translator.target);
  else
    describeKernel(*function, source, translator.target);
  translator.translateBody(source, *function);
}

} // namespace

llvm::GlobalVariable *defineWeights(llvm::Constant *bytes,
                                    llvm::Module &output) {
  llvm::GlobalVariable *weights = defineConstant(output, bytes, kWeightsSymbol);
  weights->setAlignment(llvm::Align(schedule::kAlignment));
  return weights;
}

void translateOps(ArrayRef<Operation *> ops, const SymbolTable &symbols,
                  const Options &options, llvm::Module &output) {
  for (Operation *op : ops) {
    if (auto global = dyn_cast<host::GlobalOp>(op)) {
      Translator translator(output, Target::of(op));
      defineConstant(output, initializer(translator, global.getValues()),
                     global.getSymName());
    } else {
      translateFunction(cast<func::FuncOp>(op), symbols, options, output);
    }
  }
}

} // namespace onnxc::emit
