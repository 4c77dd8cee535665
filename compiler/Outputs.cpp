//===- Outputs.cpp - The output and the files that go with it -------------===//

#include "compiler/Outputs.h"

#include "compiler/Compilation.h"
#include "compiler/OutputFiles.h"
#include "compiler/Progress.h"
#include "compiler/SavedIR.h"
#include "compiler/onnx/write/Export.h"
#include "compiler/pack/Pack.h"
#include "support/Extension.h"
#include "llvm/Support/Path.h"

using namespace mlir;
namespace path = llvm::sys::path;

namespace onnxc {

/// `given`, or else the output with another extension.
static std::string sideFile(const Options &options, StringRef given,
                            StringRef extension) {
  if (!given.empty())
    return given.str();
  SmallString<256> file(options.output);
  path::replace_extension(file, extension);
  return file.str().str();
}

static std::string escapeForMake(StringRef file) {
  std::string escaped;
  for (char c : file) {
    if (c == ' ' || c == '#' || c == '$')
      escaped += c == '$' ? '$' : '\\';
    escaped += c;
  }
  return escaped;
}

static LogicalResult writeDepfile(Compilation &compilation,
                                  OutputFiles &files) {
  return files.write(compilation.options.depfile, [&](raw_ostream &os) {
    os << escapeForMake(compilation.options.output) << ":";
    for (StringRef source : compilation.sources())
      os << " " << escapeForMake(source);
    os << "\n";
    return success();
  });
}

static LogicalResult writeIR(Compilation &compilation, OutputFiles &files) {
  const Options &options = compilation.options;
  if (failed(
          compilation.runThrough(options.stopAfter.value_or(Phase::Schedule))))
    return failure();
  return files.write(options.output, [&](raw_ostream &os) {
    return saveIR(compilation.module(), compilation.phase(), options, os);
  });
}

emit::Options emitOptions(const Options &options, emit::Form form) {
  emit::Options emit;
  emit.form = form;
  emit.name = emit::modelName(options.name.empty() ? path::stem(options.output)
                                                   : StringRef(options.name));
  emit.hidden = options.hidden;
  emit.portable = options.portable;
  emit.profile = options.profile;
  emit.weightsSection = options.weightsSection;
  emit.workspaceSection = options.workspaceSection;
  emit.externalWeights =
      options.externalWeights || emit.form == emit::Form::Ptx;
  emit.weightsName =
      path::filename(sideFile(options, options.weightsFile, "safetensors"));
  emit.codeName = path::filename(options.output);
  return emit;
}

static LogicalResult writeCode(Compilation &compilation, OutputFiles &files) {
  const Options &options = compilation.options;
  emit::Options emit =
      emitOptions(options, *emit::formOf(extensionOf(options.output)));
  emit::Paths paths;
  auto keep = [](FailureOr<std::string> temporary, std::string &place) {
    if (succeeded(temporary))
      place = *temporary;
    return succeeded(temporary);
  };

  // Paths are refused before the work, as far as they are known by then.
  bool hasPlan = emit.form == emit::Form::Ptx;
  bool isForReading =
      emit.form == emit::Form::LLVMIR || emit.form == emit::Form::Assembly;
  bool isEsModule = emit.form == emit::Form::EsModule;
  bool hasHeader =
      !hasPlan && ((!isForReading && !isEsModule) || !options.header.empty());
  if (!keep(files.add(options.output), paths.code) ||
      (isEsModule &&
       !(keep(files.addSideFile(sideFile(options, "", "wasm")), paths.wasm) &&
         keep(files.addSideFile(sideFile(options, "", "d.mts")),
              paths.types))) ||
      (hasHeader &&
       !keep(files.addSideFile(sideFile(options, options.header, "h")),
             paths.header)) ||
      (hasPlan &&
       !keep(files.addSideFile(sideFile(options, "", "json")), paths.plan)) ||
      (extensionOf(options.output) == ".dll" &&
       !keep(files.add(sideFile(options, "", "lib")), paths.importLibrary)) ||
      failed(compilation.runThrough(Phase::Schedule)))
    return failure();

  ModuleOp module = compilation.module();
  std::string weights = sideFile(options, options.weightsFile, "safetensors");
  if (!emit.externalWeights && emit::needsExternalWeights(module)) {
    emit.externalWeights = true;
    report(module.getLoc(), Problem::WeightsMoved)
        << "the weights are too large to link, and go to " << weights;
  }
  if (emit.externalWeights && !keep(files.addSideFile(weights), paths.weights))
    return failure();
  if (emit.externalWeights)
    emit.recipe = pack::finishRecipe(module, options);
  Progress progress(options, std::size(phaseNames));
  return emit::emitModel(module, emit, paths);
}

bool isKnownOutput(StringRef file) {
  return isIRFile(file) || isOnnxFile(file) || emit::formOf(extensionOf(file));
}

LogicalResult Compilation::writeFile(StringRef path,
                                     OutputFiles::Contents contents) {
  OutputFiles files(&context, sources());
  return failed(files.write(path, contents)) ? failure() : files.commit();
}

LogicalResult Compilation::writeOutputs() {
  // After a faulty node, the phases may still find more to report.
  if (failed(runThrough(Phase::Import)))
    return ir && !isIRFile(options.model) ? runThrough(Phase::Lower)
                                          : failure();
  OutputFiles files(&context, sources());
  auto write = isIRFile(options.output)     ? writeIR
               : isOnnxFile(options.output) ? writeOnnx
                                            : writeCode;
  if (failed(write(*this, files)) ||
      (!options.depfile.empty() && failed(writeDepfile(*this, files))))
    return failure();
  return files.commit();
}

} // namespace onnxc
