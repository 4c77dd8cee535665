//===- Microcontroller.cpp - Small cores with flash and SRAM --------------===//

#include "codegen/target/Microcontroller.h"

#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc {

std::optional<Microcontroller> Microcontroller::of(const Target &target) {
  llvm::Triple triple(target.triple);
  if (!target.isBareMetal())
    return std::nullopt;
  if ((triple.isARM() || triple.isThumb()) && target.has("mclass"))
    return Microcontroller{.registers = target.has("thumb2") ? 14 : 8,
                           .hasFpu = target.has("vfp2sp"),
                           .allowsUnaligned = !target.has("strict-align")};
  if (triple.isRISCV32() && !target.has("v"))
    return Microcontroller{.registers = target.has("e") ? 12 : 28,
                           .hasFpu = target.has("f") || target.has("zfinx"),
                           .allowsUnaligned = false};
  return std::nullopt;
}

void limitToPlainC(Target &target) {
  if (Microcontroller::of(target) && target.has("dsp"))
    target.features += target.features.empty() ? "-dsp" : ",-dsp";
}

bool wantsSmallKernels(Operation *op) {
  return op->getParentOfType<ModuleOp>()->hasAttr(kSmallKernelsAttr);
}

} // namespace onnxc
