//===- AssignBuffers.cpp - Turns the model's function into a host program -===//

#include "codegen/schedule/Aliases.h"
#include "codegen/schedule/HostBuilder.h"
#include "codegen/schedule/Passes.h"
#include "dialects/nn/Interface.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc::schedule {
#define GEN_PASS_DEF_ASSIGNBUFFERS
#include "codegen/schedule/Passes.h.inc"

namespace {

/// The symbols of the inputs, in order of first appearance.
nn::Shape dimsOf(func::FuncOp model) {
  nn::Shape dims;
  llvm::StringSet<> names;
  auto add = [&](const nn::Atom &symbol) {
    if (names.insert(symbol.name).second)
      dims.push_back(Extent::of(&symbol));
    return false;
  };
  for (auto [i, type] : llvm::enumerate(model.getArgumentTypes())) {
    // A state that grows is stored at its bounds.
    auto declared = model.getArgAttrOfType<TypeAttr>(i, nn::kDeclaredAttr);
    bool grows = declared && model.getArgAttr(i, nn::kStateAttr);
    for (const Extent &extent : nn::shapeOf(grows ? declared.getValue() : type))
      extent.anySymbol(add);
  }
  return dims;
}

bool isBoxed(Type type, nn::ShapeRef dims) {
  return !llvm::all_of(nn::shapeOf(type), [&](const Extent &extent) {
    return isKnownUpFront(extent, dims);
  });
}

/// A function with a pointer for each input and each output of `model`.
func::FuncOp declareHost(kernel::Code &code, func::FuncOp model) {
  SmallVector<DictionaryAttr> arguments;
  auto addArgument = [&](Type type, ArrayRef<NamedAttribute> given,
                         bool isOutput) {
    NamedAttrList list(given);
    list.set(attrs::kType, TypeAttr::get(type));
    if (isOutput)
      list.set(attrs::kOutput, code.getUnitAttr());
    arguments.push_back(list.getDictionary(code.getContext()));
  };
  for (auto [i, type] : llvm::enumerate(model.getArgumentTypes()))
    addArgument(type, function_interface_impl::getArgAttrs(model, i), false);
  for (auto [i, type] : llvm::enumerate(model.getResultTypes()))
    addArgument(type, function_interface_impl::getResultAttrs(model, i), true);
  SmallVector<Type> types(arguments.size(),
                          code.getType<kernel::PointerType>());
  auto host = func::FuncOp::create(code, model.getName(),
                                   code.getFunctionType(types, {}));
  host->setDiscardableAttrs(model->getDiscardableAttrDictionary());
  host.setAllArgAttrs(arguments);
  host.addEntryBlock();
  return host;
}

/// A state's output may overwrite its input, which is therefore read from a
/// copy, unless the output is made from it in place.
Value inputPointer(kernel::Code &code, func::FuncOp host,
                   BlockArgument tensor) {
  unsigned index = tensor.getArgNumber();
  Value pointer = host.getArgument(index);
  auto partner = host.getArgAttrOfType<IntegerAttr>(index, nn::kStateAttr);
  if (!partner)
    return pointer;
  Extent bytes = nn::byteSize(tensor.getType());
  Value copy =
      host.getArgAttr(index, nn::kAppendsAttr)
          ? Value(host.getArgument(tensor.getOwner()->getNumArguments() +
                                   partner.getInt()))
          : BufferOp::create(code, pointer.getType(), bytes);
  CopyOp::create(code, pointer, copy, bytes);
  return copy;
}

void buildHost(func::FuncOp model) {
  kernel::Code code(model.getLoc(), model);
  func::FuncOp host = declareHost(code, model);
  code.setInsertionPointToEnd(&host.front());
  nn::Shape dims = dimsOf(model);
  HostBuilder builder(code, dims);
  for (BlockArgument tensor : model.getArguments())
    builder.place(tensor, {inputPointer(code, host, tensor)});

  // Kernels write straight to the caller's memory where they can.
  ValueRange results = model.front().getTerminator()->getOperands();
  ValueRange outputs = host.getArguments().drop_front(model.getNumArguments());
  for (auto [result, output] : llvm::zip(results, outputs)) {
    Value source = writtenAs(result);
    if (source && !builder.pointerTo(source) &&
        !isBoxed(result.getType(), dims))
      builder.place(source, {output});
  }

  builder.lower(model.front());
  for (auto [result, output] : llvm::zip(results, outputs)) {
    Value target = output;
    if (isBoxed(result.getType(), dims))
      target =
          BoxOp::create(code, output.getType(), output, nn::shapeOf(result),
                        nn::byteSize(result.getType()));
    builder.copy(result, target);
  }
  func::ReturnOp::create(code);
  host->setAttr(attrs::kDims, code.getAttr<nn::ShapeAttr>(dims));
  host->setAttr(attrs::kRequires,
                code.getAttr<nn::ShapeAttr>(builder.requirements));
}

struct AssignBuffers : impl::AssignBuffersBase<AssignBuffers> {
  void runOnOperation() override {
    if (auto model = getOperation().lookupSymbol<func::FuncOp>("main")) {
      buildHost(model);
      model.erase();
    }
  }
};

} // namespace
} // namespace onnxc::schedule
