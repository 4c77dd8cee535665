//===- Link.cpp - Archives and shared libraries ---------------------------===//

#include "codegen/emit/Files.h"
#include "codegen/emit/Shim.h"
#include "codegen/emit/llvm/MachineCode.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/InterfaceStub/ELFObjHandler.h"
#include "llvm/InterfaceStub/IFSHandler.h"
#include "llvm/InterfaceStub/IFSStub.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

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
llvm::Error writeStub(const Target &target, StringRef soname, StringRef path) {
  llvm::ifs::IFSStub stub;
  stub.SoName = soname.str();
  stub.Target = llvm::ifs::parseTriple(target.triple);
  llvm::Triple triple(target.triple);
  if (triple.isArch32Bit())
    stub.Target.Arch = triple.isX86()     ? llvm::ELF::EM_386
                       : triple.isRISCV() ? llvm::ELF::EM_RISCV
                                          : llvm::ELF::EM_ARM;
  return llvm::ifs::writeBinaryStub(path, stub);
}

} // namespace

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

LogicalResult linkShared(Location loc, const Target &target, StringRef object,
                         StringRef path, bool needsShim) {
  SmallVector<std::string> arguments = {
      "ld.lld",         "-shared", "--threads=1", "-Bsymbolic",
      "--eh-frame-hdr", "-z",      "now",         "--exclude-libs=ALL",
      "--strip-debug",  "-o",      path.str(),    object.str()};
  size_t firstTemporary = arguments.size();
  llvm::scope_exit removeTemporaries([&] {
    for (const std::string &file : llvm::drop_begin(arguments, firstTemporary))
      (void)llvm::sys::fs::remove(file);
  });
  llvm::Triple triple(target.triple);
  SmallVector<StringRef> libraries = systemLibraries(triple);
  if (needsShim && carriesShimFor(triple)) {
    arguments.push_back((object + ".a").str());
    if (failed(writeFile(loc, arguments.back(),
                         [](raw_ostream &os) { os << shimArchive(); })))
      return failure();
    if (!triple.isMusl())
      libraries.push_back("libdl.so.2");
  } else if (needsShim) {
    libraries.push_back("libonnxc-shim.so");
  }
  for (StringRef soname : libraries) {
    arguments.push_back((object + "." + soname).str());
    if (llvm::Error error = writeStub(target, soname, arguments.back()))
      return cannotWrite(loc, arguments.back(), toString(std::move(error)));
  }

  static std::mutex mutex; // lld keeps its state in globals.
  std::lock_guard lock(mutex);
  std::string messages;
  llvm::raw_string_ostream os(messages);
  lld::Result result = lld::lldMain(
      llvm::map_to_vector(arguments, [](auto &text) { return text.c_str(); }),
      os, os, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode)
    return report(loc, Problem::LinkFailed) << StringRef(messages).trim().str();
  return success();
}

} // namespace onnxc::emit
