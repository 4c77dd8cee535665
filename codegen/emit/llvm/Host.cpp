//===- Host.cpp - The host dialect in LLVM IR -----------------------------===//

#include "codegen/emit/llvm/Translate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc::emit {

namespace {

llvm::Value *fieldAddress(Translator &t, Value record, StringRef name) {
  const host::Field &field = host::fieldNamed(name);
  return t.CreateConstGEP1_32(t.getInt8Ty(), t.get(record),
                              field.bytes +
                                  field.pointers * t.target.pointerBytes);
}

llvm::Value *invoke(Translator &t, host::InvokeOp op) {
  llvm::Value *callee = t.get(op.getCallee());
  if (!op.getField().empty())
    callee = t.CreateLoad(t.getPtrTy(),
                          fieldAddress(t, op.getCallee(), op.getField()));
  SmallVector<llvm::Value *> arguments = t.get(op.getArguments());
  auto *type = llvm::FunctionType::get(
      op.getNumResults() ? t.typeOf(op.getType(0)) : t.getVoidTy(),
      llvm::map_to_vector(arguments,
                          [](auto *value) { return value->getType(); }),
      false);
  return t.CreateCall(type, callee, arguments);
}

/// Threads that race here all store the same value.
llvm::Value *callOnce(Translator &t, host::OnceOp op) {
  auto *memo =
      new llvm::GlobalVariable(t.output, t.getInt32Ty(), /*isConstant=*/false,
                               llvm::GlobalValue::InternalLinkage,
                               t.getInt32(0), op.getCallee() + ".result");
  auto read = [&] {
    llvm::LoadInst *load = t.CreateLoad(t.getInt32Ty(), memo);
    load->setAtomic(llvm::AtomicOrdering::Monotonic);
    return load;
  };
  t.when(t.CreateIsNull(read()), [&] {
    t.CreateStore(t.CreateCall(t.output.getFunction(op.getCallee())), memo)
        ->setAtomic(llvm::AtomicOrdering::Monotonic);
  });
  return read();
}

/// A microcontroller may have no atomic instructions.
llvm::Value *count(Translator &t, host::CountOp op) {
  llvm::Type *type = t.typeOf(op.getType());
  llvm::Constant *one = llvm::ConstantInt::get(type, 1);
  auto *counter = new llvm::GlobalVariable(
      t.output, type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
      llvm::Constant::getNullValue(type), "count");
  if (!t.target.isBareMetal())
    return t.CreateAtomicRMW(llvm::AtomicRMWInst::Add, counter, one, {},
                             llvm::AtomicOrdering::Monotonic);
  llvm::Value *before = t.CreateLoad(type, counter);
  t.CreateStore(t.CreateAdd(before, one), counter);
  return before;
}

/// As a bss section, it takes no room in flash whatever its name.
llvm::Value *reserve(Translator &t, host::ReserveOp op) {
  auto *type = llvm::ArrayType::get(t.getInt8Ty(), op.getBytes());
  auto *memory = new llvm::GlobalVariable(
      t.output, type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
      llvm::Constant::getNullValue(type), "workspace");
  memory->setAlignment(llvm::Align(1));
  memory->addAttribute("bss-section", op.getSection());
  return memory;
}

/// Calls C11's timespec_get, or what stands in where some C libraries lack it.
/// The struct fits in two words on every target.
llvm::Value *readClock(Translator &t) {
  constexpr int32_t kTimeUtc = 1, kClockRealtime = 0;
  llvm::Type *word = t.getInt64Ty();
  llvm::IRBuilder<> entry(
      &t.GetInsertBlock()->getParent()->getEntryBlock().front());
  llvm::Value *seconds = entry.CreateAlloca(word, t.getInt32(2));
  llvm::Value *nanoseconds = t.CreateConstGEP1_32(word, seconds, 1);
  t.CreateStore(t.getInt64(0), seconds);
  t.CreateStore(t.getInt64(0), nanoseconds);
  auto call = [&](StringRef name, auto *...arguments) {
    return t.CreateCall(t.output.getOrInsertFunction(name, t.getInt32Ty(),
                                                     arguments->getType()...),
                        {arguments...});
  };
  const llvm::Triple &triple = t.output.getTargetTriple();
  if (triple.isOSWindows()) {
    llvm::CallInst *query = call("QueryPerformanceCounter", seconds);
    if (triple.getArch() == llvm::Triple::x86) {
      query->setCallingConv(llvm::CallingConv::X86_StdCall);
      query->getCalledFunction()->setCallingConv(query->getCallingConv());
    }
  } else if (triple.isAndroid()) {
    call("clock_gettime", t.getInt32(kClockRealtime), seconds);
  } else {
    call("timespec_get", seconds, t.getInt32(kTimeUtc));
  }
  llvm::Value *whole =
      t.CreateMul(t.CreateLoad(word, seconds), t.getInt64(1'000'000'001));
  return t.CreateAdd(whole, t.CreateLoad(word, nanoseconds));
}

/// Runs an x86 instruction that takes and gives 32-bit registers.
SmallVector<llvm::Value *> assembly(Translator &t, StringRef instruction,
                                    StringRef registers, unsigned resultCount,
                                    ArrayRef<llvm::Value *> arguments) {
  using Types = SmallVector<llvm::Type *>;
  auto *type = llvm::FunctionType::get(
      llvm::StructType::get(t.getContext(), Types(resultCount, t.getInt32Ty())),
      Types(arguments.size(), t.getInt32Ty()), false);
  llvm::Value *all =
      t.CreateCall(llvm::InlineAsm::get(type, instruction, registers,
                                        /*hasSideEffects=*/true),
                   arguments);
  return llvm::map_to_vector(llvm::seq(resultCount), [&](unsigned i) {
    return t.CreateExtractValue(all, i);
  });
}

} // namespace

llvm::Value *Translator::translateHost(Operation *op) {
  using namespace host;
  SmallVector<llvm::Value *> x = get(op->getOperands());
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      .Case([&](AddressOp op) { return output.getNamedValue(op.getSymbol()); })
      .Case([&](WeightsOp) { return output.getNamedValue(kWeightsSymbol); })
      .Case([&](ReserveOp op) { return reserve(*this, op); })
      .Case([&](NullOp) { return llvm::ConstantPointerNull::get(getPtrTy()); })
      .Case([&](ToIndexOp op) {
        return CreatePtrToInt(x[0], typeOf(op.getType()));
      })
      .Case([&](GetOp op) {
        return CreateLoad(typeOf(op.getType()),
                          fieldAddress(*this, op.getRecord(), op.getField()));
      })
      .Case([&](SetOp op) {
        return CreateStore(x[1],
                           fieldAddress(*this, op.getRecord(), op.getField()));
      })
      .Case([&](InvokeOp op) { return invoke(*this, op); })
      .Case([&](CopyOp) { return CreateMemMove(x[1], {}, x[0], {}, x[2]); })
      .Case([&](ReturnIfOp op) {
        when(x[0], [&] { op.getValue() ? CreateRet(x[1]) : CreateRetVoid(); });
        return nullptr;
      })
      .Case([&](OnceOp op) { return callOnce(*this, op); })
      .Case([&](CountOp op) { return count(*this, op); })
      .Case([&](ClockOp) { return readClock(*this); })
      .Case([&](CpuidOp op) {
        bind(op.getResults(),
             assembly(*this, "cpuid", "={ax},={bx},={cx},={dx},0,2", 4, x));
        return nullptr;
      })
      .Case([&](XcrOp) {
        return assembly(*this, "xgetbv", "={ax},={dx},{cx}", 2, getInt32(0))[0];
      })
      .DefaultUnreachable("the host dialect has no other op");
}

} // namespace onnxc::emit
