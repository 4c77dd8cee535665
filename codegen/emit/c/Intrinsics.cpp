//===- Intrinsics.cpp - A microcontroller's instructions in C -------------===//
//
// Like the shortcuts, each is a macro with a second definition in plain C, so
// that firmware can be tested on a desktop.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/c/Function.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc::emit::c {
namespace {

struct Spelling {
  llvm::StringLiteral intrinsic, condition;
  /// The macro takes the intrinsic's last operands.
  llvm::StringLiteral name;
  size_t operands;
  llvm::StringLiteral fast, general;
};

constexpr Spelling kSpellings[] = {
    {"llvm.fshr", kHasDsp, "ror", 2, "((a) >> (b) | (a) << (32 - (b)))",
     "(a) >> (b) | (a) << (32 - (b))"},
    {"llvm.arm.sxtb16", kHasDsp, "sxtb16", 1,
     "((uint32_t)__sxtb16((int32_t)(a)))",
     "(uint16_t)(int8_t)(a) | (uint32_t)(int8_t)((a) >> 16) << 16"},
    {"llvm.arm.smlad", kHasDsp, "smlad", 3,
     "((uint32_t)__smlad((int32_t)(a), (int32_t)(b), (int32_t)(c)))",
     "(c) + (uint32_t)((int16_t)(a) * (int16_t)(b)) + "
     "(uint32_t)((int16_t)((a) >> 16) * (int16_t)((b) >> 16))"},
    {"llvm.arm.mve.vmldava", kHasHelium, "vmladava", 3,
     "((uint32_t)vmladavaq_s8((int32_t)(a), (int8x16_t)(b), (int8x16_t)(c)))",
     "__extension__({ uint32_t sum = (a); for (int i = 0; i < 16; ++i) "
     "sum += (uint32_t)((int8_t)((b)[i / 4] >> i % 4 * 8) * "
     "(int8_t)((c)[i / 4] >> i % 4 * 8)); sum; })"},
};

/// GCC does not fold a rotation into sxtb16 by itself.
constexpr Spelling kRotatedSxtb16 = {
    "",
    kHasDsp,
    "sxtb16_ror8",
    1,
    "__extension__({ uint32_t pair; __asm__(\"sxtb16 %0, %1, ror #8\" : "
    "\"=r\"(pair) : \"r\"(a)); pair; })",
    "(uint16_t)(int8_t)((a) >> 8) | (uint32_t)(int8_t)((a) >> 24) << 16"};

// GCC would take these lane by lane.
constexpr Spelling kMinimum = {
    "",
    kHasHelium,
    "vmin",
    2,
    "((u32x4)vminq_s32((int32x4_t)(a), (int32x4_t)(b)))",
    "(b) ^ (((a) ^ (b)) & (u32x4)((i32x4)(a) < (i32x4)(b)))"};
constexpr Spelling kMaximum = {
    "",
    kHasHelium,
    "vmax",
    2,
    "((u32x4)vmaxq_s32((int32x4_t)(a), (int32x4_t)(b)))",
    "(b) ^ (((a) ^ (b)) & (u32x4)((i32x4)(a) > (i32x4)(b)))"};
constexpr Spelling kToFloat = {"",
                               kHasHelium,
                               "vcvt",
                               1,
                               "((f32x4)vcvtq_f32_s32((int32x4_t)(a)))",
                               "__builtin_convertvector((i32x4)(a), f32x4)"};
constexpr Spelling kLoadBytes = {
    "",
    kHasHelium,
    "vldrb",
    1,
    "((u32x4)vldrbq_s32((const int8_t *)(a)))",
    "(u32x4)(i32x4){(int8_t)(a)[0], (int8_t)(a)[1], (int8_t)(a)[2], "
    "(int8_t)(a)[3]}"};
constexpr Spelling kStoreBytes = {
    "",
    kHasHelium,
    "vstrb",
    2,
    "vstrbq_s32((int8_t *)(a), (int32x4_t)(b))",
    "*(u8x4 *)(a) = __builtin_convertvector(b, u8x4)"};

} // namespace

