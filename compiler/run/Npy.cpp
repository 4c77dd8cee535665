//===- Npy.cpp - NumPy's format for one array -----------------------------===//

#include "compiler/run/DataFiles.h"
#include "dialects/onnx/ElementTypes.h"
#include "support/Diagnostics.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
namespace endian = llvm::support::endian;

namespace onnxc {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";

constexpr std::pair<StringLiteral, onnxc_type> codes[] = {
    {"b1", ONNXC_TYPE_BOOL},   {"i1", ONNXC_TYPE_INT8},
    {"i2", ONNXC_TYPE_INT16},  {"i4", ONNXC_TYPE_INT32},
    {"i8", ONNXC_TYPE_INT64},  {"u1", ONNXC_TYPE_UINT8},
    {"u2", ONNXC_TYPE_UINT16}, {"u4", ONNXC_TYPE_UINT32},
    {"u8", ONNXC_TYPE_UINT64}, {"f2", ONNXC_TYPE_FLOAT16},
    {"f4", ONNXC_TYPE_FLOAT},  {"f8", ONNXC_TYPE_DOUBLE}};

/// What follows a key in the header, which is a Python dictionary.
StringRef valueOf(StringRef header, StringRef key) {
  return header.split(("'" + key + "':").str()).second.ltrim();
}

bool parseShape(StringRef text, std::vector<int64_t> &shape) {
  if (!text.consume_front("(") || !text.contains(')'))
    return false;
  for (StringRef extent : llvm::split(text.split(')').first, ','))
    if (!extent.trim().empty() &&
        !llvm::to_integer(extent.trim(), shape.emplace_back(), 10))
      return false;
  return true;
}

std::vector<char> fromColumnMajor(ArrayRef<char> bytes, ArrayRef<int64_t> shape,
                                  size_t width) {
  std::vector<char> result(bytes.size());
  for (size_t from = 0; from * width < bytes.size(); ++from) {
    size_t to = 0, rest = from;
    for (int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::copy_n(&bytes[from * width], width, &result[to * width]);
  }
  return result;
}

/// Strings have a fixed width, in UTF-32, and are padded with zeros.
bool decodeStrings(Data &data, size_t width) {
  for (size_t at = 0; at < data.bytes.size(); at += width) {
    std::vector<llvm::UTF32> points(width / 4);
    std::memcpy(points.data(), &data.bytes[at], width);
    while (!points.empty() && points.back() == 0)
      points.pop_back();
    if (!llvm::convertUTF32ToUTF8String(points, data.strings.emplace_back()))
      return false;
  }
  data.bytes.clear();
  return true;
}

/// Appends the strings to `body`, and returns the type's code: none if one of
/// them is not UTF-8.
std::string encodeStrings(ArrayRef<std::string> strings, std::string &body) {
  static_assert(sizeof(wchar_t) == 4);
  std::vector<std::wstring> wide(strings.size());
  size_t length = 1;
  for (auto [from, to] : llvm::zip(strings, wide)) {
    if (!llvm::ConvertUTF8toWide(from, to))
      return "";
    length = std::max(length, to.size());
  }
  for (std::wstring &text : wide) {
    text.resize(length);
    body.append(reinterpret_cast<const char *>(text.data()), length * 4);
  }
  return "U" + std::to_string(length);
}

} // namespace

FailureOr<Data> readNpy(StringRef file, Location loc) {
  if (!file.consume_front(magic) || file.size() < 6)
    return report(loc, Problem::DamagedFile) << "this is not a .npy array";
  bool isShort = file[0] == 1;
  size_t length = isShort ? endian::read16le(file.data() + 2)
                          : endian::read32le(file.data() + 2);
  file = file.drop_front(isShort ? 4 : 6);
  StringRef header = file.take_front(length), body = file.substr(length);

  StringRef descriptor = valueOf(header, "descr").substr(1).split('\'').first;
  StringRef code = descriptor.substr(1);
  Data data;
  for (auto [known, type] : codes)
    if (code == known)
      data.type = type;
  size_t unit = onnxir::storageBits(data.type) / 8, width = unit;
  if (uint32_t points = 0;
      code.consume_front("U") && llvm::to_integer(code, points, 10)) {
    data.type = ONNXC_TYPE_STRING;
    unit = 4;
    width = unit * points;
  }
  if (width == 0)
    return report(loc, Problem::BadInputData)
           << "NumPy's type '" << descriptor
           << "' is not one that a model takes";
  if (!parseShape(valueOf(header, "shape"), data.shape) || !data.byteSize() ||
      body.size() != llvm::SaturatingMultiply<size_t>(data.count(), width))
    return report(loc, Problem::DamagedFile)
           << "the array's data does not match its shape";

  data.bytes.assign(body.begin(), body.end());
  for (size_t at = 0; descriptor[0] == '>' && at < body.size(); at += unit)
    std::reverse(&data.bytes[at], &data.bytes[at] + unit);
  if (valueOf(header, "fortran_order").starts_with("True"))
    data.bytes = fromColumnMajor(data.bytes, data.shape, width);
  if (data.type == ONNXC_TYPE_STRING && !decodeStrings(data, width))
    return report(loc, Problem::DamagedFile) << "a string is not valid Unicode";
  return data;
}

FailureOr<std::string> writeNpy(const Data &data, Location loc) {
  std::string code, body(data.bytes.begin(), data.bytes.end());
  for (auto [known, type] : codes)
    if (data.type == type)
      code = known;
  if (data.type == ONNXC_TYPE_STRING)
    code = encodeStrings(data.strings, body);
  if (code.empty())
    return report(loc, Problem::BadOption)
           << "NumPy's format cannot hold '" << data.name << "', which is "
           << data.typeText() << "; use .pb";

  std::string header =
      "{'descr': '<" + code + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : data.shape)
    header += std::to_string(extent) + ",";
  header += ")}";
  constexpr size_t preamble = 10, alignment = 64;
  header.resize(
      llvm::alignTo(preamble + header.size() + 1, alignment) - preamble, ' ');
  header.back() = '\n';
  std::string versionAndLength = {1, 0, 0, 0};
  endian::write16le(&versionAndLength[2], header.size());
  return magic.str() + versionAndLength + header + body;
}

} // namespace onnxc
