//===- GenerateKernels.cpp - Turns kernels and routines into functions ----===//

#include "codegen/cpu/Generators.h"
#include "codegen/cpu/Passes.h"
#include "dialects/nn/Rewriting.h"
#include "dialects/schedule/Schedule.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "codegen/cpu/Passes.h.inc"

namespace {

SmallVector<Operation *> anchorsOf(KernelOp kernel) {
  return llvm::filter_to_vector(llvm::make_pointer_range(*kernel.getBody()),
                                isAnchor);
}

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
  if (anchors.size() == 3)
    return attention(stage, cast<MatmulOp>(anchors[0]),
                     cast<SoftmaxOp>(anchors[1]), cast<MatmulOp>(anchors[2]));
  return TypeSwitch<Operation *, Work>(anchors.front())
      .Case<ScatterOp, ReduceOp, SoftmaxOp, NormalizeOp, MatmulOp, PoolOp>(
          [&](auto op) { return generate(stage, op); })
      .Case([&](ConvOp op) {
        if (op.getWinograd())
          return winogradConv(stage, op);
        return op.getTile() ? denseConv(stage, op) : depthwiseConv(stage, op);
      })
      .DefaultUnreachable("every anchor has a generator");
}

Work describeRoutine(Code &code, RoutineOp routine, ValueRange pointers) {
  // Nothing is known of its loops, so guess that it passes over its tensors.
  Extent elements = 0;
  for (Type type :
       llvm::concat<Type>(routine.getOperandTypes(), routine.getResultTypes()))
    elements += product(shapeOf(type));
  return {routine.getItems(), elements * 4 + routine.getItems() * 100,
          [=, &code](const Extent &item) mutable {
            SmallVector<Value> arguments(pointers);
            for (const Extent &symbol : routine.getSymbols())
              arguments.push_back(code.eval(symbol).value());
            arguments.push_back(code.eval(item).value());
            IRMapping mapping;
            mapping.map(routine.getBody()->getArguments(), arguments);
            for (Operation &op : *routine.getBody())
              code.clone(op, mapping);
          }};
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

/// All that a dispatch needs but its tensors.
struct Function {
  func::FuncOp op;
  Shape symbols;
  Extent items, cycles, scratchBytes;
  /// The symbols of the kernel that it was built from.
  Shape scope;
};

/// Its arguments are the buffers, the scratch memory if it has any, the symbols
/// that it turns out to need, and then `begin`, `end` and `worker`.
Function buildFunction(Operation *source, StringRef name,
                       const Target &target) {
  Code code(source->getLoc(), source->getParentOfType<func::FuncOp>());
  Function function;
  function.op = func::FuncOp::create(code, name, code.getFunctionType({}, {}));
  function.op.setPrivate();
  Block *block = function.op.addEntryBlock();
  code.setInsertionPointToEnd(block);
  auto addArgument = [&](Type type) {
    return block->addArgument(type, code.getLoc());
  };
  SmallVector<Value> pointers;
  for (unsigned i = 0; i < source->getNumOperands() + source->getNumResults();
       ++i)
    pointers.push_back(addArgument(code.getType<kernel::PointerType>()));
  Value scratch = addArgument(code.getType<kernel::PointerType>());
  Val begin = code.wrap(addArgument(code.getIndexType()));
  Val end = code.wrap(addArgument(code.getIndexType()));
  Val worker = code.wrap(addArgument(code.getIndexType()));
  code.resolve = [&](const Extent &symbol) {
    function.symbols.push_back(symbol);
    Val value = code.wrap(block->insertArgument(
        block->getNumArguments() - 3, code.getIndexType(), code.getLoc()));
    code.bind(symbol, value);
    return value;
  };

  auto kernel = dyn_cast<KernelOp>(source);
  std::optional<Elemental> tensors;
  std::optional<Stage> stage;
  if (kernel)
    stage.emplace(code, tensors.emplace(code, kernel, pointers), target, Val(),
                  Val(), elementalCycles(kernel));
  Work work = kernel ? describeKernel(*stage, kernel)
                     : describeRoutine(code, cast<RoutineOp>(source), pointers);
  function.items = work.items;
  function.cycles = work.cycles;
  function.scratchBytes = roundUp(work.scratchBytes, schedule::kAlignment);
  if (function.scratchBytes == 0)
    block->eraseArgument(pointers.size());
  else
    stage->scratch = Buffer(code.wrap(scratch), code.getI8Type())
                         .advance(worker * function.scratchBytes)
                         .base;
  auto emitItem = [&](Extent item) {
    if (std::optional<Extent> trip = alternator(source);
        trip && work.items != 1)
      item = code.name(select(code.lessEqual(1, mod(*trip, 2)),
                              begin + end - 1 - item, item),
                       work.items);
    if (stage)
      stage->isFirstItem = equal(begin, item);
    work.emitItem(item);
  };
  if (work.items == 1)
    emitItem(0);
  else if (work.items != 0)
    code.loopFrom(begin, end, work.items, emitItem);
  func::ReturnOp::create(code);
  function.op.setType(code.getFunctionType(block->getArgumentTypes(), {}));
  // For the comments of C output.
  for (auto [i, type] : llvm::enumerate(llvm::concat<Type>(
           source->getOperandTypes(), source->getResultTypes())))
    function.op.setArgAttr(i, "kernel.tensor", TypeAttr::get(type));
  return function;
}

/// `extent` with each of the symbols `from` replaced by its peer in `to`.
Extent rename(const Extent &extent, ShapeRef from, ShapeRef to) {
  return extent.substitute([&](const Atom &symbol) -> std::optional<Extent> {
    for (auto [old, replacement] : llvm::zip(from, to))
      if (old.asSymbol()->name == symbol.name)
        return replacement;
    return std::nullopt;
  });
}

Shape rename(ShapeRef shape, ShapeRef from, ShapeRef to) {
  return llvm::map_to_vector<4>(
      shape, [&](const Extent &e) { return rename(e, from, to); });
}

/// The text of a kernel with its `symbols` numbered, which is the same for
/// kernels that differ only in what those are called.
std::string fingerprint(Operation *op, ShapeRef symbols) {
  Shape numbered;
  for (const Extent &symbol : symbols)
    numbered.push_back(Extent::symbol("%" + std::to_string(numbered.size()),
                                      symbol.range().min, symbol.range().max));
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ShapeAttr shape) {
    return ShapeAttr::get(op->getContext(),
                          rename(shape.getExtents(), symbols, numbered));
  });
  replacer.addReplacement([&](ExtentAttr extent) {
    return ExtentAttr::get(op->getContext(),
                           rename(extent.getValue(), symbols, numbered));
  });
  Operation *copy = op->clone();
  copy->setOperands({});
  replacer.recursivelyReplaceElementsIn(copy, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  std::string text;
  llvm::raw_string_ostream os(text);
  copy->print(os, OpPrintingFlags().printGenericOpForm().useLocalScope());
  for (Type type : op->getOperandTypes())
    os << replacer.replace(type);
  for (const Extent &symbol : symbols)
    os << ' '
       << rename(symbol.asSymbol()->limit.value_or(0), symbols, numbered);
  copy->erase();
  return text;
}

