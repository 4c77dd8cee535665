//===- Program.cpp - Lowers the ops of the schedule -----------------------===//

#include "codegen/emit/host/Lowering.h"
#include "dialects/onnx/ElementTypes.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

class ProgramLowering {
public:
  ProgramLowering(HostCode &code, const Weights &weights, const RunState &state,
                  Machine &machine)
      : code(code), weights(weights), state(state), machine(machine),
        symbols(code.module), invariants(newEvaluator()) {}

  /// Moves the body of `main` to where `code` stands.
  void run(func::FuncOp main);

private:
  Evaluator newEvaluator() {
    return {code, [this](const nn::Atom &symbol) { return lookUp(symbol); }};
  }
  Val lookUp(const nn::Atom &symbol);
  Val evaluate(const Extent &extent);
  Val offsetBy(Val pointer, const Extent &bytes);
  Val checkedSize(const Extent &bytes, const Extent &largestUse);
  void declareVariables(func::FuncOp main);
  void replaceAtEachUse(Value pointer, function_ref<Val()> compute);
  void lowerAddress(Operation *op);
  Val lower(Operation *op);
  Val lowerBox(schedule::BoxOp op);
  void lowerLaunch(schedule::LaunchOp op);

  HostCode &code;
  const Weights &weights;
  RunState state;
  Machine &machine;
  SymbolTable symbols;
  llvm::StringMap<kernel::Buffer> variables;

  /// Extents that never change are computed once, before `start`.
  Operation *start = nullptr;
  Evaluator invariants;
  DenseMap<Attribute, Val> invariantValues;
  /// The output that each box fills in.
  DenseMap<Operation *, const Port *> boxes;
};

Val ProgramLowering::lookUp(const nn::Atom &symbol) {
  if (auto variable = variables.find(symbol.name); variable != variables.end())
    return variable->second.load(0);
  if (symbol.name == schedule::workers().asSymbol()->name)
    return machine.workers().to(code.getI64Type());
  if (symbol.name == schedule::level().asSymbol()->name)
    return state.level.to(code.getI64Type());
  if (int32_t i = code.model.dimIndex(symbol); i >= 0)
    return code.integers(state.dims).load(i);
  llvm::report_fatal_error("the schedule never sets " + Twine(symbol.name));
}

Val ProgramLowering::evaluate(const Extent &extent) {
  auto isVariable = [&](const nn::Atom &s) {
    return variables.contains(s.name);
  };
  if (extent.isConstant() ||
      (!variables.empty() && extent.anySymbol(isVariable)))
    return newEvaluator().value(extent);
  Val &known = invariantValues[nn::ExtentAttr::get(code.getContext(), extent)];
  if (!known) {
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPoint(start);
    known = invariants.value(extent);
  }
  return known;
}

Val ProgramLowering::offsetBy(Val pointer, const Extent &bytes) {
  return bytes.isConstant() ? code.advance(pointer, bytes)
                            : code.advance(pointer, evaluate(bytes));
}

/// `bytes` as an index; the run ends if `largestUse` of it cannot be one.
Val ProgramLowering::checkedSize(const Extent &bytes,
                                 const Extent &largestUse) {
  Evaluator evaluator = newEvaluator();
  if (bytes.range().min < 0)
    code.returnIf(evaluator.value(bytes) < 0, +ONNXC_BAD_EXTENT);
  code.returnIf(evaluator.isTooLarge(largestUse), +ONNXC_NO_MEMORY);
  return evaluator.index(bytes);
}

void ProgramLowering::declareVariables(func::FuncOp main) {
  main.walk([&](Operation *op) {
    if (auto box = dyn_cast<schedule::BoxOp>(op))
      boxes[op] =
          &code.model
               .ports[cast<BlockArgument>(box.getTensor()).getArgNumber()];
    auto set = dyn_cast<schedule::SetOp>(op);
    if (!set)
      return;
    kernel::Buffer &variable = variables[set.getSymbol().asSymbol()->name];
    if (!variable.base) {
      variable = code.stack(1, code.getI64Type());
      variable.store(0, 0);
    }
  });
}

/// An address that is computed where it is needed takes no room in the frame.
void ProgramLowering::replaceAtEachUse(Value pointer,
                                       function_ref<Val()> compute) {
  for (OpOperand &use : llvm::make_early_inc_range(pointer.getUses())) {
    code.setInsertionPoint(use.getOwner());
    use.set(compute().value());
  }
}

void ProgramLowering::lowerAddress(Operation *op) {
  replaceAtEachUse(op->getResult(0), [&] {
    if (auto constant = dyn_cast<schedule::ConstantOp>(op))
      return code.advance(state.weights, weights.offsetOf(constant.getValue()));
    return offsetBy(state.workspace,
                    cast<schedule::WorkspaceOp>(op).getOffset());
  });
}

