//===- Dispatch.cpp - Puts functions in the place of kernels --------------===//

#include "codegen/schedule/Dispatch.h"

#include "codegen/schedule/Aliases.h"
#include "codegen/schedule/Work.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::schedule {

FunctionBuilder::FunctionBuilder(Operation *source, StringRef name)
    : code(source->getLoc(), source->getParentOfType<func::FuncOp>()),
      source(source) {
  function.op = func::FuncOp::create(code, name, code.getFunctionType({}, {}));
  function.op.setPrivate();
  Block *block = function.op.addEntryBlock();
  code.setInsertionPointToEnd(block);
  while (pointers.size() < source->getNumOperands() + source->getNumResults())
    pointers.push_back(addPointer());
  code.resolve = [this, block](const Extent &symbol) {
    function.symbols.push_back(symbol);
    kernel::Val value =
        code.wrap(block->insertArgument(block->getNumArguments() - indexCount,
                                        code.getIndexType(), code.getLoc()));
    code.bind(symbol, value);
    return value;
  };
}

BlockArgument FunctionBuilder::addPointer() {
  Block &block = function.op.front();
  return block.insertArgument(
      block.getNumArguments() - indexCount - function.symbols.size(),
      code.getType<kernel::PointerType>(), code.getLoc());
}

kernel::Val FunctionBuilder::addIndex() {
  ++indexCount;
  return code.wrap(
      function.op.front().addArgument(code.getIndexType(), code.getLoc()));
}

void FunctionBuilder::inlineRoutine(const Extent &item) {
  auto routine = cast<RoutineOp>(source);
  SmallVector<Value> arguments(pointers);
  for (const Extent &symbol : routine.getSymbols())
    arguments.push_back(code.eval(symbol).value());
  arguments.push_back(code.eval(item).value());
  IRMapping mapping;
  mapping.map(routine.getBody()->getArguments(), arguments);
  for (Operation &op : *routine.getBody())
    code.clone(op, mapping);
}

void FunctionBuilder::finish() {
  func::FuncOp op = function.op;
  func::ReturnOp::create(code);
  op.setType(code.getFunctionType(op.front().getArgumentTypes(), {}));
  // For the comments of C output.
  SmallVector<DictionaryAttr> tensors;
  for (Type type :
       llvm::concat<Type>(source->getOperandTypes(), source->getResultTypes()))
    tensors.push_back(
        code.getDictionaryAttr({{"kernel.tensor", TypeAttr::get(type)}}));
  tensors.resize(op.getNumArguments());
  op.setAllArgAttrs(tensors);
}

namespace {

/// Replaces each of the symbols `from` by its peer in `to`.
class Renaming {
public:
  Renaming(ShapeRef from, ShapeRef to) {
    for (auto [old, replacement] : llvm::zip(from, to))
      replacements.try_emplace(old.asSymbol()->name, replacement);
  }

