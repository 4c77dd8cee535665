//===- Module.cpp - Functions and globals in LLVM IR ----------------------===//

#include "codegen/emit/llvm/Translate.h"
#include "dialects/cuda/Cuda.h"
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

void describeKernel(llvm::Function &function, const Target &target) {
  function.addFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr("target-cpu", target.cpu);
  function.addFnAttr("target-features", target.features);
  if (target.isX86()) {
    // Otherwise 512-bit vectors are split in two.
    std::string bits = std::to_string(target.vectorBytes * 8);
    function.addFnAttr("min-legal-vector-width", bits);
    function.addFnAttr("prefer-vector-width", bits);
  }
  // This binds only memory that is written, and that overlaps nothing.
  for (llvm::Argument &argument : function.args())
    if (argument.getType()->isPointerTy())
      argument.addAttr(llvm::Attribute::NoAlias);
}

/// Host code is long and runs once, so quick compilation matters most, except
/// where it goes into flash.
void describeHostCode(llvm::Function &function, const Target &target) {
  function.addFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr(target.isBareMetal() ? llvm::Attribute::OptimizeForSize
                                          : llvm::Attribute::OptimizeNone);
}

void translateFunction(func::FuncOp source, bool hidden, llvm::Module &output) {
  Translator translator(output, Target::of(source));
  auto typeOf = [&](Type type) { return translator.typeOf(type); };
  auto *type = llvm::FunctionType::get(
      source.getNumResults() ? typeOf(source.getResultTypes()[0])
                             : translator.getVoidTy(),
      llvm::map_to_vector(source.getArgumentTypes(), typeOf), false);
  auto *function = llvm::Function::Create(
      type, llvm::GlobalValue::ExternalLinkage, source.getName(), output);
  function->setDoesNotThrow();
  if (source.isDeclaration())
    return;

  if (source.isPrivate())
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
  else if (hidden)
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setDSOLocal(source.isPrivate() || hidden);
  // Profilers and debuggers can then walk the stack.
  if (!translator.target.isBareMetal() && !output.getTargetTriple().isARM())
    function->setUWTableKind(llvm::UWTableKind::Default);
  // A loop must not become a call of something that only some libraries have.
  function->addFnAttr("no-builtins");
  if (source->hasAttr(host::kReturns))
    describeHostCode(*function, translator.target);
  else
    describeKernel(*function, translator.target);
  translator.translateBody(source, *function);
}

} // namespace

void translateModule(ModuleOp module, llvm::Constant *weights, bool hidden,
                     llvm::Module &output) {
  if (weights)
    defineConstant(output, weights, kWeightsSymbol)
        ->setAlignment(llvm::Align(schedule::kAlignment));
  Translator translator(output, Target::of(module));
  for (Operation &op : module.getOps()) {
    if (auto global = dyn_cast<host::GlobalOp>(op))
      defineConstant(output, initializer(translator, global.getValues()),
                     global.getSymName());
    else if (!cuda::isKernel(&op))
      translateFunction(cast<func::FuncOp>(op), hidden, output);
  }
}

} // namespace onnxc::emit
