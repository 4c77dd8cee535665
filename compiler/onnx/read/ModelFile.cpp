//===- ModelFile.cpp - Reads a model, or says what the file is ------------===//

#include "compiler/onnx/read/ModelFile.h"

#include "support/Diagnostics.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/MemoryBuffer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <onnx/defs/parser.h>

#include <fstream>

using namespace mlir;
using namespace std::literals;

namespace onnxc {
namespace {

/// Protobuf's default stops at 33 nested graphs, short of our own limit.
constexpr int maxMessageDepth = 1000;

struct Magic {
  size_t offset;
  std::string_view bytes;
  StringLiteral format;
};

/// Other kinds of file that get mistaken for ONNX, by their first bytes. A
/// model usually starts with the byte 8.
constexpr Magic magics[] = {
    {0, "PK\3\4",
     "a ZIP archive, such as a PyTorch checkpoint or a Keras model"},
    {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x80\3", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x80\4", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x80\5", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "a gzip archive, which must be unpacked first"},
    {0, "\177ELF", "an ELF binary"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own .ort format"},
    {4, "\0\0\0\0{"sv, "a safetensors file, which has weights but no graph"},
};

StringRef skipComments(StringRef text) {
  for (text = text.ltrim(); text.starts_with("#"); text = text.ltrim())
    text = text.split('\n').second;
  return text;
}

bool isText(StringRef start) {
  return llvm::all_of(start, [](unsigned char c) {
    return c >= ' ' || llvm::isSpace(static_cast<char>(c));
  });
}

StringRef foreignFormat(StringRef contents) {
  for (const Magic &magic : magics)
    if (contents.substr(magic.offset).starts_with(magic.bytes))
      return magic.format;
  if (!isText(contents.take_front(256)))
    return "";
  StringRef text = skipComments(contents).take_front(256);
  for (StringRef tag : {"<!doctype", "<html", "<?xml"})
    if (text.starts_with_insensitive(tag))
      return "an HTML or XML page, as a failed download leaves";
  if (text.starts_with("{"))
    return "JSON; onnx.save can write a model in the binary format";
  if (text.starts_with("ir_version:"))
    return "protobuf text; onnx.save can write a model in the binary format";
  return text.starts_with("<") ? "" : "plain text";
}

/// Walks the top-level fields, and gives the size that the file should have had
/// if the last one runs past its end.
std::optional<uint64_t> expectedSize(StringRef contents) {
  const uint8_t *at = contents.bytes_begin(), *end = contents.bytes_end();
  const char *error = nullptr;
  while (at < end) {
    uint64_t wireType = llvm::decodeULEB128AndInc(at, end, &error) & 7;
    if (wireType != 0 && wireType != 2)
      return std::nullopt;
    uint64_t value = llvm::decodeULEB128AndInc(at, end, &error);
    uint64_t length = wireType == 2 ? value : 0;
    if (error || length > static_cast<uint64_t>(end - at))
      return at - contents.bytes_begin() + std::max<uint64_t>(length, 1);
    at += length;
  }
  return std::nullopt;
}

LogicalResult readText(StringRef text, onnx::ModelProto &model, Location loc) {
  std::string cause;
  try {
    onnx::OnnxParser parser(text);
    auto status = parser.Parse(model);
    if (status.IsOK() && parser.EndOfInput())
      return success();
    cause =
        status.IsOK() ? "there is more after the model" : status.ErrorMessage();
  } catch (const std::exception &error) {
    cause = error.what();
  }
  llvm::replace(cause, '\n', ' ');
  return report(loc, Problem::DamagedFile)
         << "this is not valid ONNX text: " << cause.substr(0, 500);
}

/// Streams the file, so that only the parsed copy of the weights is in memory.
bool parseBinary(StringRef path, onnx::ModelProto &model) {
  std::ifstream file(path.str(), std::ios::binary);
  google::protobuf::io::IstreamInputStream stream(&file, 1 << 20);
  google::protobuf::io::CodedInputStream input(&stream);
  input.SetRecursionLimit(maxMessageDepth);
  return model.ParseFromCodedStream(&input) && input.ConsumedEntireMessage();
}

LogicalResult readBinary(StringRef path, StringRef contents,
                         onnx::ModelProto &model, Location loc) {
  bool startsWell = contents.front() == 8;
  if (startsWell && contents.size() > INT_MAX)
    return report(loc, Problem::TooLarge)
           << "protobuf stops at 2 GB; save the model with external data";
  if (std::optional<uint64_t> size = expectedSize(contents); size && startsWell)
    return report(loc, Problem::DamagedFile)
           << "the file is truncated: it has " << contents.size()
           << " bytes of at least " << *size;
  bool parsed = contents.size() <= INT_MAX && parseBinary(path, model);
  if (!parsed && startsWell)
    return report(loc, Problem::DamagedFile)
           << "the file is damaged, or its subgraphs nest too deep to parse";
  if (!parsed || !model.has_graph())
    return report(loc, Problem::NotOnnx)
           << "the file is not an ONNX model: "
           << (parsed ? "it has no graph" : "it does not parse as one");
  if (model.ir_version() >= 3 && model.opset_import().empty())
    return report(loc, Problem::DamagedFile)
           << "the model imports no opset, so the file may be truncated";
  return success();
}

} // namespace

FailureOr<uint64_t> sizeOfFile(StringRef path, Location loc) {
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(path, status))
    return report(loc, Problem::CannotRead) << error.message();
  if (!llvm::sys::fs::is_regular_file(status))
    return report(loc, Problem::CannotRead)
           << (llvm::sys::fs::is_directory(status)
                   ? "this is a directory"
                   : "this is not a regular file");
  if (status.getSize() == 0)
    return report(loc, Problem::EmptyFile) << "the file is empty";
  return status.getSize();
}

bool isLfsPointer(StringRef start) {
  return start.starts_with("version https://git-lfs");
}

LogicalResult readModelFile(StringRef path, onnx::ModelProto &model,
                            Location loc) {
  if (failed(sizeOfFile(path, loc)))
    return failure();
  // Mapped, so that only the pages that are looked at count.
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return report(loc, Problem::CannotRead) << file.getError().message();
  StringRef contents = (*file)->getBuffer();
  // Windows saves text with a byte order mark, in UTF-8 or UTF-16.
  std::string decoded;
  if (ArrayRef bytes(contents.data(), contents.size());
      llvm::hasUTF16ByteOrderMark(bytes) && bytes.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(bytes, decoded))
    contents = decoded;
  contents.consume_front("\xef\xbb\xbf");
  if (isLfsPointer(contents))
    return report(loc, Problem::LfsPointer)
           << "the file is a Git LFS pointer, not the model itself";
  if (StringRef format = foreignFormat(contents); !format.empty())
    return report(loc, Problem::NotOnnx)
           << "the file is not an ONNX model: it is " << format;
  if (isText(contents.take_front(256)))
    return readText(contents, model, loc);
  return readBinary(path, contents, model, loc);
}

} // namespace onnxc
