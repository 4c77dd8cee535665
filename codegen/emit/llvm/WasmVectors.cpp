//===- WasmVectors.cpp - Picks some of WebAssembly's instructions ---------===//

#include "codegen/emit/llvm/WasmVectors.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsWebAssembly.h"

using namespace llvm;

namespace onnxc::emit {
namespace {

/// Calls an intrinsic on each register's worth of vectors of one type.
Value *callByRegister(IRBuilder<> &builder, Intrinsic::ID intrinsic,
                      ArrayRef<Value *> operands) {
  auto *type = cast<FixedVectorType>(operands.front()->getType());
  unsigned lanes = type->getNumElements(),
           width = 128 / type->getScalarSizeInBits();
  SmallVector<Value *> results;
  for (unsigned first = 0; first < lanes; first += width) {
    unsigned count = std::min(width, lanes - first);
    auto parts = map_to_vector(operands, [&](Value *operand) {
      return builder.CreateShuffleVector(
          operand, createSequentialMask(first, count, width - count));
    });
    results.push_back(
        builder.CreateIntrinsic(intrinsic, parts.front()->getType(), parts));
  }
  Value *all =
      results.size() == 1 ? results[0] : concatenateVectors(builder, results);
  return builder.CreateShuffleVector(all, createSequentialMask(0, lanes, 0));
}

/// Null unless `select` picks one of the two floats that it compares.
Value *exactMinOrMax(IRBuilder<> &builder, SelectInst &select) {
  auto *comparison = dyn_cast<FCmpInst>(select.getCondition());
  if (!comparison)
    return nullptr;
  Value *a = comparison->getOperand(0), *b = comparison->getOperand(1),
        *ifTrue = select.getTrueValue(), *ifFalse = select.getFalseValue();
  if (std::minmax(a, b) != std::minmax(ifTrue, ifFalse))
    return nullptr;
  CmpInst::Predicate predicate = comparison->getPredicate();
  if (CmpInst::isUnordered(predicate)) {
    predicate = CmpInst::getInversePredicate(predicate);
    std::swap(ifTrue, ifFalse);
  }
  if (predicate == CmpInst::FCMP_OGT)
    std::swap(a, b);
  // pmin(b, a) is `a < b ? a : b`, and pmax(a, b) is `a < b ? b : a`.
  if (predicate == CmpInst::FCMP_OGT || predicate == CmpInst::FCMP_OLT)
    return ifTrue == a ? callByRegister(builder, Intrinsic::wasm_pmin, {b, a})
                       : callByRegister(builder, Intrinsic::wasm_pmax, {a, b});

  Type *bits = VectorType::getInteger(cast<VectorType>(select.getType()));
  Value *picked =
      callByRegister(builder, Intrinsic::wasm_bitselect,
                     {builder.CreateBitCast(select.getTrueValue(), bits),
                      builder.CreateBitCast(select.getFalseValue(), bits),
                      builder.CreateSExt(comparison, bits)});
  return builder.CreateBitCast(picked, select.getType());
}

Value *replacementOf(Instruction &instruction) {
  IRBuilder<> builder(&instruction);
  if (auto *select = dyn_cast<SelectInst>(&instruction))
    return exactMinOrMax(builder, *select);
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (!call || call->getIntrinsicID() != Intrinsic::fmuladd)
    return nullptr;
  return callByRegister(builder, Intrinsic::fmuladd,
                        to_vector_of<Value *>(call->args()));
}

} // namespace

void pickWasmInstructions(Function &function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (Type *type = instruction.getType();
        type->isVectorTy() && type->isFPOrFPVectorTy())
      if (Value *replacement = replacementOf(instruction)) {
        instruction.replaceAllUsesWith(replacement);
        instruction.eraseFromParent();
      }
}

} // namespace onnxc::emit
