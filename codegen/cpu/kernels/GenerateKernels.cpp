//===- GenerateKernels.cpp - Turns kernels and routines into functions ----===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/kernels/Generators.h"
#include "codegen/schedule/Dispatch.h"
#include "dialects/nn/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::schedule::FunctionBuilder;

namespace onnxc::cpu {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "codegen/cpu/Passes.h.inc"

namespace {

int64_t elementalCycles(KernelOp kernel) {
  int64_t cycles = kernel->getNumOperands();
  for (MapOp map : kernel.getOps<MapOp>())
    cycles += map.getFn() >= Fn::Sqrt && map.getFn() <= Fn::Atanh ? 8 : 1;
  return std::max<int64_t>(cycles / 2, 1);
}

Work describeKernel(const Stage &stage, KernelOp kernel) {
  SmallVector<Operation *> anchors = anchorsOf(kernel);
  if (anchors.empty())
    return elementwise(stage);
  if (anchors.size() == 2)
    return chain(stage, cast<ConvOp>(anchors[0]), anchors[1]);
  if (anchors.size() == 3)
    return attention(stage, cast<MatmulOp>(anchors[0]),
                     cast<SoftmaxOp>(anchors[1]), cast<MatmulOp>(anchors[2]));
  return TypeSwitch<Operation *, Work>(anchors.front())
      .Case<ScatterOp, ReduceOp, SoftmaxOp, NormalizeOp, MatmulOp>(
          [&](auto op) { return generate(stage, op); })
      .Case([&](PoolOp op) { return slideWindow(stage, op); })
      .Case([&](ConvOp op) {
        if (op.getWinograd())
          return winogradConv(stage, op);
        return op.getTile() ? denseConv(stage, op) : slideWindow(stage, op);
      })
      .DefaultUnreachable("every anchor has a generator");
}

Work describeRoutine(FunctionBuilder &builder, RoutineOp routine) {
  // Nothing is known of its loops, so guess that it passes over its tensors.
  Extent elements = 0;
  for (Type type :
       llvm::concat<Type>(routine.getOperandTypes(), routine.getResultTypes()))
    elements += product(shapeOf(type));
  return {routine.getItems(), elements * 4 + routine.getItems() * 100,
          [&builder](const Extent &item) { builder.inlineRoutine(item); }};
}

/// The counter of the loop around a product. On odd trips the product takes its
/// items backwards, and so starts on the weights that are still in the cache.
std::optional<Extent> alternator(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  auto loop = op->getParentOfType<LoopOp>();
  if (!kernel || !loop || kernel.getOps<MatmulOp>().empty())
    return std::nullopt;
  return loop.getCounter();
}

/// Its further arguments are the scratch memory if it has any, and `begin`,
/// `end` and `worker`.
void buildFunction(Operation *source, FunctionBuilder &builder,
                   const Target &target) {
  Code &code = builder.code;
  schedule::Function &function = builder.function;
  Val begin = builder.addIndex(), end = builder.addIndex(),
      worker = builder.addIndex();

  auto kernel = dyn_cast<KernelOp>(source);
  std::optional<Elemental> tensors;
  std::optional<Stage> stage;
  if (kernel)
    stage.emplace(code, tensors.emplace(code, kernel, builder.pointers), target,
                  Val(), Val(), elementalCycles(kernel));
  Work work = kernel ? describeKernel(*stage, kernel)
                     : describeRoutine(builder, cast<RoutineOp>(source));
  function.items = work.items;
  function.cycles = work.cycles;
  // A worker is called for several ranges, so it notes how far it has come
  // at the start of its scratch memory.
  function.clearsScratch = work.remembers && work.items != 1;
  int64_t noteBytes = function.clearsScratch ? schedule::kAlignment : 0;
  function.scratchBytes =
      roundUp(work.scratchBytes, schedule::kAlignment) + noteBytes;
  Buffer note;
  if (function.scratchBytes != 0) {
    Buffer own = Buffer(code.wrap(builder.addPointer()), code.getI8Type())
                     .advance(worker * function.scratchBytes);
    note = {own.base, code.getIndexType()};
    stage->scratch = own.advance(noteBytes).base;
  }
  auto emitItem = [&](Extent item) {
    if (std::optional<Extent> trip = alternator(source);
        trip && work.items != 1)
      item = code.name(select(code.lessEqual(1, mod(*trip, 2)),
                              begin + end - 1 - item, item),
                       work.items);
    if (work.remembers)
      stage->previousItem = noteBytes ? note.load(0) - 1 : code.eval(-1);
    if (noteBytes)
      note.store(0, item + 1);
    work.emitItem(item);
  };
  if (work.items == 1)
    emitItem(0);
  else if (work.items != 0)
    code.loopFrom(begin, end, work.items, emitItem);
  builder.finish();
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  using GenerateKernelsBase::GenerateKernelsBase;

  void runOnOperation() override {
    Target target = Target::of(getOperation());
    if (plain)
      target.vectorBytes = 1;
    auto circumstances = [](Operation *op, Shape &scope) {
      if (std::optional<Extent> trip = alternator(op))
        trip->collectSymbols(scope);
      return std::string();
    };
    schedule::replaceByDispatches(getOperation(), circumstances,
                                  [&](Operation *op, FunctionBuilder &builder) {
                                    buildFunction(op, builder, target);
                                  });
  }
};

} // namespace
} // namespace onnxc::cpu
