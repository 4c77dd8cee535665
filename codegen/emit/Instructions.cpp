//===- Instructions.cpp - The cuda dialect's ops as PTX -------------------===//

#include "codegen/emit/Instructions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace onnxc::cuda;
using llvm::formatv;

namespace onnxc::emit {
namespace {

/// Hands out the operands of an instruction, in order.
class Registers {
public:
  std::string one() { return "%" + std::to_string(next++); }
  /// Such as `{%0, %1}`.
  std::string list(Value value) {
    SmallVector<std::string> names(registerCount(value.getType()));
    for (std::string &name : names)
      name = one();
    return "{" + llvm::join(names, ", ") + "}";
  }

private:
  int next = 0;
};

/// How many elements a register holds.
int64_t packing(Format format) {
  return format == Format::TF32 ? 1 : format == Format::S8 ? 4 : 2;
}

StringRef sumType(Format format) {
  return format == Format::S8 ? "s32" : "f32";
}

Instruction updating(Instruction instruction) {
  instruction.updatesLast = true;
  return instruction;
}

Instruction loadMatrices(LoadMatricesOp op) {
  Registers registers;
  std::string rows = registers.list(op);
  int64_t count = registerCount(op.getType());
  return {formatv("load_matrices_x{0}{1}", count,
                  op.getTransposed() ? "_trans" : ""),
          formatv("ldmatrix.sync.aligned.m8n8.x{0}{1}.shared.b16 {2}, [{3}];",
                  count, op.getTransposed() ? ".trans" : "", rows,
                  registers.one()),
          Instruction::Memory, 65};
}

Instruction pack(PackOp op, const Gpu &gpu) {
  StringRef format = stringifyFormat(op.getFormat());
  std::string name = "pack_" + format.str();
  if (gpu.capability >= 80)
    return {name, formatv("cvt.rn.{0}x2.f32 %0, %2, %1;", format),
            Instruction::Pure, 70};
  return {name,
          "{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; "
          "cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }",
          Instruction::Pure};
}

Instruction mma(MmaOp op) {
  Registers registers;
  std::string sums = registers.list(op), a = registers.list(op.getA());
  StringRef format = stringifyFormat(op.getFormat());
  int64_t count = registerCount(op.getA().getType());
  return updating(
      {formatv("mma_{0}{1}", format, count == 2 ? "_k8" : ""),
       formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} "
               "{3}, {4}, {5}, {3};",
               2 * count * packing(op.getFormat()), sumType(op.getFormat()),
               format, sums, a, registers.list(op.getB())),
       Instruction::WholeWarp, count == 2 ? 65 : 70});
}

Instruction groupMma(GroupMmaOp op) {
  Registers registers;
  std::string sums = registers.list(op), a = registers.one();
  StringRef format = stringifyFormat(op.getFormat());
  // It adds to the sums. Floats are not negated, and halves not transposed.
  StringRef flags = op.getFormat() == Format::S8     ? "1"
                    : op.getFormat() == Format::TF32 ? "1, 1, 1"
                                                     : "1, 1, 1, 0, 0";
  return updating(
      {"group_mma_" + format.str(),
       formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{3} "
               "{4}, {5}, {6}, {7};",
               2 * registerCount(op.getType()), 8 * packing(op.getFormat()),
               sumType(op.getFormat()), format, sums, a, registers.one(),
               flags),
       Instruction::Memory, 80});
}

} // namespace

std::optional<Instruction> instructionFor(Operation *op, const Gpu &gpu) {
  using enum Instruction::Effect;
  auto is = [](const Instruction &instruction) {
    return [=](Operation *) { return instruction; };
  };
  // clang-format off
  return llvm::TypeSwitch<Operation *, std::optional<Instruction>>(op)
      .Case([](ShuffleOp op) {
        return Instruction{"shuffle", "shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;", WholeWarp, 60, op.getDistance()};
      })
      .Case<ReleaseNextOp>(is({"release_next", "griddepcontrol.launch_dependents;", Memory, 78}))
      .Case<AwaitPreviousOp>(is({"await_previous", "griddepcontrol.wait;", Memory, 78}))
      .Case<kernel::PrefetchOp>(is({"prefetch", "prefetch.global.L2 [%0];"}))
      .Case<CopyAsyncOp>(is({"copy_async",
          "{ .reg .pred valid; .reg .b32 bytes; setp.ne.b32 valid, %2, 0; selp.b32 bytes, 16, 0, valid; "
          "cp.async.cg.shared.global [%0], [%1], 16, bytes; }", Memory, 70}))
      .Case<CommitCopiesOp>(is({"commit_copies", "cp.async.commit_group;", Memory, 70}))
      .Case([](AwaitCopiesOp op) {
        return Instruction{"await_copies", "cp.async.wait_group %0;", Memory, 70, op.getPending()};
      })
      .Case<LoadMatricesOp>(loadMatrices)
      .Case([](ApproximateOp op) {
        StringRef name = stringifyFunction(op.getFunction());
        return Instruction{name.str(), name.str() + ".approx.ftz.f32 %0, %1;", Pure};
      })
      .Case([&](PackOp op) { return pack(op, gpu); })
      .Case<RoundTF32Op>(is({"round_tf32", "cvt.rna.tf32.f32 %0, %1;", Pure, 70}))
      .Case<MmaOp>(mma)
      .Case<PublishSharedOp>(is({"publish_shared", "fence.proxy.async.shared::cta;", Memory, 80}))
      .Case<BeginMmasOp>(is(updating({"begin_mmas", "wgmma.fence.sync.aligned;", Memory, 80})))
      .Case<GroupMmaOp>(groupMma)
      .Case<CommitMmasOp>(is({"commit_mmas", "wgmma.commit_group.sync.aligned;", Memory, 80}))
      .Case([](AwaitMmasOp op) {
        return updating({"await_mmas", formatv("wgmma.wait_group.sync.aligned %{0};", registerCount(op.getType())),
                         Memory, 80, op.getPending()});
      })
      .Default(std::nullopt);
  // clang-format on
}

static int64_t numberOn(Operation *kernel, StringRef name, int64_t otherwise) {
  auto number = kernel->getAttrOfType<IntegerAttr>(name);
  return number ? number.getInt() : otherwise;
}

Launch::Launch(Operation *kernel)
    : threads(numberOn(kernel, attrs::kThreads, 0)),
      sharedBytes(numberOn(kernel, attrs::kSharedBytes, 0)),
      residentBlocks(numberOn(kernel, attrs::kResidentBlocks, 1)),
      isDependentLaunch(kernel->hasAttr(attrs::kDependentLaunch)) {}

bool staysRolled(scf::ForOp loop) {
  return !loop.getOps<BarrierOp>().empty() &&
         Launch(loop->getParentOfType<func::FuncOp>()).residentBlocks > 1;
}

char constraintFor(Type element) {
  if (element.isF32())
    return 'f';
  if (element.isF16())
    return 'h';
  return element.isInteger(64) || isa<kernel::PointerType>(element) ? 'l' : 'r';
}

int64_t registerCount(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

} // namespace onnxc::emit
