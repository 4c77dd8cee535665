//===- Partitions.cpp - Parts of a module that compile in parallel --------===//

#include "codegen/emit/llvm/Partitions.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/llvm/Backend.h"
#include "codegen/emit/llvm/Link.h"
#include "codegen/emit/llvm/Translate.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/schedule/Schedule.h"

#include "mlir/IR/Threading.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/ToolOutputFile.h"

#include <list>

using namespace mlir;

namespace onnxc::emit {
namespace {

/// LLVM takes some tenths of a second for so many ops, against some thousandths
/// to set up a back end.
constexpr size_t kOpsPerPartition = 6000;

/// Holds a single byte until the objects are merged, so that the weights are
/// not copied along with the code.
constexpr llvm::StringLiteral kWeightsSection = ".rodata.onnxc.weights";

size_t countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

bool isCpuKernel(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return function && !function.isDeclaration() && !op->hasAttr(host::kReturns);
}

/// Only ELF has a linker here. An object for bare metal is measured as a whole.
bool canMerge(const Target &target, Form form) {
  return llvm::Triple(target.triple).isOSBinFormatELF() &&
         !target.isBareMetal() && form != Form::LLVMIR &&
         form != Form::Assembly;
}

/// Writes an object whose private functions are hidden instead, so that other
/// partitions can call them.
LogicalResult compilePartition(ModuleOp module, const SymbolTable &symbols,
                               const Partition &partition, bool hasWeights,
                               const Options &options, StringRef path) {
  Location loc = module.getLoc();
  Backend backend(Target::of(module), options);
  llvm::Module &output = backend.module();
  if (hasWeights) {
    auto *byte = llvm::Type::getInt8Ty(output.getContext());
    defineWeights(llvm::ConstantInt::get(byte, 0), output)
        ->setSection(kWeightsSection);
  }
  translateOps(partition, symbols, options, output);
  for (llvm::Function &function : output)
    if (function.hasLocalLinkage()) {
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  if (failed(backend.optimize(loc)) || failed(backend.write(loc, stream)))
    return failure();
  return writeFile(loc, path, [&](raw_ostream &os) { os << object; });
}

/// Reads the object at `path`, with the module's private functions local again.
llvm::Error readLocalized(ModuleOp module, StringRef path,
                          SmallVectorImpl<char> &object) {
  namespace objcopy = llvm::objcopy;
  objcopy::ConfigManager config;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPrivate() && !function.isDeclaration())
      llvm::cantFail(config.Common.SymbolsToLocalize.addMatcher(
          objcopy::NameOrPattern::create(
              function.getName(), objcopy::MatchStyle::Literal, nullptr)));
  auto file = llvm::object::createBinary(path);
  if (!file)
    return file.takeError();
  llvm::raw_svector_ostream os(object);
  return objcopy::executeObjcopyOnBinary(config, *file->getBinary(), os);
}

/// Makes the header of the weights' section say that its `bytes` follow the
/// end of `object`.
template <typename Format>
void moveWeightsToEnd(MutableArrayRef<char> object, uint64_t bytes) {
  auto file = llvm::cantFail(llvm::object::ELFFile<Format>::create(
      StringRef(object.data(), object.size())));
  for (const auto &section : llvm::cantFail(file.sections()))
    if (llvm::cantFail(file.getSectionName(section)) == kWeightsSection) {
      auto &header = const_cast<typename Format::Shdr &>(section);
      header.sh_offset = object.size();
      header.sh_size = bytes;
    }
}

/// Turns the linker's output at `path` into the final object.
LogicalResult finishObject(ModuleOp module, Weights &weights,
                           const Options &options, StringRef path) {
  SmallString<0> object;
  if (llvm::Error error = readLocalized(module, path, object))
    return cannotWrite(module.getLoc(), path, toString(std::move(error)));
  object.resize(llvm::alignTo(object.size(), schedule::kAlignment));
  if (object[llvm::ELF::EI_CLASS] == llvm::ELF::ELFCLASS64)
    moveWeightsToEnd<llvm::object::ELF64LE>(object, weights.size());
  else
    moveWeightsToEnd<llvm::object::ELF32LE>(object, weights.size());
  return writeFile(module.getLoc(), path, [&](raw_ostream &os) {
    os << object;
    if (!options.externalWeights)
      weights.drain([&](StringRef chunk) { os << chunk; });
  });
}

} // namespace

SmallVector<Partition> partition(ModuleOp module, const Options &options) {
  SmallVector<Operation *> ops;
  size_t filled = 0;
  for (Operation &op : module.getOps())
    if (!cuda::isKernel(&op)) {
      ops.push_back(&op);
      filled += isCpuKernel(&op) ? 0 : countOps(&op);
    }
  bool mayCut = canMerge(Target::of(module), options.form);
  SmallVector<Partition> partitions(1);
  for (Operation *op : ops) {
    if (!mayCut || !isCpuKernel(op)) {
      partitions.front().push_back(op);
      continue;
    }
    if (filled >= kOpsPerPartition) {
      partitions.emplace_back();
      filled = 0;
    }
    partitions.back().push_back(op);
    filled += countOps(op);
  }
  return partitions;
}

LogicalResult compileInParallel(ModuleOp module, ArrayRef<Partition> partitions,
                                Weights &weights, const Options &options,
                                StringRef path) {
  SmallVector<std::string> objects;
  std::list<llvm::CleanupInstaller> removers;
  for (size_t i : llvm::seq(partitions.size()))
    removers.emplace_back(objects.emplace_back((path + "." + Twine(i)).str()));

  SymbolTable symbols(module);
  auto compile = [&](size_t i) -> LogicalResult {
    bool hasWeights = i == 0 && !options.externalWeights;
    try { // The thread pool would swallow the exception.
      return compilePartition(module, symbols, partitions[i], hasWeights,
                              options, objects[i]);
    } catch (const std::bad_alloc &) {
      return report(module.getLoc(), Problem::TooLarge) << "out of memory";
    }
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, partitions.size(),
                                      compile)) ||
      failed(linkRelocatable(module.getLoc(), objects, path)))
    return failure();
  return finishObject(module, weights, options, path);
}

} // namespace onnxc::emit
