//===- Arithmetic.cpp - Types, arith, math and vector in LLVM IR ----------===//

#include "codegen/emit/llvm/Translate.h"

#include "dialects/cuda/Cuda.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace mlir;

namespace onnxc::emit {

using Inst = llvm::Instruction;
using Switch = llvm::TypeSwitch<Operation *, llvm::Value *>;

llvm::Type *Translator::typeOf(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return llvm::FixedVectorType::get(typeOf(vector.getElementType()),
                                      vector.getNumElements());
  if (auto real = dyn_cast<FloatType>(type))
    return llvm::Type::getFloatingPointTy(getContext(),
                                          real.getFloatSemantics());
  if (isa<kernel::PointerType>(type))
    return getPtrTy();
  return getIntNTy(type.isIndex() ? target.pointerBytes * 8
                                  : type.getIntOrFloatBitWidth());
}

llvm::Constant *Translator::constantOf(TypedAttr value) {
  if (auto lanes = dyn_cast<DenseElementsAttr>(value)) {
    if (lanes.isSplat())
      return llvm::ConstantVector::getSplat(
          llvm::ElementCount::getFixed(lanes.size()),
          constantOf(lanes.getSplatValue<TypedAttr>()));
    return llvm::ConstantVector::get(
        llvm::map_to_vector(lanes.getValues<TypedAttr>(),
                            [&](auto lane) { return constantOf(lane); }));
  }
  if (auto real = dyn_cast<FloatAttr>(value))
    return llvm::ConstantFP::get(getContext(), real.getValue());
  // An index that is out of a 32-bit target's reach can only be a limit.
  return getInt(cast<IntegerAttr>(value).getValue().truncSSat(
      typeOf(value.getType())->getIntegerBitWidth()));
}

static llvm::CmpInst::Predicate predicateOf(arith::CmpIPredicate predicate) {
  using C = llvm::CmpInst;
  constexpr C::Predicate kInOrder[] = {
      C::ICMP_EQ,  C::ICMP_NE,  C::ICMP_SLT, C::ICMP_SLE, C::ICMP_SGT,
      C::ICMP_SGE, C::ICMP_ULT, C::ICMP_ULE, C::ICMP_UGT, C::ICMP_UGE};
  return kInOrder[static_cast<int>(predicate)];
}

static llvm::CmpInst::Predicate predicateOf(arith::CmpFPredicate predicate) {
  using C = llvm::CmpInst;
  constexpr C::Predicate kInOrder[] = {
      C::FCMP_FALSE, C::FCMP_OEQ, C::FCMP_OGT, C::FCMP_OGE,
      C::FCMP_OLT,   C::FCMP_OLE, C::FCMP_ONE, C::FCMP_ORD,
      C::FCMP_UEQ,   C::FCMP_UGT, C::FCMP_UGE, C::FCMP_ULT,
      C::FCMP_ULE,   C::FCMP_UNE, C::FCMP_UNO, C::FCMP_TRUE};
  return kInOrder[static_cast<int>(predicate)];
}

llvm::Value *Translator::translateArithmetic(Operation *op) {
  using namespace arith;
  namespace Intrinsic = llvm::Intrinsic;
  SmallVector<llvm::Value *> x = get(op->getOperands());
  llvm::Type *type = typeOf(op->getResult(0).getType());
  auto binary = [&](Inst::BinaryOps kind) {
    return [&, kind](Operation *op) {
      llvm::Value *result = CreateBinOp(kind, x[0], x[1]);
      // So a constant can leave a GPU's narrow offset, and join the address.
      if (gpu && isa<AddIOp, SubIOp, MulIOp>(op) && isa<Inst>(result) &&
          getElementTypeOrSelf(op->getResult(0)).isIndex() &&
          !op->hasAttr(cuda::attrs::kWraps))
        cast<Inst>(result)->setHasNoSignedWrap();
      return result;
    };
  };
  auto convert = [&](Inst::CastOps kind) {
    return [&, kind](Operation *) { return CreateCast(kind, x[0], type); };
  };
  auto intrinsic = [&](Intrinsic::ID id) {
    return [&, id](Operation *) { return CreateIntrinsic(id, {type}, x); };
  };
  // Without an instruction LLVM calls roundeven, which few libraries have.
  auto roundEven = [&](Operation *op) {
    bool isKernel = GetInsertBlock()->getParent()->hasFnAttribute("target-cpu");
    bool isNative = isKernel && target.has("sse4.1");
    return intrinsic(isNative ? Intrinsic::roundeven : Intrinsic::rint)(op);
  };
  // clang-format off
  return Switch(op)
      .Case([&](ConstantOp op) { return constantOf(op.getValue()); })
      .Case([&](SelectOp) { return CreateSelect(x[0], x[1], x[2]); })
      .Case([&](NegFOp) { return CreateFNeg(x[0]); })
      .Case<CmpIOp, CmpFOp>([&](auto op) { return CreateCmp(predicateOf(op.getPredicate()), x[0], x[1]); })
      .Case([&](IndexCastOp) { return CreateSExtOrTrunc(x[0], type); })
      .Case([&](IndexCastUIOp) { return CreateZExtOrTrunc(x[0], type); })
      .Case<AddIOp>(binary(Inst::Add))     .Case<AddFOp>(binary(Inst::FAdd))
      .Case<SubIOp>(binary(Inst::Sub))     .Case<SubFOp>(binary(Inst::FSub))
      .Case<MulIOp>(binary(Inst::Mul))     .Case<MulFOp>(binary(Inst::FMul))
      .Case<DivSIOp>(binary(Inst::SDiv))   .Case<DivFOp>(binary(Inst::FDiv))
      .Case<DivUIOp>(binary(Inst::UDiv))   .Case<RemSIOp>(binary(Inst::SRem))
      .Case<RemUIOp>(binary(Inst::URem))   .Case<AndIOp>(binary(Inst::And))
      .Case<OrIOp>(binary(Inst::Or))       .Case<XOrIOp>(binary(Inst::Xor))
      .Case<ShLIOp>(binary(Inst::Shl))     .Case<ShRSIOp>(binary(Inst::AShr))
      .Case<ShRUIOp>(binary(Inst::LShr))   .Case<BitcastOp>(convert(Inst::BitCast))
      .Case<ExtSIOp>(convert(Inst::SExt))  .Case<ExtUIOp>(convert(Inst::ZExt))
      .Case<ExtFOp>(convert(Inst::FPExt))  .Case<TruncFOp>(convert(Inst::FPTrunc))
      .Case<TruncIOp>(convert(Inst::Trunc))
      .Case<SIToFPOp>(convert(Inst::SIToFP))           .Case<UIToFPOp>(convert(Inst::UIToFP))
      .Case<FPToSIOp>(convert(Inst::FPToSI))           .Case<FPToUIOp>(convert(Inst::FPToUI))
      .Case<MinSIOp>(intrinsic(Intrinsic::smin))       .Case<MaxSIOp>(intrinsic(Intrinsic::smax))
      .Case<MinUIOp>(intrinsic(Intrinsic::umin))       .Case<MaxUIOp>(intrinsic(Intrinsic::umax))
      .Case<MaxNumFOp>(intrinsic(Intrinsic::maxnum))
      .Case<math::FmaOp>(intrinsic(Intrinsic::fmuladd)).Case<math::AbsFOp>(intrinsic(Intrinsic::fabs))
      .Case<math::FloorOp>(intrinsic(Intrinsic::floor)).Case<math::CeilOp>(intrinsic(Intrinsic::ceil))
      .Case<math::SqrtOp>(intrinsic(Intrinsic::sqrt))  .Case<math::RoundEvenOp>(roundEven)
      .Case<math::CopySignOp>(intrinsic(Intrinsic::copysign))
      .DefaultUnreachable("verified and expanded kernel IR has no other op");
  // clang-format on
}

llvm::Value *Translator::translateVector(Operation *op) {
  SmallVector<llvm::Value *> x = get(op->getOperands());
  llvm::Type *type = typeOf(op->getResult(0).getType());
  return Switch(op)
      .Case([&](vector::BroadcastOp op) {
        return CreateVectorSplat(op.getType().getNumElements(), x[0]);
      })
      .Case([&](vector::ExtractOp op) {
        return CreateExtractElement(x[0], op.getStaticPosition()[0]);
      })
      .Case([&](vector::FromElementsOp) {
        llvm::Value *result = llvm::PoisonValue::get(type);
        for (auto [i, element] : llvm::enumerate(x))
          result = CreateInsertElement(result, element, i);
        return result;
      })
      .Case([&](vector::ShuffleOp op) {
        // LLVM's two operands have one length.
        int first = op.getV1VectorType().getNumElements();
        int length =
            std::max<int>(first, op.getV2VectorType().getNumElements());
        for (llvm::Value *&side : x)
          if (int have = cast<llvm::FixedVectorType>(side->getType())
                             ->getNumElements();
              have < length)
            side = CreateShuffleVector(
                side, llvm::createSequentialMask(0, have, length - have));
        return CreateShuffleVector(
            x[0], x[1], llvm::map_to_vector(op.getMask(), [&](int i) {
              return i < first ? i : i - first + length;
            }));
      })
      .Case([&](vector::ReductionOp) { return CreateOrReduce(x[0]); })
      .DefaultUnreachable("verified kernel IR has no other op");
}

} // namespace onnxc::emit
