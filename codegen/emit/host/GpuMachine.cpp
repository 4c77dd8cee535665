//===- GpuMachine.cpp - Hands launches and copies to the shim -------------===//

#include "codegen/emit/host/Lowering.h"
#include "dialects/onnx/ElementTypes.h"
#include "runtime-support/onnxc_cuda.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

class GpuMachine : public Machine {
public:
  GpuMachine(HostCode &code, ArrayRef<func::FuncOp> kernels, Val context,
             Val words)
      : code(code), handle(code.field(context, "onnxc_context.gpu")),
        words(words) {
    for (auto [number, kernel] : llvm::enumerate(kernels))
      numbers[kernel] = number;
  }

  void prepare(func::FuncOp main) override;
  Val workers() override { return code.eval(1); }
  Val seeds() override { return code.advance(words, +ONNXC_CUDA_SEED_AT); }
  Val status() override { return code.advance(words, +ONNXC_CUDA_STATUS_AT); }
  Val block(int64_t number, Val bytes, bool keep) override {
    return callShim(
        "void *", "block",
        {{"int32_t", "number"}, {"size_t", "bytes"}, {"int32_t", "keep"}},
        {number, bytes, keep});
  }
  void launch(schedule::LaunchOp op, func::FuncOp kernel,
              SmallVector<Arg> arguments,
              function_ref<Val(const Extent &)> evaluate) override;
  void copy(schedule::CopyOp op, Val bytes) override;
  void wait() override { read(scratch, words, 0); }

private:
  Val callShim(StringRef returns, StringRef name,
               SmallVector<Parameter> parameters, SmallVector<Arg> arguments);
  Val transfer(StringRef returns, StringRef name, Val target, Val source,
               const Arg &bytes);
  void endOnFailure(Val status) {
    code.returnIf(~kernel::equal(status, +ONNXC_OK), status);
  }
  void read(Val host, Val device, const Arg &bytes);
  void readBeforehand(kernel::LoadOp op);
  void send(BlockArgument box);
  void record(func::FuncOp kernel, ArrayRef<Arg> arguments, Val blocks);

  HostCode &code;
  Val handle, words;
  /// Holds the arguments of a launch, or a value that is read back.
  Val scratch;
  DenseMap<Operation *, int64_t> numbers;
  DenseSet<Operation *> copiesToHost;

  /// A kernel's buffers that are a boxed output and its data, by position.
  struct Filling {
    size_t box, data;
    int64_t block;
    Extent bytes;
  };
  DenseMap<Operation *, Filling> fillings;
  /// After the heap's blocks, each of the model's tensors has one for a box.
  int64_t firstBoxBlock = 0;
};

/// Calls one of the steps that onnxc_cuda.h declares.
Val GpuMachine::callShim(StringRef returns, StringRef name,
                         SmallVector<Parameter> parameters,
                         SmallVector<Arg> arguments) {
  parameters.insert(parameters.begin(), {"void *", "handle"});
  arguments.insert(arguments.begin(), handle);
  Signature step = {returns.str(), "onnxc_cuda_" + name.str(), parameters};
  return code.call(code.function(step, nullptr), arguments);
}

Val GpuMachine::transfer(StringRef returns, StringRef name, Val target,
                         Val source, const Arg &bytes) {
  return callShim(
      returns, name,
      {{"void *", "target"}, {"const void *", "source"}, {"size_t", "bytes"}},
      {target, source, bytes});
}

void GpuMachine::read(Val host, Val device, const Arg &bytes) {
  endOnFailure(transfer("onnxc_status", "read", host, device, bytes));
}

void GpuMachine::readBeforehand(kernel::LoadOp op) {
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPoint(op);
  kernel::Buffer device(code.wrap(op.getBase()), op.getType());
  read(scratch, device.advance(code.wrap(op.getOffset())).base,
       op.getType().getIntOrFloatBitWidth() / 8);
  op.getBaseMutable().assign(scratch.value());
  op.getOffsetMutable().assign(code.eval(0).value());
}

