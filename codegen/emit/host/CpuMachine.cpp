//===- CpuMachine.cpp - Runs a kernel on one worker or on many ------------===//
//
// A launch stores the kernel's arguments in a closure and calls one shared
// helper, which cuts the items into ranges. Each kernel has a task that unpacks
// the closure and runs one range.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/host/Lowering.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Less work than this does not repay waking another worker.
constexpr int64_t kParallelCycles = 10000;
/// Several ranges a worker even out their speeds.
constexpr int64_t kMostRangesPerWorker = 16;

/// Every range has `kShare` items, and the first `kSpare` have one more.
constexpr int64_t kShare = 0, kSpare = 1, kFirstArgument = 2;

func::FuncOp taskOf(HostCode &code, func::FuncOp kernel) {
  Signature task = {
      "void",
      kernel.getName().str() + "_task",
      {{"void *", "closure"}, {"size_t", "range"}, {"size_t", "worker"}}};
  func::FuncOp function = code.function(task, [&](ValsRef args) {
    Val closure = args[0], range = args[1];
    SmallVector<Arg> arguments;
    for (auto [i, type] :
         llvm::enumerate(kernel.getArgumentTypes().drop_back(3)))
      arguments.push_back(
          kernel::Buffer(closure, type).load(kFirstArgument + i));
    Val share = code.indices(closure).load(kShare);
    Val spare = code.indices(closure).load(kSpare);
    auto start = [&](Val i) { return i * share + kernel::minimum(i, spare); };
    arguments.append({start(range), start(range + 1), args[2]});
    return code.call(kernel, arguments);
  });
  function.setPrivate();
  return function;
}

func::FuncOp launchHelper(HostCode &code) {
  Signature launch = {"void",
                      "launch",
                      {{"const onnxc_executor *", "executor"},
                       {"onnxc_task", "task"},
                       {"void *", "closure"},
                       {"size_t", "items"},
                       {"int64_t", "cycles"}}};
  return code.helper(launch, [&](ValsRef args) {
    Val executor = args[0], task = args[1], closure = args[2], items = args[3],
        cycles = args[4];
    kernel::Buffer words = code.indices(closure);
    code.returnIf(items <= 0);
    auto serial = [&] {
      words.store(kShare, items);
      words.store(kSpare, 0);
      Value zero = code.eval(0).value();
      host::InvokeOp::create(code, TypeRange(), task.value(), "",
                             ValueRange{closure.value(), zero, zero});
    };
    auto parallel = [&] {
      Val workers = code.field(executor, "onnxc_executor.workers");
      Val worthwhile = kernel::minimum(cycles, INT32_MAX).to(items.type()) /
                       (kParallelCycles / 2) / workers;
      Val each =
          kernel::minimum(kernel::maximum(worthwhile, 1), kMostRangesPerWorker);
      Val ranges = kernel::minimum(items, workers * each);
      words.store(kShare, items / ranges);
      words.store(kSpare, items % ranges);
      Val state = code.field(executor, "onnxc_executor.state");
      host::InvokeOp::create(code, TypeRange(), executor.value(),
                             "onnxc_executor.parallel_for",
                             ValueRange{state.value(), ranges.value(),
                                        task.value(), closure.value()});
    };
    code.when(code.isNull(executor) | (items < 2) | (cycles < kParallelCycles),
              serial, parallel);
    return Val();
  });
}

bool isNeverParallel(schedule::LaunchOp op) {
  return op.getItems().range().max <= 1 ||
         op.getCycles().range().max < kParallelCycles;
}

class CpuMachine : public Machine {
public:
  CpuMachine(HostCode &code, Val context, Val executor, Val workerCount,
             Val blocks)
      : code(code), context(context), executor(executor),
        workerCount(workerCount), blocks(blocks) {}

  void prepare(func::FuncOp main) override;
  Val workers() override { return workerCount; }
  Val seeds() override { return chosenSeeds; }
  Val status() override {
    llvm::report_fatal_error("only a GPU's kernels leave a status");
  }
  Val block(int64_t number, Val bytes, bool keep) override {
    return growBlock(code, context, blocks, number, bytes, keep);
  }
  void launch(schedule::LaunchOp op, func::FuncOp kernel,
              SmallVector<Arg> arguments,
              function_ref<Val(const Extent &)> evaluate) override;
  void copy(schedule::CopyOp op, Val bytes) override;
  void wait() override {}

private:
  HostCode &code;
  Val context, executor, workerCount, blocks, closure, chosenSeeds;
};

void CpuMachine::prepare(func::FuncOp main) {
  size_t words = 0;
  main.walk([&](schedule::LaunchOp op) {
    if (!isNeverParallel(op))
      words = std::max(words, kFirstArgument + op.getBuffers().size() +
                                  op.getSymbols().size());
  });
  if (words)
    closure = code.stack(words, code.pointerType).base;
  if (drawsRandomNumbers(main))
    chosenSeeds = chooseSeeds(code, context);
}

void CpuMachine::copy(schedule::CopyOp op, Val bytes) {
  // A state's input and output are mostly one buffer already.
  Val moves = ~code.isSame(op.getSource(), op.getTarget());
  code.when(moves & (bytes > 0), [&] {
    host::CopyOp::create(code, op.getSource(), op.getTarget(), bytes.value());
  });
}

void CpuMachine::launch(schedule::LaunchOp op, func::FuncOp kernel,
                        SmallVector<Arg> arguments,
                        function_ref<Val(const Extent &)> evaluate) {
  Val items = evaluate(op.getItems()).to(code.getIndexType());
  if (isNeverParallel(op)) {
    arguments.append({0, items, 0});
    if (op.getItems().range().min > 0)
      code.call(kernel, arguments);
    else
      code.when(items > 0, [&] { code.call(kernel, arguments); });
    return;
  }
  for (auto [i, argument] : llvm::enumerate(arguments))
    kernel::Buffer(closure, argument.val.type())
        .store(kFirstArgument + i, argument);
  Val task = code.address(FlatSymbolRefAttr::get(taskOf(code, kernel)));
  code.call(launchHelper(code),
            {executor, task, closure, items, evaluate(op.getCycles())});
}

} // namespace

std::unique_ptr<Machine> createCpuMachine(HostCode &code, Val context,
                                          Val executor, Val workers,
                                          Val blocks) {
  return std::make_unique<CpuMachine>(code, context, executor, workers, blocks);
}

} // namespace onnxc::emit
