//===- GenerateKernels.cpp - Turns kernels and routines into functions ----===//
//
// Reading a value back would stop the host until the GPU has caught up. So a
// check that binds no extent, such as that of a gather's indices, stays on the
// device. Its kernel leaves a failure in the status word, and from then on the
// kernels that take addresses from data do nothing.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Refine.h"
#include "codegen/gpu/kernels/Team.h"
#include "codegen/schedule/Dispatch.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::schedule::FunctionBuilder;

namespace onnxc::gpu {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// If `op` is a kernel whose one result is only checked to have a fixed value,
/// and whose first thread stores that result: the check. Otherwise null.
BindOp deferredCheck(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  auto bind =
      kernel && op->hasOneUse() ? dyn_cast<BindOp>(*op->user_begin()) : nullptr;
  if (!bind || bind->getBlock() != op->getBlock() ||
      bind.getSymbols().size() != 1 ||
      !llvm::all_of(anchorsOf(kernel), llvm::IsaPred<ReduceOp>))
    return nullptr;
  Interval range = bind.getSymbols()[0].range();
  return range.min == range.max ? bind : nullptr;
}

bool takesAddressesFromData(Operation *op) {
  return isa<RoutineOp>(op) || llvm::any_of(op->getRegion(0).front(),
                                            llvm::IsaPred<GatherOp, ScatterOp>);
}

/// All buffers are aligned, but a view may start anywhere in one.
int64_t alignmentOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!isView(op))
    return kChunkBytes;
  std::optional<Strided> view =
      asStrided(tensor, [&](Operation *other) { return other != op; });
  int64_t step =
      isa<ReshapeOp>(op) ? 0 : commonFactor(view->offset) % kChunkBytes;
  return std::gcd(alignmentOf(op->getOperand(0)),
                  step * byteWidth(elementTypeOf(tensor)));
}

