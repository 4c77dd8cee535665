//===- Npy.cpp - NumPy's format for one array -----------------------------===//

#include "dialects/onnx/ElementTypes.h"
#include "support/Diagnostics.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
namespace endian = llvm::support::endian;

namespace onnxc {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";

/// NumPy's names for each type. It writes the first, and other writers any.
constexpr std::pair<StringLiteral, onnxc_type> codes[] = {
    {"b1 ? bool bool_", ONNXC_TYPE_BOOL},
    {"i1 b int8 byte", ONNXC_TYPE_INT8},
    {"i2 h int16 short", ONNXC_TYPE_INT16},
    {"i4 i int32 intc", ONNXC_TYPE_INT32},
    {"i8 l q p n int64 int int_ intp long longlong", ONNXC_TYPE_INT64},
    {"u1 B uint8 ubyte", ONNXC_TYPE_UINT8},
    {"u2 H uint16 ushort", ONNXC_TYPE_UINT16},
    {"u4 I uint32 uintc", ONNXC_TYPE_UINT32},
    {"u8 L Q P N uint64 uint uintp ulong ulonglong", ONNXC_TYPE_UINT64},
    {"f2 e float16 half", ONNXC_TYPE_FLOAT16},
    {"f4 f float32 single", ONNXC_TYPE_FLOAT},
    {"f8 d float64 float double", ONNXC_TYPE_DOUBLE}};

/// The strings and words of each value in a Python dictionary, without their
/// punctuation. Of `{'descr': '<f4', "shape" : (2, 3L,)}`, that is `<f4` for
/// descr, and `2` and `3L` for shape.
llvm::StringMap<SmallVector<StringRef>> parseDictionary(StringRef text) {
  constexpr StringLiteral kSpacing = " \t\f\r\n\\{}(),", kOthers = ":#'\"";
  llvm::StringMap<SmallVector<StringRef>> entries;
  StringRef key;
  while (!(text = text.ltrim(kSpacing)).empty()) {
    SmallVector<StringRef> &words = entries[key];
    if (text.starts_with("#")) {
      text = text.split('\n').second;
    } else if (text.consume_front(":")) {
      key = words.empty() ? "" : words.pop_back_val();
      entries[key].clear();
    } else if (text.starts_with("'") || text.starts_with("\"")) {
      std::tie(words.emplace_back(), text) = text.drop_front().split(text[0]);
    } else {
      StringRef word = text.take_until(
          [&](char c) { return kSpacing.contains(c) || kOthers.contains(c); });
      text = text.drop_front(word.size());
      if (!word.equals_insensitive("u") &&
          !word.equals_insensitive("r")) // A string's prefix.
        words.push_back(word);
    }
  }
  return entries;
}

struct Header {
  /// Such as `<f4`; empty for a type with fields.
  StringRef descriptor;
  bool isColumnMajor = false;
  std::vector<int64_t> shape;
};

std::optional<Header> parseHeader(StringRef text) {
  auto entries = parseDictionary(text);
  SmallVector<StringRef> type = entries.lookup("descr"),
                         order = entries.lookup("fortran_order");
  if (type.empty() || !entries.contains("shape") || order.size() != 1 ||
      !llvm::is_contained({"True", "False"}, order[0]))
    return std::nullopt;
  Header header{type.size() == 1 ? type[0] : "", order[0] == "True", {}};
  for (StringRef word : entries["shape"]) {
    std::string digits = word.ltrim('+').rtrim('L').str();
    llvm::erase(digits, '_');
    if (!llvm::to_integer(digits, header.shape.emplace_back()))
      return std::nullopt;
  }
  return header;
}

/// How an element is stored: in `width` bytes, of which each `unit` has a byte
/// order. The width is 0 for a type that no model takes.
struct Element {
  onnxc_type type = ONNXC_TYPE_NONE;
  size_t unit = 0, width = 0;
};

Element elementOf(StringRef descriptor) {
  StringRef code = descriptor.ltrim("<>=|");
  for (auto [names, type] : codes)
    if (size_t width = onnxir::storageBits(type) / 8;
        llvm::is_contained(llvm::split(names, ' '), code))
      return {type, width, width};
  size_t unit = code.consume_front("U") ? 4 : code.consume_front("S");
  uint32_t length = 0;
  return llvm::to_integer(code, length, 10)
             ? Element{ONNXC_TYPE_STRING, unit, unit * length}
             : Element();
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

/// Strings have a fixed width, in bytes or in UTF-32, and are padded with
/// zeros.
bool decodeStrings(Data &data, Element element) {
  for (size_t at = 0; at < data.bytes.size(); at += element.width) {
    std::string &text = data.strings.emplace_back();
    if (element.unit == 1) {
      text.assign(&data.bytes[at], element.width);
    } else {
      std::vector<llvm::UTF32> points(element.width / 4);
      std::memcpy(points.data(), &data.bytes[at], element.width);
      if (!llvm::convertUTF32ToUTF8String(points, text))
        return false;
    }
    text.erase(text.find_last_not_of('\0') + 1);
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
  StringRef body = file.substr(length);
  std::optional<Header> header = parseHeader(file.take_front(length));
  if (!header)
    return report(loc, Problem::DamagedFile)
           << "the header lacks a valid 'descr', 'fortran_order' or 'shape'";

  Element element = elementOf(header->descriptor);
  if (element.width == 0)
    return report(loc, Problem::BadInputData)
           << (header->descriptor.empty()
                   ? "a NumPy type with fields"
                   : "NumPy's type '" + header->descriptor.str() + "'")
           << " is not one that a model takes; convert the array with astype";
  Data data{"", element.type, header->shape};
  if (!data.byteSize() || body.size() != llvm::SaturatingMultiply<size_t>(
                                             data.count(), element.width))
    return report(loc, Problem::DamagedFile)
           << "the array's data does not match its shape";

  data.bytes.assign(body.begin(), body.end());
  if (header->descriptor.starts_with(">"))
    for (size_t at = 0; at < body.size(); at += element.unit)
      std::reverse(&data.bytes[at], &data.bytes[at] + element.unit);
  if (header->isColumnMajor)
    data.bytes = fromColumnMajor(data.bytes, data.shape, element.width);
  if (data.type == ONNXC_TYPE_STRING && !decodeStrings(data, element))
    return report(loc, Problem::DamagedFile) << "a string is not valid Unicode";
  return data;
}

FailureOr<std::string> writeNpy(const Data &data, Location loc) {
  std::string code, body(data.bytes.begin(), data.bytes.end());
  for (auto [names, type] : codes)
    if (data.type == type)
      code = names.split(' ').first;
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
