//===- Inspect.cpp - Shows what is in a model -----------------------------===//

#include "compiler/inspect/Inspect.h"

#include "codegen/emit/Files.h"
#include "compiler/OutputFiles.h"
#include "compiler/SavedIR.h"
#include "compiler/inspect/Summary.h"
#include "support/Extension.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

namespace onnxc {

static LogicalResult writeSvg(Compilation &compilation) {
  StringRef output = compilation.options.output;
  Location loc = fileLocation(&compilation.context, output);
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName("dot");
  if (!program)
    return report(loc, Problem::BadOption)
           << "an .svg needs Graphviz's `dot` on the PATH; install it, or "
              "write a .dot";
  OutputFiles files(&compilation.context, compilation.sources());
  FailureOr<std::string> picture = files.add(output);
  if (failed(picture))
    return failure();
  llvm::CleanupInstaller source(*picture + ".dot");
  if (failed(emit::writeFile(loc, source.Filename, [&](raw_ostream &os) {
        printPicture(compilation.module(), os);
      })))
    return failure();
  if (llvm::sys::ExecuteAndWait(*program, {*program, "-Tsvg"}, std::nullopt,
                                {source.Filename, *picture, std::nullopt}))
    return report(loc, Problem::CannotWrite) << *program << " failed";
  return files.commit();
}

static LogicalResult writePicture(Compilation &compilation) {
  StringRef output = compilation.options.output;
  if (failed(compilation.runThrough(Phase::Configure)))
    return failure();
  if (extensionOf(output) == ".svg")
    return writeSvg(compilation);
  return compilation.writeFile(output, [&](raw_ostream &os) {
    printPicture(compilation.module(), os);
    return success();
  });
}

LogicalResult inspect(Compilation &compilation, bool json) {
  StringRef output = compilation.options.output;
  if (isIRFile(compilation.options.model))
    return report(UnknownLoc::get(&compilation.context), Problem::NotOnnx)
           << "inspect reads an ONNX model, and not saved IR";
  if (!output.empty() && extensionOf(output) != ".json")
    return writePicture(compilation);
  FailureOr<Summary> summary = summarize(compilation);
  if (failed(summary))
    return failure();
  auto print = [&](raw_ostream &os) {
    (json || !output.empty() ? printJson : printText)(*summary, os);
    return success();
  };
  return output.empty() ? print(llvm::outs())
                        : compilation.writeFile(output, print);
}

} // namespace onnxc
