//===- InputTypes.cpp - The types of the model's inputs -------------------===//

#include "compiler/onnx/read/InputTypes.h"

#include "compiler/onnx/read/GraphReader.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/ElementTypes.h"
#include "runtime-support/onnxc_abi.h"
#include "support/Diagnostics.h"
#include "support/Suggest.h"

using namespace mlir;
using Dimension = onnx::TensorShapeProto::Dimension;

namespace onnxc {

static bool isNumber(const Dimension &dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}

/// Whether two extents of this name must be equal. That does not hold for the
/// placeholders that exporters write for any unknown extent.
static bool isNamed(const Dimension &dim) {
  return !llvm::is_contained({"", "?", "None", "-1"},
                             StringRef(dim.dim_param()).trim());
}

static const auto &dimsOf(const onnx::TypeProto &type) {
  return type.tensor_type().shape().dim();
}

void InputTypes::nameExtents(MutableArrayRef<Input> inputs) {
  llvm::StringSet<> taken;
  for (const Input &input : inputs)
    for (const Dimension &dim : dimsOf(input.type))
      taken.insert(dim.dim_param());
  for (Input &input : inputs)
    for (int axis = 0; axis < dimsOf(input.type).size(); ++axis) {
      Dimension &dim =
          *input.type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
      if (isNumber(dim) || isNamed(dim))
        continue;
      std::string name = (input.name + "_" + Twine(axis)).str();
      while (!taken.insert(name).second)
        name += '_';
      dim.set_dim_param(name);
    }
}

/// Whether a `--dim` or a `--shape` has an extent of that name.
static bool isMentioned(StringRef name, const ImportOptions &options) {
  return llvm::any_of(options.dims,
                      [&](const DimOption &dim) { return dim.name == name; }) ||
         llvm::any_of(options.shapes, [&](const ShapeOption &shape) {
           return llvm::is_contained(shape.extents, name);
         });
}

/// A named extent that `--shape` replaces is replaced in the other inputs too,
/// unless an option speaks of it: `--shape a=N --shape b=M` splits N in two.
void InputTypes::applyShape(const ShapeOption &option, onnx::TypeProto &type) {
  onnx::TensorShapeProto shape;
  bool keepsRank = dimsOf(type).size() == std::ssize(option.extents);
  for (auto [axis, text] : llvm::enumerate(option.extents)) {
    Dimension &dim = *shape.add_dim();
    if (int64_t number = 0; llvm::to_integer(text, number, 10))
      dim.set_dim_value(number);
    else
      dim.set_dim_param(text);
    if (!keepsRank)
      continue;
    const Dimension &old = dimsOf(type)[static_cast<int>(axis)];
    if (isNamed(old) && !isMentioned(old.dim_param(), options) &&
        (isNumber(dim) || isNamed(dim)))
      extents.try_emplace(old.dim_param(),
                          isNumber(dim) ? dim.dim_value() : extentOf(text));
    else if (isNamed(old) && !isNumber(dim) && !isNamed(dim))
      dim = old;
  }
  *type.mutable_tensor_type()->mutable_shape() = shape;
}

nn::Extent InputTypes::extentOf(StringRef name) {
  // Symbols that start with one of these signs are the compiler's own.
  bool isReserved = name.ltrim('_').find_first_of("$%~") == 0;
  std::string symbol = (isReserved ? "_" : "") + name.str();
  nn::Extent extent = nn::Extent::symbol(symbol);
  for (const DimOption &dim : options.dims)
    if (dim.name == name)
      extent = dim.min == dim.max
                   ? nn::Extent(dim.min)
                   : nn::Extent::symbol(symbol, dim.min, dim.max);
  return extents.try_emplace(name, extent).first->second;
}

static std::string describeUnsupported(const onnx::TypeProto &type) {
  if (type.has_sequence_type())
    return describeUnsupported(type.sequence_type().elem_type());
  if (type.has_optional_type())
    return describeUnsupported(type.optional_type().elem_type());
  if (type.has_map_type())
    return "a map must stand alone, with int64 or string keys, and int64, "
           "string, float or double values";
  if (type.has_sparse_tensor_type())
    return "it holds a sparse tensor";
  StringRef element = onnxir::elementTypeName(type.tensor_type().elem_type());
  return element.empty() ? "its type is missing or unknown"
                         : "its element type is " + element.str();
}

FailureOr<Type> InputTypes::resolve(const Input &input) {
  Location loc = onnxir::tensorLocation(context, input.name, "input");
  Type plain = onnxir::readType(input.type, context);
  if (!plain)
    return report(loc, Problem::UnsupportedType)
           << describeUnsupported(input.type);
  auto tensor = dyn_cast<TensorType>(plain);
  if (!tensor)
    return plain;
  if (!tensor.hasRank())
    return report(loc, Problem::DynamicRank)
           << "it has no shape; give one, as in --shape " << input.name
           << "=1x3x224x224";
  if (tensor.getRank() > ONNXC_MAX_RANK)
    return report(loc, Problem::TooLarge)
           << "its rank is " << tensor.getRank() << ", and the limit "
           << ONNXC_MAX_RANK;

  nn::Shape shape;
  SmallVector<int64_t> smallest;
  for (const Dimension &dim : dimsOf(input.type)) {
    shape.push_back(isNumber(dim) ? dim.dim_value()
                                  : extentOf(dim.dim_param()));
    smallest.push_back(shape.back().range().min);
  }
  if (!onnxir::countElements(smallest))
    return report(loc, Problem::TooLarge)
           << "the size of shape " << nn::pretty(shape) << " overflows";
  return Type(nn::tensorType(shape, tensor.getElementType()));
}

FailureOr<SmallVector<Type>>
InputTypes::resolve(MutableArrayRef<Input> inputs) {
  for (const ShapeOption &option : options.shapes)
    for (Input &input : inputs) {
      if (input.name != option.input)
        continue;
      if (!input.type.has_tensor_type())
        return report(onnxir::tensorLocation(context, input.name, "input"),
                      Problem::BadOption)
               << "--shape needs an input that is a tensor";
      applyShape(option, input.type);
    }
  nameExtents(inputs);

  SmallVector<Type> types;
  for (const Input &input : inputs)
    if (FailureOr<Type> type = resolve(input); succeeded(type))
      types.push_back(*type);
  if (types.size() != inputs.size())
    return failure();
  return types;
}

namespace {
struct Names {
  llvm::SetVector<StringRef> inputs, extents;
};
} // namespace

static Names namesIn(ArrayRef<Input> inputs, ArrayRef<Input> others = {}) {
  Names names;
  for (const Input &input : llvm::concat<const Input>(inputs, others)) {
    names.inputs.insert(input.name);
    for (const Dimension &dim : dimsOf(input.type))
      if (isNamed(dim))
        names.extents.insert(dim.dim_param());
  }
  return names;
}

LogicalResult InputTypes::checkNames(ArrayRef<Input> inputs,
                                     ArrayRef<Input> others) const {
  Names names = namesIn(inputs, others);
  bool areKnown = true;
  auto check = [&](StringRef flag, StringRef name, StringRef kind,
                   const llvm::SetVector<StringRef> &known) {
    if (known.contains(name))
      return;
    areKnown = false;
    report(UnknownLoc::get(context), Problem::UnknownName)
        << flag << " names '" << name << "', but the model's " << kind
        << " are: " << (known.empty() ? "none" : llvm::join(known, ", "))
        << suggest(name, known);
  };
  for (const DimOption &dim : options.dims)
    check("--dim", dim.name, "dynamic extents", names.extents);
  for (const ShapeOption &shape : options.shapes)
    check("--shape", shape.input, "inputs", names.inputs);
  return success(areKnown);
}

void InputTypes::keepWhatApplies(ArrayRef<Input> inputs,
                                 ImportOptions &options) {
  Names names = namesIn(inputs);
  llvm::erase_if(options.shapes, [&](const ShapeOption &shape) {
    return !names.inputs.contains(shape.input);
  });
  for (const ShapeOption &shape : options.shapes)
    names.extents.insert_range(shape.extents);
  llvm::erase_if(options.dims, [&](const DimOption &dim) {
    return !names.extents.contains(dim.name);
  });
}

Type InputTypes::declaredType(const onnx::TypeProto &type) const {
  Type plain = onnxir::readType(type, context);
  auto tensor = dyn_cast_if_present<RankedTensorType>(plain);
  if (!tensor)
    return plain;
  nn::Shape shape;
  for (const Dimension &dim : dimsOf(type)) {
    if (!isNumber(dim) && !extents.contains(dim.dim_param()))
      return plain;
    shape.push_back(isNumber(dim) ? dim.dim_value()
                                  : extents.lookup(dim.dim_param()));
  }
  return nn::tensorType(shape, tensor.getElementType());
}

} // namespace onnxc
