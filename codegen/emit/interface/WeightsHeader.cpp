//===- WeightsHeader.cpp - What precedes external weights -----------------===//

#include "codegen/emit/interface/WeightsHeader.h"

#include "codegen/emit/Emit.h"
#include "dialects/schedule/Schedule.h"
#include "runtime-support/onnxc_checksum.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);

/// The value of `"key":"value"` in a header as onnxc spells it.
std::string textOf(StringRef header, StringRef key) {
  StringRef rest = header.split("\"" + key.str() + "\":\"").second;
  size_t end = 0;
  while (end < rest.size() && rest[end] != '"')
    end += rest[end] == '\\' ? 2 : 1;
  return llvm::expectedToOptional(llvm::json::parse<std::string>(
                                      "\"" + rest.take_front(end).str() + "\""))
      .value_or("");
}

} // namespace

std::string fingerprintOf(StringRef text) {
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(text)),
                     /*LowerCase=*/true);
}

std::string WeightsHeader::bytes() const {
  std::string forPack;
  if (!recipe.empty())
    llvm::raw_string_ostream(forPack) << llvm::formatv(
        R"(,"origin":"{0}","offsets":"{1:$[ ]}","recipe":{2})", origin,
        llvm::make_range(offsets.begin(), offsets.end()),
        llvm::json::Value(recipe));
  // The fingerprint covers the recipe, which thus cannot be another code's.
  std::string build = recipe.empty() ? origin : fingerprintOf(origin + forPack);

  std::string text(kLengthBytes, '\0');
  llvm::raw_string_ostream(text)
      << R"({"__metadata__":{"about":")" << kGeneratedMarker
      << R"(","version":"1","build":")" << build << R"(",)"
      << ONNXC_CHECKSUM_KEY << llvm::utohexstr(checksum, true, 16) << '"'
      << forPack << R"(},"weights":{"dtype":"U8","shape":[)" << dataBytes
      << R"(],"data_offsets":[0,)" << dataBytes << "]}}";
  text.resize(llvm::alignTo(text.size(), schedule::kAlignment), ' ');
  llvm::support::endian::write64le(text.data(), text.size() - kLengthBytes);
  return text;
}

std::string WeightsHeader::bytesForCode() const {
  std::string all = bytes();
  if (recipe.empty())
    return all;
  // Code compares whole words, so the last of them reaches into the key.
  return all.substr(0, llvm::alignTo(all.find(ONNXC_CHECKSUM_KEY), 8));
}

FailureOr<WeightsHeader> WeightsHeader::read(StringRef path, Location loc) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return report(loc, Problem::CannotRead) << file.getError().message();
  StringRef all = (*file)->getBuffer();
  if (!all.substr(kLengthBytes)
           .starts_with(R"({"__metadata__":{"about":")" +
                        kGeneratedMarker.str()))
    return report(loc, Problem::BadOption)
           << "--like takes a weights file that onnxc wrote, which this is not";
  uint64_t length = llvm::support::endian::read64le(all.data());
  if (length >= all.size() - kLengthBytes)
    return report(loc, Problem::DamagedFile) << "it ends within its header";
  StringRef text = all.take_front(kLengthBytes + length);

  WeightsHeader header;
  header.recipe = textOf(text, "recipe");
  if (header.recipe.empty())
    return header;
  header.origin = textOf(text, "origin");
  header.dataBytes = int64_t(all.size() - text.size());
  (void)llvm::to_integer(textOf(text, "checksum"), header.checksum, 16);
  std::string offsets = textOf(text, "offsets");
  for (StringRef offset : llvm::split(offsets, ' '))
    if (int64_t number = 0; llvm::to_integer(offset, number))
      header.offsets.push_back(number);
  // Writing it again checks all of it: the fingerprint and the length too.
  if (header.bytes() != text)
    return report(loc, Problem::DamagedFile)
           << "its header does not match its fingerprint or its length";
  return header;
}

} // namespace onnxc::emit