/// A call of the macro, whose definitions are added to the file.
static Text call(Prelude &prelude, const Spelling &spelling,
                 ArrayRef<Text> arguments) {
  StringRef parameters =
      StringRef("a, b, c").take_front(3 * arguments.size() - 2);
  prelude.shortcuts[spelling.condition.str()][spelling.name.str()] = {
      format("{0}({1})", spelling.name, parameters), spelling.fast.str(),
      spelling.general.str()};
  return format("{0}({1})", spelling.name, llvm::join(arguments, ", "));
}

/// Whether `value` is a vector of Helium's with lanes of so many bits.
bool FunctionPrinter::isHelium(Value value, unsigned bits) const {
  return !gpu && pieceLanes(value.getType()) == 4 && syntax.target.has("mve") &&
         getElementTypeOrSelf(value).isInteger(bits);
}

bool FunctionPrinter::printWithHelium(Operation *op) {
  auto isPlain = [](auto access) {
    return access && !access.getMask() &&
           !isa<VectorType>(access.getOffset().getType());
  };
  auto bytesAt = [&](auto access, int64_t piece) {
    return byteAddress(access.getBase(), IntegerType::get(op->getContext(), 8),
                       access.getOffset(), 4 * piece);
  };
  auto defineBy = [&](const Spelling &spelling, auto arguments) {
    Value result = op->getResult(0);
    for (Syntax::Sign sign : {Syntax::Stored, Syntax::Signed})
      syntax.typeName(getElementTypeOrSelf(result), 4, sign);
    define(result, [&](int64_t piece) {
      return Expr{call(syntax.prelude, spelling, arguments(piece)),
                  getElementTypeOrSelf(result), 4};
    });
    return true;
  };
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op) && isHelium(op->getResult(0), 32))
    return defineBy(isa<arith::MinSIOp>(op) ? kMinimum : kMaximum,
                    [&](int64_t piece) {
                      return std::array{get(op->getOperand(0))[piece].text,
                                        get(op->getOperand(1))[piece].text};
                    });
  if (isa<arith::SIToFPOp>(op) && isHelium(op->getOperand(0), 32) &&
      getElementTypeOrSelf(op->getResult(0)).isF32())
    return defineBy(kToFloat, [&](int64_t piece) {
      return std::array{get(op->getOperand(0))[piece].text};
    });
  // The bytes are read again, so nothing may have been stored in between.
  if (auto load = isa<arith::ExtSIOp>(op)
                      ? op->getOperand(0).getDefiningOp<kernel::LoadOp>()
                      : nullptr;
      isPlain(load) && isHelium(load, 8) && isHelium(op->getResult(0), 32) &&
      load->getBlock() == op->getBlock() &&
      std::all_of(std::next(load->getIterator()), op->getIterator(),
                  [](Operation &between) { return isPure(&between); }))
    return defineBy(kLoadBytes, [&](int64_t piece) {
      return std::array{bytesAt(load, piece)};
    });
  auto store = dyn_cast<kernel::StoreOp>(op);
  auto narrow = isPlain(store)
                    ? store.getValue().getDefiningOp<arith::TruncIOp>()
                    : nullptr;
  if (!narrow || !isHelium(narrow, 8) || !isHelium(narrow.getIn(), 32))
    return false;
  for (auto [piece, words] : llvm::enumerate(get(narrow.getIn())))
    line(call(syntax.prelude, kStoreBytes,
              {bytesAt(store, int64_t(piece)), words.text}) +
         ";");
  return true;
}

void FunctionPrinter::printIntrinsic(kernel::IntrinsicOp op) {
  const Spelling *spelling = llvm::find_if(kSpellings, [&](const Spelling &s) {
    return s.intrinsic == op.getIntrinsic();
  });
  assert(spelling != std::end(kSpellings) && "others have been expanded");
  ValueRange operands = op.getInputs().take_back(spelling->operands);
  if (auto rotation = operands[0].getDefiningOp<kernel::IntrinsicOp>();
      rotation && rotation.getIntrinsic() == "llvm.fshr") {
    spelling = &kRotatedSxtb16;
    operands = rotation.getInputs().take_front();
  }
  auto arguments =
      llvm::map_to_vector(operands, [&](Value x) { return text(x); });
  values[op] = {
      variable(op.getType(), 1, call(syntax.prelude, *spelling, arguments))};
}

} // namespace onnxc::emit::c
