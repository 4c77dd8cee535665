//===- ControlFlow.cpp - Blocks, loops and branches in LLVM IR ------------===//

#include "codegen/emit/Instructions.h"
#include "codegen/emit/llvm/Translate.h"
#include "codegen/target/Microcontroller.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/MDBuilder.h"

using namespace mlir;

namespace onnxc::emit {

SmallVector<llvm::Value *> Translator::get(ValueRange range) const {
  return llvm::map_to_vector(range, [&](Value value) { return get(value); });
}

void Translator::bind(ValueRange range, ArrayRef<llvm::Value *> translated) {
  for (auto [value, result] : llvm::zip_equal(range, translated))
    values[value] = result;
}

llvm::BasicBlock *Translator::newBlock(StringRef name) {
  return llvm::BasicBlock::Create(getContext(), name,
                                  GetInsertBlock()->getParent());
}

void Translator::enter(llvm::BasicBlock *block) {
  if (block != &block->getParent()->back())
    block->moveAfter(&block->getParent()->back());
  SetInsertPoint(block);
}

llvm::BasicBlock *Translator::joinBlock(StringRef name, ValueRange arguments) {
  llvm::BasicBlock *block = newBlock(name);
  for (Value argument : arguments)
    values[argument] =
        llvm::PHINode::Create(typeOf(argument.getType()), 2, "", block);
  return block;
}

void Translator::pass(llvm::BasicBlock *block,
                      ArrayRef<llvm::Value *> arguments) {
  for (auto [phi, argument] : llvm::zip(block->phis(), arguments))
    phi.addIncoming(argument, GetInsertBlock());
}

void Translator::when(llvm::Value *condition, function_ref<void()> body) {
  llvm::BasicBlock *then = newBlock("then"), *after = newBlock("after");
  CreateCondBr(condition, then, after);
  enter(then);
  body();
  if (!GetInsertBlock()->getTerminator())
    CreateBr(after);
  enter(after);
}

static void forbidUnrolling(llvm::Instruction &latch) {
  llvm::LLVMContext &context = latch.getContext();
  llvm::MDNode *hint = llvm::MDNode::get(
      context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  llvm::MDNode *loop = llvm::MDNode::getDistinct(context, {nullptr, hint});
  loop->replaceOperandWith(0, loop);
  latch.setMetadata(llvm::LLVMContext::MD_loop, loop);
}

/// LLVM takes the deepest loop for the hottest. It would keep the constants of
/// an epilogue's nest in registers, and spill the sums of the tile before it.
static void favorRegistersOf(llvm::Instruction &latch) {
  constexpr uint32_t kTrips = 4096;
  latch.setMetadata(
      llvm::LLVMContext::MD_prof,
      llvm::MDBuilder(latch.getContext()).createBranchWeights(kTrips, 1));
}

/// The test is at the bottom, where LLVM's loop passes want it.
void Translator::translateFor(scf::ForOp op) {
  llvm::BasicBlock *loop = joinBlock("loop", op.getBody()->getArguments());
  llvm::BasicBlock *after = joinBlock("after", op.getResults());
  auto branch = [&](llvm::Value *counter, SmallVector<llvm::Value *> carried) {
    pass(after, carried);
    carried.insert(carried.begin(), counter);
    pass(loop, carried);
    CreateCondBr(CreateICmp(op.getUnsignedCmp() ? llvm::CmpInst::ICMP_ULT
                                                : llvm::CmpInst::ICMP_SLT,
                            counter, get(op.getUpperBound())),
                 loop, after);
  };
  branch(get(op.getLowerBound()), get(op.getInitArgs()));
  enter(loop);
  SmallVector<llvm::Value *> carried = translateBlock(*op.getBody());
  branch(CreateNSWAdd(get(op.getInductionVar()), get(op.getStep())), carried);
  if (staysRolled(op))
    forbidUnrolling(GetInsertBlock()->back());
  // A microcontroller keeps a tile's sums in general registers.
  bool carriesSums =
      llvm::any_of(op.getResultTypes(), llvm::IsaPred<VectorType>) ||
      (op.getNumResults() && Microcontroller::of(target));
  if (!gpu && carriesSums)
    favorRegistersOf(GetInsertBlock()->back());
  enter(after);
}

void Translator::translateIf(scf::IfOp op) {
  llvm::BasicBlock *after = joinBlock("after", op.getResults());
  llvm::BasicBlock *sides[] = {newBlock("then"),
                               op.elseBlock() ? newBlock("else") : after};
  CreateCondBr(get(op.getCondition()), sides[0], sides[1]);
  for (auto [side, region] : llvm::zip(sides, op->getRegions())) {
    if (region.empty())
      continue;
    enter(side);
    pass(after, translateBlock(region.front()));
    CreateBr(after);
  }
  enter(after);
}

void Translator::translateWhile(scf::WhileOp op) {
  llvm::BasicBlock *test = joinBlock("while", op.getBeforeArguments());
  llvm::BasicBlock *body = newBlock("do"), *after = newBlock("after");
  pass(test, get(op.getInits()));
  CreateBr(test);
  enter(test);
  SmallVector<llvm::Value *> operands = translateBlock(*op.getBeforeBody());
  CreateCondBr(operands.front(), body, after);
  bind(op.getAfterArguments(), ArrayRef(operands).drop_front());
  bind(op.getResults(), ArrayRef(operands).drop_front());
  enter(body);
  pass(test, translateBlock(*op.getAfterBody()));
  CreateBr(test);
  enter(after);
}

void Translator::translate(Operation *op) {
  llvm::Value *result = nullptr;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](scf::ForOp op) { translateFor(op); })
      .Case([&](scf::IfOp op) { translateIf(op); })
      .Case([&](scf::WhileOp op) { translateWhile(op); })
      .Case([&](func::CallOp op) {
        result = CreateCall(output.getFunction(op.getCallee()),
                            get(op.getOperands()));
      })
      .Default([&](Operation *op) {
        Dialect *dialect = op->getDialect();
        if (isa<cuda::CudaDialect>(dialect) ||
            (gpu && isa<kernel::PrefetchOp>(op)))
          result = translateCuda(op);
        else if (isa<kernel::KernelDialect>(dialect))
          result = translateMemory(op);
        else if (isa<vector::VectorDialect>(dialect))
          result = translateVector(op);
        else if (isa<host::HostDialect>(dialect))
          result = translateHost(op);
        else
          result = translateArithmetic(op);
      });
  if (result && op->getNumResults() == 1)
    values[op->getResult(0)] = result;
}

SmallVector<llvm::Value *> Translator::translateBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    translate(&op);
  return get(block.getTerminator()->getOperands());
}

void Translator::translateBody(func::FuncOp source, llvm::Function &function) {
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "entry", &function));
  for (auto [from, to] : llvm::zip(source.getArguments(), function.args()))
    values[from] = to.getType()->isPointerTy()
                       ? CreatePointerBitCastOrAddrSpaceCast(&to, getPtrTy())
                       : &to;
  SmallVector<llvm::Value *> results = translateBlock(source.front());
  results.empty() ? CreateRetVoid() : CreateRet(results.front());
}

} // namespace onnxc::emit
