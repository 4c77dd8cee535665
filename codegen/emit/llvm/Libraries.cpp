//===- Libraries.cpp - Shared libraries for Windows and Apple's systems ---===//
//
// A linker must know which of the system's libraries has each function that a
// model calls. An SDK would tell it. Here the object's own undefined symbols
// are written into stand-ins for the SDK's files:
//
//     malloc, powf   ->   an import library for ucrtbase.dll   ->   net.dll
//     _malloc, _powf ->   a text stub for libSystem            ->   net.dylib
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/Files.h"
#include "codegen/emit/llvm/Link.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/COFFImportFile.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Triple.h"

#include <map>

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace onnxc::emit {
namespace {

/// One link, with a temporary folder for its small files.
struct Job {
  Location loc;
  llvm::Triple triple;
  const SharedLibrary &library;
  std::string folder;
  /// The object's undefined symbols.
  SmallVector<std::string> imports;

  std::string file(const Twine &name) const {
    return (folder + "/" + name).str();
  }
};

FailureOr<SmallVector<std::string>> undefinedSymbols(Location loc,
                                                     StringRef object) {
  auto file = llvm::object::ObjectFile::createObjectFile(object);
  if (!file)
    return cannotWrite(loc, object, toString(file.takeError()));
  SmallVector<std::string> names;
  for (llvm::object::SymbolRef symbol : file->getBinary()->symbols())
    if (llvm::cantFail(symbol.getFlags()) & symbol.SF_Undefined)
      names.push_back(llvm::cantFail(symbol.getName()).str());
  return names;
}

/// The DLL that exports `symbol`. Windows' own functions begin with a capital.
/// No DLL has a compiler's helpers, so for those the link fails.
StringRef dllOf(StringRef symbol) {
  if (symbol.starts_with("_"))
    return "";
  if (symbol.starts_with("onnxc_"))
    return "onnxc-shim.dll";
  return llvm::isUpper(symbol.front()) ? "kernel32.dll" : "ucrtbase.dll";
}

/// Writes an import library for each DLL that is used, and adds it to `inputs`.
LogicalResult writeImports(const Job &job, SmallVector<std::string> &inputs) {
  std::map<StringRef, std::vector<llvm::object::COFFShortExport>> byDll;
  byDll["ntdll.dll"].emplace_back().Name = "__chkstk"; // for large frames
  for (const std::string &symbol : job.imports)
    if (StringRef dll = dllOf(symbol); !dll.empty())
      byDll[dll].emplace_back().Name = symbol;
  auto machine = job.triple.isX86() ? llvm::COFF::IMAGE_FILE_MACHINE_AMD64
                                    : llvm::COFF::IMAGE_FILE_MACHINE_ARM64;
  for (const auto &[dll, symbols] : byDll) {
    inputs.push_back(job.file(dll + ".imports.lib"));
    if (llvm::Error error = llvm::object::writeImportLibrary(
            dll, inputs.back(), symbols, machine, /*MinGW=*/false))
      return cannotWrite(job.loc, inputs.back(), toString(std::move(error)));
  }
  return success();
}

LogicalResult linkDll(const Job &job) {
  const SharedLibrary &library = job.library;
  std::string importLibrary = job.file("import.lib");
  SmallVector<std::string> arguments = {
      "lld-link", "-dll", "-noentry", "-nodefaultlib", "-lldignoreenv",
      "-brepro", "-threads:1", "-implib:" + importLibrary,
      // MinGW's name for the same function.
      "-alternatename:___chkstk_ms=__chkstk",
      // Code with floats names this flag, but never reads it.
      "-alternatename:_fltused=__ImageBase", asInput(library.object)};
  // A DLL records its output's name, so that must be the final one.
  auto link = [&](StringRef pipe) {
    std::string output = job.file(library.name);
    if (std::error_code error = fs::create_link(pipe, output))
      return cannotWrite(job.loc, output, error.message());
    arguments.push_back("-out:" + output);
    return runLinker(job.loc, arguments);
  };
  if (failed(writeImports(job, arguments)) ||
      failed(writeThroughPipe(job.loc, library.path, link)))
    return failure();
  std::error_code error = fs::copy_file(importLibrary, library.importLibrary);
  return error ? cannotWrite(job.loc, library.importLibrary, error.message())
               : success();
}

/// The triple's version of the system, or else the first for Apple silicon.
llvm::VersionTuple oldestVersion(const llvm::Triple &triple) {
  if (triple.getOSMajorVersion() == 0)
    return llvm::VersionTuple(triple.isMacOSX() ? 11 : 14, 0);
  llvm::VersionTuple version = triple.getOSVersion();
  if (triple.isMacOSX()) // darwin22 is macOS 13.
    triple.getMacOSXVersion(version);
  return std::max(version, triple.getMinimumSupportedOSVersion());
}

constexpr llvm::StringLiteral kSystemStub = R"(--- !tapi-tbd
tbd-version: 4
targets: [ {0} ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ {0} ]
    symbols: [ {1} ]
...
)";

LogicalResult linkDylib(const Job &job) {
  const llvm::Triple &triple = job.triple;
  std::string architecture = triple.isX86() ? "x86_64" : "arm64";
  std::string platform = triple.isMacOSX()                 ? "macos"
                         : triple.isSimulatorEnvironment() ? "ios-simulator"
                                                           : "ios";
  std::string version = oldestVersion(triple).getAsString();
  std::string stub = job.file("libSystem.tbd");
  SmallVector<std::string> arguments = {"ld64.lld", "-dylib", "--threads=1"};
  arguments.append(
      {"-arch", architecture, "-platform_version", platform, version, version});
  arguments.append({"-install_name", "@rpath/" + job.library.name,
                    "-final_output", job.library.name});
  arguments.append({asInput(job.library.object), stub});

  SmallVector<StringRef> fromSystem = {"dyld_stub_binder"};
  for (StringRef symbol : job.imports) {
    if (llvm::is_contained(job.library.externs, symbol.drop_front()))
      arguments.append({"-U", symbol.str()}); // The program defines it.
    else
      fromSystem.push_back(symbol);
  }
  if (failed(writeFile(job.loc, stub, [&](raw_ostream &os) {
        os << llvm::formatv(kSystemStub.data(), architecture + "-" + platform,
                            llvm::join(fromSystem, ", "));
      })))
    return failure();
  return linkTo(job.loc, arguments, job.library.path);
}

} // namespace

LogicalResult linkDllOrDylib(Location loc, const Target &target,
                             const SharedLibrary &library) {
  FailureOr<SmallVector<std::string>> imports =
      undefinedSymbols(loc, library.object);
  if (failed(imports))
    return failure();
  SmallString<64> folder;
  if (std::error_code error = fs::createUniqueDirectory("onnxc", folder))
    return cannotWrite(loc, folder, error.message());
  llvm::scope_exit remove([&] { (void)fs::remove_directories(folder); });
  Job job{loc, llvm::Triple(target.triple), library, folder.str().str(),
          *imports};
  return job.triple.isOSWindows() ? linkDll(job) : linkDylib(job);
}

} // namespace onnxc::emit
