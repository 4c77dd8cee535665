//===- GenerateKernels.cpp - Turns kernels and routines into functions ----===//
//
// A check that binds no extent need not stop the host. Its kernel leaves the
// failure in the status word, and from then on kernels that take addresses from
// data do nothing.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Refine.h"
#include "codegen/gpu/kernels/Team.h"
#include "codegen/schedule/Dispatch.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::schedule::FunctionBuilder;

namespace onnxc::gpu {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// The check of the one value that `op` gives, if its first thread can make it.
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

/// The lanes that fill a chunk of its narrowest tensor, but take few registers.
int64_t widestVector(Operation *op) {
  constexpr int64_t kMostLanes = 8;
  int64_t bytes = byteWidth(elementTypeOf(op->getResult(0)));
  for (Value input : op->getOperands())
    bytes = std::min(bytes, byteWidth(elementTypeOf(input)));
  return std::min(kChunkBytes / bytes, kMostLanes);
}

/// Whether a small error before the result is rounded cannot grow large.
bool endsInHalves(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  auto isSmooth = [](MapOp map) {
    return isa<FloatType>(elementTypeOf(map)) &&
           !llvm::is_contained({Fn::Floor, Fn::Ceil, Fn::Round, Fn::Rem},
                               map.getFn());
  };
  return kernel && isNarrowFloat(elementTypeOf(op->getResult(0))) &&
         llvm::all_of(kernel.getOps<MapOp>(), isSmooth);
}

void generateBody(KernelContext &context, Operation *source,
                  FunctionBuilder &builder, bool tf32) {
  if (auto routine = dyn_cast<RoutineOp>(source)) {
    Team team(context, routine.getItems());
    return context.code.when(team.item.isReal,
                             [&] { builder.inlineRoutine(team.item.index); });
  }
  SmallVector<Operation *> anchors = anchorsOf(cast<KernelOp>(source));
  if (anchors.empty())
    return elementwise(context);
  if (anchors.size() == 3)
    return attention(context, cast<MatmulOp>(anchors[0]),
                     cast<SoftmaxOp>(anchors[1]), cast<MatmulOp>(anchors[2]));
  if (packingOf(anchors.front()))
    return contraction(context, anchors.front(), tf32);
  TypeSwitch<Operation *>(anchors.front())
      .Case<ScatterOp, ReduceOp, SoftmaxOp, NormalizeOp, PoolOp>(
          [&](auto op) { generate(context, op); })
      .Case([&](ConvOp op) { depthwiseConv(context, op); })
      .DefaultUnreachable("every anchor has a generator");
}

void makeCheck(const KernelContext &context, BindOp check, Buffer status) {
  Code &code = context.code;
  code.when(code.lessEqual(context.thread, 0), [&] {
    Val value = context.tensors->output().load(0);
    code.when(~equal(value, check.getSymbols()[0].range().min),
              [&] { status.store(0, check.getStatus()); });
  });
}

void describeLaunch(const KernelContext &context, Operation *source,
                    schedule::Function &function) {
  func::FuncOp op = function.op;
  function.items = context.blocks;
  for (auto [name, value] :
       {std::pair{cuda::attrs::kThreads, context.threads},
        {cuda::attrs::kSharedBytes, context.sharedBytes},
        {cuda::attrs::kResidentBlocks, context.residentBlocks}})
    if (value)
      op->setAttr(name, context.code.getI64IntegerAttr(value));
  for (auto [i, input] : llvm::enumerate(source->getOperands()))
    if (isWeights(input))
      op.setArgAttr(i, cuda::attrs::kConstant, context.code.getUnitAttr());
}

void buildFunction(Operation *source, FunctionBuilder &builder, const Gpu &gpu,
                   bool tf32) {
  Code &code = builder.code;
  auto kernel = dyn_cast<KernelOp>(source);
  std::optional<Elemental> tensors;
  if (kernel) {
    SmallVector<int64_t> alignments =
        llvm::map_to_vector(source->getOperands(), alignmentOf);
    alignments.push_back(kChunkBytes);
    tensors.emplace(code, kernel, builder.pointers, alignments);
  }
  KernelContext context(code, gpu, kernel ? &*tensors : nullptr,
                        widestVector(source));
  for (auto [input, argument] :
       llvm::zip(source->getOperands(), source->getRegion(0).getArguments()))
    if (isWeights(input))
      context.constants.insert(argument);

  if (gpu.hasDependentLaunch())
    cuda::AwaitPreviousOp::create(code);
  Buffer status;
  Val proceeds =
      code.get(!kernel || byteSize(kernel.getType(0)) != 0, code.getI1Type());
  if (source->hasAttr(schedule::attrs::kTakesStatus)) {
    status = {code.wrap(builder.addPointer()), code.getI32Type()};
    proceeds = proceeds & equal(status.load(0), 0);
  }
  code.when(proceeds, [&] {
    generateBody(context, source, builder, tf32);
    if (BindOp check = deferredCheck(source))
      makeCheck(context, check, status);
  });
  builder.finish();
  describeLaunch(context, source, builder.function);
  if (endsInHalves(source))
    relaxMath(builder.function.op);
  if (gpu.hasDependentLaunch())
    enableDependentLaunch(builder.function.op);
}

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

std::string describeSurroundings(Operation *op, Shape &) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (Value input : op->getOperands())
    os << alignmentOf(input) << (isWeights(input) ? 'c' : 'v');
  if (BindOp check = deferredCheck(op))
    os << check.getSymbols()[0].range().min << ' ' << check.getStatus();
  return text;
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  using GenerateKernelsBase::GenerateKernelsBase;

  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    deferChecks(getOperation());
    schedule::replaceByDispatches(getOperation(), describeSurroundings,
                                  [&](Operation *op, FunctionBuilder &builder) {
                                    buildFunction(op, builder, gpu, tf32);
                                  });
  }
};

} // namespace
} // namespace onnxc::gpu
