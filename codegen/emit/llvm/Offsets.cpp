//===- Offsets.cpp - Takes the constant part out of an address ------------===//
//
// A GPU's instructions add a constant to their address for free, so the
// accesses of an unrolled tile can share a register. LLVM would bury such
// constants in the arithmetic, unless they are set apart before it begins.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/llvm/Translate.h"

#include "llvm/IR/PatternMatch.h"

using namespace llvm::PatternMatch;

namespace onnxc::emit {

/// Bounds the work on sums that share their terms.
constexpr int kDeepest = 8;

static Displaced split(Translator &t, llvm::Value *value, int depth) {
  llvm::Value *a = nullptr, *b = nullptr;
  llvm::ConstantInt *number = nullptr;
  if (value->getType()->isVectorTy() || depth > kDeepest)
    return {value, 0};
  if (match(value, m_ConstantInt(number)))
    return {t.getInt32(0), number->getSExtValue()};
  if (match(value, m_NSWAdd(m_Value(a), m_Value(b)))) {
    Displaced x = split(t, a, depth + 1), y = split(t, b, depth + 1);
    if (x.offset || y.offset)
      return {t.CreateNSWAdd(x.base, y.base), x.offset + y.offset};
  } else if (match(value, m_NSWMul(m_Value(a), m_ConstantInt(number)))) {
    if (Displaced x = split(t, a, depth + 1); x.offset)
      return {t.CreateNSWMul(x.base, number),
              x.offset * number->getSExtValue()};
  } else if (auto *step = llvm::dyn_cast<llvm::GetElementPtrInst>(value)) {
    llvm::Type *element = step->getSourceElementType();
    Displaced x = split(t, step->getOperand(0), depth + 1),
              y = split(t, step->getOperand(1), depth + 1);
    int64_t bytes = t.output.getDataLayout().getTypeAllocSize(element);
    if (x.offset || y.offset)
      return {t.CreateGEP(element, x.base, y.base),
              x.offset + y.offset * bytes};
  }
  return {value, 0};
}

Displaced Translator::splitOffset(llvm::Value *address) {
  // The signed field of a machine instruction.
  constexpr unsigned kOffsetBits = 24;
  Displaced parts = split(*this, address, 0);
  return llvm::isInt<kOffsetBits>(parts.offset) ? parts : Displaced{address, 0};
}

} // namespace onnxc::emit
