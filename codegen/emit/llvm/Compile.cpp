//===- Compile.cpp - From kernel IR to an object --------------------------===//

#include "codegen/emit/llvm/Compile.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/llvm/Backend.h"
#include "codegen/emit/llvm/Partitions.h"
#include "codegen/emit/llvm/Translate.h"

#include "llvm/Object/ObjectFile.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Begins the zeros that stand for the weights until the object is on disk.
constexpr llvm::StringLiteral kPlaceholderMark =
    "\xfe\xed onnxc puts the weights here \xfa\xce";

/// LLVM would hold several copies of real data, but none of zeros.
bool usesPlaceholder(const Weights &weights, const Options &options) {
  return options.form != Form::LLVMIR && options.form != Form::Assembly &&
         weights.size() > 1024;
}

llvm::Constant *embed(llvm::LLVMContext &context, Weights &weights,
                      const Options &options) {
  auto data = [&](StringRef bytes) {
    return llvm::ConstantDataArray::getString(context, bytes,
                                              /*AddNull=*/false);
  };
  if (usesPlaceholder(weights, options)) {
    auto *rest = llvm::ArrayType::get(llvm::Type::getInt8Ty(context),
                                      weights.size() - kPlaceholderMark.size());
    return llvm::ConstantStruct::getAnon(
        {data(kPlaceholderMark), llvm::ConstantAggregateZero::get(rest)});
  }
  std::string bytes;
  weights.drain([&](StringRef chunk) { bytes += chunk; });
  return data(bytes);
}

LogicalResult fillPlaceholder(Location loc, StringRef path, Weights &weights) {
  size_t position = StringRef::npos;
  if (auto file = llvm::MemoryBuffer::getFile(path, false, false))
    position = (*file)->getBuffer().find(kPlaceholderMark);
  if (position == StringRef::npos)
    return cannotWrite(loc, path, "it cannot be read back");
  auto fill = [&](llvm::raw_fd_ostream &os) {
    os.seek(position);
    weights.drain([&](StringRef chunk) { os << chunk; });
  };
  return writeFile(loc, path, fill, llvm::sys::fs::CD_OpenExisting);
}

/// The bytes of an ELF object that go into the program; 0 for other files.
/// Each function has a section of its own, whose size goes into `functions`.
int64_t loadedBytes(StringRef path, llvm::StringMap<int64_t> &functions) {
  auto file = llvm::object::ObjectFile::createObjectFile(path);
  if (!file) {
    llvm::consumeError(file.takeError());
    return 0;
  }
  int64_t total = 0;
  if (file->getBinary()->isELF())
    for (llvm::object::SectionRef section : file->getBinary()->sections())
      if (section.isBerkeleyText() || section.isBerkeleyData()) {
        total += section.getSize() + section.getAlignment().value() - 1;
        if (StringRef name = llvm::cantFail(section.getName());
            name.consume_front(".text."))
          functions[name] = section.getSize();
      }
  return total;
}

/// Compiles a module that is one partition.
LogicalResult compileWhole(ModuleOp module, const Partition &all,
                           Weights &weights, const Options &options,
                           StringRef path, Footprint &footprint) {
  Location loc = module.getLoc();
  Target target = Target::of(module);
  Backend backend(target, options);
  llvm::Module &output = backend.module();
  bool embeds = !options.externalWeights;
  if (embeds)
    defineWeights(embed(output.getContext(), weights, options), output)
        ->setSection(options.weightsSection);
  translateOps(all, SymbolTable(module), options, output);
  if (failed(backend.optimize(loc)))
    return failure();
  LogicalResult compiled = failure();
  auto write = [&](auto &os) { compiled = backend.write(loc, os); };
  if (failed(writeFile(loc, path, write)) || failed(compiled))
    return failure();
  if (int64_t bytes = target.isBareMetal()
                          ? loadedBytes(path, footprint.functionBytes)
                          : 0) {
    footprint.codeBytes = bytes - (embeds ? weights.size() : 0);
    footprint.stackBytes = backend.deepestStack();
  }
  if (embeds && usesPlaceholder(weights, options))
    return fillPlaceholder(loc, path, weights);
  return success();
}

} // namespace

LogicalResult compile(ModuleOp module, Weights &weights, const Options &options,
                      StringRef path, Footprint &footprint) {
  Backend::setGlobalOptions();
  SmallVector<Partition> partitions = partition(module, options);
  if (partitions.size() > 1)
    return compileInParallel(module, partitions, weights, options, path);
  return compileWhole(module, partitions.front(), weights, options, path,
                      footprint);
}

} // namespace onnxc::emit
