//===- Link.cpp - Merged objects, archives and shared libraries -----------===//

#include "codegen/emit/llvm/Link.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/interface/Shim.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/InterfaceStub/ELFObjHandler.h"
#include "llvm/InterfaceStub/IFSHandler.h"
#include "llvm/InterfaceStub/IFSStub.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <list>
#include <mutex>
#include <thread>
#include <unistd.h>

LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(macho)
LLD_HAS_DRIVER(wasm)

using namespace mlir;

namespace onnxc::emit {
namespace {

SmallVector<StringRef> systemLibraries(const llvm::Triple &triple) {
  if (triple.isMusl())
    return {"libc.so"};
  if (triple.isAndroid())
    return {"libm.so", "libc.so"};
  // Division of 64-bit integers is a call there.
  if (triple.isArch32Bit())
    return {"libm.so.6", "libc.so.6", "libgcc_s.so.1"};
  return {"libm.so.6", "libc.so.6"};
}

/// Whether the shim that onnxc carries runs on `triple`.
bool carriesShimFor(const llvm::Triple &triple) {
  llvm::Triple own(llvm::sys::getProcessTriple());
  return triple.getArch() == own.getArch() && triple.isMusl() == own.isMusl() &&
         !triple.isAndroid();
}

/// An empty library: linking to it records a dependency on the real one, which
/// this machine need not have.
LogicalResult writeStub(Location loc, const Target &target, StringRef soname,
                        StringRef path) {
  llvm::ifs::IFSStub stub;
  stub.SoName = soname.str();
  stub.Target = llvm::ifs::parseTriple(target.triple);
  llvm::Triple triple(target.triple);
  if (triple.isArch32Bit())
    stub.Target.Arch = triple.isX86()     ? llvm::ELF::EM_386
                       : triple.isRISCV() ? llvm::ELF::EM_RISCV
                                          : llvm::ELF::EM_ARM;
  return writeThroughPipe(loc, path, [&](StringRef pipe) {
    llvm::Error error = llvm::ifs::writeBinaryStub(pipe, stub);
    return error ? cannotWrite(loc, path, toString(std::move(error)))
                 : success();
  });
}

} // namespace

LogicalResult writeThroughPipe(Location loc, StringRef path,
                               function_ref<LogicalResult(StringRef)> write) {
  int ends[2];
  if (pipe(ends) != 0)
    return cannotWrite(loc, path, llvm::errnoAsErrorCode().message());
  auto drain = [&](raw_ostream &os) {
    std::vector<char> chunk(1 << 16);
    while (size_t size = llvm::expectedToOptional(
                             llvm::sys::fs::readNativeFile(ends[0], chunk))
                             .value_or(0))
      os.write(chunk.data(), size);
  };
  LogicalResult produced = failure();
  LogicalResult written = writeFile(loc, path, [&](raw_ostream &os) {
    std::thread reader([&] { drain(os); });
    llvm::scope_exit finish([&] {
      close(std::exchange(ends[1], -1));
      reader.join();
    });
    produced = write("/dev/fd/" + std::to_string(ends[1]));
  });
  for (int end : ends)
    if (end >= 0)
      close(end);
  return success(succeeded(produced) && succeeded(written));
}

LogicalResult runLinker(Location loc, ArrayRef<std::string> arguments) {
  static std::mutex mutex; // lld keeps its state in globals.
  std::lock_guard lock(mutex);
  std::string messages;
  llvm::raw_string_ostream os(messages);
  lld::Result result = lld::lldMain(
      llvm::map_to_vector(arguments, [](auto &text) { return text.c_str(); }),
      os, os,
      {{lld::Gnu, &lld::elf::link},
       {lld::WinLink, &lld::coff::link},
       {lld::Darwin, &lld::macho::link},
       {lld::Wasm, &lld::wasm::link}});
  if (result.retCode)
    return report(loc, Problem::LinkFailed) << StringRef(messages).trim().str();
  return success();
}

std::string asInput(StringRef path) {
  return ((path.starts_with("-") ? "./" : "") + path).str();
}

LogicalResult linkTo(Location loc, SmallVector<std::string> arguments,
                     StringRef path) {
  return writeThroughPipe(loc, path, [&](StringRef pipe) {
    arguments.append({"-o", pipe.str()});
    return runLinker(loc, arguments);
  });
}

LogicalResult linkRelocatable(Location loc, ArrayRef<std::string> objects,
                              StringRef path) {
  SmallVector<std::string> arguments = {"ld.lld", "-r", "--threads=1"};
  llvm::append_range(arguments, llvm::map_range(objects, asInput));
  return linkTo(loc, arguments, path);
}

LogicalResult archive(Location loc, const Options &options, StringRef object,
                      StringRef path) {
  auto member = llvm::NewArchiveMember::getFile(object, /*Deterministic=*/true);
  if (!member)
    return cannotWrite(loc, path, toString(member.takeError()));
  std::string name = options.name + ".o", error;
  member->MemberName = name;
  LogicalResult written = writeFile(loc, path, [&](raw_ostream &os) {
    error = toString(llvm::writeArchiveToStream(
        os, *member, llvm::SymtabWritingMode::NormalSymtab,
        member->detectKindFromObject(), /*Deterministic=*/true,
        /*Thin=*/false));
  });
  return error.empty() ? written : cannotWrite(loc, path, error);
}

LogicalResult linkShared(Location loc, const Target &target,
                         const SharedLibrary &library) {
  llvm::Triple triple(target.triple);
  if (!triple.isOSBinFormatELF())
    return linkDllOrDylib(loc, target, library);
  StringRef object = library.object, path = library.path;
  SmallVector<std::string> arguments = {
      "ld.lld",         "-shared",      "--threads=1", "-Bsymbolic",
      "--eh-frame-hdr", "-z",           "now",         "--exclude-libs=ALL",
      "--strip-debug",  asInput(object)};
  std::list<llvm::CleanupInstaller> temporaries;
  auto addInput = [&](StringRef suffix) -> StringRef {
    arguments.push_back(asInput(object) + "." + suffix.str());
    return temporaries.emplace_back(arguments.back()).Filename;
  };
  // Android requires a name, and may have pages of 16 KiB.
  if (triple.isAndroid())
    arguments.append({"--soname=" + library.name, "-zmax-page-size=16384"});
  SmallVector<StringRef> libraries = systemLibraries(triple);
  if (library.needsShim && carriesShimFor(triple)) {
    if (failed(writeFile(loc, addInput("a"),
                         [](raw_ostream &os) { os << shimArchive(); })))
      return failure();
    if (!triple.isMusl())
      libraries.push_back("libdl.so.2");
  } else if (library.needsShim) {
    libraries.push_back("libonnxc-shim.so");
  }
  for (StringRef soname : libraries)
    if (failed(writeStub(loc, target, soname, addInput(soname))))
      return failure();

  if (failed(linkTo(loc, arguments, path)))
    return failure();
  // As linkers do. A file system without permissions may refuse.
  namespace fs = llvm::sys::fs;
  (void)fs::setPermissions(path, fs::perms(fs::all_all & ~fs::getUmask()));
  return success();
}

} // namespace onnxc::emit
