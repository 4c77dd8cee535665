//===- Gpu.cpp - What code generation knows of a GPU ----------------------===//

#include "codegen/target/Gpu.h"

#include "dialects/nn/Interface.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc {

// clang-format off
constexpr Gpu kGpus[] = {
    {"sm_60",  60,  56,  48 << 10,    0, 20}, // P100
    {"sm_61",  61,  28,  48 << 10,    0, 20}, // GTX 1080 Ti
    {"sm_70",  70,  80,  96 << 10,    0, 24}, // V100
    {"sm_72",  72,   8,  96 << 10,    0, 24}, // Xavier
    {"sm_75",  75,  40,  64 << 10,  512, 24}, // T4
    {"sm_80",  80, 108, 163 << 10, 1024, 36}, // A100
    {"sm_86",  86,  72,  99 << 10,  512, 24}, // A10
    {"sm_87",  87,  16, 163 << 10, 1024, 24}, // Orin
    {"sm_89",  89,  58,  99 << 10,  512, 32}, // L4
    {"sm_90",  90, 132, 227 << 10, 2048, 40}, // H100
    {"sm_90a", 90, 132, 227 << 10, 2048, 40}};
// clang-format on

static std::optional<Gpu> named(StringRef name) {
  for (const Gpu &gpu : kGpus)
    if (gpu.name == name)
      return gpu;
  return std::nullopt;
}

FailureOr<Gpu> Gpu::get(Location loc, StringRef name) {
  if (std::optional<Gpu> gpu = named(name))
    return *gpu;
  auto nameOf = [](const Gpu &gpu) { return StringRef(gpu.name); };
  return report(loc, Problem::BadTarget)
         << "the GPU '" << name << "' is not one of "
         << llvm::join(llvm::map_range(kGpus, nameOf), ", ")
         << "; later cards run the code for sm_90";
}

std::optional<Gpu> Gpu::bestFor(int64_t capability) {
  // These have only as much shared memory as sm_89.
  if (capability >= 120)
    return named("sm_89");
  for (const Gpu &gpu : llvm::reverse(kGpus))
    if (gpu.capability == capability ||
        (gpu.capability < capability && !gpu.hasGroupMma()))
      return gpu;
  return std::nullopt;
}

std::optional<Gpu> Gpu::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto name = op->getAttrOfType<StringAttr>(nn::kGpuAttr))
      return named(name);
  return std::nullopt;
}

void Gpu::attachTo(Operation *op) const {
  op->setAttr(nn::kGpuAttr, StringAttr::get(op->getContext(), name));
}

} // namespace onnxc
