//===- Profiling.cpp - Reports each launch and copy to a profiler ---------===//

#include "codegen/emit/host/Lowering.h"
#include "codegen/schedule/Work.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

std::string listNodes(Location loc) {
  llvm::SetVector<std::pair<StringRef, StringRef>> nodes;
  for (NodeName node : nodesOf(loc))
    nodes.insert({node.opType, node.name});
  std::string lines;
  for (auto [type, name] : nodes) {
    std::string line = (type + " " + name).str();
    llvm::replace(line, '\n', ' ');
    lines += line + "\n";
  }
  return lines;
}

class Profiling : public Machine {
public:
  Profiling(HostCode &code, Val context, std::unique_ptr<Machine> machine)
      : code(code), context(context), machine(std::move(machine)) {}

  void prepare(func::FuncOp main) override {
    functionName = cast<func::FuncOp>(code.getBlock()->getParentOp()).getName();
    machine->prepare(main);
  }
  Val workers() override { return machine->workers(); }
  Val seeds() override { return machine->seeds(); }
  Val status() override { return machine->status(); }
  Val block(int64_t number, Val bytes, bool keep) override {
    return machine->block(number, bytes, keep);
  }
  void launch(schedule::LaunchOp op, func::FuncOp kernel,
              SmallVector<Arg> arguments,
              function_ref<Val(const Extent &)> evaluate) override {
    nn::ShapeRef work =
        op->getAttrOfType<nn::ShapeAttr>(schedule::kWorkAttr).getExtents();
    code.when(evaluate(op.getItems()) > 0, [&] {
      measure(op, op->getAttrOfType<StringAttr>(schedule::kKindAttr),
              evaluate(work[0]), evaluate(work[1]),
              [&] { machine->launch(op, kernel, arguments, evaluate); });
    });
  }
  void copy(schedule::CopyOp op, Val bytes) override {
    Val stays = code.isSame(op.getSource(), op.getTarget());
    Val moved = kernel::select(stays, 0, bytes * 2).to(code.getI64Type());
    measure(op, "copy", code.get(0, moved.type()), moved,
            [&] { machine->copy(op, bytes); });
  }
  void wait() override { machine->wait(); }

private:
  void measure(Operation *op, StringRef kind, Val operations, Val bytes,
               function_ref<void()> work);

  HostCode &code;
  Val context;
  std::unique_ptr<Machine> machine;
  StringRef functionName;
  int64_t siteCount = 0;
};

void Profiling::measure(Operation *op, StringRef kind, Val operations,
                        Val bytes, function_ref<void()> work) {
  // Waiting for a GPU takes longer than many kernels, so they are repeated.
  int64_t repeats = code.model.gpu ? 50 : 1;
  auto perform = [&] {
    code.loop(repeats, [&](Extent) { work(); });
    machine->wait();
  };
  Attribute site = code.global(
      (functionName + "_site" + Twine(siteCount++)).str(), "onnxc_site",
      code.getArrayAttr({code.getStringAttr(kind),
                         code.getStringAttr(listNodes(op->getLoc())),
                         code.getI64IntegerAttr(repeats)}));
  auto tell = [&](StringRef field, ValueRange arguments) {
    host::InvokeOp::create(code, TypeRange(), context.value(), field,
                           arguments);
  };
  if (code.model.gpu) // The first time, its graph has to be built or updated.
    perform();
  tell("onnxc_profiler.begin", context.value());
  perform();
  tell("onnxc_profiler.end", {context.value(), code.address(site).value(),
                              operations.value(), bytes.value()});
}

} // namespace

std::unique_ptr<Machine> addProfiling(HostCode &code, Val context,
                                      std::unique_ptr<Machine> machine) {
  return std::make_unique<Profiling>(code, context, std::move(machine));
}

} // namespace onnxc::emit
