//===- Call.cpp - The arguments of one run --------------------------------===//

#include "dialects/onnx/ElementTypes.h"
#include "tools/onnxc/run/LoadedModel.h"

using namespace mlir;

namespace onnxc {

/// Such as `float[batch, 3]`.
static std::string typeText(const onnxc_tensor_info &info,
                            ArrayRef<onnxc_dim_info> dims) {
  SmallVector<std::string> extents;
  for (int32_t axis = 0; axis < info.rank; ++axis)
    extents.push_back(info.shape[axis] >= 0  ? std::to_string(info.shape[axis])
                      : info.dims[axis] >= 0 ? dims[info.dims[axis]].name
                                             : "?");
  return (info.flags & ONNXC_TENSOR_SEQUENCE ? "a sequence of " : "") +
         onnxir::elementTypeName(info.type).str() + "[" +
         llvm::join(extents, ", ") + "]";
}

static Data unbox(const onnxc_tensor &tensor) {
  Data data{"", tensor.type};
  if (tensor.type == ONNXC_TYPE_NONE)
    return data;
  data.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  auto count = static_cast<size_t>(data.count());
  if (tensor.type == ONNXC_TYPE_SEQUENCE) {
    for (const auto &element :
         ArrayRef(static_cast<onnxc_tensor *>(tensor.data), count))
      data.elements.push_back(unbox(element));
  } else if (tensor.type == ONNXC_TYPE_STRING) {
    for (const auto &text :
         ArrayRef(static_cast<onnxc_string *>(tensor.data), count))
      data.strings.push_back(StringRef(text.data, text.length).str());
  } else {
    const auto *bytes = static_cast<const char *>(tensor.data);
    data.bytes.assign(bytes, bytes + *data.byteSize());
  }
  return data;
}

/// A copy with other extents: cut short, or padded with zeros.
static Data resized(const Data &data, std::vector<int64_t> shape) {
  Data result{data.name, data.type, std::move(shape)};
  result.bytes.resize(result.byteSize().value_or(0));
  auto copy = [&](auto &self, size_t axis, int64_t from, int64_t to) -> void {
    if (axis == data.shape.size()) {
      int64_t width = onnxir::storageBits(data.type) / 8;
      std::copy_n(&data.bytes[from * width], width, &result.bytes[to * width]);
      return;
    }
    for (int64_t i = 0; i < std::min(data.shape[axis], result.shape[axis]); ++i)
      self(self, axis + 1, from * data.shape[axis] + i,
           to * result.shape[axis] + i);
  };
  if (!result.bytes.empty())
    copy(copy, 0, 0, 0);
  return result;
}

LogicalResult Call::check(onnxc_status status) const {
  SmallVector<std::string> extents;
  if (status == ONNXC_BAD_EXTENT)
    for (auto [dim, extent] : llvm::zip(loaded.dims(), dims))
      extents.push_back(dim.name + ("=" + std::to_string(extent)));
  return loaded.check(status, loc, llvm::join(extents, ", "));
}

/// The extents of the buffer that an input shares with an output.
std::vector<int64_t> Call::layoutOf(const onnxc_tensor_info &input) const {
  std::vector<int64_t> shape(input.shape, input.shape + input.rank);
  for (int32_t axis = 0; axis < input.rank; ++axis)
    if (int32_t dim = input.dims[axis]; dim >= 0)
      shape[axis] = loaded.grows(input, axis) ? model.dims[dim].max : dims[dim];
  return shape;
}

onnxc_tensor Call::box(Data &data) {
  onnxc_tensor tensor{
      {}, data.type, static_cast<int32_t>(data.shape.size()), nullptr};
  llvm::copy(data.shape, tensor.shape);
  if (data.type == ONNXC_TYPE_SEQUENCE || data.type == ONNXC_TYPE_MAP) {
    std::vector<onnxc_tensor> &elements = boxes.emplace_back();
    for (Data &element : data.elements)
      elements.push_back(box(element));
    tensor = {{std::ssize(elements)}, data.type, 1, elements.data()};
  } else if (data.type == ONNXC_TYPE_STRING) {
    std::vector<onnxc_string> &texts = strings.emplace_back();
    for (const std::string &text : data.strings)
      texts.push_back({text.data(), text.size()});
    tensor.data = texts.data();
  } else {
    tensor.data = data.bytes.data();
  }
  // An empty vector has a null pointer, which a model may refuse.
  if (!tensor.data)
    tensor.data = buffers.emplace_back(1).data();
  return tensor;
}

static InFlightDiagnostic refuse(Location loc, const onnxc_tensor_info &info,
                                 const Data &data) {
  return report(loc, Problem::BadInputData)
         << "input '" << Twine(info.name) << "' is " << data.typeText()
         << ", but ";
}

LogicalResult Call::checkMap(const onnxc_tensor_info &info, Data &data) {
  Data empty = emptyMap(info);
  if (data.type == ONNXC_TYPE_MAP && data.elements[0].count() == 0)
    data = empty; // A file cannot say which type its values would have.
  if (data.type == ONNXC_TYPE_MAP &&
      data.elements[0].type == empty.elements[0].type &&
      data.elements[1].type == info.type)
    return success();
  return refuse(loc, info, data)
         << "the model takes a map from "
         << onnxir::elementTypeName(empty.elements[0].type) << " to "
         << onnxir::elementTypeName(info.type) << ", as a MapProto in a .pb";
}

LogicalResult Call::checkInput(const onnxc_tensor_info &info,
                               const Data &data) {
  auto isElement = [&](const Data &element) {
    return element.type == info.type && element.shape.size() <= ONNXC_MAX_RANK;
  };
  // A model checks the shapes inside a box itself.
  bool isBoxed = info.flags & ONNXC_TENSOR_BOXED;
  bool fits =
      info.flags & ONNXC_TENSOR_SEQUENCE
          ? data.type == ONNXC_TYPE_SEQUENCE &&
                llvm::all_of(data.elements, isElement)
          : isElement(data) && (isBoxed || std::ssize(data.shape) == info.rank);
  if (data.type == ONNXC_TYPE_NONE)
    fits = info.flags & ONNXC_TENSOR_OPTIONAL;
  for (int32_t axis = 0; fits && !isBoxed && axis < info.rank; ++axis)
    fits = info.shape[axis] < 0 || info.shape[axis] == data.shape[axis];
  if (!fits)
    return refuse(loc, info, data)
           << "the model takes " << typeText(info, loaded.dims());
  return isBoxed ? success() : takeExtents(info, data);
}

/// Such as `axis 1 of input 'x'`: the first whose extent is `dim`.
static std::string firstAxisOf(int32_t dim,
                               ArrayRef<onnxc_tensor_info> inputs) {
  for (const onnxc_tensor_info &info : inputs)
    for (int32_t axis = 0; axis < info.rank; ++axis)
      if (info.dims[axis] == dim)
        return llvm::formatv("axis {0} of input '{1}'", axis, info.name);
  llvm_unreachable("an input has set the dim");
}

LogicalResult Call::takeExtents(const onnxc_tensor_info &info,
                                const Data &data) {
  for (auto [axis, extent] : llvm::enumerate(data.shape)) {
    int32_t index = info.dims[axis];
    if (index < 0)
      continue;
    const onnxc_dim_info &dim = model.dims[index];
    std::string subject = llvm::formatv("its axis {0} ({1})", axis, dim.name);
    int64_t before = std::exchange(dims[index], extent);
    if (before >= 0 && before != extent)
      return refuse(loc, info, data)
             << subject << " must be " << before << ", as "
             << firstAxisOf(index, loaded.inputs())
             << " has the same name; if they may differ, give them two names "
                "with --shape";
    if (extent < dim.min || extent > dim.max)
      return refuse(loc, info, data)
             << subject
             << (extent < dim.min ? " must be at least " : " must be at most ")
             << std::clamp(extent, dim.min, dim.max);
  }
  return success();
}

/// Finds the size of the workspace, or else which rule the dims break.
LogicalResult Call::checkDims() {
  context.workspace_bytes =
      model.workspace_bytes(dims.data(), loaded.threads());
  if (context.workspace_bytes != SIZE_MAX)
    return success();
  std::vector<uint8_t> concerned(dims.size());
  const char *rule = model.broken_rule
                         ? model.broken_rule(dims.data(), concerned.data())
                         : nullptr;
  if (!rule)
    return check(ONNXC_BAD_EXTENT);
  SmallVector<std::string> extents;
  for (auto [dim, extent, matters] : llvm::zip(loaded.dims(), dims, concerned))
    if (matters)
      extents.push_back(dim.name + ("=" + std::to_string(extent)));
  return report(loc, Problem::RunFailed)
         << "the model cannot take " << llvm::join(extents, ", ") << ": "
         << Twine(rule);
}

LogicalResult Call::bindOutput(size_t index) {
  const onnxc_tensor_info &info = model.outputs[index];
  onnxc_tensor &tensor = outputs[index];
  if (info.flags & ONNXC_TENSOR_BOXED) {
    pointers.push_back(&tensor);
    return success();
  }
  tensor.type = info.type;
  tensor.rank = info.rank;
  if (failed(check(model.output_shape(dims.data(), index, tensor.shape))))
    return failure();
  if (info.partner >= 0) {
    pointers.push_back(tensor.data = pointers[info.partner]);
    return success();
  }
  Data output{"", info.type, {tensor.shape, tensor.shape + tensor.rank}};
  if (!output.byteSize())
    return check(ONNXC_NO_MEMORY);
  size_t size = info.type == ONNXC_TYPE_STRING
                    ? output.count() * sizeof(onnxc_string)
                    : *output.byteSize();
  tensor.data = buffers.emplace_back(std::max<size_t>(size, 1)).data();
  pointers.push_back(tensor.data);
  return success();
}

LogicalResult Call::bind(std::vector<Data> given) {
  inputs = std::move(given);
  dims.assign(model.dim_count, -1);
  for (auto [info, data] : llvm::zip_equal(loaded.inputs(), inputs)) {
    if (failed(info.flags & ONNXC_TENSOR_MAP ? checkMap(info, data)
                                             : checkInput(info, data)))
      return failure();
    if (info.partner >= 0)
      data = resized(data, layoutOf(info));
    onnxc_tensor tensor = box(data);
    pointers.push_back(info.flags & ONNXC_TENSOR_BOXED
                           ? boxes.emplace_back(1, tensor).data()
                           : tensor.data);
  }
  if (failed(checkDims()))
    return failure();
  outputs.resize(model.output_count);
  for (size_t index = 0; index < outputs.size(); ++index)
    if (failed(bindOutput(index)))
      return failure();
  if (!loaded.isOnGpu())
    context.workspace = buffers.emplace_back(context.workspace_bytes).data();
  return success();
}

Call::~Call() {
  freeOutputs();
  for (void *memory : deviceMemory)
    model.gpu->release(&context, memory);
}

void Call::freeOutputs() {
  for (auto [info, tensor] : llvm::zip(loaded.outputs(), outputs))
    if (info.flags & ONNXC_TENSOR_BOXED && tensor.data) {
      model.free_tensor(&context, &tensor);
      tensor = {};
    }
}

LogicalResult Call::run() {
  freeOutputs();
  returned = model.run(&context, dims.data(), pointers.data());
  return check(returned);
}

LogicalResult Call::run(onnxc_profiler &profiler) {
  freeOutputs();
  profiler.context = context;
  returned = model.run(&profiler.context, dims.data(), pointers.data());
  return check(returned);
}

LogicalResult Call::moveToDevice() {
  auto allocate = [&](size_t bytes) {
    deviceMemory.push_back(model.gpu->allocate(&context, bytes));
    devicePointers.push_back(deviceMemory.back());
    return check(deviceMemory.back() ? ONNXC_OK : ONNXC_NO_MEMORY);
  };
  for (auto [info, input, host] :
       llvm::zip(loaded.inputs(), inputs, pointers)) {
    if (info.flags & ONNXC_TENSOR_BOXED)
      devicePointers.push_back(host);
    else if (failed(allocate(input.bytes.size())) ||
             failed(check(model.gpu->upload(&context, devicePointers.back(),
                                            host, input.bytes.size()))))
      return failure();
  }
  for (auto [info, tensor] : llvm::zip(loaded.outputs(), outputs)) {
    Data output{"", info.type, {tensor.shape, tensor.shape + tensor.rank}};
    if (info.flags & ONNXC_TENSOR_BOXED)
      devicePointers.push_back(&tensor);
    else if (info.partner >= 0)
      devicePointers.push_back(devicePointers[info.partner]);
    else if (failed(allocate(*output.byteSize())))
      return failure();
  }
  return success();
}

LogicalResult Call::enqueue() {
  freeOutputs();
  return check(
      model.gpu->enqueue(&context, dims.data(), devicePointers.data()));
}

std::vector<Data> Call::results() const {
  std::vector<Data> values;
  for (auto [info, tensor] : llvm::zip(loaded.outputs(), outputs)) {
    onnxc_tensor stored = tensor;
    if (info.partner >= 0)
      llvm::copy(layoutOf(model.inputs[info.partner]), stored.shape);
    Data &data = values.emplace_back(unbox(stored));
    if (info.partner >= 0)
      data = resized(data, {tensor.shape, tensor.shape + tensor.rank});
    data.name = info.name;
  }
  return values;
}

} // namespace onnxc