StringRef kindOf(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  SmallVector<Operation *> anchors =
      kernel ? anchorsOf(kernel) : SmallVector{op};
  if (anchors.size() != 1)
    return anchors.empty() ? "elementwise" : "attention";
  return anchors.front()->getName().stripDialect();
}

struct GenerateKernels : impl::GenerateKernelsBase<GenerateKernels> {
  using GenerateKernelsBase::GenerateKernelsBase;

  void runOnOperation() override {
    Target target = Target::of(getOperation());
    if (plain)
      target.vectorBytes = 1;
    llvm::StringMap<Function> functions;
    for (Operation *op : graphOps(getOperation())) {
      if (!isa<KernelOp, RoutineOp>(op))
        continue;
      std::string name = (kindOf(op) + "_" + Twine(functions.size())).str();
      Shape scope;
      collectSymbols(op, scope);
      if (std::optional<Extent> trip = alternator(op))
        trip->collectSymbols(scope);
      auto [entry, isNew] = functions.try_emplace(fingerprint(op, scope));
      Function &function = entry->second;
      if (isNew) {
        function = buildFunction(op, name, target);
        function.scope = scope;
      }
      auto here = [&](const auto &extents) {
        return rename(extents, function.scope, scope);
      };
      OpBuilder builder(op);
      auto dispatch = schedule::DispatchOp::create(
          builder, op->getLoc(), op->getResultTypes(), function.op.getName(),
          op->getOperands(), here(function.symbols), here(function.items),
          here(function.cycles), here(function.scratchBytes));
      dispatch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
      op->replaceAllUsesWith(dispatch);
      op->erase();
    }
  }
};

} // namespace
} // namespace onnxc::cpu
