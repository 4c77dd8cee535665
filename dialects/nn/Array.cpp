//===- Array.cpp - Tensors known at compile time --------------------------===//

#include "dialects/nn/Array.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemAlloc.h"
#include "llvm/Support/xxhash.h"

#include <bit>

using namespace mlir;
using namespace onnxc::nn;

/// Larger constants stay out of the IR's text and the context's memory.
constexpr int64_t kLargestDenseAttr = 1024;

template <typename T>
static T read(const char *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <typename T>
static void write(char *address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

static Array denseView(ArrayRef<int64_t> shape, Type element, char *data) {
  Array array{element, Array::Sizes(shape), Array::Sizes(shape), data, nullptr};
  int64_t stride = byteWidth(element);
  for (int64_t &each : llvm::reverse(array.strides))
    stride *= std::exchange(each, stride);
  return array;
}

Array Array::allocate(ArrayRef<int64_t> shape, Type element) {
  Array array = denseView(shape, element, nullptr);
  array.owner.reset(llvm::safe_calloc(array.count(), byteWidth(element)), free);
  array.data = static_cast<char *>(array.owner.get());
  return array;
}

std::optional<Array> Array::of(ElementsAttr attr) {
  ArrayRef<int64_t> shape = attr.getShapedType().getShape();
  Type element = attr.getElementType();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr)) {
    Array array = denseView(shape, element,
                            const_cast<char *>(resource.getData().data()));
    if (int64_t(resource.getData().size()) < array.count() * byteWidth(element))
      return std::nullopt;
    return array;
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attr);
  if (!dense)
    return std::nullopt;
  Sizes stored = dense.isSplat() ? Sizes(shape.size(), 1) : Sizes(shape);
  Array array =
      denseView(stored, element, const_cast<char *>(dense.getRawData().data()));
  // MLIR packs bools into bits, and leaves other narrow integers unextended.
  if (isa<IntegerType>(element) && element.getIntOrFloatBitWidth() < 8) {
    array = allocate(stored, element);
    bool isSigned = !ElementCodec(element).isUnsigned();
    for (auto [i, value] :
         llvm::zip(llvm::seq(array.count()), dense.getValues<APInt>()))
      array.data[i] =
          char(isSigned ? value.getSExtValue() : int64_t(value.getZExtValue()));
  }
  return array.broadcast(shape);
}

ElementsAttr Array::toBlob() const {
  Array array = *this;
  // Without an owner this is another attribute's data, which may be released.
  if (!owner || !isDense()) {
    array = allocate(shape, element);
    array.assign(*this);
  }
  ArrayRef<char> bytes(array.data, count() * byteWidth(element));
  auto release = [owner = array.owner](void *, size_t, size_t) mutable {
    owner.reset();
  };
  // MLIR counts its way to a free name, which is slow among thousands.
  std::string name = "folded";
  if (count() <= kLargestDenseAttr)
    name += llvm::utohexstr(
        llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size())) >> 48);
  return DenseResourceElementsAttr::get(
      RankedTensorType::get(shape, element), name,
      AsmResourceBlob(bytes, byteWidth(element), std::move(release), false));
}

ElementsAttr Array::toAttr() const {
  if (count() > kLargestDenseAttr)
    return toBlob();
  auto type = RankedTensorType::get(shape, element);
  Array array = dense();
  ArrayRef<char> bytes(array.data, count() * byteWidth(element));
  unsigned width = element.getIntOrFloatBitWidth();
  if (width >= 8 || isa<FloatType>(element))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  auto narrow = [&](char byte) { return APInt(8, uint8_t(byte)).trunc(width); };
  return DenseElementsAttr::get(type, llvm::map_to_vector(bytes, narrow));
}

int64_t Array::count() const { return ShapedType::getNumElements(shape); }

bool Array::isDense() const {
  Sizes expected = denseView(shape, element, data).strides;
  for (auto [size, stride, wanted] : llvm::zip(shape, strides, expected))
    if (size > 1 && stride != wanted)
      return false;
  return true;
}

Array Array::dense() const {
  if (isDense())
    return *this;
  Array copy = allocate(shape, element);
  copy.assign(*this);
  return copy;
}

