//===- ArmCheck.cpp - Asks the system what an AArch64 CPU can run ---------===//
//
// Unlike x86's cpuid, the registers that list features are privileged. So each
// system has a function of its own, which answers for all of a phone's cores.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/host/Lowering.h"
#include "codegen/target/Levels.h"

using namespace mlir;
using onnxc::kernel::equal;

namespace onnxc::emit {
namespace {

/// The keys of Linux's two words of features, for getauxval.
enum Word : uint8_t { Hwcap = 16, Hwcap2 = 26 };

/// A feature by LLVM's name, and what each system calls it.
struct Feature {
  llvm::StringLiteral name;
  Word word;
  int bit;
  /// Follows "hw.optional.arm.FEAT_".
  llvm::StringLiteral apple;
  /// A PF_ARM_ constant, or 0 if there is none.
  int windows;
};

// clang-format off
/// Those that our kernels ask for, or that LLVM may use without being asked.
constexpr Feature kFeatures[] = {
    {"lse", Hwcap, 8, "LSE", 34},       {"fullfp16", Hwcap, 10, "FP16", 0},
    {"rdm", Hwcap, 12, "RDM", 0},       {"complxnum", Hwcap, 14, "FCMA", 0},
    {"rcpc", Hwcap, 15, "LRCPC", 45},   {"sha3", Hwcap, 17, "SHA3", 64},
    {"dotprod", Hwcap, 20, "DotProd", 43},
    {"sve", Hwcap, 22, "SVE", 46},      {"fp16fml", Hwcap, 23, "FHM", 0},
    {"sve2", Hwcap2, 1, "SVE2", 47},    {"i8mm", Hwcap2, 13, "I8MM", 66},
    {"bf16", Hwcap2, 14, "BF16", 68},   {"cssc", Hwcap2, 34, "CSSC", 0},
    {"mops", Hwcap2, 43, "MOPS", 0}};
// clang-format on

Val askLinux(HostCode &code, const Feature &feature) {
  Signature getauxval = {"size_t", "getauxval", {{"size_t", "key"}}};
  Val word = code.call(code.function(getauxval, nullptr), {+feature.word});
  return ~equal(word & (int64_t{1} << feature.bit), 0);
}

Val askWindows(HostCode &code, const Feature &feature) {
  Signature isPresent = {
      "int32_t", "IsProcessorFeaturePresent", {{"int32_t", "feature"}}};
  return ~equal(code.call(code.function(isPresent, nullptr), {feature.windows}),
                0);
}

/// A system that does not know the name leaves the answer at 0.
Val askApple(HostCode &code, const Feature &feature) {
  Signature sysctl = {"int32_t",
                      "sysctlbyname",
                      {{"const char *", "name"},
                       {"void *", "answer"},
                       {"size_t *", "bytes"},
                       {"void *", "replacement"},
                       {"size_t", "replacement_bytes"}}};
  Attribute key = code.getStringAttr("hw.optional.arm.FEAT_" + feature.apple);
  Val name = code.address(
      code.global(("key_of_" + feature.name).str(), "char *const", key));
  kernel::Buffer answer = code.stack(1, code.getI32Type()),
                 bytes = code.stack(1, code.getIndexType());
  answer.store(0, 0);
  bytes.store(0, int64_t{sizeof(int32_t)});
  code.call(
      code.function(sysctl, nullptr),
      {code.pointers(name).load(0), answer.base, bytes.base, code.null(), 0});
  return ~equal(answer.load(0), 0);
}

/// Those of `level` that the system can be asked about, and may lack.
SmallVector<const Feature *> optionalFeatures(HostCode &code,
                                              const Target &level) {
  llvm::Triple triple(level.triple);
  if (!triple.isAArch64() || !canChooseLevel(triple))
    return {};
  Target baseline = *Target::get(code.getLoc(), {level.triple, "", "", ""});
  SmallVector<const Feature *> features;
  for (const Feature &feature : kFeatures)
    if (level.has(feature.name) && !baseline.has(feature.name) &&
        (feature.windows || !triple.isOSWindows()))
      features.push_back(&feature);
  return features;
}

} // namespace

bool hasOptionalArmFeatures(HostCode &code, const Target &level) {
  return !optionalFeatures(code, level).empty();
}

Vals canRunOnArm(HostCode &code, ArrayRef<Target> levels) {
  llvm::Triple triple(levels.front().triple);
  auto *ask = triple.isOSWindows()  ? askWindows
              : triple.isOSDarwin() ? askApple
                                    : askLinux;
  DenseMap<const Feature *, Val> answers;
  return llvm::map_to_vector<4>(levels, [&](const Target &level) {
    Val canRun = code.get(1, code.getI1Type());
    for (const Feature *feature : optionalFeatures(code, level)) {
      if (!answers.contains(feature))
        answers[feature] = ask(code, *feature);
      canRun = canRun & answers[feature];
    }
    return canRun;
  });
}

} // namespace onnxc::emit