bool isWeights(Value tensor) {
  while (isView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor.getDefiningOp<ConstantOp>();
}

void generateBody(KernelContext &context, Operation *source,
                  FunctionBuilder &builder) {
  SmallVector<Operation *> anchors;
  if (auto kernel = dyn_cast<KernelOp>(source))
    anchors = anchorsOf(kernel);
  switch (context.config.getAlgorithm()) {
  case AlgorithmKind::Tiles:
    return contraction(context, anchors[0]);
  case AlgorithmKind::Attention:
    return attention(context, anchors);
  case AlgorithmKind::DotProducts:
    return dotProducts(context, cast<MatmulOp>(anchors[0]));
  case AlgorithmKind::Reduce:
    return reduction(context, cast<ReduceOp>(anchors[0]));
  case AlgorithmKind::Rows:
    return rowwise(context, anchors[0]);
  case AlgorithmKind::Scatter:
    return scatter(context, cast<ScatterOp>(anchors[0]));
  case AlgorithmKind::Window:
    return slideWindow(context, anchors[0]);
  case AlgorithmKind::Elementwise:
    return elementwise(context);
  case AlgorithmKind::Routine:
    Team team(context, cast<RoutineOp>(source).getItems());
    return context.code.when(team.item.inRange,
                             [&] { builder.inlineRoutine(team.item.index); });
  }
}

void makeCheck(const KernelContext &context, BindOp check, Buffer status) {
  Code &code = context.code;
  code.when(code.lessEqual(context.thread, 0), [&] {
    Val value = context.tensors->output().load(0);
    code.when(~equal(value, check.getSymbols()[0].range().min),
              [&] { status.store(0, check.getStatus()); });
  });
}

/// A variant whose condition is `batch <= 8` needs no more scratch memory than
/// at that batch. It is never 0 bytes, which would mean that there is none.
Extent mostScratchBytes(const KernelContext &context, VariantAttr variant) {
  Extent bytes = context.scratchBytes;
  if (ShapeAttr when = variant.getWhen())
    for (const Extent &margin : when.getExtents()) {
      Extent limit = margin.constantTerm(), size = limit - margin;
      if (std::optional<Extent> each = exactDiv(bytes, size))
        bytes = *each * min(size, limit);
    }
  return max(bytes, kChunkBytes);
}

void describeLaunch(const KernelContext &context, Operation *source,
                    schedule::Function &function) {
  func::FuncOp op = function.op;
  function.items = context.blocks;
  for (auto [name, value] :
       {std::pair{cuda::attrs::kThreads, context.threads},
        {cuda::attrs::kSharedBytes, context.sharedBytes},
        {cuda::attrs::kResidentBlocks, context.config.getResidentBlocks()}})
    if (value)
      op->setAttr(name, context.code.getI64IntegerAttr(value));
  for (auto [i, input] : llvm::enumerate(source->getOperands()))
    if (isWeights(input))
      op.setArgAttr(i, cuda::attrs::kConstant, context.code.getUnitAttr());
}

/// Writes one variant of a kernel or routine.
void buildFunction(Operation *source, FunctionBuilder &builder,
                   const Gpu &gpu) {
  Code &code = builder.code;
  auto kernel = dyn_cast<KernelOp>(source);
  std::optional<Elemental> tensors;
  if (kernel) {
    SmallVector<int64_t> alignments =
        llvm::map_to_vector(source->getOperands(), alignmentOf);
    alignments.push_back(kChunkBytes);
    tensors.emplace(code, kernel, builder.pointers, alignments);
  }
  auto config = cast<ConfigAttr>(builder.variant.getConfigs()[0]);
  KernelContext context(code, gpu, config, kernel ? &*tensors : nullptr);
  for (auto [input, argument] :
       llvm::zip(source->getOperands(), source->getRegion(0).getArguments()))
    if (isWeights(input))
      context.constants.insert(argument);

  if (gpu.hasDependentLaunch())
    cuda::AwaitPreviousOp::create(code);
  if (config.takesTwoLaunches())
    context.scratchPointer = code.wrap(builder.addPointer());
  context.isSequel = builder.isSequel;
  Buffer status;
  Val proceeds =
      code.get(!kernel || byteSize(kernel.getType(0)) != 0, code.getI1Type());
  if (source->hasAttr(schedule::attrs::kTakesStatus)) {
    status = {code.wrap(builder.addPointer()), code.getI32Type()};
    proceeds = proceeds & equal(status.load(0), 0);
  }
  code.when(proceeds, [&] {
    generateBody(context, source, builder);
    if (BindOp check = deferredCheck(source))
      makeCheck(context, check, status);
  });
  builder.finish();
  describeLaunch(context, source, builder.function);
  builder.hasSequel = config.takesTwoLaunches();
  if (config.takesTwoLaunches())
    builder.function.scratchBytes = mostScratchBytes(context, builder.variant);
  markWrappingSums(builder.function.op);
  if (config.getFastMath())
    relaxMath(builder.function.op);
  if (gpu.hasDependentLaunch())
    enableDependentLaunch(builder.function.op);
}

/// Marks the checks that stay on the device, and the kernels that get the
/// status word: those that set it, and those that a failed check must stop.
void deferChecks(ModuleOp module) {
  SmallVector<Operation *> ops = graphOps(module);
  if (llvm::none_of(ops, deferredCheck))
    return;
  UnitAttr mark = UnitAttr::get(module.getContext());
  for (Operation *op : ops) {
    BindOp check = deferredCheck(op);
    if (check)
      check->setAttr(schedule::attrs::kDeferred, mark);
    if (check || (isa<KernelOp, RoutineOp>(op) && takesAddressesFromData(op)))
      op->setAttr(schedule::attrs::kTakesStatus, mark);
  }
}

/// Kernels that are alike can share a function only if they agree on this too.
std::string describeSurroundings(Operation *op, Shape &) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (Value input : op->getOperands())
    os << alignmentOf(input) << (isWeights(input) ? 'c' : 'v');
  if (BindOp check = deferredCheck(op))
    os << check.getSymbols()[0].range().min << ' ' << check.getStatus();
  return text;
}

bool isConfigured(Operation *op) {
  SmallVector<VariantAttr> variants = variantsOf(op);
  return !variants.empty() && llvm::all_of(variants, [](VariantAttr variant) {
    return llvm::all_of(variant.getConfigs(), llvm::IsaPred<ConfigAttr>);
  });
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  void runOnOperation() override {
    for (Operation *op : graphOps(getOperation()))
      if (isa<KernelOp, RoutineOp>(op) && !isConfigured(op)) {
        op->emitOpError("is not configured for a GPU");
        return signalPassFailure();
      }
    Gpu gpu = gpuOf(getOperation());
    deferChecks(getOperation());
    schedule::replaceByDispatches(getOperation(), describeSurroundings,
                                  [&](Operation *op, FunctionBuilder &builder) {
                                    buildFunction(op, builder, gpu);
                                  });
  }
};

} // namespace
} // namespace onnxc::gpu