Array Array::reshaped(ArrayRef<int64_t> newShape) const {
  // Splitting axes needs no copy, whatever the strides.
  Array view{element, Sizes(newShape), Sizes(newShape.size()), data, owner};
  size_t axis = shape.size();
  int64_t left = 1, stride = 0;
  for (size_t i = newShape.size(); i-- > 0;) {
    while (left == 1 && axis > 0) {
      left = shape[--axis];
      stride = strides[axis];
    }
    if (newShape[i] == 0 || left % newShape[i]) {
      Array source = dense();
      view = denseView(newShape, element, source.data);
      view.owner = source.owner;
      break;
    }
    view.strides[i] = stride;
    stride *= newShape[i];
    left /= newShape[i];
  }
  return view;
}

Array Array::broadcast(ArrayRef<int64_t> newShape) const {
  Array view{element, Sizes(newShape), strides, data, owner};
  for (auto [size, stride] : llvm::zip(shape, view.strides))
    if (size == 1)
      stride = 0;
  return view;
}

template <typename T>
static void copyRow(const Row &row) {
  char *target = row.starts[0], *source = row.starts[1];
  int64_t targetStep = row.steps[0], sourceStep = row.steps[1];
  if (targetStep == sizeof(T) && sourceStep == sizeof(T))
    std::memcpy(target, source, row.length * sizeof(T));
  else
    for (int64_t i = 0, length = row.length; i < length; ++i)
      std::memcpy(target + i * targetStep, source + i * sourceStep, sizeof(T));
}

void Array::assign(const Array &source) const {
  int64_t width = byteWidth(element);
  forEachRow({*this, source}, width == 1   ? copyRow<int8_t>
                              : width == 2 ? copyRow<int16_t>
                              : width == 4 ? copyRow<int32_t>
                                           : copyRow<int64_t>);
}

SmallVector<int64_t> Array::ints() const {
  SmallVector<int64_t> values;
  ElementCodec codec(element);
  forEachRow(*this, [&](const Row &row) {
    for (int64_t i = 0; i < row.length; ++i)
      values.push_back(codec.readInt(row.at(0, i)));
  });
  return values;
}

SmallVector<double> Array::floats() const {
  SmallVector<double> values;
  ElementCodec codec(element);
  forEachRow(*this, [&](const Row &row) {
    for (int64_t i = 0; i < row.length; ++i)
      values.push_back(codec.readFloat(row.at(0, i)));
  });
  return values;
}

void onnxc::nn::forEachRow(ArrayRef<Array> arrays,
                           function_ref<void(const Row &)> visit) {
  ArrayRef<int64_t> shape = arrays.front().shape;
  if (arrays.front().count() == 0)
    return;
  Row row{1, {}, SmallVector<int64_t, 4>(arrays.size())};
  for (const Array &array : arrays)
    row.starts.push_back(array.data);

  size_t outer = shape.size();
  for (; outer > 0; row.length *= shape[--outer]) {
    bool continues = true;
    for (auto [array, step] : llvm::zip(arrays, row.steps)) {
      if (row.length == 1)
        step = array.strides[outer - 1];
      continues &= array.strides[outer - 1] == step * row.length;
    }
    if (!continues && shape[outer - 1] != 1)
      break;
  }

  Array::Sizes index(outer);
  for (size_t axis = 0; axis != size_t(-1);) {
    visit(row);
    for (axis = outer - 1; axis != size_t(-1); --axis) {
      bool wraps = ++index[axis] == shape[axis];
      for (size_t i = 0; i < arrays.size(); ++i)
        row.starts[i] +=
            arrays[i].strides[axis] * (wraps ? 1 - shape[axis] : 1);
      if (!wraps)
        break;
      index[axis] = 0;
    }
  }
}

namespace {
/// Converts finite f16 and bf16 values without APFloat, which is too slow for
/// a model's weights. Codes count up through the subnormals, then by binades.
struct HalfFormat {
  explicit HalfFormat(const llvm::fltSemantics &format)
      : fraction(int(APFloat::semanticsPrecision(format)) - 1),
        lowest(APFloat::semanticsMinExponent(format)),
        infinity(0x7FFF >> fraction << fraction) {}

