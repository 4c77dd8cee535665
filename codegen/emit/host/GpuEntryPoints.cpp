//===- GpuEntryPoints.cpp - NAME_open, NAME_run and their kin for a GPU ---===//
//
// These check their arguments and describe the model; the shim does the rest.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/Instructions.h"
#include "codegen/emit/host/EntryPoints.h"
#include "codegen/emit/llvm/Ptx.h"
#include "runtime-support/onnxc_cuda.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

const Parameter kModule = {"const onnxc_cuda_module *", "module"},
                kWeights = {"const void *", "weights"},
                kBytes = {"size_t", "bytes"};

/// The kernel that onnxc_cuda.h describes. Unlike a memcpy node, it can be
/// updated freely in a graph, and can be a programmatic dependent launch.
func::FuncOp defineCopyKernel(HostCode &code) {
  constexpr int64_t kThreads = 256, kVector = ONNXC_CUDA_VECTOR_BYTES,
                    kLanes = kVector / 4;
  code.getContext()->loadDialect<cuda::CudaDialect>();
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(code.module.getBody());
  Type pointer = code.pointerType, index = code.getIndexType();
  auto kernel = func::FuncOp::create(
      code, code.model.symbol("copy"),
      code.getFunctionType({pointer, pointer, index, index}, {}));
  kernel.setPrivate();
  kernel->setAttr(cuda::attrs::kThreads, code.getI64IntegerAttr(kThreads));
  code.setInsertionPointToStart(kernel.addEntryBlock());
  if (code.model.gpu->hasDependentLaunch()) {
    kernel->setAttr(cuda::attrs::kDependentLaunch, code.getUnitAttr());
    cuda::ReleaseNextOp::create(code);
    cuda::AwaitPreviousOp::create(code);
  }
  auto argument = [&](unsigned i) { return code.wrap(kernel.getArgument(i)); };
  auto copy = [&](Type element, const Arg &offset, int64_t lanes) {
    kernel::Buffer source(argument(0), element, lanes > 1 ? kVector : 0),
        target(argument(1), element, source.alignment);
    target.store(offset, source.load(offset, lanes));
  };
  Val vectors = argument(2), bytes = argument(3);
  Val item = code.make<cuda::BlockOp>(index) * kThreads +
             code.make<cuda::ThreadOp>(index);
  code.when(
      item < vectors,
      [&] { copy(code.getI32Type(), code.name(item) * kLanes, kLanes); },
      [&] {
        Val at = item + vectors * (kVector - 1);
        code.when(at < bytes, [&] { copy(code.getI8Type(), at, 1); });
      });
  func::ReturnOp::create(code);
  return kernel;
}

int32_t flagsOf(func::FuncOp main, const Gpu &gpu, const Options &options) {
  int32_t flags = options.profile ? 0 : ONNXC_CUDA_REPEATS;
  if (gpu.hasGroupMma())
    flags |= ONNXC_CUDA_ONE_DEVICE;
  if (drawsRandomNumbers(main))
    flags |= ONNXC_CUDA_READS_SEED;
  main.walk([&](Operation *op) {
    if (isa<schedule::StatusOp>(op))
      flags |= ONNXC_CUDA_SETS_STATUS;
    if (isReadBack(op) || isa<schedule::BoxOp>(op))
      flags &= ~ONNXC_CUDA_REPEATS;
  });
  return flags;
}

class GpuEntryPoints : public EntryPoints {
public:
  /// Without `ptx`, nvcc is to compile the kernels.
  GpuEntryPoints(HostCode &code, func::FuncOp main,
                 ArrayRef<func::FuncOp> kernels, StringRef ptx,
                 const Weights &weights, const Options &options)
      : EntryPoints(code, weights, options), main(main), kernels(kernels),
        ptx(ptx), needsSeeds(drawsRandomNumbers(main)) {}

private:
  void defineRuns() override;
  func::FuncOp shim(StringRef returns, StringRef name,
                    SmallVector<Parameter> parameters) {
    return code.function(
        {returns.str(), "onnxc_cuda_" + name.str(), std::move(parameters)},
        nullptr);
  }
  Attribute describeKernel(func::FuncOp kernel);
  Attribute describeModule();
  Val weightsIf(Val isNeeded, Val context);
  Val run(Val context, Val dims, Val tensors, bool onHost);
  func::FuncOp defineOpen();
  func::FuncOp passToShim(const Signature &exported, StringRef name);
  Attribute describeCalls(func::FuncOp enqueue);

  func::FuncOp main, program;
  ArrayRef<func::FuncOp> kernels;
  StringRef ptx;
  bool needsSeeds;
  Attribute module;
};

Attribute GpuEntryPoints::describeKernel(func::FuncOp kernel) {
  Launch launch(kernel);
  return code.getArrayAttr({kernel.getSymNameAttr(),
                            ptx.empty() ? FlatSymbolRefAttr::get(kernel)
                                        : Attribute(code.getUnitAttr()),
                            code.getI32IntegerAttr(launch.threads),
                            code.getI32IntegerAttr(launch.sharedBytes),
                            code.getI32IntegerAttr(kernel.getNumArguments()),
                            code.getI32IntegerAttr(launch.isDependentLaunch)});
}

