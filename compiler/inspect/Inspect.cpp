//===- Inspect.cpp - Shows what is in a model -----------------------------===//

#include "compiler/inspect/Inspect.h"

#include "compiler/OutputFiles.h"
#include "compiler/SavedIR.h"
#include "compiler/inspect/Summary.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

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
  std::string source = *picture + ".dot";
  llvm::FileRemover remover(source);
  if (llvm::Error error = llvm::writeToOutput(source, [&](raw_ostream &os) {
        printPicture(compilation.module(), os);
        return llvm::Error::success();
      }))
    return report(loc, Problem::CannotWrite)
           << "cannot write: " << toString(std::move(error));
  if (llvm::sys::ExecuteAndWait(*program, {*program, "-Tsvg"}, std::nullopt,
                                {source, *picture, std::nullopt}))
    return report(loc, Problem::CannotWrite) << *program << " failed";
  return files.commit();
}

static LogicalResult writePicture(Compilation &compilation) {
  StringRef output = compilation.options.output;
  if (failed(compilation.runThrough(Phase::Configure)))
    return failure();
  if (output.ends_with(".svg"))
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
  if (!output.empty() && !output.ends_with(".json"))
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