void GpuMachine::send(BlockArgument box) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(box.getUses()));
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(box.getOwner());
  int32_t type = code.model.ports[box.getArgNumber()].type;
  Val copy = callShim("void *", "send",
                      {{"int32_t", "block"},
                       {"const onnxc_tensor *", "box"},
                       {"int32_t", "type"},
                       {"size_t", "element_bytes"}},
                      {firstBoxBlock + box.getArgNumber(), code.wrap(box), type,
                       onnxir::storageBits(type) / 8});
  code.returnIf(code.isNull(copy), +ONNXC_NO_MEMORY);
  for (OpOperand *use : uses)
    use->set(copy.value());
}

void GpuMachine::prepare(func::FuncOp main) {
  firstBoxBlock = countHeapBlocks(main);
  for (auto [port, argument] : llvm::zip(code.model.ports, main.getArguments()))
    if (port.isBoxed() && !port.isOutput && !argument.use_empty())
      send(argument);
  main.walk([&](schedule::BoxOp box) {
    auto tensor = cast<BlockArgument>(box.getTensor());
    for (OpOperand &use : box->getUses())
      if (auto launch = dyn_cast<schedule::LaunchOp>(use.getOwner()))
        fillings[launch] = {size_t(llvm::find(launch.getBuffers(), tensor) -
                                   launch.getBuffers().begin()),
                            use.getOperandNumber(),
                            firstBoxBlock + tensor.getArgNumber(),
                            box.getBytes()};
  });
  size_t count = 1;
  main.walk([&](schedule::LaunchOp op) {
    count = std::max(count, op.getBuffers().size() + op.getSymbols().size());
  });
  scratch = code.stack(count, code.pointerType).base;
  main.walk([&](Operation *op) {
    if (!isReadBack(op))
      return;
    if (auto load = dyn_cast<kernel::LoadOp>(op))
      readBeforehand(load);
    else
      copiesToHost.insert(op);
  });
}

void GpuMachine::record(func::FuncOp kernel, ArrayRef<Arg> arguments,
                        Val blocks) {
  for (auto [i, argument] : llvm::enumerate(arguments))
    kernel::Buffer(scratch, argument.val.type()).store(i, argument);
  callShim("void", "launch",
           {{"int32_t", "kernel"},
            {"int64_t", "blocks"},
            {"const int64_t *", "arguments"}},
           {numbers.at(kernel), blocks, scratch});
}

void GpuMachine::launch(schedule::LaunchOp op, func::FuncOp kernel,
                        SmallVector<Arg> arguments,
                        function_ref<Val(const Extent &)> evaluate) {
  auto found = fillings.find(op);
  if (found == fillings.end())
    return record(kernel, arguments, evaluate(op.getItems()));
  // The caller's box is in host memory, so the kernel fills a block instead.
  constexpr int64_t kBoxBytes = sizeof(onnxc_tensor);
  static_assert(kBoxBytes % ONNXC_CUDA_VECTOR_BYTES == 0);
  const Filling &filling = found->second;
  Val bytes = evaluate(filling.bytes);
  Val device = block(filling.block, bytes + kBoxBytes, /*keep=*/false);
  code.returnIf(code.isNull(device), +ONNXC_NO_MEMORY);
  Arg box = std::exchange(arguments[filling.box], device);
  arguments[filling.data] = code.advance(device, kBoxBytes);
  record(kernel, arguments, evaluate(op.getItems()));
  endOnFailure(callShim("onnxc_status", "receive",
                        {{"onnxc_tensor *", "box"},
                         {"const void *", "device"},
                         {"size_t", "bytes"}},
                        {box, device, bytes}));
}

void GpuMachine::copy(schedule::CopyOp op, Val bytes) {
  Val target = code.wrap(op.getTarget()), source = code.wrap(op.getSource());
  if (copiesToHost.contains(op))
    read(target, source, bytes);
  else
    transfer("void", "copy", target, source, bytes);
}

} // namespace

bool isReadBack(Operation *op) {
  if (auto load = dyn_cast<kernel::LoadOp>(op))
    return !load.getBase().getDefiningOp<kernel::StackOp>();
  auto copy = dyn_cast<schedule::CopyOp>(op);
  return copy && copy.getTarget().getDefiningOp<schedule::BoxOp>();
}

std::unique_ptr<Machine> createGpuMachine(HostCode &code,
                                          ArrayRef<func::FuncOp> kernels,
                                          Val context, Val words) {
  return std::make_unique<GpuMachine>(code, kernels, context, words);
}

} // namespace onnxc::emit
