//===- Pointers.cpp - Gives a loop one pointer for each stream ------------===//

#include "codegen/emit/llvm/Addresses.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace onnxc::emit {
namespace {

/// Loads whose addresses differ by constants, and advance alike.
struct Stream {
  const SCEVAddRecExpr *address;
  /// Each load, and its distance from `address`.
  SmallVector<std::pair<LoadInst *, int64_t>> loads;
};

SmallVector<Stream> findStreams(Loop &loop, ScalarEvolution &evolution) {
  // A load's own offset reaches no further.
  constexpr int64_t kReach = 1020;
  SmallVector<Stream> streams;
  auto add = [&](LoadInst &load, const SCEVAddRecExpr *address) {
    for (Stream &stream : streams)
      if (std::optional<APInt> distance =
              evolution.computeConstantDifference(address, stream.address);
          distance && distance->abs().ule(kReach)) {
        stream.loads.emplace_back(&load, distance->getSExtValue());
        return;
      }
    streams.push_back({address, {{&load, 0}}});
  };
  for (BasicBlock *block : loop.blocks())
    for (Instruction &instruction : *block)
      if (auto *load = dyn_cast<LoadInst>(&instruction))
        if (auto *address = dyn_cast<SCEVAddRecExpr>(
                evolution.getSCEV(load->getPointerOperand()));
            address && address->getLoop() == &loop &&
            isa<SCEVConstant>(address->getStepRecurrence(evolution)))
          add(*load, address);
  return streams;
}

void carry(const Stream &stream, Loop &loop, ScalarEvolution &evolution) {
  BasicBlock *before = loop.getLoopPredecessor(), *latch = loop.getLoopLatch();
  Instruction *entry = before->getTerminator();
  SCEVExpander expander(evolution, "start");
  if (!expander.isSafeToExpandAt(stream.address->getStart(), entry))
    return;
  Type *type = stream.address->getType();
  Value *start =
      expander.expandCodeFor(stream.address->getStart(), type, entry);
  auto *pointer = PHINode::Create(type, 2, "", loop.getHeader()->begin());
  IRBuilder<> builder(latch->getTerminator());
  Value *step = cast<SCEVConstant>(stream.address->getOperand(1))->getValue();
  pointer->addIncoming(start, before);
  pointer->addIncoming(
      builder.CreateFreeze(builder.CreatePtrAdd(pointer, step)), latch);
  for (auto [load, distance] : stream.loads) {
    builder.SetInsertPoint(load);
    load->setOperand(
        LoadInst::getPointerOperandIndex(),
        builder.CreatePtrAdd(
            pointer, ConstantInt::getSigned(step->getType(), distance)));
  }
}

} // namespace

PreservedAnalyses CarryPointers::run(Function &function,
                                     FunctionAnalysisManager &analyses) {
  const LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
  auto &evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    BasicBlock *latch = loop->getLoopLatch();
    // Only the loops that carry sums have branch weights.
    if (!loop->isInnermost() || !loop->getLoopPredecessor() || !latch ||
        !latch->getTerminator()->hasMetadata(LLVMContext::MD_prof))
      continue;
    for (const Stream &stream : findStreams(*loop, evolution))
      carry(stream, *loop, evolution);
  }
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

} // namespace onnxc::emit
