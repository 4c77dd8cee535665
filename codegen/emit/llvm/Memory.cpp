//===- Memory.cpp - The kernel dialect in LLVM IR -------------------------===//

#include "codegen/emit/llvm/Translate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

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

} // namespace

llvm::Value *Translator::translateMemory(Operation *op) {
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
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
      .Case(
          [&](kernel::IntrinsicOp op) { return translateIntrinsic(*this, op); })
      .Case([&](kernel::StackOp op) { return allocateStack(*this, op); })
      .DefaultUnreachable("the kernel dialect has no other op");
}

} // namespace onnxc::emit