  static double powerOfTwo(int exponent) {
    return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }
  double decode(int code) const {
    int binade = std::max((code & 0x7FFF) >> fraction, 1) - 1;
    double size = ((code & 0x7FFF) - (binade << fraction)) *
                  powerOfTwo(lowest + binade - fraction);
    return code & 0x8000 ? -size : size;
  }
  uint16_t encode(double value) const {
    double size = std::min(std::fabs(value), 0x1p128);
    int exponent =
        std::max(int(std::bit_cast<uint64_t>(size) >> 52) - 1023, lowest);
    int code = ((exponent - lowest) << fraction) +
               int(std::nearbyint(size * powerOfTwo(fraction - exponent)));
    return std::min(code, infinity) | (std::signbit(value) ? 0x8000 : 0);
  }

  int fraction, lowest, infinity;
};
} // namespace

ElementCodec::ElementCodec(Type element) {
  if (auto type = dyn_cast<FloatType>(element)) {
    kind = type.isF32() ? F32 : type.isF64() ? F64 : Narrow;
    semantics = &type.getFloatSemantics();
  } else if (element.isInteger(1)) {
    kind = Bool;
  } else {
    kind = Kind((element.isUnsignedInteger() ? U8 : I8) +
                llvm::Log2_64(byteWidth(element)));
  }
}

int64_t ElementCodec::readInt(const char *address) const {
  switch (kind) {
  case Bool:
    return *address != 0;
  case U8:
    return read<uint8_t>(address);
  case U16:
    return read<uint16_t>(address);
  case U32:
    return read<uint32_t>(address);
  case I8:
    return read<int8_t>(address);
  case I16:
    return read<int16_t>(address);
  case I32:
    return read<int32_t>(address);
  case U64:
  case I64:
    return read<int64_t>(address);
  default:
    APSInt whole(64, /*isUnsigned=*/false);
    bool exact = false;
    APFloat(readFloat(address))
        .convertToInteger(whole, APFloat::rmTowardZero, &exact);
    return whole.getExtValue();
  }
}

double ElementCodec::readFloat(const char *address) const {
  if (kind == F32)
    return read<float>(address);
  if (kind == F64)
    return read<double>(address);
  if (kind != Narrow)
    return kind == U64 ? double(read<uint64_t>(address))
                       : double(readInt(address));
  unsigned width = APFloat::getSizeInBits(*semantics);
  if (width == 16)
    if (HalfFormat half(*semantics);
        (read<uint16_t>(address) & 0x7FFF) < half.infinity)
      return half.decode(read<uint16_t>(address));
  APInt bits(16, width > 8 ? read<uint16_t>(address) : read<uint8_t>(address));
  return APFloat(*semantics, bits.trunc(width)).convertToDouble();
}

void ElementCodec::writeInt(char *address, int64_t value) const {
  if (isFloat())
    writeFloat(address, kind == F64 ? double(value) : float(value));
  else if (kind == Bool)
    *address = char(value != 0);
  else // Little-endian, so the low bytes come first.
    std::memcpy(address, &value, size_t(1) << (kind - U8) % 4);
}

void ElementCodec::writeFloat(char *address, double value) const {
  if (kind == F32)
    return write(address, float(value));
  if (kind == F64)
    return write(address, value);
  if (kind == Bool)
    return writeInt(address, value != 0);
  if (kind == Narrow && APFloat::getSizeInBits(*semantics) == 16 &&
      !std::isnan(value))
    return write(address, HalfFormat(*semantics).encode(value));
  bool flag = false;
  APFloat real(value);
  if (kind == Narrow) {
    real.convert(*semantics, APFloat::rmNearestTiesToEven, &flag);
    APInt bits = real.bitcastToAPInt();
    std::memcpy(address, bits.getRawData(), bits.getBitWidth() > 8 ? 2 : 1);
    return;
  }
  APSInt whole(kind == U64 || kind == I64 ? 64 : 32,
               kind == U32 || kind == U64);
  real.convertToInteger(whole, APFloat::rmTowardZero, &flag);
  writeInt(address, int64_t(whole.getZExtValue()));
}
