//===- Dispatch.cpp - Puts functions in the place of kernels --------------===//

#include "codegen/schedule/Dispatch.h"

#include "codegen/schedule/Work.h"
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
  for (auto [i, type] : llvm::enumerate(llvm::concat<Type>(
           source->getOperandTypes(), source->getResultTypes())))
    op.setArgAttr(i, "kernel.tensor", TypeAttr::get(type));
}

namespace {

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
  if (anchors.empty())
    return "elementwise";
  if (anchors.size() == 3)
    return "attention";
  return anchors.front()->getName().stripDialect();
}

} // namespace

void replaceByDispatches(
    ModuleOp module, Circumstances circumstances,
    function_ref<void(Operation *, FunctionBuilder &)> build) {
  // With the symbols of the kernel that it was built from.
  llvm::StringMap<std::pair<std::vector<Function>, Shape>> functions;
  for (Operation *op : graphOps(module)) {
    if (!isa<KernelOp, RoutineOp>(op))
      continue;
    std::string name = (kindOf(op) + "_" + Twine(functions.size())).str();
    Shape scope;
    collectSymbols(op, scope);
    std::string key = circumstances(op, scope);
    auto [entry, isNew] = functions.try_emplace(key + fingerprint(op, scope));
    auto &[variants, firstScope] = entry->second;
    if (isNew)
      firstScope = scope;
    while (variants.empty() || variants.back().hasNextVariant) {
      FunctionBuilder builder(
          op, variants.empty() ? name
                               : name + "_" + std::to_string(variants.size()));
      builder.variant = variants.size();
      build(op, builder);
      variants.push_back(builder.function);
    }
    Function &function = variants.front();
    auto here = [&](const auto &extents) {
      return rename(extents, firstScope, scope);
    };
    OpBuilder builder(op);
    auto dispatch = DispatchOp::create(
        builder, op->getLoc(), op->getResultTypes(), function.op.getName(),
        op->getOperands(), here(function.symbols), here(function.items),
        here(function.cycles), here(function.scratchBytes));
    dispatch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    if (function.clearsScratch)
      dispatch->setAttr(kClearsScratchAttr, builder.getUnitAttr());
    SmallVector<Attribute> others;
    for (Function &other : llvm::drop_begin(variants))
      others.push_back(builder.getArrayAttr(
          {SymbolRefAttr::get(other.op),
           builder.getAttr<ShapeAttr>(here(other.symbols)),
           builder.getAttr<ExtentAttr>(here(other.items))}));
    if (!others.empty())
      dispatch->setAttr(kVariantsAttr, builder.getArrayAttr(others));
    if (op->hasAttr(kWorkAttr))
      dispatch->setAttr(kKindAttr, builder.getStringAttr(kindOf(op)));
    op->replaceAllUsesWith(dispatch);
    op->erase();
  }
}

} // namespace onnxc::schedule