Val ProgramLowering::lowerBox(schedule::BoxOp op) {
  Val tensor = code.wrap(op.getTensor());
  Val bytes = checkedSize(op.getBytes(), op.getBytes());
  release(code, state.context, code.field(tensor, "onnxc_tensor.data"));
  Val data = allocate(code, state.context, bytes);
  code.setField(tensor, "onnxc_tensor.data", data);
  code.returnIf(code.isNull(data), +ONNXC_NO_MEMORY);

  // A packed type is stored in another shape than the caller sees.
  const Port &port = *boxes.at(op);
  nn::ShapeRef shape = onnxir::storageBits(port.type) % 8
                           ? nn::ShapeRef(port.shape)
                           : op.getShape();
  code.setField(tensor, "onnxc_tensor.type", port.type);
  code.setField(tensor, "onnxc_tensor.rank", shape.size());
  for (auto [axis, extent] : llvm::enumerate(shape))
    code.integers(tensor).store(axis, evaluate(extent));
  return data;
}

void ProgramLowering::lowerLaunch(schedule::LaunchOp op) {
  SmallVector<Arg> arguments;
  for (Value buffer : op.getBuffers())
    arguments.push_back(code.wrap(buffer));
  for (const Extent &symbol : op.getSymbols())
    arguments.push_back(evaluate(symbol).to(code.getIndexType()));
  machine.launch(op, symbols.lookup<func::FuncOp>(op.getCallee()),
                 std::move(arguments),
                 [&](const Extent &extent) { return evaluate(extent); });
}

Val ProgramLowering::lower(Operation *op) {
  using namespace schedule;
  Val result;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](SeedOp op) { result = seedFor(code, op, machine.seeds()); })
      .Case([&](StatusOp) { result = machine.status(); })
      .Case([&](HeapOp op) {
        Val bytes = checkedSize(op.getBytes(), op.getBytes() * 2 + kAlignment);
        result = machine.block(op.getSlot(), bytes, op.getKeep());
        code.returnIf(code.isNull(result), +ONNXC_NO_MEMORY);
      })
      .Case([&](ViewOp op) {
        result = offsetBy(code.wrap(op.getBase()), op.getOffset());
      })
      .Case([&](BoxOp op) { result = lowerBox(op); })
      .Case([&](LaunchOp op) { lowerLaunch(op); })
      .Case([&](CopyOp op) {
        machine.copy(op, evaluate(op.getBytes()).to(code.getIndexType()));
      })
      .Case([&](EvalOp op) {
        result = evaluate(op.getExtent()).to(code.getIndexType());
      })
      .Case([&](SetOp op) {
        variables[op.getSymbol().asSymbol()->name].store(
            0, code.wrap(op.getValue()).to(code.getI64Type()));
      })
      .Case([&](CheckOp op) {
        code.returnIf(~code.wrap(op.getCondition()), op.getStatus());
      })
      .Default([](Operation *op) {
        llvm::report_fatal_error("cannot lower " +
                                 op->getName().getStringRef());
      });
  return result;
}

void ProgramLowering::run(func::FuncOp main) {
  declareVariables(main);
  machine.prepare(main);
  start = host::NullOp::create(code);
  SmallVector<Operation *> addresses, others;
  main.walk([&](Operation *op) {
    if (isa<schedule::ConstantOp, schedule::WorkspaceOp>(op))
      addresses.push_back(op);
    else if (isa<schedule::ScheduleDialect>(op->getDialect()))
      others.push_back(op);
  });
  Block *block = start->getBlock();
  main.front().getTerminator()->erase();
  block->getOperations().splice(block->end(), main.front().getOperations());

  for (BlockArgument argument : main.getArguments())
    replaceAtEachUse(argument, [&] {
      return code.pointers(state.tensors).load(argument.getArgNumber());
    });
  for (Operation *op : addresses) {
    lowerAddress(op);
    op->erase();
  }
  for (Operation *op : others) {
    code.setInsertionPoint(op);
    code.setLoc(isa<schedule::LaunchOp>(op) ? op->getLoc()
                                            : code.getUnknownLoc());
    if (Val result = lower(op))
      op->getResult(0).replaceAllUsesWith(result.value());
    op->erase();
  }
  start->erase();
  code.setLoc(code.getUnknownLoc());
  code.setInsertionPointToEnd(block);
}

} // namespace

int64_t countHeapBlocks(func::FuncOp main) {
  int64_t count = 0;
  main.walk([&](schedule::HeapOp op) {
    count = std::max<int64_t>(count, op.getSlot() + 1);
  });
  return count;
}

Signature programSignature(StringRef name, ArrayRef<Parameter> more) {
  Signature signature = {"onnxc_status",
                         name.str(),
                         {kContext,
                          kDims,
                          kTensors,
                          {"void *", "workspace"},
                          {"const void *", "weights"}}};
  llvm::append_range(signature.parameters, more);
  return signature;
}

Val lowerProgram(HostCode &code, func::FuncOp main, const Weights &weights,
                 const Options &options, const RunState &state,
                 std::unique_ptr<Machine> machine) {
  if (options.profile)
    machine = addProfiling(code, state.context, std::move(machine));
  ProgramLowering(code, weights, state, *machine).run(main);
  return code.get(+ONNXC_OK, code.getI32Type());
}

} // namespace onnxc::emit
