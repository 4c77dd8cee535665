//===- SavedIR.cpp - The IR as a file, from which a compile can resume ----===//

#include "compiler/SavedIR.h"

#include "compiler/import/ModelFile.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Builders.h"
#include "mlir/Parser/Parser.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {

/// Goes up whenever IR that an earlier release saved would be misread.
static constexpr int64_t formatVersion = 1;
static constexpr StringLiteral versionAttr = "onnxc.version",
                               phaseAttr = "onnxc.phase";

bool isIRFile(StringRef path) {
  return path.ends_with(".mlir") || path.ends_with(".mlirbc");
}

LogicalResult saveIR(ModuleOp module, Phase phase, StringRef path,
                     raw_ostream &os) {
  Builder b(module.getContext());
  module->setAttr(versionAttr, b.getI64IntegerAttr(formatVersion));
  module->setAttr(phaseAttr,
                  b.getStringAttr(phaseNames[llvm::to_underlying(phase)]));
  if (path.ends_with(".mlirbc"))
    return writeBytecodeToFile(module, os, BytecodeWriterConfig("onnxc"));
  module.print(os, OpPrintingFlags().enableDebugInfo());
  return success();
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
           Problem::DamagedFile)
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
  return SavedIR{std::move(module), static_cast<Phase>(name - phaseNames)};
}

} // namespace onnxc
