//===- CpuCheck.cpp - Picks a level, and asks an x86 CPU for it -----------===//

#include "codegen/emit/host/Lowering.h"
#include "codegen/target/Target.h"

#include "llvm/TargetParser/Triple.h"

#include <array>

using namespace mlir;
using onnxc::kernel::equal;

namespace onnxc::emit {
namespace {

/// The words in which a CPU and its system report features.
enum Word { Ecx1, Ebx7, Ecx7, Edx7, Eax71, Edx71, EcxExtended, Xcr, WordCount };

struct Feature {
  llvm::StringLiteral name;
  Word word;
  uint32_t bits;
};

// clang-format off
/// Those that LLVM may use without being asked for by an intrinsic.
constexpr Feature kFeatures[] = {
    {"sse3", Ecx1, 1 << 0},               {"ssse3", Ecx1, 1 << 9},
    {"fma", Ecx1, 1 << 12},               {"sse4.1", Ecx1, 1 << 19},
    {"sse4.2", Ecx1, 1 << 20},            {"movbe", Ecx1, 1 << 22},
    {"popcnt", Ecx1, 1 << 23},            {"avx", Ecx1, 1 << 28},
    {"f16c", Ecx1, 1 << 29},              {"bmi", Ebx7, 1 << 3},
    {"avx2", Ebx7, 1 << 5},               {"bmi2", Ebx7, 1 << 8},
    {"avx512f", Ebx7, 1 << 16},           {"avx512dq", Ebx7, 1 << 17},
    {"avx512ifma", Ebx7, 1 << 21},        {"avx512cd", Ebx7, 1 << 28},
    {"avx512bw", Ebx7, 1 << 30},          {"avx512vl", Ebx7, 1U << 31},
    {"avx512vbmi", Ecx7, 1 << 1},         {"avx512vbmi2", Ecx7, 1 << 6},
    {"gfni", Ecx7, 1 << 8},
    {"avx512vnni", Ecx7, 1 << 11},        {"avx512bitalg", Ecx7, 1 << 12},
    {"avx512vpopcntdq", Ecx7, 1 << 14},   {"avx512fp16", Edx7, 1 << 23},
    {"avxvnni", Eax71, 1 << 4},           {"avx512bf16", Eax71, 1 << 5},
    {"avxifma", Eax71, 1 << 23},          {"avxvnniint8", Edx71, 1 << 4},
    {"avxneconvert", Edx71, 1 << 5},      {"avxvnniint16", Edx71, 1 << 10},
    {"egpr", Edx71, 1 << 21},             {"lzcnt", EcxExtended, 1 << 5},
    {"sse4a", EcxExtended, 1 << 6},       {"xop", EcxExtended, 1 << 11},
    {"fma4", EcxExtended, 1 << 16},       {"tbm", EcxExtended, 1 << 21},
    {"avx", Xcr, 0x06},                   {"avx512f", Xcr, 0xe6},
    {"egpr", Xcr, 1 << 19}};
// clang-format on

constexpr uint32_t kAvx512State = 0xe0;

using Needs = std::array<uint32_t, WordCount>;

Needs needsOf(const Target &target) {
  Needs needs = {};
  if (target.isX86())
    for (const Feature &feature : kFeatures)
      if (target.has(feature.name))
        needs[feature.word] |= feature.bits;
  // macOS saves AVX-512's registers only from a thread's first use of them on.
  if (llvm::Triple(target.triple).isOSDarwin())
    needs[Xcr] &= ~kAvx512State;
  return needs;
}

/// Reads every word; one that the CPU lacks is zero.
Vals readWords(HostCode &code) {
  Type i32 = code.getI32Type();
  auto number = [&](int32_t value) { return code.get(value, i32); };
  auto cpuid = [&](int32_t leaf, int32_t subleaf) {
    auto op = host::CpuidOp::create(code, number(leaf).value(),
                                    number(subleaf).value());
    return llvm::map_to_vector<4>(op.getResults(),
                                  [&](Value word) { return code.wrap(word); });
  };
  enum { Eax, Ebx, Ecx, Edx };
  Vals leaf7 = cpuid(7, 0), leaf71 = cpuid(7, 1);
  Val has7 = cpuid(0, 0)[Eax] >= 7, has71 = has7 & (leaf7[Eax] >= 1);
  Val ecx1 = cpuid(1, 0)[Ecx];
  constexpr int32_t kHasXcr = 1 << 27;
  Val xcr = code.choose(
      equal(ecx1 & kHasXcr, 0), [&]() -> Vals { return {number(0)}; },
      [&]() -> Vals { return {code.make<host::XcrOp>()}; })[0];
  return {ecx1,
          kernel::select(has7, leaf7[Ebx], 0),
          kernel::select(has7, leaf7[Ecx], 0),
          kernel::select(has7, leaf7[Edx], 0),
          kernel::select(has71, leaf71[Eax], 0),
          kernel::select(has71, leaf71[Edx], 0),
          cpuid(INT32_MIN + 1, 0)[Ecx],
          xcr};
}

Val meets(HostCode &code, ValsRef words, const Needs &needs) {
  Val result = code.get(1, code.getI1Type());
  for (auto [word, bits] : llvm::zip_equal(words, needs))
    if (auto mask = static_cast<int32_t>(bits))
      result = result & equal(word & mask, mask);
  return result;
}

Vals canRunOnX86(HostCode &code, ArrayRef<Target> levels) {
  Vals words = readWords(code);
  return llvm::map_to_vector<4>(levels, [&](const Target &level) {
    return meets(code, words, needsOf(level));
  });
}

} // namespace

Val chooseLevel(HostCode &code, ArrayRef<Target> levels) {
  Type i32 = code.getI32Type();
  const Target &best = levels.front();
  if (needsOf(best) == Needs{} && !hasOptionalArmFeatures(code, best))
    return code.get(0, i32);
  // host.once keeps any answer but 0, so the probe counts from 1.
  func::FuncOp probe = code.helper({"int32_t", "probe_cpu", {}}, [&](ValsRef) {
    Vals canRun = (best.isX86() ? canRunOnX86 : canRunOnArm)(code, levels);
    for (auto [i, answer] : llvm::enumerate(canRun))
      code.returnIf(answer, i + 1);
    return code.get(-1, i32);
  });
  return code.make<host::OnceOp>(probe.getName()) - 1;
}

} // namespace onnxc::emit
