//===- Pb.cpp - Tensors, sequences, optionals and maps in protobuf --------===//

#include "compiler/onnx/read/TensorReader.h"
#include "support/Diagnostics.h"
#include "tools/onnxc/tensors/DataFiles.h"

#include <onnx/onnx-data.pb.h>

using namespace mlir;

namespace onnxc {
namespace {

FailureOr<Data> read(const onnx::TensorProto &tensor, Location loc) {
  Data data{tensor.name(),
            tensor.data_type(),
            {tensor.dims().begin(), tensor.dims().end()}};
  onnxir::TensorReader reader(loc.getContext());
  if (data.type == ONNXC_TYPE_STRING) {
    data.strings.assign(tensor.string_data().begin(),
                        tensor.string_data().end());
    if (!data.byteSize() || std::ssize(data.strings) != data.count())
      return report(loc, Problem::BadTensor)
             << "the strings do not match their shape";
    return data;
  }
  FailureOr<onnxir::Bytes> bytes = reader.packedBytes(tensor, loc);
  if (failed(bytes))
    return failure();
  data.bytes.assign((*bytes)->getBufferStart(), (*bytes)->getBufferEnd());
  return data;
}

FailureOr<Data> read(const onnx::SequenceProto &sequence, Location loc) {
  Data data{sequence.name(), ONNXC_TYPE_SEQUENCE};
  for (const onnx::TensorProto &tensor : sequence.tensor_values()) {
    FailureOr<Data> element = read(tensor, loc);
    if (failed(element))
      return failure();
    data.elements.push_back(std::move(*element));
  }
  return data;
}

FailureOr<Data> read(const onnx::OptionalProto &optional, Location loc) {
  FailureOr<Data> data = Data();
  if (optional.has_tensor_value())
    data = read(optional.tensor_value(), loc);
  else if (optional.has_sequence_value())
    data = read(optional.sequence_value(), loc);
  if (succeeded(data))
    data->name = optional.name();
  return data;
}

/// The values of an empty map are said to be floats.
FailureOr<Data> read(const onnx::MapProto &map, Location loc) {
  FailureOr<Data> list = read(map.values(), loc);
  if (failed(list))
    return failure();
  int64_t count = std::ssize(list->elements);
  Data keys{"", map.key_type(), {count}},
      values{"", count ? list->elements[0].type : ONNXC_TYPE_FLOAT, {count}};
  keys.strings.assign(map.string_keys().begin(), map.string_keys().end());
  llvm::append_range(
      keys.bytes, StringRef(reinterpret_cast<const char *>(map.keys().data()),
                            map.keys_size() * sizeof(int64_t)));
  bool isWhole =
      count == (keys.type == ONNXC_TYPE_STRING ? map.string_keys_size()
                                               : map.keys_size());
  for (const Data &value : list->elements) {
    isWhole &= value.type == values.type && value.count() == 1;
    llvm::append_range(values.bytes, value.bytes);
    llvm::append_range(values.strings, value.strings);
  }
  if (!isWhole)
    return report(loc, Problem::BadTensor)
           << "the map needs one value for each key, and all of one type";
  return Data{map.name(), ONNXC_TYPE_MAP, {}, {}, {}, {keys, values}};
}

/// One message may parse as another, but then leaves fields unknown.
template <typename Message>
FailureOr<Data> parse(StringRef file, Location loc) {
  Message message;
  if (file.size() > INT_MAX ||
      !message.ParseFromArray(file.data(), static_cast<int>(file.size())) ||
      !message.unknown_fields().empty())
    return report(loc, Problem::DamagedFile)
           << "this is not an " << message.GetTypeName();
  return read(message, loc);
}

onnx::TensorProto toTensor(const Data &data) {
  onnx::TensorProto tensor;
  tensor.set_name(data.name);
  tensor.set_data_type(data.type);
  tensor.mutable_dims()->Add(data.shape.begin(), data.shape.end());
  for (const std::string &text : data.strings)
    tensor.add_string_data(text);
  if (!data.bytes.empty())
    tensor.set_raw_data(data.bytes.data(), data.bytes.size());
  return tensor;
}

} // namespace

FailureOr<Data> readPb(StringRef file, int32_t flags, Location loc) {
  if (flags & ONNXC_TENSOR_OPTIONAL)
    return parse<onnx::OptionalProto>(file, loc);
  if (flags & ONNXC_TENSOR_MAP)
    return parse<onnx::MapProto>(file, loc);
  if (flags & ONNXC_TENSOR_SEQUENCE)
    return parse<onnx::SequenceProto>(file, loc);
  return parse<onnx::TensorProto>(file, loc);
}

std::string writePb(const Data &data) {
  if (data.type == ONNXC_TYPE_NONE) {
    onnx::OptionalProto optional;
    optional.set_name(data.name);
    return optional.SerializeAsString();
  }
  if (data.type != ONNXC_TYPE_SEQUENCE)
    return toTensor(data).SerializeAsString();
  onnx::SequenceProto sequence;
  sequence.set_name(data.name);
  sequence.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Data &element : data.elements)
    *sequence.add_tensor_values() = toTensor(element);
  return sequence.SerializeAsString();
}

} // namespace onnxc
