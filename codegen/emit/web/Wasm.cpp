//===- Wasm.cpp - A WebAssembly module that imports nothing ---------------===//
//
// Relaxed SIMD has a fused multiply-add, but an engine that lacks it refuses
// the whole module. So the model is compiled twice, which changes nothing but
// the code section, and the file is
//
//     custom section "onnxc"            says what generated it
//     the module with SIMD128 alone     which every engine takes
//     custom section "onnxc.relaxed"    the other code section
//
// runtime-support/web/loader/load.mjs swaps the two, if the engine takes that.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/web/Wasm.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/llvm/Compile.h"
#include "codegen/emit/llvm/Link.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Wasm.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

constexpr uint8_t kLibc[] = {
#include "codegen/emit/WasmLibc.inc"
};

/// The magic number and the version.
constexpr size_t kPreambleBytes = 8;

/// A linked module, cut around its code section.
struct Linked {
  explicit Linked(std::unique_ptr<llvm::MemoryBuffer> contents)
      : file(std::move(contents)) {
    StringRef all = file->getBuffer();
    after = all.drop_front(kPreambleBytes);
    do {
      unsigned sizeBytes = 0;
      uint64_t size = llvm::decodeULEB128(after.bytes_begin() + 1, &sizeBytes);
      code = after.take_front(1 + sizeBytes + size);
      after = after.drop_front(code.size());
    } while (code.front() != llvm::wasm::WASM_SEC_CODE);
    before = all.drop_back(code.size() + after.size());
  }

  std::unique_ptr<llvm::MemoryBuffer> file;
  StringRef before, code, after;
};

SmallVector<std::string> linkerFlags(const Interface &model) {
  // A stack that comes first traps when it overflows, and damages no data.
  SmallVector<std::string> flags = {
      "wasm-ld",        "--no-entry",    "--threads=1", "--strip-all",
      "--export-table", "--stack-first", "-z",          "stack-size=1048576"};
  for (const Signature &function :
       {model.run(), model.workspaceQuery(), model.shapeQuery(),
        model.freeTensor(), model.descriptor()})
    flags.push_back("--export=" + function.name);
  if (!model.externs.empty())
    flags.emplace_back("--import-undefined");
  return flags;
}

/// Its temporary files are named after `path`.
FailureOr<Linked> compileAndLink(ModuleOp module, LoweredModel &lowered,
                                 const Options &options, StringRef path) {
  Location loc = module.getLoc();
  llvm::CleanupInstaller object(path.str() + ".o"), libc(path.str() + ".libc"),
      linked(path.str() + ".linked");
  SmallVector<std::string> arguments = linkerFlags(lowered.model);
  arguments.append({asInput(object.Filename), asInput(libc.Filename)});
  Footprint unused;
  if (failed(
          compile(module, lowered.weights, options, object.Filename, unused)) ||
      failed(writeFile(
          loc, libc.Filename,
          [](raw_ostream &os) { os << llvm::toStringRef(ArrayRef(kLibc)); })) ||
      failed(linkTo(loc, arguments, linked.Filename)))
    return failure();
  auto file = llvm::MemoryBuffer::getFile(linked.Filename, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return cannotWrite(loc, path, file.getError().message());
  return Linked(std::move(*file));
}

void writeCustomSection(raw_ostream &os, StringRef name, StringRef contents) {
  os << char(llvm::wasm::WASM_SEC_CUSTOM);
  llvm::encodeULEB128(1 + name.size() + contents.size(), os);
  os << char(name.size()) << name << contents;
}

} // namespace

LogicalResult writeWasm(ModuleOp module, LoweredModel &lowered,
                        const Options &options, StringRef path) {
  Target target = Target::of(module);
  // --features may have settled it, either way.
  bool hasRelaxedCopy = options.form == Form::EsModule &&
                        target.has("simd128") &&
                        !StringRef(target.features).contains("relaxed-simd");
  lowered.weights.isNeededAgain = hasRelaxedCopy;
  FailureOr<Linked> plain = compileAndLink(module, lowered, options, path);
  if (failed(plain))
    return failure();

  std::string relaxedCode;
  if (hasRelaxedCopy) {
    target.features += ",+relaxed-simd";
    target.attachTo(module);
    lowered.weights.isNeededAgain = false;
    FailureOr<Linked> relaxed = compileAndLink(module, lowered, options, path);
    if (failed(relaxed))
      return failure();
    if (relaxed->before != plain->before || relaxed->after != plain->after)
      return module.emitError("relaxed SIMD has changed more than the code");
    if (relaxed->code != plain->code)
      relaxedCode = relaxed->code;
  }
  return writeFile(module.getLoc(), path, [&](raw_ostream &os) {
    StringRef bytes = plain->file->getBuffer();
    os << bytes.take_front(kPreambleBytes);
    writeCustomSection(os, "onnxc", kGeneratedMarker);
    os << bytes.drop_front(kPreambleBytes);
    if (!relaxedCode.empty())
      writeCustomSection(os, "onnxc.relaxed", relaxedCode);
  });
}

} // namespace onnxc::emit
