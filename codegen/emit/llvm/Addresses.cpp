//===- Addresses.cpp - Prepares addresses for strength reduction ----------===//

#include "codegen/emit/llvm/Addresses.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

#include <map>
#include <set>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace onnxc::emit {
namespace {

/// A value and its coefficient. All arithmetic here wraps, as addresses do.
using Term = std::pair<Value *, uint64_t>;

/// An address as a pointer, a sum of terms and a constant, in bytes.
class LinearAddress {
public:
  LinearAddress(Value *address, const DataLayout &layout) : base(address) {
    unsigned bits = layout.getIndexTypeSizeInBits(address->getType());
    while (auto *step = dyn_cast<GetElementPtrInst>(base)) {
      Value *index = step->getOperand(step->getNumOperands() - 1);
      if (step->getNumIndices() != 1 || !index->getType()->isIntegerTy(bits))
        break;
      add(index, layout.getTypeAllocSize(step->getSourceElementType()));
      base = step->getPointerOperand();
    }
  }

  Value *base;
  SmallMapVector<Value *, uint64_t, 8> terms;
  uint64_t constant = 0;

private:
  void add(Value *value, uint64_t coefficient) {
    Value *a = nullptr, *b = nullptr;
    uint64_t number = 0;
    if (match(value, m_ConstantInt(number))) {
      constant += coefficient * number;
    } else if (--stepsLeft < 0) {
      terms[value] += coefficient;
    } else if (match(value, m_AddLike(m_Value(a), m_Value(b)))) {
      add(a, coefficient);
      add(b, coefficient);
    } else if (match(value, m_Sub(m_Value(a), m_Value(b)))) {
      add(a, coefficient);
      add(b, -coefficient);
    } else if (match(value, m_Mul(m_Value(a), m_ConstantInt(number)))) {
      add(a, coefficient * number);
    } else if (match(value, m_Shl(m_Value(a), m_ConstantInt(number)))) {
      add(a, coefficient << (number % 64));
    } else {
      terms[value] += coefficient;
    }
  }

  /// Values share operands, so following them all may take exponential time.
  int stepsLeft = 256;
};

class LoopRewriter {
public:
  LoopRewriter(Loop &loop, const LoopInfo &loops)
      : loop(loop), loops(loops), builder(loop.getHeader()->getContext()),
        layout(loop.getHeader()->getDataLayout()) {}

  void rewrite(Use &use) {
    LinearAddress address(use.get(), layout);
    SmallVector<Term> invariant, varying;
    for (Term term : address.terms)
      if (term.second)
        (loop.isLoopInvariant(term.first) ? invariant : varying)
            .push_back(term);
    if (varying.empty() || invariant.empty())
      return;
    Value *start = startFor(invariant);
    builder.SetInsertPoint(cast<Instruction>(use.getUser()));
    Value *pointer = builder.CreatePtrAdd(address.base, start);
    for (Term term : varying)
      pointer = builder.CreatePtrAdd(pointer, product(term));
    use.set(builder.CreatePtrAdd(pointer, number(start, address.constant)));
  }

private:
  /// `value` in the type of `like`.
  static Constant *number(Value *like, uint64_t value) {
    return ConstantInt::get(like->getType(), value, /*IsSigned=*/false,
                            /*ImplicitTrunc=*/true);
  }

  Value *product(Term term) {
    auto [value, coefficient] = term;
    return coefficient == 1
               ? value
               : builder.CreateMul(value, number(value, coefficient));
  }

  unsigned depthOf(Value *value) const {
    auto *instruction = dyn_cast<Instruction>(value);
    return instruction ? loops.getLoopDepth(instruction->getParent()) : 0;
  }

  /// Addresses that differ by a constant get the same start.
  Value *startFor(ArrayRef<Term> terms) {
    Value *&start = starts[{terms.begin(), terms.end()}];
    if (start)
      return start;
    // The terms of outer loops come first, so that their sum can be hoisted.
    builder.SetInsertPoint(loop.getLoopPredecessor()->getTerminator());
    Value *sum = nullptr;
    for (unsigned depth = 0, left = terms.size(); left; ++depth)
      for (Term term : terms)
        if (depthOf(term.first) == depth) {
          sum = sum ? builder.CreateAdd(sum, product(term)) : product(term);
          --left;
        }
    return start = builder.CreateFreeze(sum);
  }

  Loop &loop;
  const LoopInfo &loops;
  IRBuilder<> builder;
  const DataLayout &layout;
  std::map<std::set<Term>, Value *> starts;
};

} // namespace

PreservedAnalyses SumInvariantOffsets::run(Function &function,
                                           FunctionAnalysisManager &analyses) {
  const LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost() || !loop->getLoopPredecessor())
      continue;
    SmallVector<Use *> addresses;
    for (BasicBlock *block : loop->blocks())
      for (Instruction &access : *block)
        if (isa<LoadInst, StoreInst, CallInst>(access))
          for (Use &operand : access.operands())
            if (operand->getType()->isPointerTy())
              addresses.push_back(&operand);
    LoopRewriter rewriter(*loop, loops);
    for (Use *address : addresses)
      rewriter.rewrite(*address);
  }
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

} // namespace onnxc::emit
