//===- Interface.cpp - A model as its caller sees it ----------------------===//

#include "codegen/emit/interface/Interface.h"

#include "codegen/emit/interface/Names.h"
#include "codegen/target/Target.h"
#include "dialects/nn/Interface.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"
#include "dialects/schedule/Schedule.h"
#include "runtime-support/onnxc_abi.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

StringRef cElementType(int32_t type) {
  switch (type) {
  case ONNXC_TYPE_FLOAT:
    return "float";
  case ONNXC_TYPE_DOUBLE:
    return "double";
  case ONNXC_TYPE_INT8:
    return "int8_t";
  case ONNXC_TYPE_INT16:
    return "int16_t";
  case ONNXC_TYPE_INT32:
    return "int32_t";
  case ONNXC_TYPE_INT64:
    return "int64_t";
  case ONNXC_TYPE_UINT16:
  case ONNXC_TYPE_FLOAT16:
  case ONNXC_TYPE_BFLOAT16:
    return "uint16_t";
  case ONNXC_TYPE_UINT32:
    return "uint32_t";
  case ONNXC_TYPE_UINT64:
    return "uint64_t";
  case ONNXC_TYPE_STRING:
    return "onnxc_string";
  default:
    return "uint8_t";
  }
}

/// The names that are in use in one scope of C.
struct Scope {
  /// `base`, or else the first of `base_2`, `base_3`... whose spellings are all
  /// free. Takes those spellings.
  std::string
  claim(const std::string &base,
        function_ref<SmallVector<std::string>(const std::string &)> spellings) {
    for (int &number = lastNumbers[base];;) {
      std::string name =
          ++number == 1 ? base : base + "_" + std::to_string(number);
      SmallVector<std::string> wanted = spellings(name);
      if (llvm::none_of(wanted, [&](auto &s) { return taken.contains(s); })) {
        taken.insert_range(wanted);
        return name;
      }
    }
  }

  llvm::StringSet<> taken;
  llvm::StringMap<int> lastNumbers;
};

void chooseNames(Interface &model) {
  Scope parameters, fields;
  parameters.taken = {"context",
                      "dims",
                      model.macro("WORKSPACE_BYTES"),
                      model.macro("FLASH_BYTES"),
                      model.macro("RAM_BYTES"),
                      model.macro("STACK_BYTES"),
                      model.macro("WEIGHTS_BYTES")};
  for (Port &port : model.ports) {
    std::string name = parameters.claim(
        words(port.onnxName, "tensor"), [&](const std::string &name) {
          SmallVector<std::string> spellings = {identifier(name)};
          for (const char *suffix : {"_COUNT", "_MAX_COUNT", "_BYTES", "_RANK",
                                     "_SHAPE", "_INDEX", "_LABELS"})
            spellings.push_back(model.macro(name + suffix));
          return spellings;
        });
    port.parameter = identifier(name);
    port.macro = model.macro(name);
  }
  for (Metadatum &entry : model.metadata)
    entry.macro = model.macro(parameters.claim(
        "metadata_" + words(entry.key, "entry"), [&](const std::string &name) {
          return SmallVector<std::string>{model.macro(name)};
        }));
  for (StringRef name : parameters.taken.keys())
    if (name.starts_with(model.macro("")))
      fields.taken.insert(name);
  for (Dim &dim : model.dims)
    dim.field = identifier(fields.claim(
        words(dim.symbol.asSymbol()->name, "dim"), [](const auto &name) {
          return SmallVector<std::string>{identifier(name)};
        }));
}

/// Sets what follows from the type by which the caller knows `port`.
void showAs(Port &port, Type type) {
  if (auto map = dyn_cast<onnxir::MapType>(type)) {
    port.flags |= ONNXC_TENSOR_BOXED | ONNXC_TENSOR_MAP;
    if (isa<nn::StringType>(map.getKeyType()))
      port.flags |= ONNXC_TENSOR_STRING_KEYS;
    type = UnrankedTensorType::get(map.getValueType());
  }
  if (auto optional = dyn_cast<onnxir::OptionalType>(type)) {
    port.flags |= ONNXC_TENSOR_BOXED | ONNXC_TENSOR_OPTIONAL;
    type = optional.getElementType();
  }
  if (auto sequence = dyn_cast<onnxir::SequenceType>(type)) {
    port.flags |= ONNXC_TENSOR_BOXED | ONNXC_TENSOR_SEQUENCE;
    type = sequence.getElementType();
  }
  auto tensor = cast<ShapedType>(type);
  port.type = onnxir::elementTypeNumber(tensor.getElementType());
  port.hasRank = tensor.hasRank();
  if (!port.isBoxed())
    port.shape = nn::shapeOf(tensor);
  else if (port.hasRank)
    for (int64_t extent : tensor.getShape())
      port.shape.push_back(extent < 0 ? Extent::symbol("$any") : extent);
  if (port.isOutput && port.type == ONNXC_TYPE_STRING)
    port.flags |= ONNXC_TENSOR_BOXED;
}

