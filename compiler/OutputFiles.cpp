//===- OutputFiles.cpp - Writes outputs all at once, or not at all --------===//

#include "compiler/OutputFiles.h"

#include "codegen/emit/Emit.h"
#include "codegen/emit/Files.h"
#include "compiler/Findings.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <fstream>

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace onnxc {

static StringRef folderOf(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder;
}

bool isSameFolder(StringRef a, StringRef b) {
  return fs::equivalent(folderOf(a), folderOf(b));
}

static bool isSameFile(StringRef a, StringRef b) {
  return fs::equivalent(a, b) ||
         (llvm::sys::path::filename(a) == llvm::sys::path::filename(b) &&
          isSameFolder(a, b));
}

static bool isGenerated(StringRef path) {
  std::array<char, 256> start{};
  std::ifstream(path.str(), std::ios::binary).read(start.data(), start.size());
  return StringRef(start.data(), start.size()).contains(emit::kGeneratedMarker);
}

OutputFiles::OutputFiles(MLIRContext *context,
                         const std::vector<std::string> &inputs)
    : context(context), inputs(inputs),
      handler(context, [this](Diagnostic &diagnostic) {
        return reportAtOutput(diagnostic);
      }) {}

/// A problem with a temporary file, or with one that is named after it, is told
/// as a problem with the output.
LogicalResult OutputFiles::reportAtOutput(Diagnostic &diagnostic) {
  auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation());
  for (const Pending &file : pending)
    if (place &&
        place.getFilename().strref().starts_with(file.temporary->Filename)) {
      report(fileLocation(context, file.path), problemOf(diagnostic))
          << diagnostic.str();
      return success();
    }
  return failure();
}

FailureOr<std::string> OutputFiles::add(StringRef path) {
  Location loc = fileLocation(context, path);
  for (StringRef input : inputs)
    if (isSameFile(path, input))
      return report(loc, Problem::WouldOverwrite)
             << "this would overwrite the input " << input;
  for (const Pending &other : pending)
    if (isSameFile(path, other.path))
      return report(loc, Problem::WouldOverwrite)
             << "two outputs would go to this file";
  if (fs::exists(path) && !fs::is_regular_file(path))
    return report(loc, Problem::CannotWrite)
           << "this exists, and is not a regular file";

  // The folder stays out of the pattern, as it may hold a percent sign.
  std::string temporary;
  std::error_code error = std::make_error_code(std::errc::file_exists);
  while (error == std::errc::file_exists) {
    temporary = (folderOf(path) + "/.onnxc-" +
                 Twine::utohexstr(llvm::sys::Process::GetRandomNumber()))
                    .str();
    llvm::raw_fd_ostream(temporary, error, fs::CD_CreateNew);
  }
  if (error)
    return emit::cannotWrite(loc, path, error.message());
  pending.push_back(
      {path.str(), std::make_unique<llvm::CleanupInstaller>(temporary)});
  return temporary;
}

FailureOr<std::string> OutputFiles::addSideFile(StringRef path) {
  FailureOr<std::string> temporary = add(path);
  if (succeeded(temporary) && fs::exists(path) && !isGenerated(path))
    return report(fileLocation(context, path), Problem::WouldOverwrite)
           << "onnxc did not generate this file, and will not overwrite it";
  return temporary;
}

LogicalResult OutputFiles::fill(const FailureOr<std::string> &temporary,
                                StringRef path, Contents contents) {
  LogicalResult result = failure();
  if (failed(temporary) ||
      failed(emit::writeFile(fileLocation(context, path), *temporary,
                             [&](raw_ostream &os) { result = contents(os); })))
    return failure();
  return result;
}

/// The first file comes last, so a build tool that sees it can trust the rest.
LogicalResult OutputFiles::commit() {
  for (; !pending.empty(); pending.pop_back()) {
    const Pending &file = pending.back();
    if (std::error_code error = fs::rename(file.temporary->Filename, file.path))
      return emit::cannotWrite(UnknownLoc::get(context), file.path,
                               error.message());
  }
  return success();
}

} // namespace onnxc
