//===- Levels.cpp - The CPUs that one build chooses among -----------------===//

#include "codegen/target/Levels.h"

#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

using namespace mlir;
using llvm::Triple;

namespace onnxc {
namespace {

/// Orders CPUs by what matters to kernels, and then by their other features.
auto meritOf(const Target &level) {
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      level.backEnd().createMCSubtargetInfo(Triple(level.triple), level.cpu,
                                            level.features));
  return std::tuple(level.vectorBytes, level.has("avx2"), level.hasFma,
                    level.has("sse4.2"), level.has("i8mm"),
                    level.has("dotprod"), info->getFeatureBits().count(),
                    level.cpu);
}

FailureOr<Target> rankCpus(Location loc, const TargetOptions &options,
                           ArrayRef<StringRef> cpus) {
  SmallVector<Target> levels;
  auto cpuOf = [](const Target &level) { return level.cpu; };
  for (StringRef cpu : cpus) {
    FailureOr<Target> level =
        Target::get(loc, {options.triple, cpu.str(), options.features, ""});
    if (failed(level))
      return failure();
    if (!llvm::is_contained(llvm::map_range(levels, cpuOf), cpu))
      levels.push_back(*level);
  }
  llvm::sort(levels, [&](auto &a, auto &b) { return meritOf(a) > meritOf(b); });
  Target best = levels.front();
  best.fallbacks =
      llvm::join(llvm::map_range(llvm::drop_begin(levels), cpuOf), ",");
  return best;
}

FailureOr<Target> extendCpu(Location loc, const TargetOptions &options,
                            StringRef cpu, ArrayRef<StringRef> extensions) {
  TargetOptions extended = {options.triple, cpu.str(), options.features, ""};
  FailureOr<Target> best = Target::get(loc, extended);
  SmallVector<std::string> fallbacks;
  for (StringRef extension : extensions) {
    if (failed(best))
      return failure();
    if (!Triple(best->triple).isAArch64() ||
        (extension != "+dotprod" && extension != "+i8mm"))
      return report(loc, Problem::BadTarget)
             << "'" << options.cpu << "' must list CPUs, or else one AArch64 "
             << "CPU and then +dotprod, +i8mm or both";
    if (best->has(extension.drop_front()))
      continue;
    extended.features += "," + extension.str();
    best = Target::get(loc, extended);
    fallbacks.push_back("-" + extension.drop_front().str());
  }
  if (succeeded(best))
    best->fallbacks = llvm::join(llvm::reverse(fallbacks), ",");
  return best;
}

} // namespace

bool canChooseLevel(const Triple &triple) {
  return triple.isX86() ||
         (triple.isAArch64() && triple.isArch64Bit() &&
          (triple.isOSLinux() || triple.isOSWindows() || triple.isOSDarwin()));
}

StringRef defaultLevels(const Triple &triple) {
  if (!canChooseLevel(triple) || !triple.isArch64Bit())
    return "";
  if (triple.isX86())
    return "x86-64-v2,x86-64-v3,x86-64-v4";
  if (triple.isMacOSX())
    return "apple-m1,+i8mm";
  return triple.isOSDarwin() ? "apple-a7,+dotprod,+i8mm"
                             : "generic,+dotprod,+i8mm";
}

FailureOr<Target> getLevels(Location loc, const TargetOptions &options) {
  SmallVector<StringRef> names(llvm::split(options.cpu, ','));
  if (llvm::is_contained(names, "") || llvm::is_contained(names, "native"))
    return report(loc, Problem::BadTarget)
           << "each of the CPUs '" << options.cpu << "' must have a name";
  ArrayRef<StringRef> rest = ArrayRef(names).drop_front();
  FailureOr<Target> best =
      llvm::any_of(rest, [](StringRef name) { return name.starts_with("+"); })
          ? extendCpu(loc, options, names.front(), rest)
          : rankCpus(loc, options, names);
  if (succeeded(best) && !canChooseLevel(Triple(best->triple)))
    return report(loc, Problem::BadTarget)
           << "code for " << best->triple << " cannot choose among several "
           << "CPUs; x86 can, and AArch64 on Linux, Android, Windows, macOS "
           << "and iOS";
  return best;
}

} // namespace onnxc
