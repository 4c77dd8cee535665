//===- Target.cpp - From names to a description of the machine ------------===//

#include "codegen/target/Target.h"

#include "codegen/target/Levels.h"
#include "codegen/target/Microcontroller.h"
#include "support/Diagnostics.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <map>
#include <mutex>

using namespace mlir;
using llvm::Triple;

// Naming the back ends one by one keeps the others out of a static link.
#define FOR_EACH_BACK_END(F) F(X86) F(AArch64) F(ARM) F(RISCV) F(WebAssembly)
#define DECLARE(Name)                                                          \
  extern "C" void LLVMInitialize##Name##TargetInfo(),                          \
      LLVMInitialize##Name##Target(), LLVMInitialize##Name##TargetMC(),        \
      LLVMInitialize##Name##AsmPrinter();
FOR_EACH_BACK_END(DECLARE)
// NOLINTNEXTLINE(readability-identifier-naming): the name is LLVM's.
extern "C" void LLVMInitializeX86AsmParser();

namespace onnxc {
namespace {

constexpr llvm::StringLiteral kAttribute = "onnxc.target",
                              kLevelsAttribute = "onnxc.levels";

/// Null for an architecture that onnxc does not serve.
const llvm::Target *findBackEnd(const Triple &triple) {
  static std::once_flag once;
  std::call_once(once, [] {
#define INITIALIZE(Name)                                                       \
  LLVMInitialize##Name##TargetInfo(), LLVMInitialize##Name##Target(),          \
      LLVMInitialize##Name##TargetMC(), LLVMInitialize##Name##AsmPrinter();
    FOR_EACH_BACK_END(INITIALIZE)
    LLVMInitializeX86AsmParser(); // The CPU check is inline assembly.
  });
  std::string error;
  return llvm::TargetRegistry::lookupTarget(triple, error);
}

/// Cached, as passes ask about features op by op.
const llvm::MCSubtargetInfo &subtarget(const Target &target, StringRef cpu,
                                       StringRef features) {
  static std::mutex mutex;
  static llvm::StringMap<std::unique_ptr<llvm::MCSubtargetInfo>> known;
  std::lock_guard lock(mutex);
  auto &info = known[(target.triple + " " + cpu + " " + features).str()];
  if (!info)
    info.reset(target.backEnd().createMCSubtargetInfo(Triple(target.triple),
                                                      cpu, features));
  return *info;
}

const llvm::SubtargetFeatureKV *findFeature(const llvm::MCSubtargetInfo &info,
                                            StringRef name) {
  ArrayRef<llvm::SubtargetFeatureKV> all = info.getAllProcessorFeatures();
  const auto *found = llvm::lower_bound(all, name);
  return found != all.end() && found->Key == name ? found : nullptr;
}

/// What a toolchain for the triple assumes.
std::pair<StringRef, StringRef> baseline(const Triple &triple) {
  if (triple.isX86())
    return {triple.isArch64Bit() ? "x86-64" : "pentium4", ""};
  if (triple.isRISCV64())
    return {"generic-rv64", "+m,+a,+f,+d,+c"};
  if (triple.isRISCV32())
    return {"generic-rv32", "+m,+a,+c"};
  if (triple.isWasm())
    return {"generic", "+simd128"};
  if (triple.isAArch64() && triple.isOSDarwin())
    return {triple.isMacOSX() ? "apple-m1" : "apple-a7", ""};
  if (triple.isArmMClass() && triple.isTargetEHABICompatible() &&
      triple.getEnvironment() == Triple::EABIHF)
    return {"generic", "+vfp4d16sp"};
  return {"generic", ""};
}

/// A virtual machine may hide features that its CPU's name implies.
std::string hostFeatures() {
  std::map<std::string, bool> sorted;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    sorted[feature.first().str()] = feature.second;
  SmallVector<std::string> list;
  // Turning a feature off also turns off those that imply it.
  for (bool wanted : {true, false})
    for (const auto &[name, present] : sorted)
      if (present == wanted)
        list.push_back((present ? "+" : "-") + name);
  return llvm::join(list, ",");
}

LogicalResult checkCpu(Location loc, const Target &target, StringRef cpu) {
  const llvm::MCSubtargetInfo &info = subtarget(target, "", "");
  if (info.isCPUStringValid(cpu))
    return success();
  auto closest = llvm::min_element(
      info.getAllProcessorDescriptions(), [&](const auto &a, const auto &b) {
        return cpu.edit_distance(a.Key) < cpu.edit_distance(b.Key);
      });
  return report(loc, Problem::BadTarget)
         << "'" << cpu << "' is not a CPU of " << target.triple
         << "; the closest name is '" << closest->Key << "'";
}

LogicalResult addFeatures(Location loc, Target &target, StringRef features) {
  for (StringRef feature : llvm::split(features, ',')) {
    feature = feature.trim();
    if (feature.empty())
      continue;
    bool off = feature.consume_front("-");
    if (!off)
      feature.consume_front("+");
    if (!findFeature(subtarget(target, "", ""), feature))
      return report(loc, Problem::BadTarget)
             << "'" << feature << "' is not a feature of " << target.triple;
    target.features += target.features.empty() ? "" : ",";
    target.features += (off ? "-" : "+") + feature.str();
  }
  return success();
}

void describeRegisters(Target &target) {
  Triple triple(target.triple);
  auto set = [&](int64_t bytes, int64_t count, bool hasFma) {
    target.vectorBytes = bytes;
    target.vectorRegisters = count;
    target.hasFma = hasFma;
  };
  if (triple.isX86()) {
    bool wide = target.has("avx512f");
    set(wide ? 64 : (target.has("avx") ? 32 : 16),
        triple.isArch32Bit() ? 8 : (wide ? 32 : 16), target.has("fma"));
  } else if (triple.isAArch64()) {
    set(target.has("neon") ? 16 : 4, 32, true);
  } else if (triple.isWasm()) {
    // Of x86's 16, V8 reserves some, and keeps a step's inputs in others.
    set(target.has("simd128") ? 16 : 4, 12, false);
  } else if (triple.isRISCV()) {
    set(target.has("v") ? 16 : 4, target.has("f") ? 32 : 16, target.has("f"));
  } else if (target.has("neon") || target.has("mve.fp")) {
    set(16, target.has("neon") ? 16 : 8, target.has("vfp4d16sp"));
  } else {
    set(4, target.has("vfp2sp") ? 32 : 8, target.has("vfp4d16sp"));
  }
}

void describeDots(Target &target) {
  Triple triple(target.triple);
  bool wide = target.has("avx512f");
  bool hasBytes = wide ? target.has("avx512vnni") && target.has("avx512vl")
                       : target.has("avxvnni") ||
                             (triple.isAArch64() && target.has("dotprod"));
  bool hasPairs = triple.isX86() || target.has("simd128");
  target.integersPerDot = hasBytes ? 4 : hasPairs ? 2 : 1;
  target.halvesPerDot =
      target.has("avx512bf16") && target.has("avx512vl") ? 2 : 1;
}

void describeCaches(Target &target, StringRef cpu) {
  if (Microcontroller::of(target)) {
    target.l1Bytes = target.l2Bytes = 0;
    return;
  }
  struct Caches {
    llvm::StringLiteral cpuPrefix;
    int64_t l1KiB, l2KiB;
  };
  static constexpr Caches kCaches[] = {
      {"znver5", 48, 1024},         {"znver4", 32, 1024},
      {"x86-64-v4", 32, 1024},      {"skylake-avx512", 32, 1024},
      {"cascadelake", 32, 1024},    {"cooperlake", 32, 1024},
      {"icelake-server", 48, 1280}, {"icelake", 48, 512},
      {"tigerlake", 48, 1280},      {"alderlake", 48, 1280},
      {"raptorlake", 48, 2048},     {"meteorlake", 48, 2048},
      {"sapphirerapids", 48, 2048}, {"emeraldrapids", 48, 2048},
      {"graniterapids", 48, 2048},  {"haswell", 32, 256},
      {"broadwell", 32, 256},       {"skylake", 32, 256},
      {"neoverse", 64, 1024},       {"apple", 128, 2048}};
  for (const Caches &caches : kCaches) {
    if (cpu.starts_with(caches.cpuPrefix)) {
      target.l1Bytes = caches.l1KiB << 10;
      target.l2Bytes = caches.l2KiB << 10;
      return;
    }
  }
}

LogicalResult chooseCpu(Location loc, Target &target,
                        const TargetOptions &options) {
  Triple triple(target.triple);
  bool native =
      options.cpu.empty() ? options.triple.empty() : options.cpu == "native";
  if (native) {
    if (triple.getArch() != Triple(llvm::sys::getProcessTriple()).getArch())
      return report(loc, Problem::BadTarget)
             << "this machine's CPU cannot run " << target.triple;
    target.cpu = llvm::sys::getHostCPUName();
    if (target.cpu == "generic")
      target.cpu = baseline(triple).first;
    target.features = hostFeatures();
  } else if (options.cpu.empty()) {
    std::tie(target.cpu, target.features) = baseline(triple);
  } else {
    target.cpu = options.cpu;
    if (triple.isWasm() || StringRef(target.cpu).starts_with("generic"))
      target.features = baseline(triple).second;
  }
  if (failed(checkCpu(loc, target, target.cpu)) ||
      failed(addFeatures(loc, target, options.features)))
    return failure();
  if (triple.isX86() && triple.isArch64Bit() && !target.has("64bit"))
    return report(loc, Problem::BadTarget)
           << "'" << target.cpu << "' cannot run 64-bit code";
  if (triple.isX86() && !target.has("sse2"))
    return report(loc, Problem::BadTarget) << "x86 code needs at least SSE2";
  if (triple.isRISCV() && target.has("64bit") != triple.isArch64Bit())
    return report(loc, Problem::BadTarget)
           << "'" << target.cpu << "' has another word size than "
           << target.triple;
  return success();
}

/// Calls `visit(name, field)` for each field of `target`.
template <typename T, typename Visitor>
void forEachField(T &target, Visitor visit) {
  visit("triple", target.triple);
  visit("cpu", target.cpu);
  visit("features", target.features);
  visit("pointer_bytes", target.pointerBytes);
  visit("vector_bytes", target.vectorBytes);
  visit("vector_registers", target.vectorRegisters);
  visit("fma", target.hasFma);
  visit("integers_per_dot", target.integersPerDot);
  visit("halves_per_dot", target.halvesPerDot);
  visit("l1_bytes", target.l1Bytes);
  visit("l2_bytes", target.l2Bytes);
  visit("fallbacks", target.fallbacks);
}

Target fromAttribute(DictionaryAttr fields) {
  Target target;
  forEachField(target, [&]<typename T>(StringRef name, T &field) {
    if constexpr (std::is_same_v<T, std::string>) {
      if (auto text = fields.getAs<StringAttr>(name))
        field = text.str();
    } else if (auto number = fields.getAs<IntegerAttr>(name)) {
      field = number.getValue().getZExtValue();
    }
  });
  return target;
}

Attribute toAttribute(const Target &target, MLIRContext *context) {
  Builder builder(context);
  NamedAttrList fields;
  forEachField(target, [&]<typename T>(StringRef name, const T &field) {
    if constexpr (std::is_same_v<T, std::string>)
      fields.set(name, builder.getStringAttr(field));
    else
      fields.set(name, builder.getI64IntegerAttr(field));
  });
  return builder.getDictionaryAttr(fields);
}

} // namespace

FailureOr<Target> Target::get(Location loc, const TargetOptions &options) {
  if (StringRef(options.cpu).contains(','))
    return getLevels(loc, options);
  Triple triple(Triple::normalize(
      options.triple.empty() ? llvm::sys::getProcessTriple() : options.triple));
  if (!findBackEnd(triple) || !triple.isLittleEndian() || triple.isX32())
    return report(loc, Problem::BadTarget)
           << "'" << options.triple << "' is not a little-endian x86, "
           << "AArch64, Arm, RISC-V or WebAssembly triple";
  Target target;
  target.triple = triple.str();
  target.pointerBytes = triple.getArchPointerBitWidth() / 8;
  if (failed(chooseCpu(loc, target, options)))
    return failure();
  describeRegisters(target);
  describeDots(target);
  describeCaches(target,
                 options.tileFor.empty() ? target.cpu : options.tileFor);
  if (!options.tileFor.empty()) {
    FailureOr<Target> model =
        get(loc, {target.triple, options.tileFor, "", ""});
    if (failed(model))
      return failure();
    target.vectorBytes = model->vectorBytes;
    target.vectorRegisters = model->vectorRegisters;
    target.integersPerDot = model->integersPerDot;
    target.halvesPerDot = model->halvesPerDot;
  }
  return target;
}

Target Target::of(Operation *op) {
  while (op && !op->hasAttrOfType<DictionaryAttr>(kAttribute))
    op = op->getParentOp();
  return op ? fromAttribute(op->getAttrOfType<DictionaryAttr>(kAttribute))
            : Target();
}

void Target::attachTo(Operation *op) const {
  op->setAttr(kAttribute, toAttribute(*this, op->getContext()));
}

bool Target::isAttachedTo(Operation *op) { return op->hasAttr(kAttribute); }

SmallVector<Target, 1> Target::levels() const {
  SmallVector<Target, 1> all = {*this};
  all.front().fallbacks.clear();
  for (StringRef name : llvm::split(fallbacks, ',')) {
    if (name.empty())
      continue;
    Target level;
    std::tie(level.triple, level.cpu, level.features, level.pointerBytes) =
        std::tie(triple, name, features, pointerBytes);
    if (name.starts_with("-")) {
      level.cpu = cpu;
      level.features = all.back().features + "," + name.str();
    }
    describeRegisters(level);
    describeDots(level);
    describeCaches(level, level.cpu);
    all.push_back(level);
  }
  return all;
}

SmallVector<Target, 1> levelsOf(ModuleOp module) {
  if (auto levels = module->getAttrOfType<ArrayAttr>(kLevelsAttribute))
    return llvm::map_to_vector<1>(levels.getAsRange<DictionaryAttr>(),
                                  fromAttribute);
  return Target::of(module).levels();
}

void setLevels(ModuleOp module, ArrayRef<Target> levels) {
  MLIRContext *context = module.getContext();
  auto attributes = llvm::map_to_vector(
      levels, [&](const Target &level) { return toAttribute(level, context); });
  module->setAttr(kLevelsAttribute, ArrayAttr::get(context, attributes));
}

bool Target::has(StringRef name) const {
  const llvm::MCSubtargetInfo &info = subtarget(*this, cpu, features);
  const llvm::SubtargetFeatureKV *feature = findFeature(info, name);
  return feature && info.hasFeature(feature->Value);
}

bool Target::isX86() const { return Triple(triple).isX86(); }

bool Target::isBareMetal() const {
  return Triple(triple).getOS() == Triple::UnknownOS;
}

const llvm::Target &Target::backEnd() const {
  const llvm::Target *found = findBackEnd(Triple(triple));
  assert(found && "Target::get checks the triple");
  return *found;
}

} // namespace onnxc