  Extent operator()(const Extent &extent) const {
    return substitute(extent, [&](const Atom &symbol) {
      auto found = replacements.find(symbol.name);
      return found == replacements.end() ? std::nullopt
                                         : std::optional(found->second);
    });
  }
  Shape operator()(ShapeRef shape) const {
    return llvm::map_to_vector<4>(shape, std::ref(*this));
  }

private:
  llvm::SmallDenseMap<StringRef, Extent> replacements;
};

/// The text of a kernel with its `symbols` numbered, which is the same for
/// kernels that differ only in what those are called.
std::string textOf(Operation *op, ShapeRef symbols) {
  Shape numbered;
  for (const Extent &symbol : symbols)
    numbered.push_back(Extent::symbol("%" + std::to_string(numbered.size()),
                                      symbol.range().min, symbol.range().max));
  Renaming rename(symbols, numbered);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ShapeAttr shape) {
    return ShapeAttr::get(op->getContext(), rename(shape.getExtents()));
  });
  replacer.addReplacement([&](ExtentAttr extent) {
    return ExtentAttr::get(op->getContext(), rename(extent.getValue()));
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
    os << ' ' << rename(symbol.asSymbol()->limit.value_or(0));
  copy->erase();
  return text;
}

StringRef kindOf(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  SmallVector<Operation *> anchors =
      kernel ? anchorsOf(kernel) : SmallVector{op};
  if (anchors.empty())
    return "elementwise";
  if (anchors.size() == 3 && isa<SoftmaxOp>(anchors[1]))
    return "attention";
  return anchors.front()->getName().stripDialect();
}

/// The functions that serve all kernels with one fingerprint.
struct SharedFunctions {
  /// Each with the number of the variant that launches it.
  std::vector<std::pair<Function, size_t>> functions;
  /// Those of the kernel that they were written for.
  Shape symbols;
};

std::vector<std::pair<Function, size_t>>
buildVariants(Operation *op, ArrayRef<VariantAttr> variants,
              const std::string &name,
              function_ref<void(Operation *, FunctionBuilder &)> build) {
  std::vector<std::pair<Function, size_t>> functions;
  for (auto [i, variant] : llvm::enumerate(variants)) {
    std::string own = i ? name + "_" + std::to_string(i) : name;
    auto hasSequel = [&](bool isSequel) {
      FunctionBuilder builder(op, isSequel ? own + "_sequel" : own);
      builder.variant = variant;
      builder.isSequel = isSequel;
      build(op, builder);
      functions.emplace_back(builder.function, i);
      return builder.hasSequel;
    };
    if (hasSequel(/*isSequel=*/false))
      hasSequel(/*isSequel=*/true);
  }
  return functions;
}

/// The call of `function` for a kernel that has the symbols `to` where the
/// function has `from`.
CallAttr callOf(const Function &function, VariantAttr variant, ShapeRef from,
                ShapeRef to) {
  func::FuncOp callee = function.op;
  MLIRContext *context = callee.getContext();
  Renaming rename(from, to);
  auto renamed = [&](const Extent &extent) {
    return ExtentAttr::get(context, rename(extent));
  };
  return CallAttr::get(context, SymbolRefAttr::get(callee),
                       variant ? variant.getWhen() : nullptr,
                       ShapeAttr::get(context, rename(function.symbols)),
                       renamed(function.items), renamed(function.cycles),
                       renamed(function.scratchBytes), function.clearsScratch);
}

SmallVector<InsertOp, 2> insertsIn(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  return kernel ? insertsOf(kernel) : SmallVector<InsertOp, 2>();
}

/// Symbols that stand for extents of a kernel, and those extents.
struct Parameters {
  Shape symbols, values;
};

/// Makes a parameter of the place where a kernel inserts its result, so that
/// the parts of a concat can share a function. It stays known how the place is
/// aligned.
Parameters abstractPlace(Operation *op) {
  constexpr int64_t kMostAlignment = 16;
  SmallVector<InsertOp, 2> inserts = insertsIn(op);
  if (inserts.size() != 1)
    return {};
  InsertOp insert = inserts.front();
  Shape starts(insert.getStarts()), whole = shapeOf(insert.getType()),
                                    part = shapeOf(insert.getPart());
  Parameters parameters;
  for (auto [axis, start] : llvm::enumerate(starts)) {
    if (part[axis] == whole[axis])
      continue;
    int64_t unit = std::gcd(commonFactor(start), kMostAlignment);
    parameters.values.push_back(*exactDiv(start, unit));
    parameters.symbols.push_back(
        Extent::symbol("$start" + std::to_string(axis), 0,
                       std::max(whole[axis].range().max, kUnbounded)));
    start = parameters.symbols.back() * unit;
  }
  insert.setStartsAttr(ShapeAttr::get(op->getContext(), starts));
  return parameters;
}

/// The argument of a kernel that it scatters or inserts into, or null.
BlockArgument destinationOf(Operation *op) {
  for (Operation &inner : op->getRegion(0).front())
    if (isa<InsertOp, ScatterOp>(inner))
      return llvm::cast<BlockArgument>(inner.getOperand(0));
  return nullptr;
}

/// Whether `tensor` has elements that only an insert will give a value.
bool awaitsFilling(Value tensor) {
  if (Operation *op = tensor.getDefiningOp())
    return isa<EmptyOp>(op) ||
           (tiedInputOf(tensor) && op->hasAttr(attrs::kFills));
  auto model = dyn_cast<func::FuncOp>(tensor.getParentBlock()->getParentOp());
  return model &&
         model.getArgAttr(llvm::cast<BlockArgument>(tensor).getArgNumber(),
                          kAppendsAttr);
}

void tieToDestination(DispatchOp dispatch, Operation *kernel) {
  BlockArgument destination = destinationOf(kernel);
  if (!destination)
    return;
  dispatch.setTied(destination.getArgNumber());
  Value input = kernel->getOperand(destination.getArgNumber());
  UnitAttr mark = UnitAttr::get(kernel->getContext());
  if (!insertsIn(kernel).empty() && awaitsFilling(input) &&
      input.getType() == dispatch.getType(0))
    dispatch->setAttr(attrs::kFills, mark);
  else if (!destination.hasOneUse())
    dispatch->setAttr(attrs::kReadsTied, mark);
}

void replaceByDispatch(Operation *op, ArrayRef<Attribute> calls) {
  OpBuilder builder(op);
  auto dispatch = DispatchOp::create(builder, op->getLoc(),
                                     op->getResultTypes(), op->getOperands(),
                                     builder.getArrayAttr(calls), nullptr);
  dispatch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  tieToDestination(dispatch, op);
  if (op->hasAttr(kWorkAttr))
    dispatch->setAttr(kKindAttr, builder.getStringAttr(kindOf(op)));
  op->replaceAllUsesWith(dispatch);
  op->erase();
}

} // namespace

std::string fingerprint(Operation *op) {
  Shape symbols;
  collectSymbols(op, symbols);
  return textOf(op, symbols);
}

void replaceByDispatches(
    ModuleOp module, DescribeSurroundings describeSurroundings,
    function_ref<void(Operation *, FunctionBuilder &)> build) {
  llvm::StringMap<SharedFunctions> known;
  for (Operation *op : graphOps(module)) {
    if (!isa<KernelOp, RoutineOp>(op))
      continue;
    SmallVector<VariantAttr> variants = variantsOf(op);
    if (variants.empty())
      variants.emplace_back();
    std::string name = (kindOf(op) + "_" + Twine(known.size())).str();
    Parameters parameters = abstractPlace(op);
    Shape symbols;
    collectSymbols(op, symbols);
    std::string surroundings = describeSurroundings(op, symbols);
    auto [entry, isNew] = known.try_emplace(surroundings + textOf(op, symbols));
    SharedFunctions &shared = entry->second;
    if (isNew) {
      shared.symbols = symbols;
      shared.functions = buildVariants(op, variants, name, build);
    }
    Shape arguments = Renaming(parameters.symbols, parameters.values)(symbols);
    SmallVector<Attribute> calls;
    for (const auto &[function, i] : shared.functions)
      calls.push_back(callOf(function, variants[i], shared.symbols, arguments));
    replaceByDispatch(op, calls);
  }
}

} // namespace onnxc::schedule
