//===- Dots.cpp - Instructions for kernel.dot, and its expansion ----------===//

#include "codegen/emit/math/Dots.h"

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::emit {

static int64_t lanesOf(DotOp op) {
  auto vector = dyn_cast<VectorType>(op.getType());
  return vector ? vector.getNumElements() : 1;
}

static bool hasX86Register(const Target &target, int64_t lanes) {
  return target.isX86() && (lanes == 4 || (lanes == 8 && target.has("avx2")) ||
                            (lanes == 16 && target.has("avx512bw")));
}

DotInstruction instructionFor(DotOp op, const Target &target) {
  using enum DotInstruction;
  Type left = op.getLeft();
  int64_t lanes = lanesOf(op);
  if (op.getPairwise())
    return hasX86Register(target, lanes) && target.has("ssse3")
               ? X86PairwiseBytes
               : None;
  if (!hasX86Register(target, lanes)) {
    if (lanes == 4 && left.isSignlessInteger(8) && target.pointerBytes == 8 &&
        target.has("dotprod"))
      return ArmBytes;
    return lanes == 4 && left.isInteger(16) && target.has("simd128") ? WasmPairs
                                                                     : None;
  }
  auto hasAvx512 = [&](StringRef name) {
    return target.has(name) && target.has("avx512vl");
  };
  if (left.isBF16())
    return hasAvx512("avx512bf16") ? X86Halves : None;
  if (!left.isUnsignedInteger(8))
    return left.isInteger(16) ? X86Pairs : None;
  if (hasAvx512("avx512vnni") || (lanes < 16 && target.has("avxvnni")))
    return X86Bytes;
  return op.getBounded() && target.has("ssse3") ? X86BoundedBytes : None;
}

/// Element `i` of each word, as i32 or f32.
static Val elementOf(Val words, Type element, int64_t i) {
  int64_t bits = element.getIntOrFloatBitWidth();
  if (element.isBF16())
    return (i == 0 ? words << 16 : words & -0x10000)
        .bitcast(words.code().getF32Type());
  if (element.isUnsignedInteger())
    return (words >> (i * bits)) & ((1 << bits) - 1);
  return (words << (32 - (i + 1) * bits)) >> (32 - bits);
}

static Val expandDot(Code &code, DotOp op, const Target &target) {
  Val a = code.wrap(op.getA()), b = code.wrap(op.getB()),
      sums = code.wrap(op.getSums());
  if (op.getPairwise()) {
    auto product = [&](int64_t i) {
      return elementOf(a, op.getLeft(), i) * elementOf(b, op.getRight(), i);
    };
    return ((sums + product(0) + product(1)) & 0xffff) |
           (((sums >> 16) + product(2) + product(3)) << 16);
  }
  if (op.getLeft().isUnsignedInteger(8) &&
      hasX86Register(target, lanesOf(op)) && target.has("ssse3")) {
    // One product alone always fits 16 bits.
    for (int32_t alternateBytes : {0x00ff00ff, ~0x00ff00ff})
      sums =
          code.make<DotOp>(sums.type(), (a & alternateBytes).value(), b.value(),
                           sums.value(), op.getLeft(), op.getRight(),
                           /*bounded=*/true);
    return sums;
  }
  for (int64_t i = 0; i < 32 / op.getLeft().getIntOrFloatBitWidth(); ++i)
    sums = fma(elementOf(a, op.getLeft(), i), elementOf(b, op.getRight(), i),
               sums);
  return sums;
}

/// Leaves the op without its fallback if `keep`, and else the fallback alone.
static void resolve(IntrinsicOp op, bool keep) {
  Block &fallback = op.getFallback().front();
  if (keep)
    return fallback.erase();
  Operation *yield = fallback.getTerminator();
  op->replaceAllUsesWith(yield->getOperands());
  yield->erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         fallback.getOperations());
  op.erase();
}

/// See c/Intrinsics.cpp. Without vectors, C would hold Helium's lane by lane.
static bool hasNameInC(IntrinsicOp op, const Target &target) {
  return op.getFeature() == "dsp" ||
         (op.getFeature() == "mve" && target.vectorBytes == 16);
}

void expandDots(func::FuncOp function, bool isSource) {
  Target target = Target::of(function);
  function.walk([&](IntrinsicOp op) {
    if (!op.getFallback().empty())
      resolve(op, /*keep=*/target.has(op.getFeature()) &&
                      (!isSource || hasNameInC(op, target)));
  });
  Code code(function.getLoc(), function.getContext());
  function.walk([&](DotOp op) {
    if (instructionFor(op, target) != DotInstruction::None &&
        (!isSource || target.isX86()))
      return;
    code.setInsertionPoint(op);
    op.replaceAllUsesWith(expandDot(code, op, target).value());
    op.erase();
  });
}

} // namespace onnxc::emit