Signature externSignature(StringRef name) {
  return {"int32_t",
          name.str(),
          {{"const onnxc_tensor *", "inputs"},
           {"size_t", "input_count"},
           {"const onnxc_tensor *", "outputs"},
           {"size_t", "output_count"},
           {"const char *", "attributes"}}};
}

FailureOr<Port> readPort(const Interface &model, func::FuncOp main,
                         unsigned index) {
  auto stored = main.getArgAttrOfType<TypeAttr>(index, schedule::attrs::kType);
  auto name = main.getArgAttrOfType<StringAttr>(index, nn::kNameAttr);
  if (!stored || !name || !isa<RankedTensorType>(stored.getValue()))
    return main.emitOpError()
           << "argument " << index << " lacks its name or its tensor type";
  auto declared = main.getArgAttrOfType<TypeAttr>(index, nn::kDeclaredAttr);

  Port port;
  port.onnxName = name.str();
  port.labels = main.getArgAttr(index, nn::kLabelsAttr);
  if (auto grids =
          main->getParentOp()->getAttrOfType<DictionaryAttr>(nn::kGridsAttr))
    port.grid = grids.getAs<DenseF32ArrayAttr>(name);
  port.bytes = nn::byteSize(stored.getValue());
  if (auto partner =
          main.getArgAttrOfType<IntegerAttr>(index, nn::kStateAttr)) {
    port.partner = partner.getInt();
    port.layout = nn::shapeOf(stored.getValue());
  }
  port.isOutput = bool(main.getArgAttr(index, schedule::attrs::kOutput));
  showAs(port, (declared ? declared : stored).getValue());
  if (!llvm::all_of(port.shape,
                    [&](const Extent &e) { return model.followsFromDims(e); }))
    port.flags |= ONNXC_TENSOR_BOXED;
  if (port.isBoxed() && port.shape.size() > ONNXC_MAX_RANK)
    return report(main.getLoc(), Problem::TooLarge)
           << "'" << port.onnxName << "' has a size that depends on values, "
           << "so its rank may be at most " << ONNXC_MAX_RANK;
  return port;
}

/// Refuses memory that the target could never address.
LogicalResult checkSizes(const Interface &model, func::FuncOp main) {
  int64_t limit =
      Target::of(main).pointerBytes == 8 ? int64_t{1} << 62 : INT32_MAX;
  auto check = [&](const Extent &bytes, const Twine &what) -> LogicalResult {
    if (bytes.range().min <= limit)
      return success();
    return report(main.getLoc(), Problem::TooLarge)
           << what << " needs " << bytes.range().min
           << " bytes, more than the target can address";
  };
  for (const Port &port : model.ports)
    if (failed(check(port.bytes, "'" + port.onnxName + "'")))
      return failure();
  return check(model.workspaceBytes(), "the workspace");
}

/// `parameters`, with the dims at `position` if the model has any.
SmallVector<Parameter> withDims(const Interface &model, size_t position,
                                SmallVector<Parameter> parameters) {
  if (!model.dims.empty())
    parameters.insert(parameters.begin() + position,
                      {"const " + model.symbol("dims") + " *", "dims"});
  return parameters;
}

} // namespace

bool Port::isBoxed() const { return flags & ONNXC_TENSOR_BOXED; }

std::string Port::cType() const {
  StringRef element = isBoxed() ? "onnxc_tensor" : cElementType(type);
  return (isOutput ? "" : "const ") + element.str() + " *";
}

