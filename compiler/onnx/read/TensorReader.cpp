//===- TensorReader.cpp - Tensors in all their storage forms --------------===//

#include "compiler/onnx/read/TensorReader.h"

#include "dialects/onnx/ElementTypes.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinTypes.h"
#include "support/Diagnostics.h"

#include <bit>

using namespace mlir;
using llvm::WritableMemoryBuffer;
using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little,
              "tensors are used in place, and ONNX stores them little-endian");

namespace onnxc::onnxir {
namespace {

/// Larger tensors become resources, which the context does not hash or keep.
constexpr int64_t maxInlineElements = 256;

/// What all of a model's sparse tensors may take once they are dense.
constexpr size_t maxSparseBytes = size_t{1} << 28;

size_t wholeBytes(unsigned bits) { return llvm::divideCeil(bits, 8U); }

/// Joins the low `width` bits of each value into a little-endian stream.
template <typename T>
Bytes pack(const google::protobuf::RepeatedField<T> &values, unsigned width) {
  auto bytes = WritableMemoryBuffer::getNewMemBuffer(
      llvm::divideCeil(size_t{width} * values.size(), 8U));
  char *out = bytes->getBufferStart();
  for (auto [index, value] : llvm::enumerate(values)) {
    const auto *in = reinterpret_cast<const char *>(&value);
    if (width % 8 == 0) {
      std::copy_n(in, width / 8, out + index * (width / 8));
      continue;
    }
    for (size_t bit = 0, at = index * width; bit < width; ++bit, ++at)
      out[at / 8] = static_cast<char>(out[at / 8] | (*in >> bit & 1) << at % 8);
  }
  return bytes;
}

/// The number of entries in the typed field, and their bytes.
std::pair<int64_t, Bytes> packTypedField(const TensorProto &tensor,
                                         unsigned width) {
  auto from = [&](const auto &field) {
    return std::pair(int64_t{field.size()}, pack(field, width));
  };
  switch (tensor.data_type()) {
  case TensorProto::FLOAT:
    return from(tensor.float_data());
  case TensorProto::DOUBLE:
    return from(tensor.double_data());
  case TensorProto::INT64:
    return from(tensor.int64_data());
  case TensorProto::UINT32:
  case TensorProto::UINT64:
    return from(tensor.uint64_data());
  default:
    return from(tensor.int32_data());
  }
}

/// Gives each element of `bits` bits a byte of its own.
Bytes unpack(StringRef packed, size_t count, unsigned bits) {
  auto bytes = WritableMemoryBuffer::getNewUninitMemBuffer(count);
  for (size_t i = 0; i < count; ++i) {
    size_t at = i * bits / 8;
    unsigned window = packed.bytes_begin()[at];
    if (at + 1 < packed.size())
      window |= unsigned{packed.bytes_begin()[at + 1]} << 8;
    bytes->getBufferStart()[i] =
        static_cast<char>(window >> i * bits % 8 & ((1U << bits) - 1));
  }
  return bytes;
}

Bytes normalizeBools(StringRef raw) {
  auto bytes = WritableMemoryBuffer::getNewUninitMemBuffer(raw.size());
  llvm::transform(raw, bytes->getBufferStart(), [](char c) { return c != 0; });
  return bytes;
}

/// Sparse indices come as row-major positions or as rows of coordinates.
FailureOr<SmallVector<int64_t>> positionsOf(ElementsAttr indices,
                                            RankedTensorType type,
                                            int64_t count, Location loc) {
  bool isFlat = indices.getShapedType().getRank() == 1;
  SmallVector<int64_t> extents(type.getShape());
  if (isFlat)
    extents = {type.getNumElements()};
  if (!indices.getElementType().isSignlessInteger(64) ||
      indices.getNumElements() != count * std::ssize(extents))
    return report(loc, Problem::BadTensor)
           << "a sparse tensor needs an int64 index for each of its values";
  if (count > 0 && type.getNumElements() == 0)
    return report(loc, Problem::BadTensor) << "an empty tensor has values";

  SmallVector<int64_t> positions(count);
  auto next = cast<DenseElementsAttr>(indices).value_begin<int64_t>();
  for (int64_t &position : positions)
    for (int64_t extent : extents) {
      int64_t index = *next++;
      if (index < 0 || index >= extent)
        return report(loc, Problem::BadTensor)
               << "sparse index " << index << " is out of range";
      position = position * extent + index;
    }
  return positions;
}

} // namespace

std::optional<int64_t> countElements(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0 || extent > maxElements / count)
      return std::nullopt;
    count *= std::max<int64_t>(extent, 1);
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

FailureOr<RankedTensorType>
TensorReader::typeOf(int32_t number, ArrayRef<int64_t> shape, Location loc) {
  Type element = elementType(context, number);
  if (!element && elementTypeName(number).empty())
    return report(loc, Problem::BadTensor)
           << "element type " << number << " is unknown";
  if (!element)
    return report(loc, Problem::UnsupportedType)
           << "the element type is " << elementTypeName(number);
  if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return report(loc, Problem::BadTensor)
           << "shape [" << shape << "] has a negative extent";
  if (!countElements(shape))
    return report(loc, Problem::TooLarge)
           << "the size of shape [" << shape << "] overflows";
  return RankedTensorType::get(shape, element);
}

Bytes TensorReader::takeRawData(const TensorProto &tensor) {
  return llvm::MemoryBuffer::getMemBufferCopy(tensor.raw_data());
}

FailureOr<Bytes> TensorReader::readExternal(const TensorProto &, size_t,
                                            Location loc) {
  return report(loc, Problem::ExternalData)
         << "external data is not allowed here";
}

FailureOr<Bytes> TensorReader::packedBytes(const TensorProto &tensor,
                                           Location loc) {
  auto type = typeOf(tensor.data_type(), llvm::to_vector(tensor.dims()), loc);
  if (failed(type))
    return failure();
  unsigned bits = storageBits(tensor.data_type());
  if (bits == 0)
    return report(loc, Problem::UnsupportedType)
           << "strings are not allowed here";
  int64_t count = type->getNumElements();
  size_t size = llvm::divideCeil(static_cast<size_t>(count) * bits, 8U);
  auto wrongLength = [&](size_t actual, size_t wanted, StringRef unit) {
    return report(loc, Problem::BadTensor)
           << "its data has the wrong length: " << actual << unit << ", where "
           << elementTypeName(tensor.data_type()) << "[" << type->getShape()
           << "] needs " << wanted;
  };

  if (tensor.data_location() == TensorProto::EXTERNAL)
    return readExternal(tensor, size, loc);
  if (!tensor.raw_data().empty()) {
    if (tensor.raw_data().size() != size)
      return wrongLength(tensor.raw_data().size(), size, " bytes");
    return takeRawData(tensor);
  }
  // An entry holds a whole byte of 2-bit or 4-bit elements, else one element.
  bool isPacked = bits == 2 || bits == 4;
  auto [entries, bytes] = packTypedField(tensor, isPacked ? 8 : bits);
  size_t wanted = isPacked ? size : count;
  if (std::cmp_not_equal(entries, wanted))
    return wrongLength(entries, wanted, " values");
  return std::move(bytes);
}

FailureOr<Bytes> TensorReader::elementBytes(const TensorProto &tensor,
                                            Location loc) {
  FailureOr<Bytes> bytes = packedBytes(tensor, loc);
  if (failed(bytes))
    return failure();
  StringRef packed = (*bytes)->getBuffer();
  unsigned bits = storageBits(tensor.data_type());
  if (bits < 8)
    return unpack(packed,
                  ShapedType::getNumElements(llvm::to_vector(tensor.dims())),
                  bits);
  if (tensor.data_type() == TensorProto::BOOL)
    return normalizeBools(packed);
  if (!llvm::isAddrAligned(llvm::Align(bits / 8), packed.data()))
    return llvm::MemoryBuffer::getMemBufferCopy(packed);
  return bytes;
}

ElementsAttr TensorReader::makeAttribute(RankedTensorType type, Bytes bytes,
                                         bool mayBeResource) {
  ArrayRef<char> data(bytes->getBufferStart(), bytes->getBufferSize());
  if (mayBeResource && type.getNumElements() > maxInlineElements) {
    auto release = [owner = std::move(bytes)](void *, size_t, size_t) mutable {
      owner.reset();
    };
    return DenseResourceElementsAttr::get(
        type, "weights" + std::to_string(resourceCount++),
        AsmResourceBlob(data, wholeBytes(type.getElementTypeBitWidth()),
                        std::move(release), /*dataIsMutable=*/false));
  }
  if (type.getElementType().isInteger(1)) {
    SmallVector<bool> flags(data.begin(), data.end());
    return DenseElementsAttr::get(type, ArrayRef(flags));
  }
  return DenseElementsAttr::getFromRawBuffer(type, data);
}

FailureOr<ElementsAttr> TensorReader::read(const TensorProto &tensor,
                                           Location loc, bool mayBeResource) {
  if (ElementsAttr attribute = known.lookup(&tensor))
    return attribute;
  auto type = typeOf(tensor.data_type(), llvm::to_vector(tensor.dims()), loc);
  if (failed(type))
    return failure();
  if (tensor.data_type() == TensorProto::STRING) {
    if (tensor.string_data_size() != type->getNumElements())
      return report(loc, Problem::BadTensor)
             << "its data has the wrong length: " << tensor.string_data_size()
             << " strings for shape [" << type->getShape() << "]";
    return ElementsAttr(DenseStringElementsAttr::get(
        *type, llvm::to_vector_of<StringRef>(tensor.string_data())));
  }
  FailureOr<Bytes> bytes = elementBytes(tensor, loc);
  if (failed(bytes))
    return failure();
  return known[&tensor] =
             makeAttribute(*type, std::move(*bytes), mayBeResource);
}

FailureOr<ElementsAttr>
TensorReader::read(const onnx::SparseTensorProto &tensor, Location loc) {
  if (ElementsAttr attribute = known.lookup(&tensor))
    return attribute;
  int32_t element = tensor.values().data_type();
  auto type = typeOf(element, llvm::to_vector(tensor.dims()), loc);
  if (failed(type))
    return failure();
  FailureOr<Bytes> values = elementBytes(tensor.values(), loc);
  if (failed(values))
    return failure();

  size_t width = wholeBytes(storageBits(element));
  size_t size = width * type->getNumElements();
  sparseBytes += size;
  if (sparseBytes > maxSparseBytes)
    return report(loc, Problem::TooLarge)
           << "the sparse tensors would take over " << (maxSparseBytes >> 20)
           << " MiB when dense";
  auto dense = WritableMemoryBuffer::getNewMemBuffer(size);
  if (auto count = static_cast<int64_t>((*values)->getBufferSize() / width)) {
    auto indices = read(tensor.indices(), loc, /*mayBeResource=*/false);
    if (failed(indices))
      return failure();
    auto positions = positionsOf(*indices, *type, count, loc);
    if (failed(positions))
      return failure();
    for (auto [index, position] : llvm::enumerate(*positions))
      std::copy_n((*values)->getBufferStart() + index * width, width,
                  dense->getBufferStart() + position * width);
  }
  return known[&tensor] = makeAttribute(*type, std::move(dense), true);
}

} // namespace onnxc::onnxir
