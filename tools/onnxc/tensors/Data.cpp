//===- Data.cpp - A value that goes into a model or comes out -------------===//

#include "tools/onnxc/tensors/Data.h"

#include "compiler/onnx/read/TensorReader.h"
#include "dialects/onnx/ElementTypes.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using llvm::APFloat;

namespace onnxc {

/// Null for a type that is not a float.
static const llvm::fltSemantics *semanticsOf(onnxc_type type) {
  switch (type) {
  case ONNXC_TYPE_FLOAT:
    return &APFloat::IEEEsingle();
  case ONNXC_TYPE_DOUBLE:
    return &APFloat::IEEEdouble();
  case ONNXC_TYPE_FLOAT16:
    return &APFloat::IEEEhalf();
  case ONNXC_TYPE_BFLOAT16:
    return &APFloat::BFloat();
  case ONNXC_TYPE_FLOAT8E4M3FN:
    return &APFloat::Float8E4M3FN();
  case ONNXC_TYPE_FLOAT8E4M3FNUZ:
    return &APFloat::Float8E4M3FNUZ();
  case ONNXC_TYPE_FLOAT8E5M2:
    return &APFloat::Float8E5M2();
  case ONNXC_TYPE_FLOAT8E5M2FNUZ:
    return &APFloat::Float8E5M2FNUZ();
  case ONNXC_TYPE_FLOAT8E8M0:
    return &APFloat::Float8E8M0FNU();
  case ONNXC_TYPE_FLOAT6E2M3:
    return &APFloat::Float6E2M3FN();
  case ONNXC_TYPE_FLOAT6E3M2:
    return &APFloat::Float6E3M2FN();
  case ONNXC_TYPE_FLOAT4E2M1:
    return &APFloat::Float4E2M1FN();
  default:
    return nullptr;
  }
}

/// Rounds to nearest. Returns false if the number overflows.
static bool storeFloat(double number, const llvm::fltSemantics &semantics,
                       char *address) {
  APFloat value(number);
  bool isInexact = false;
  APFloat::opStatus status =
      value.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
  llvm::APInt bits = value.bitcastToAPInt();
  std::memcpy(address, bits.getRawData(), bits.getBitWidth() / 8);
  return !(status & APFloat::opOverflow);
}

static bool isSigned(onnxc_type type) {
  return onnxir::elementTypeName(type).starts_with("int");
}

int64_t Data::count() const { return onnxir::countElements(shape).value_or(0); }

std::optional<size_t> Data::byteSize() const {
  if (!onnxir::countElements(shape))
    return std::nullopt;
  return llvm::divideCeil(
      static_cast<size_t>(count()) * onnxir::storageBits(type), 8U);
}

uint64_t Data::bitsAt(int64_t index) const {
  unsigned width = onnxir::storageBits(type);
  size_t first = static_cast<size_t>(index) * width;
  uint64_t word = 0;
  std::memcpy(&word, &bytes[first / 8],
              std::min(sizeof word, bytes.size() - first / 8));
  return word >> first % 8 & llvm::maskTrailingOnes<uint64_t>(width);
}

double Data::numberAt(int64_t index) const {
  unsigned width = onnxir::storageBits(type);
  uint64_t bits = bitsAt(index);
  if (const llvm::fltSemantics *semantics = semanticsOf(type))
    return APFloat(*semantics, llvm::APInt(width, bits)).convertToDouble();
  return isSigned(type) ? static_cast<double>(llvm::SignExtend64(bits, width))
                        : static_cast<double>(bits);
}

std::string Data::textAt(int64_t index) const {
  if (type == ONNXC_TYPE_STRING)
    return '"' + strings[index] + '"';
  if (semanticsOf(type))
    return llvm::formatv("{0}", llvm::format("%.7g", numberAt(index)));
  uint64_t bits = bitsAt(index);
  return isSigned(type) ? std::to_string(llvm::SignExtend64(
                              bits, onnxir::storageBits(type)))
                        : std::to_string(bits);
}

std::string Data::typeText() const {
  if (type == ONNXC_TYPE_NONE)
    return "nothing";
  if (type == ONNXC_TYPE_SEQUENCE)
    return "a sequence of " + std::to_string(elements.size());
  if (type == ONNXC_TYPE_MAP)
    return "a map from " + elements[0].typeText() + " to " +
           elements[1].typeText();
  return llvm::formatv("{0}[{1}]", onnxir::elementTypeName(type),
                       llvm::make_range(shape.begin(), shape.end()));
}

static bool matches(const Data &actual, const Data &expected, int64_t index,
                    Tolerance tolerance) {
  if (actual.type == ONNXC_TYPE_STRING)
    return actual.strings[index] == expected.strings[index];
  bool isSame = actual.bitsAt(index) == expected.bitsAt(index);
  if (isSame || !semanticsOf(actual.type))
    return isSame;
  double a = actual.numberAt(index), e = expected.numberAt(index);
  if (!std::isfinite(e))
    return std::isnan(e) && std::isnan(a);
  return std::abs(a - e) <=
         tolerance.absolute + tolerance.relative * std::abs(e);
}

std::optional<std::string> difference(const Data &actual, const Data &expected,
                                      Tolerance tolerance) {
  if (actual.typeText() != expected.typeText())
    return "it is " + actual.typeText() + ", not " + expected.typeText();
  for (auto [index, a, e] : llvm::enumerate(actual.elements, expected.elements))
    if (std::optional<std::string> text = difference(a, e, tolerance))
      return "in tensor " + std::to_string(index) + ", " + *text;
  if (actual.type == ONNXC_TYPE_NONE || actual.type == ONNXC_TYPE_SEQUENCE)
    return std::nullopt;

  int64_t count = actual.count(), wrong = 0, first = 0;
  for (int64_t index = 0; index < count; ++index)
    if (!matches(actual, expected, index, tolerance) && wrong++ == 0)
      first = index;
  if (wrong == 0)
    return std::nullopt;
  return llvm::formatv(
             "{0} of {1} elements differ; element {2} is {3}, not {4}", wrong,
             count, first, actual.textAt(first), expected.textAt(first))
      .str();
}

std::optional<int64_t> roundFloats(Data &data, onnxc_type type) {
  auto isWideFloat = [](onnxc_type each) {
    return semanticsOf(each) && onnxir::storageBits(each) > 8;
  };
  if (data.type == type || !isWideFloat(data.type) || !isWideFloat(type))
    return std::nullopt;
  int64_t count = data.count(), width = onnxir::storageBits(type) / 8;
  std::vector<char> bytes(count * width);
  for (int64_t i = 0; i < count; ++i)
    if (!storeFloat(data.numberAt(i), *semanticsOf(type), &bytes[i * width]))
      return i;
  data.type = type;
  data.bytes = std::move(bytes);
  return std::nullopt;
}

void fillWithSamples(Data &data) {
  if (data.type == ONNXC_TYPE_STRING)
    return data.strings.resize(data.count());
  data.bytes.assign(data.byteSize().value_or(0), 0);
  size_t width = onnxir::storageBits(data.type) / 8;
  std::minstd_rand random; // NOLINT: timings should not depend on a seed.
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t at = 0; width > 0 && at < data.bytes.size(); at += width) {
    if (const llvm::fltSemantics *semantics = semanticsOf(data.type);
        semantics && width > 1)
      storeFloat(uniform(random), *semantics, &data.bytes[at]);
    else
      data.bytes[at] = 1;
  }
}

} // namespace onnxc
