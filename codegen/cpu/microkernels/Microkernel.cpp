//===- Microkernel.cpp - How registers are multiplied ---------------------===//

#include "codegen/cpu/microkernels/Microkernel.h"

using namespace mlir;

namespace onnxc::cpu {

Val loadWords(Buffer buffer, const Extent &offset, int64_t lanes) {
  Type word = buffer.base.code().getI32Type();
  return Buffer(buffer.advance(offset).base, word,
                std::max(buffer.alignmentAt(offset),
                         nn::byteWidth(buffer.element)))
      .load(0, lanes);
}

ArrayRef<StringRef> Microkernel::names() {
  static constexpr StringRef kNames[] = {
#define MICROKERNEL(name, factory) name,
#include "codegen/cpu/microkernels/Microkernels.def"
  };
  return kNames;
}

std::shared_ptr<Microkernel> Microkernel::create(StringRef wanted,
                                                 const Operands &operands,
                                                 const Target &target) {
#define MICROKERNEL(name, factory)                                             \
  if (wanted == (name))                                                        \
    return factory(operands, target);
#include "codegen/cpu/microkernels/Microkernels.def"
  return nullptr;
}

/// The model is a core that starts two FMAs and two loads a cycle, with four
/// cycles from one FMA to the next on the same sum.
double Microkernel::cyclesPerStep(double inputs, double weights) const {
  constexpr double kLatency = 4;
  double inputLoads = inputs * double(traits.rows);
  double bound =
      std::max({inputs * weights / 2, (inputLoads + weights) / 2, kLatency});
  // Loads cost a little even when hidden, and weights come from further away.
  double hidden = 0.03 * inputLoads + 0.12 * weights;
  // Many rows compete for the ways of a cache set, and for general registers.
  constexpr double kCheapRows = 6;
  double crowding = 0.1 * std::max(inputLoads - kCheapRows, 0.0);
  return (bound + hidden + crowding) * traits.cost;
}

} // namespace onnxc::cpu
