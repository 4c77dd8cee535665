//===- GpuMachine.cpp - Hands launches and copies to the shim -------------===//

#include "codegen/emit/host/Lowering.h"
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
  Val seed() override { return code.advance(words, +ONNXC_CUDA_SEED_AT); }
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
  void read(Val host, Val device, const Arg &bytes);
  void readBeforehand(kernel::LoadOp op);

  HostCode &code;
  Val handle, words;
  /// Holds the arguments of a launch, or a value that is read back.
  Val scratch;
  DenseMap<Operation *, int64_t> numbers;
  DenseSet<Operation *> copiesToHost;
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
  Val status = transfer("onnxc_status", "read", host, device, bytes);
  code.returnIf(~kernel::equal(status, +ONNXC_OK), status);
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

void GpuMachine::prepare(func::FuncOp main) {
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

void GpuMachine::launch(schedule::LaunchOp op, func::FuncOp kernel,
                        SmallVector<Arg> arguments,
                        function_ref<Val(const Extent &)> evaluate) {
  for (auto [i, argument] : llvm::enumerate(arguments))
    kernel::Buffer(scratch, argument.val.type()).store(i, argument);
  callShim("void", "launch",
           {{"int32_t", "kernel"},
            {"int64_t", "blocks"},
            {"const int64_t *", "arguments"}},
           {numbers.at(kernel), evaluate(op.getItems()), scratch});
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