Attribute GpuEntryPoints::describeModule() {
  Attribute text = code.getUnitAttr(), find = text;
  if (!ptx.empty())
    text = code.getStringAttr(ptx);
  else
    find = FlatSymbolRefAttr::get(
        code.helper({"int32_t",
                     "find_kernel",
                     {{"void **", "function"}, {"const void *", "kernel"}}},
                    nullptr));
  auto table = llvm::map_to_vector(
      kernels, [&](func::FuncOp kernel) { return describeKernel(kernel); });
  SmallVector<Attribute> fields = {
      text, find, code.global("kernels", "onnxc_cuda_kernel", table),
      code.getI64IntegerAttr(weights.size())};
  int64_t inputs = model.inputCount();
  for (int64_t number : std::initializer_list<int64_t>{
           std::ssize(kernels), inputs, std::ssize(model.ports) - inputs,
           std::ssize(model.dims),
           countHeapBlocks(main) + std::ssize(model.ports),
           model.gpu->capability, flagsOf(main, *model.gpu, options), 0})
    fields.push_back(code.getI32IntegerAttr(number));
  return code.global("module", "onnxc_cuda_module", code.getArrayAttr(fields));
}

/// Weights that are on the device need not be in the context any more.
Val GpuEntryPoints::weightsIf(Val isNeeded, Val context) {
  return code.choose(
      isNeeded, [&]() -> Vals { return {findWeights(context)}; },
      [&]() -> Vals { return {code.null()}; })[0];
}

Val GpuEntryPoints::run(Val context, Val dims, Val tensors, bool onHost) {
  kernel::Buffer bytes =
      code.stack(model.ports.size() + 1, code.getIndexType());
  Evaluator evaluator = evaluatorAt(dims);
  for (auto [i, port] : llvm::enumerate(model.ports))
    bytes.store(i, evaluator.index(port.isBoxed() ? 0 : port.bytes));
  bytes.store(model.ports.size(), findWorkspaceBytes(dims, 1));
  Val source =
      onHost ? weightsIf(code.isNull(code.field(context, "onnxc_context.gpu")),
                         context)
             : code.null();
  SmallVector<Parameter> parameters = {kModule,
                                       {"onnxc_cuda_program", "program"},
                                       kContext,
                                       kDims,
                                       kTensors,
                                       {"const size_t *", "bytes"},
                                       {"int32_t", "on_host"},
                                       kWeights};
  Val entry = code.address(FlatSymbolRefAttr::get(program));
  SmallVector<Arg> arguments = {
      code.address(module), entry,  context, dims, tensors,
      bytes.base,           onHost, source};
  if (needsSeeds) {
    parameters.push_back({"const uint64_t *", "seeds"});
    arguments.push_back(chooseSeeds(code, context));
  }
  return code.call(
      shim("onnxc_status", needsSeeds ? "run_seeded" : "run", parameters),
      arguments);
}

func::FuncOp GpuEntryPoints::defineOpen() {
  Signature exported = model.open();
  func::FuncOp open =
      shim("onnxc_status", "open",
           {kModule, exported.parameters[0], exported.parameters[1], kWeights});
  return code.function(exported, [&](ValsRef args) {
    Val context = args[0], share = args[1];
    code.returnIf(code.isNull(context), +ONNXC_BAD_ARGUMENT);
    Val source = weightsIf(code.isNull(share), context);
    return code.call(open, {code.address(module), context, share, source});
  });
}

func::FuncOp GpuEntryPoints::passToShim(const Signature &exported,
                                        StringRef name) {
  func::FuncOp callee = shim(exported.returns, name, exported.parameters);
  return code.function(exported, [&](ValsRef args) {
    return code.call(callee, llvm::to_vector_of<Arg>(args));
  });
}

Attribute GpuEntryPoints::describeCalls(func::FuncOp enqueue) {
  const Parameter target = {"void *", "target"},
                  source = {"const void *", "source"};
  SmallVector<Attribute> fields;
  for (func::FuncOp function :
       {defineOpen(), passToShim(model.close(), "close"), enqueue,
        passToShim(model.wait(), "wait"), passToShim(model.error(), "error"),
        shim("void *", "allocate", {kContext, kBytes}),
        shim("void", "release", {kContext, target}),
        shim("onnxc_status", "upload", {kContext, target, source, kBytes}),
        shim("onnxc_status", "download", {kContext, target, source, kBytes})})
    fields.push_back(FlatSymbolRefAttr::get(function));
  fields.push_back(
      code.getArrayAttr(SmallVector<Attribute>(7, code.getUnitAttr())));
  return code.global("gpu_calls", "onnxc_gpu_calls", code.getArrayAttr(fields));
}

void GpuEntryPoints::defineRuns() {
  module = describeModule();
  program = code.helper(
      programSignature("program", {{"void *", "words"}}), [&](ValsRef a) {
        return lowerProgram(code, main, weights, options,
                            {a[0], a[1], a[2], a[3], a[4]},
                            createGpuMachine(code, kernels, a[0], a[5]));
      });
  auto defineRun = [&](const Signature &exported, StringRef name, bool onHost) {
    func::FuncOp generic =
        genericRun(name, [&](Val context, Val dims, Val tensors) {
          return run(context, dims, tensors, onHost);
        });
    defineTypedRun(exported, generic);
    return generic;
  };
  entries.run = defineRun(model.runOnHost(), "generic_run", true);
  entries.gpu = describeCalls(defineRun(model.run(), "generic_enqueue", false));
}

} // namespace

LogicalResult defineGpuEntryPoints(HostCode &code, func::FuncOp main,
                                   const Weights &weights,
                                   const Options &options) {
  static_assert(ONNXC_CUDA_COPY_KERNEL == 0);
  defineCopyKernel(code);
  auto kernels = llvm::to_vector(llvm::make_filter_range(
      code.module.getOps<func::FuncOp>(), cuda::isKernel));
  bool isSource = options.form == Form::Cuda;
  FailureOr<std::string> ptx =
      isSource ? std::string() : compileToPtx(code.module);
  if (failed(ptx))
    return failure();
  GpuEntryPoints(code, main, kernels, *ptx, weights, options).define();
  if (!isSource)
    for (func::FuncOp kernel : kernels)
      kernel.erase();
  return success();
}

} // namespace onnxc::emit
