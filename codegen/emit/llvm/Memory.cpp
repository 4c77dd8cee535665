//===- Memory.cpp - The kernel and host dialects in LLVM IR ---------------===//

#include "codegen/emit/llvm/Translate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InlineAsm.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

using Switch = llvm::TypeSwitch<Operation *, llvm::Value *>;

/// Where a load or store goes. No address is `inbounds`: masked lanes may lie
/// outside their buffer.
struct Access {
  template <typename Op>
  Access(Translator &t, Op op, llvm::Type *data)
      : address(t.CreateGEP(data->getScalarType(), t.get(op.getBase()),
                            t.get(op.getOffset()))),
        mask(op.getMask() ? t.get(op.getMask()) : nullptr),
        alignment(
            t.output.getDataLayout().getABITypeAlign(data->getScalarType())) {
    if (t.gpu && !isScattered()) {
      auto [base, offset] = t.splitOffset(address);
      address = t.CreatePtrAdd(base, t.getInt64(offset));
    }
    if (op.getAlignment() && !isScattered())
      alignment = llvm::Align(*op.getAlignment());
  }
  bool isScattered() const { return address->getType()->isVectorTy(); }

  llvm::Value *address, *mask;
  llvm::Align alignment;
};

/// How many lanes `mask` has on, if they are known to be the first; or else 0.
/// A few narrower stores cost far less than a masked one on most CPUs.
unsigned leadingLanes(llvm::Value *mask) {
  auto *known = dyn_cast_or_null<llvm::Constant>(mask);
  if (!known)
    return 0;
  unsigned count = 0;
  for (unsigned lane = 0;
       llvm::Constant *bit = known->getAggregateElement(lane); ++lane)
    if (!bit->isNullValue() && lane != count++)
      return 0;
  return count;
}

llvm::Value *allocateStack(Translator &t, kernel::StackOp op) {
  llvm::IRBuilderBase::InsertPointGuard guard(t);
  llvm::BasicBlock &entry = t.GetInsertBlock()->getParent()->getEntryBlock();
  t.SetInsertPoint(&entry, entry.begin());
  llvm::Type *element = t.typeOf(op.getElement());
  llvm::AllocaInst *memory =
      t.CreateAlloca(llvm::ArrayType::get(element, op.getCount()));
  int64_t bytes =
      op.getCount() * t.output.getDataLayout().getTypeAllocSize(element);
  if (bytes >= t.target.vectorBytes && !element->isPointerTy())
    memory->setAlignment(
        std::max(memory->getAlign(), llvm::Align(t.target.vectorBytes)));
  return memory;
}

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

llvm::Value *Translator::translateMemory(Operation *op) {
  return Switch(op)
      .Case([&](kernel::LoadOp op) -> llvm::Value * {
        llvm::Type *type = typeOf(op.getType());
        Access at(*this, op, type);
        llvm::Value *zero = llvm::Constant::getNullValue(type);
        if (at.isScattered())
          return CreateMaskedGather(type, at.address, at.alignment, at.mask,
                                    zero);
        if (at.mask)
          return CreateMaskedLoad(type, at.address, at.alignment, at.mask,
                                  zero);
        return CreateAlignedLoad(type, at.address, at.alignment);
      })
      .Case([&](kernel::StoreOp op) -> llvm::Value * {
        llvm::Value *data = get(op.getValue());
        Access at(*this, op, data->getType());
        if (at.isScattered())
          return CreateMaskedScatter(data, at.address, at.alignment, at.mask);
        if (unsigned count = gpu ? 0 : leadingLanes(at.mask))
          data = CreateShuffleVector(data,
                                     llvm::createSequentialMask(0, count, 0));
        else if (at.mask)
          return CreateMaskedStore(data, at.address, at.alignment, at.mask);
        return CreateAlignedStore(data, at.address, at.alignment);
      })
      .Case([&](kernel::AdvanceOp op) {
        return CreateGEP(typeOf(op.getElement()), get(op.getBase()),
                         get(op.getOffset()));
      })
      .Case([&](kernel::PrefetchOp op) {
        // A read, of moderate locality, of data.
        return CreateIntrinsic(
            llvm::Intrinsic::prefetch, {getPtrTy()},
            {get(op.getAddress()), getInt32(0), getInt32(2), getInt32(1)});
      })
      .Case([&](kernel::DotOp op) { return translateDot(*this, op); })
      .Case([&](kernel::StackOp op) { return allocateStack(*this, op); })
      .DefaultUnreachable("the kernel dialect has no other op");
}

llvm::Value *Translator::translateHost(Operation *op) {
  using namespace host;
  SmallVector<llvm::Value *> x = get(op->getOperands());
  return Switch(op)
      .Case([&](AddressOp op) { return output.getNamedValue(op.getSymbol()); })
      .Case([&](WeightsOp) { return output.getNamedValue(kWeightsSymbol); })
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
