//===- Npz.cpp - NumPy's archives: .npy files in a ZIP --------------------===//

#include "support/Diagnostics.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

#define ZLIB_CONST
#include <zlib.h>

using namespace mlir;

namespace onnxc {
namespace {

constexpr StringLiteral localMagic = "PK\3\4", centralMagic = "PK\1\2",
                        endMagic = "PK\5\6";
constexpr uint16_t stored = 0, deflated = 8;
/// Deflate cannot do better, so a greater claim is a damaged one.
constexpr uint64_t maxDeflateRatio = 1032;

/// Reads little-endian fields, and zero past the end.
struct Fields {
  StringRef bytes;
  uint64_t operator()(uint64_t offset, unsigned size) const {
    return llvm::DataExtractor(bytes, true, 8).getUnsigned(&offset, size);
  }
};

std::optional<std::string> inflateRaw(StringRef packed, uint64_t size) {
  z_stream stream{};
  if (size > maxDeflateRatio * packed.size() ||
      inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return std::nullopt;
  std::string plain(size, '\0');
  stream.next_in = packed.bytes_begin();
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef *>(plain.data());
  stream.avail_out = size;
  bool isComplete = inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return isComplete ? std::optional(std::move(plain)) : std::nullopt;
}

uint32_t checksum(StringRef bytes) {
  return crc32_z(0, bytes.bytes_begin(), bytes.size());
}

/// The contents of the member that an entry of the central directory describes.
std::optional<std::string> extract(StringRef archive, Fields entry) {
  Fields local{archive.substr(entry(42, 4))};
  if (!local.bytes.starts_with(localMagic))
    return std::nullopt;
  StringRef packed =
      local.bytes.substr(30 + local(26, 2) + local(28, 2), entry(20, 4));
  std::optional<std::string> plain;
  if (entry(10, 2) == stored)
    plain = packed.str();
  else if (entry(10, 2) == deflated)
    plain = inflateRaw(packed, entry(24, 4));
  return plain && checksum(*plain) == entry(16, 4) ? plain : std::nullopt;
}

template <typename... Numbers>
void write(raw_ostream &os, Numbers... numbers) {
  (llvm::support::endian::write(os, numbers, llvm::endianness::little), ...);
}

/// The fields that a member's two headers share.
void writeSummary(raw_ostream &os, StringRef name, StringRef contents) {
  constexpr uint16_t version = 20, utf8Names = 1 << 11, midnight = 0,
                     firstDay = 0x21, noExtra = 0;
  auto size = static_cast<uint32_t>(contents.size());
  write(os, version, utf8Names, stored, midnight, firstDay, checksum(contents),
        size, size, static_cast<uint16_t>(name.size()), noExtra);
}

} // namespace

FailureOr<std::vector<Data>> readNpz(StringRef file, Location loc) {
  Fields end{file.substr(file.rfind(endMagic))};
  if (end.bytes.empty())
    return report(loc, Problem::DamagedFile) << "this is not a .npz archive";
  std::vector<Data> values;
  Fields entry{file.substr(end(16, 4))};
  for (uint64_t left = end(10, 2); left > 0; --left) {
    std::optional<std::string> contents = extract(file, entry);
    if (!entry.bytes.starts_with(centralMagic) || !contents)
      return report(loc, Problem::DamagedFile)
             << "the archive is damaged, or over 2 GB";
    FailureOr<Data> data = readNpy(*contents, loc);
    if (failed(data))
      return failure();
    StringRef name = entry.bytes.substr(46, entry(28, 2));
    name.consume_back(".npy");
    values.emplace_back(std::move(*data)).name = name;
    entry = {
        entry.bytes.substr(46 + entry(28, 2) + entry(30, 2) + entry(32, 2))};
  }
  return values;
}

FailureOr<std::string> writeNpz(ArrayRef<Data> values, Location loc) {
  std::string archive, directory;
  llvm::raw_string_ostream members(archive), entries(directory);
  for (const Data &data : values) {
    FailureOr<std::string> contents = writeNpy(data, loc);
    if (failed(contents))
      return failure();
    std::string name = data.name + ".npy";
    entries << centralMagic;
    write(entries, uint16_t{20});
    writeSummary(entries, name, *contents);
    write(entries.write_zeros(10), static_cast<uint32_t>(archive.size()));
    entries << name;
    writeSummary(members << localMagic, name, *contents);
    members << name << *contents;
  }
  if (archive.size() > INT32_MAX || values.size() >= UINT16_MAX)
    return report(loc, Problem::TooLarge)
           << "the outputs are too many for .npz; use .safetensors";
  auto count = static_cast<uint16_t>(values.size());
  auto start = static_cast<uint32_t>(archive.size());
  write(members << directory << endMagic, uint32_t{0}, count, count,
        static_cast<uint32_t>(directory.size()), start, uint16_t{0});
  return archive;
}

} // namespace onnxc
