//===- Safetensors.cpp - Tensors after a JSON header ----------------------===//

#include "dialects/onnx/ElementTypes.h"
#include "support/Diagnostics.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace onnxc {

static constexpr std::pair<StringLiteral, onnxc_type> codes[] = {
    {"BOOL", ONNXC_TYPE_BOOL},
    {"I8", ONNXC_TYPE_INT8},
    {"I16", ONNXC_TYPE_INT16},
    {"I32", ONNXC_TYPE_INT32},
    {"I64", ONNXC_TYPE_INT64},
    {"U8", ONNXC_TYPE_UINT8},
    {"U16", ONNXC_TYPE_UINT16},
    {"U32", ONNXC_TYPE_UINT32},
    {"U64", ONNXC_TYPE_UINT64},
    {"F16", ONNXC_TYPE_FLOAT16},
    {"BF16", ONNXC_TYPE_BFLOAT16},
    {"F32", ONNXC_TYPE_FLOAT},
    {"F64", ONNXC_TYPE_DOUBLE},
    {"F8_E4M3", ONNXC_TYPE_FLOAT8E4M3FN},
    {"F8_E5M2", ONNXC_TYPE_FLOAT8E5M2},
    {"F8_E8M0", ONNXC_TYPE_FLOAT8E8M0},
    {"F8_E4M3FNUZ", ONNXC_TYPE_FLOAT8E4M3FNUZ},
    {"F8_E5M2FNUZ", ONNXC_TYPE_FLOAT8E5M2FNUZ},
    {"F6_E2M3", ONNXC_TYPE_FLOAT6E2M3},
    {"F6_E3M2", ONNXC_TYPE_FLOAT6E3M2},
    {"F4", ONNXC_TYPE_FLOAT4E2M1}};

static constexpr size_t lengthBytes = 8;

static FailureOr<Data> readEntry(StringRef name, const json::Value &entry,
                                 StringRef body, Location loc) {
  Data data{name.str()};
  std::string code;
  std::vector<uint64_t> offsets;
  json::Path::Root root;
  json::ObjectMapper fields(entry, root);
  bool isValid = fields && fields.map("dtype", code) &&
                 fields.map("shape", data.shape) &&
                 fields.map("data_offsets", offsets) && offsets.size() == 2 &&
                 offsets[0] <= offsets[1] && offsets[1] <= body.size();
  for (auto [known, type] : codes)
    if (code == known)
      data.type = type;
  if (isValid && data.type == ONNXC_TYPE_NONE)
    return report(loc, Problem::BadInputData)
           << "tensor '" << name << "' has the unsupported type " << code;
  if (!isValid || data.byteSize() != offsets[1] - offsets[0])
    return report(loc, Problem::DamagedFile)
           << "the data of tensor '" << name << "' does not match its entry";
  data.bytes.assign(body.begin() + offsets[0], body.begin() + offsets[1]);
  return data;
}

/// The parser recurses, and a real header is three levels deep.
static bool isShallow(StringRef header) {
  constexpr int kDeepest = 16;
  int depth = 0;
  bool isInString = false;
  for (size_t at = 0; at < header.size() && depth <= kDeepest; ++at) {
    char c = header[at];
    isInString ^= c == '"';
    if (isInString)
      at += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth <= kDeepest;
}

FailureOr<std::vector<Data>> readSafetensors(StringRef file, Location loc) {
  uint64_t length = file.size() < lengthBytes
                        ? 0
                        : llvm::support::endian::read64le(file.data());
  StringRef text = file.substr(lengthBytes, length);
  std::optional<json::Value> header;
  if (isShallow(text))
    header = llvm::expectedToOptional(json::parse(text));
  if (!header || !header->getAsObject())
    return report(loc, Problem::DamagedFile)
           << "this is not a safetensors file";

  std::vector<Data> values;
  for (const auto &[name, entry] : *header->getAsObject()) {
    if (name == "__metadata__")
      continue;
    auto data =
        readEntry(name, entry, file.substr(lengthBytes).substr(length), loc);
    if (failed(data))
      return failure();
    values.push_back(std::move(*data));
  }
  llvm::sort(values, [](const Data &a, const Data &b) {
    return StringRef(a.name).compare_numeric(b.name) < 0;
  });
  return values;
}

FailureOr<std::string> writeSafetensors(ArrayRef<Data> values, Location loc) {
  json::Object entries;
  std::string body;
  for (const Data &data : values) {
    const auto *code = llvm::find_if(
        codes, [&](const auto &known) { return known.second == data.type; });
    bool fillsItsBytes = data.count() * onnxir::storageBits(data.type) % 8 == 0;
    if (code == std::end(codes) || !fillsItsBytes || !json::isUTF8(data.name))
      return report(loc, Problem::BadOption)
             << "safetensors cannot hold '" << data.name << "', which is "
             << data.typeText() << "; use .pb";
    json::Array offsets{body.size(), body.size() + data.bytes.size()};
    json::Object entry{{"dtype", code->first},
                       {"shape", data.shape},
                       {"data_offsets", std::move(offsets)}};
    if (entries.try_emplace(data.name, std::move(entry)).second)
      body.append(data.bytes.begin(), data.bytes.end());
  }
  std::string header(lengthBytes, '\0');
  llvm::raw_string_ostream(header) << json::Value(std::move(entries));
  header.resize(llvm::alignTo(header.size(), lengthBytes), ' ');
  llvm::support::endian::write64le(header.data(), header.size() - lengthBytes);
  return header + body;
}

} // namespace onnxc