std::string Signature::str(StringRef prefix) const {
  std::string text = prefix.str() + declaration(returns, name) + "(";
  size_t lineStart = 0;
  for (auto [i, parameter] : llvm::enumerate(parameters)) {
    std::string item = declaration(parameter.cType, parameter.name);
    text += i ? "," : "";
    if (text.size() - lineStart + item.size() > 76) {
      lineStart = text.size() + 1;
      text += "\n    ";
    } else if (i) {
      text += " ";
    }
    text += item;
  }
  return text + (parameters.empty() ? "void)" : ")");
}

FailureOr<Interface> Interface::of(func::FuncOp main, StringRef name) {
  Interface model;
  model.name = name;
  model.gpu = Gpu::of(main);
  if (auto dims = main->getAttrOfType<nn::ShapeAttr>(schedule::attrs::kDims))
    for (const Extent &symbol : dims.getExtents()) {
      model.dimIndices[symbol.asSymbol()->name] = model.dims.size();
      model.dims.push_back({symbol, ""});
    }
  if (auto all = main->getAttrOfType<nn::ShapeAttr>(schedule::attrs::kRequires))
    model.conditions = nn::Shape(all.getExtents());
  if (auto size =
          main->getAttrOfType<nn::ExtentAttr>(schedule::attrs::kWorkspace))
    model.workspace = size.getValue();
  for (unsigned i = 0; i < main.getNumArguments(); ++i) {
    FailureOr<Port> port = readPort(model, main, i);
    if (failed(port))
      return failure();
    model.ports.push_back(std::move(*port));
  }
  for (auto function : main->getParentOfType<ModuleOp>().getOps<func::FuncOp>())
    if (auto op = function->getAttrOfType<StringAttr>(nn::kExternAttr))
      model.externs.emplace_back(externSignature(function.getName()), op.str());
  if (auto metadata =
          main->getParentOp()->getAttrOfType<DictionaryAttr>(nn::kMetadataAttr))
    for (NamedAttribute entry : metadata)
      if (auto text = dyn_cast<StringAttr>(entry.getValue()))
        model.metadata.push_back({entry.getName(), text, ""});
  chooseNames(model);
  if (failed(checkSizes(model, main)))
    return failure();
  return model;
}

size_t Interface::inputCount() const {
  return llvm::count_if(ports, [](const Port &port) { return !port.isOutput; });
}

int32_t Interface::dimIndex(const nn::Atom &symbol) const {
  auto found = dimIndices.find(symbol.name);
  return found == dimIndices.end() ? -1 : found->second;
}

bool Interface::followsFromDims(const Extent &extent) const {
  return !extent.anySymbol(
      [&](const nn::Atom &symbol) { return dimIndex(symbol) < 0; });
}

Extent Interface::workspaceBytes() const {
  return workspace + schedule::kAlignment;
}

std::string Interface::symbol(StringRef suffix) const {
  return name + "_" + suffix.str();
}

std::string Interface::macro(StringRef suffix) const {
  return StringRef(symbol(suffix)).upper();
}

Signature Interface::run() const {
  SmallVector<Parameter> parameters = {{"const onnxc_context *", "context"}};
  for (const Port &port : ports)
    parameters.push_back({port.cType(), port.parameter});
  return {"onnxc_status", symbol("run"), withDims(*this, 1, parameters)};
}

Signature Interface::workspaceQuery() const {
  return {"size_t", symbol("workspace_bytes"),
          withDims(*this, 0, {{"size_t", "workers"}})};
}

Signature Interface::shapeQuery() const {
  return {"onnxc_status", symbol("output_shape"),
          withDims(*this, 0, {{"size_t", "output"}, {"int64_t *", "shape"}})};
}

Signature Interface::freeTensor() const {
  return {"void",
          symbol("free"),
          {{"const onnxc_context *", "context"}, {"onnxc_tensor *", "tensor"}}};
}

Signature Interface::descriptor() const {
  return {"const onnxc_model *", symbol("model"), {}};
}

Signature Interface::open() const {
  return {"onnxc_status",
          symbol("open"),
          {{"onnxc_context *", "context"}, {"const onnxc_context *", "share"}}};
}

Signature Interface::close() const {
  return {"void", symbol("close"), {{"onnxc_context *", "context"}}};
}

Signature Interface::wait() const {
  return {
      "onnxc_status", symbol("wait"), {{"const onnxc_context *", "context"}}};
}

Signature Interface::runOnHost() const {
  return {"onnxc_status", symbol("run_host"), run().parameters};
}

Signature Interface::error() const {
  return {"const char *", symbol("error"), {}};
}

} // namespace onnxc::emit
