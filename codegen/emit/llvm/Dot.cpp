//===- Dot.cpp - kernel.dot and kernel.intrinsic in LLVM IR ---------------===//

#include "codegen/emit/llvm/Translate.h"
#include "codegen/emit/math/Dots.h"

#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsWebAssembly.h"
#include "llvm/IR/IntrinsicsX86.h"

using namespace mlir;

namespace onnxc::emit {

/// Bit-casts the arguments to the types that the intrinsic takes.
static llvm::Value *callIntrinsic(Translator &t, llvm::Intrinsic::ID id,
                                  SmallVector<llvm::Value *> arguments,
                                  ArrayRef<llvm::Type *> overloads) {
  llvm::Function *callee =
      llvm::Intrinsic::getOrInsertDeclaration(&t.output, id, overloads);
  for (auto [argument, parameter] : llvm::zip_equal(arguments, callee->args()))
    argument = t.CreateBitCast(argument, parameter.getType());
  return t.CreateCall(callee, arguments);
}

llvm::Value *translateIntrinsic(Translator &t, kernel::IntrinsicOp op) {
  SmallVector<llvm::Type *> overloads;
  for (Type type : op.getOverloads().getAsValueRange<TypeAttr>())
    overloads.push_back(t.typeOf(type));
  llvm::Value *result =
      callIntrinsic(t, llvm::Intrinsic::lookupIntrinsicID(op.getIntrinsic()),
                    t.get(op.getInputs()), overloads);
  return t.CreateBitCast(result, t.typeOf(op.getType()));
}

llvm::Value *translateDot(Translator &t, kernel::DotOp op) {
  using namespace llvm::Intrinsic;
  llvm::Value *a = t.get(op.getA()), *b = t.get(op.getB()),
              *sums = t.get(op.getSums());
  unsigned lanes = cast<VectorType>(op.getType()).getNumElements();
  auto call = [&](ID id, SmallVector<llvm::Value *> arguments,
                  ArrayRef<llvm::Type *> overloads = {}) {
    return callIntrinsic(t, id, std::move(arguments), overloads);
  };
  auto byWidth = [&](ID xmm, ID ymm, ID zmm) {
    return lanes == 4 ? xmm : lanes == 8 ? ymm : zmm;
  };
  ID pairs =
      byWidth(x86_sse2_pmadd_wd, x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512);
  ID bytePairs = byWidth(x86_ssse3_pmadd_ub_sw_128, x86_avx2_pmadd_ub_sw,
                         x86_avx512_pmaddubs_w_512);
  switch (instructionFor(op, t.target)) {
  case DotInstruction::X86Bytes:
    return call(byWidth(x86_avx512_vpdpbusd_128, x86_avx512_vpdpbusd_256,
                        x86_avx512_vpdpbusd_512),
                {sums, a, b});
  case DotInstruction::X86PairwiseBytes:
    a = call(bytePairs, {a, b});
    return t.CreateBitCast(t.CreateAdd(t.CreateBitCast(sums, a->getType()), a),
                           sums->getType());
  case DotInstruction::X86BoundedBytes:
    a = call(bytePairs, {a, b});
    b = llvm::ConstantInt::get(a->getType(), 1);
    [[fallthrough]];
  case DotInstruction::X86Pairs:
    return t.CreateAdd(sums, call(pairs, {a, b}));
  case DotInstruction::X86Halves:
    return call(byWidth(x86_avx512bf16_dpbf16ps_128,
                        x86_avx512bf16_dpbf16ps_256,
                        x86_avx512bf16_dpbf16ps_512),
                {sums, a, b});
  case DotInstruction::ArmBytes:
    return call(
        aarch64_neon_sdot, {sums, b, a},
        {sums->getType(), llvm::FixedVectorType::get(t.getInt8Ty(), 16)});
  case DotInstruction::WasmPairs:
    return t.CreateAdd(sums, call(wasm_dot, {a, b}));
  case DotInstruction::None:
    break;
  }
  llvm_unreachable("a dot without an instruction has been expanded");
}

} // namespace onnxc::emit
