//===- GenerateKernels.cpp - Turns kernels and routines into functions ----===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/kernels/Im2col.h"
#include "codegen/cpu/kernels/Overwriting.h"
#include "codegen/schedule/Dispatch.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::schedule::FunctionBuilder;

namespace onnxc::cpu {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "codegen/cpu/Passes.h.inc"

int64_t elementalCycles(KernelOp kernel) {
  int64_t cycles = kernel->getNumOperands();
  for (MapOp map : kernel.getOps<MapOp>())
    cycles += map.getFn() >= Fn::Sqrt && map.getFn() <= Fn::Atanh ? 8 : 1;
  return std::max<int64_t>(cycles / 2, 1);
}

Work describeKernel(const KernelContext &context, KernelOp kernel,
                    ArrayRef<ConfigAttr> configs) {
  SmallVector<Operation *> anchors = anchorsOf(kernel);
  if (anchors.size() > 1)
    return isa<MatmulOp>(anchors.front())
               ? rowChain(context, anchors, configs)
               : windowChain(context, anchors, configs);
  ConfigAttr config = configs.front();
  switch (config.getAlgorithm()) {
  case AlgorithmKind::Direct:
    return directProduct(context, anchors[0], config);
  case AlgorithmKind::Im2col:
    return im2colProduct(context, anchors[0], config);
  case AlgorithmKind::Winograd:
  case AlgorithmKind::DirectPatches: {
    auto conv = cast<ConvOp>(anchors[0]);
    return conv.isWinograd() ? floatWinograd(context, conv, config)
                             : integerWinograd(context, conv, config);
  }
  case AlgorithmKind::Blockwise:
    return blockwiseProduct(context, cast<MatmulOp>(anchors[0]), config);
  case AlgorithmKind::Attention:
    return attention(context, cast<AttentionOp>(anchors[0]), config);
  case AlgorithmKind::Window:
    return slideWindow(context, anchors[0], config);
  case AlgorithmKind::Rows:
    return rowwise(context, anchors[0], config);
  case AlgorithmKind::ReduceRows:
    return reduceRows(context, cast<ReduceOp>(anchors[0]), config);
  case AlgorithmKind::ReduceColumns:
    return reduceColumns(context, cast<ReduceOp>(anchors[0]), config);
  case AlgorithmKind::Scatter:
    return scatter(context, cast<ScatterOp>(anchors[0]));
  default:
    return elementwise(context, config);
  }
}

namespace {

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
std::optional<Extent> tripOfProduct(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  auto loop = op->getParentOfType<LoopOp>();
  if (!kernel || !loop || kernel.getOps<MatmulOp>().empty())
    return std::nullopt;
  return loop.getCounter();
}

/// Writes one variant of a kernel or routine:
///
///     void f(tensors..., scratch, symbols..., begin, end, worker) {
///       for (item = begin; item < end; ++item)
///         work.emitItem(item);
///     }
class FunctionWriter {
public:
  FunctionWriter(Operation *source, FunctionBuilder &builder,
                 const Target &target)
      : source(source), builder(builder), code(builder.code),
        begin(builder.addIndex()), end(builder.addIndex()),
        worker(builder.addIndex()) {
    if (auto kernel = dyn_cast<KernelOp>(source))
      context.emplace(code, tensors.emplace(code, kernel, builder.pointers),
                      target, Val(), Val(), elementalCycles(kernel));
  }

  void write(ArrayRef<ConfigAttr> configs) {
    Work work = context
                    ? describeKernel(*context, cast<KernelOp>(source), configs)
                    : describeRoutine(builder, cast<RoutineOp>(source));
    builder.function.items = work.items;
    builder.function.cycles = work.cycles;
    findScratch(work);
    if (work.items == 1)
      emitItem(work, 0);
    else if (work.items != 0)
      code.loopFrom(begin, end, work.items, [&](const Extent &position) {
        emitItem(work, itemAt(position, work.items));
      });
    builder.finish();
  }

private:
  /// A worker is called for several ranges of items. So where items reuse the
  /// scratch memory, it starts with the number of the previous one, plus 1.
  void findScratch(const Work &work) {
    schedule::Function &function = builder.function;
    function.clearsScratch = work.reusesScratch && work.items != 1;
    int64_t headerBytes = function.clearsScratch ? schedule::kAlignment : 0;
    function.scratchBytes =
        roundUp(work.scratchBytes, schedule::kAlignment) + headerBytes;
    if (function.scratchBytes == 0)
      return;
    Buffer own = Buffer(code.wrap(builder.addPointer()), code.getI8Type())
                     .advance(worker * function.scratchBytes);
    header = {own.base, code.getIndexType()};
    context->scratch = own.advance(headerBytes).base;
  }

  Extent itemAt(const Extent &position, const Extent &items) const {
    std::optional<Extent> trip = tripOfProduct(source);
    if (!trip)
      return position;
    Val isOdd = code.lessEqual(1, mod(*trip, 2));
    return code.name(select(isOdd, begin + end - 1 - position, position),
                     items);
  }

  void emitItem(const Work &work, const Extent &item) {
    if (builder.function.clearsScratch) {
      context->previousItem = header.load(0) - 1;
      header.store(0, item + 1);
    } else if (work.reusesScratch) {
      context->previousItem = code.eval(-1);
    }
    work.emitItem(item);
  }

  Operation *source;
  FunctionBuilder &builder;
  Code &code;
  Val begin, end, worker;
  Buffer header;
  /// A routine has neither of these.
  std::optional<Elemental> tensors;
  std::optional<KernelContext> context;
};

bool isConfigured(Operation *op, size_t levels) {
  auto isKnown = [&](Attribute attribute) {
    auto config = dyn_cast<ConfigAttr>(attribute);
    return config && size_t(config.getLevel()) < levels;
  };
  SmallVector<VariantAttr> variants = variantsOf(op);
  return !variants.empty() && llvm::all_of(variants, [&](VariantAttr variant) {
    return llvm::all_of(variant.getConfigs(), isKnown);
  });
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  using GenerateKernelsBase::GenerateKernelsBase;

  void runOnOperation() override {
    SmallVector<Target, 1> levels = levelsOf(getOperation());
    for (Operation *op : graphOps(getOperation()))
      if (isa<KernelOp, RoutineOp>(op) && !isConfigured(op, levels.size())) {
        op->emitOpError("is not configured for this module's CPUs");
        return signalPassFailure();
      }
    auto describeSurroundings = [](Operation *op, Shape &symbols) {
      if (std::optional<Extent> trip = tripOfProduct(op))
        trip->collectSymbols(symbols);
      return std::string();
    };
    auto build = [&](Operation *op, FunctionBuilder &builder) {
      auto configs = llvm::to_vector(
          builder.variant.getConfigs().getAsRange<ConfigAttr>());
      Target target = levels[configs.front().getLevel()];
      if (levels.size() > 1)
        target.attachTo(builder.function.op);
      if (plain)
        target.vectorBytes = 1;
      FunctionWriter(op, builder, target).write(configs);
      if (!Microcontroller::of(target))
        return;
      // Work that takes no time is never shared out, so items run in order.
      builder.function.cycles = 0;
      if (auto kernel = dyn_cast<KernelOp>(op); kernel && !plain)
        noteLeads(kernel, configs, builder.function.op);
    };
    schedule::replaceByDispatches(getOperation(), describeSurroundings, build);
  }
};

} // namespace
} // namespace onnxc::cpu
