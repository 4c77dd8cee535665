//===- Cuda.cpp - The cuda dialect in LLVM IR -----------------------------===//

#include "codegen/emit/Instructions.h"
#include "codegen/emit/llvm/Translate.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace mlir;
using namespace llvm::NVPTXAS;

namespace onnxc::emit {
namespace {

llvm::GlobalVariable *sharedMemory(Translator &t) {
  // No kernel has this name, as it is no C identifier.
  constexpr llvm::StringLiteral kName = "$shared";
  if (llvm::GlobalVariable *known = t.output.getNamedGlobal(kName))
    return known;
  auto *memory = new llvm::GlobalVariable(
      t.output, llvm::ArrayType::get(t.getInt8Ty(), 0), /*isConstant=*/false,
      llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
      llvm::GlobalValue::NotThreadLocal, ADDRESS_SPACE_SHARED);
  memory->setAlignment(llvm::Align(1024));
  return memory;
}

llvm::Value *threadNumber(Translator &t, Operation *op) {
  int64_t threads = Launch(op->getParentOfType<func::FuncOp>()).threads;
  llvm::CallInst *number =
      t.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  number->addRangeRetAttr({APInt(32, 0), APInt(32, threads)});
  return number;
}

/// One lane of `x`, as inline assembly takes it.
llvm::Value *toRegister(Translator &t, llvm::Value *x, int64_t lane) {
  if (x->getType()->isVectorTy())
    return t.CreateExtractElement(x, lane);
  if (x->getType()->isPointerTy())
    return t.CreateAddrSpaceCast(x, t.getPtrTy(ADDRESS_SPACE_GLOBAL));
  return x->getType()->isIntegerTy(1) ? t.CreateZExt(x, t.getInt32Ty()) : x;
}

/// Inline assembly with its operands, before the call is made.
struct Assembly {
  Assembly(Translator &t, Operation *op, const Instruction &instruction);

  /// If the next operand is an address, moves its constant part into the text.
  llvm::Value *displace(Translator &t, llvm::Value *operand);

  std::string text;
  SmallVector<std::string> constraints;
  SmallVector<llvm::Type *> results;
  SmallVector<llvm::Value *> arguments;
};

llvm::Value *Assembly::displace(Translator &t, llvm::Value *operand) {
  std::string address = "[%" + std::to_string(constraints.size());
  size_t position = text.find(address + "]");
  if (position == std::string::npos)
    return operand;
  auto [base, offset] = t.splitOffset(operand);
  if (offset)
    text.insert(position + address.size(), "+" + std::to_string(offset));
  return base;
}

Assembly::Assembly(Translator &t, Operation *op, const Instruction &instruction)
    : text(instruction.text) {
  for (Type type : op->getResultTypes()) {
    Type element = getElementTypeOrSelf(type);
    results.append(registerCount(type), t.typeOf(element));
    constraints.append(registerCount(type), {'=', constraintFor(element)});
  }
  for (Value input : instruction.inputsOf(op))
    for (int64_t lane : llvm::seq(registerCount(input.getType()))) {
      arguments.push_back(toRegister(t, displace(t, t.get(input)), lane));
      constraints.emplace_back(1, constraintFor(getElementTypeOrSelf(input)));
    }
  if (instruction.immediate) {
    arguments.push_back(t.getInt32(*instruction.immediate));
    constraints.emplace_back("n");
  }
  for (size_t i = 0; instruction.updatesLast && i < results.size(); ++i) {
    arguments.push_back(toRegister(t, t.get(op->getOperands().back()), i));
    constraints.push_back(std::to_string(i));
  }
  if (instruction.effect == Instruction::Memory)
    constraints.emplace_back("~{memory}");
}

llvm::Value *callAssembly(Translator &t, Operation *op,
                          const Instruction &instruction) {
  auto [text, constraints, results, arguments] = Assembly(t, op, instruction);
  auto *type = llvm::FunctionType::get(
      results.empty()       ? t.getVoidTy()
      : results.size() == 1 ? results[0]
                            : llvm::StructType::get(t.getContext(), results),
      llvm::map_to_vector(arguments, [](auto *x) { return x->getType(); }),
      false);

  llvm::replace(text, '%', '$');
  bool isPure = instruction.effect == Instruction::Pure;
  llvm::CallInst *call = t.CreateCall(
      llvm::InlineAsm::get(type, text, llvm::join(constraints, ","), !isPure),
      arguments);
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  if (isPure)
    call->setDoesNotAccessMemory();
  else
    call->setConvergent();
  if (instruction.effect == Instruction::WholeWarp)
    call->setOnlyAccessesInaccessibleMemory();

  if (results.empty() || !isa<VectorType>(op->getResult(0).getType()))
    return call;
  llvm::Value *lanes =
      llvm::PoisonValue::get(t.typeOf(op->getResult(0).getType()));
  for (unsigned i = 0; i < results.size(); ++i)
    lanes = t.CreateInsertElement(
        lanes, results.size() == 1 ? call : t.CreateExtractValue(call, i), i);
  return lanes;
}

} // namespace

llvm::Value *Translator::translateCuda(Operation *op) {
  using namespace cuda;
  namespace Intrinsic = llvm::Intrinsic;
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      .Case([&](ThreadOp) { return threadNumber(*this, op); })
      .Case([&](BlockOp) {
        llvm::CallInst *number =
            CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {});
        number->addRangeRetAttr({APInt(32, 0), APInt(32, INT32_MAX)});
        return number;
      })
      .Case([&](BarrierOp) {
        return CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all,
                               {getInt32(0)});
      })
      .Case([&](SharedOp) {
        return CreateAddrSpaceCast(sharedMemory(*this), getPtrTy());
      })
      .Case([&](SharedAddressOp) {
        return CreatePtrToInt(sharedMemory(*this), getInt32Ty());
      })
      .Default([&](Operation *) {
        return callAssembly(*this, op, *instructionFor(op, *gpu));
      });
}

} // namespace onnxc::emit
