//===- SavedIR.cpp - The IR as a file, from which a compile can resume ----===//

#include "compiler/SavedIR.h"

#include "compiler/SavedOptions.h"
#include "compiler/onnx/read/ModelFile.h"
#include "lowering/onnx/Matching.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Builders.h"
#include "mlir/Parser/Parser.h"
#include "support/Diagnostics.h"
#include "support/Extension.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace onnxc {

/// Goes up whenever IR that an earlier release saved would be misread.
static constexpr int64_t formatVersion = 1;
static constexpr StringLiteral versionAttr = "onnxc.version",
                               phaseAttr = "onnxc.phase",
                               releaseAttr = "onnxc.release",
                               optionsAttr = "onnxc.options";

StringRef release() { return ONNXC_VERSION; }

bool isIRFile(StringRef path) {
  return llvm::is_contained({".mlir", ".mlirbc"}, extensionOf(path));
}

LogicalResult saveIR(ModuleOp module, Phase phase, const Options &options,
                     raw_ostream &os) {
  Builder b(module.getContext());
  module->setAttr(versionAttr, b.getI64IntegerAttr(formatVersion));
  module->setAttr(phaseAttr,
                  b.getStringAttr(phaseNames[llvm::to_underlying(phase)]));
  module->setAttr(releaseAttr, b.getStringAttr(release()));
  Options carried = options;
  if (phase > Phase::Import) { // Paths are kept no longer than they are needed.
    carried.calibration.clear();
    carried.samples.clear();
  }
  module->setAttr(optionsAttr, recordOptions(carried, b.getContext()));
  if (extensionOf(options.output) == ".mlirbc")
    return writeBytecodeToFile(module, os, BytecodeWriterConfig("onnxc"));
  module.print(os, OpPrintingFlags().enableDebugInfo());
  return success();
}

/// For a file that cannot be parsed, in which these are still plain text.
static bool seemsFromAnotherRelease(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  StringRef text = file ? (*file)->getBuffer() : "";
  return text.contains(versionAttr) &&
         !(text.contains(releaseAttr) && text.contains(release()));
}

static OwningOpRef<ModuleOp> parse(StringRef path, MLIRContext *context) {
  std::optional<Diagnostic> first;
  OwningOpRef<ModuleOp> module;
  {
    ScopedDiagnosticHandler keep(context, [&](Diagnostic &diagnostic) {
      if (!first)
        first.emplace(std::move(diagnostic));
    });
    module = parseSourceFile<ModuleOp>(path, ParserConfig(context));
  }
  if (!module)
    report(first ? first->getLocation() : UnknownLoc::get(context),
           seemsFromAnotherRelease(path) ? Problem::WrongVersion
                                         : Problem::DamagedFile)
        << "this is not IR that this release can read: "
        << (first ? first->str() : "");
  return module;
}

FailureOr<SavedIR> loadIR(StringRef path, MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  if (failed(sizeOfFile(path, loc)))
    return failure();
  OwningOpRef<ModuleOp> module = parse(path, context);
  if (!module)
    return failure();
  auto version =
      dyn_cast_if_present<IntegerAttr>((*module)->removeAttr(versionAttr));
  auto phase =
      dyn_cast_if_present<StringAttr>((*module)->removeAttr(phaseAttr));
  const auto *name = llvm::find(phaseNames, phase ? phase.strref() : "");
  if (!version || version.getValue() != formatVersion ||
      name == std::end(phaseNames))
    return report(loc, Problem::WrongVersion)
           << "the module needs " << versionAttr << " = " << formatVersion
           << " and a known " << phaseAttr;
  auto done = static_cast<Phase>(name - phaseNames);
  auto writer =
      dyn_cast_if_present<StringAttr>((*module)->removeAttr(releaseAttr));
  if (done > Phase::Import && (!writer || writer != release()))
    return report(loc, Problem::WrongVersion)
           << (writer ? "onnxc " + writer.str() : "another onnxc")
           << " saved this after the phase '" << *name << "', and onnxc "
           << release()
           << " reads another release's IR only from right after 'import'";
  if (!mainOf(*module))
    return report(loc, Problem::DamagedFile) << "the module has no @main";
  auto options =
      dyn_cast_if_present<DictionaryAttr>((*module)->removeAttr(optionsAttr));
  return SavedIR{std::move(module), done,
                 options ? options : DictionaryAttr::get(context)};
}

} // namespace onnxc
