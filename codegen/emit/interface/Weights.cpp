//===- Weights.cpp - A model's constants as one run of bytes --------------===//

#include "codegen/emit/interface/Weights.h"

#include "codegen/emit/Emit.h"
#include "codegen/target/Gpu.h"
#include "dialects/nn/Array.h"
#include "dialects/schedule/Schedule.h"
#include "runtime-support/onnxc_checksum.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Code and data must lie within 2 GiB of each other, the program's included.
constexpr int64_t kMostEmbeddedBytes = int64_t{3} << 29;

int64_t bytesOf(ElementsAttr value) {
  return value.getNumElements() * nn::byteWidth(value.getElementType());
}

/// The bytes that are stored: one element's, for a splat.
StringRef storedBytes(const nn::Array &array) {
  int64_t count =
      array.isDense() ? array.count() : std::min<int64_t>(array.count(), 1);
  return StringRef(array.data, count * nn::byteWidth(array.element));
}

/// Hands over `total` bytes that repeat `pattern`.
void repeat(StringRef pattern, int64_t total,
            function_ref<void(StringRef)> sink) {
  std::string chunk = pattern.str();
  while (static_cast<int64_t>(chunk.size()) < std::min<int64_t>(total, 1 << 16))
    chunk += chunk;
  for (; total > 0; total -= chunk.size())
    sink(StringRef(chunk).take_front(total));
}

void release(ElementsAttr value) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    resource.getRawHandle().getResource()->setBlob(AsmResourceBlob());
}

std::string hashOf(StringRef stored, int64_t bytes) {
  llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(stored));
  return llvm::formatv("{0:x}.{1:x}.{2} ", hash.high64, hash.low64, bytes);
}

} // namespace

FailureOr<Weights> Weights::of(ModuleOp module, bool inFile) {
  Weights weights;
  std::string hashes;
  llvm::StringMap<Entry> byHash;
  int64_t alignment = Gpu::of(module) ? Gpu::kLineBytes : schedule::kAlignment;
  WalkResult result = module.walk([&](schedule::ConstantOp op) -> WalkResult {
    ElementsAttr value = op.getValue();
    if (weights.offsets.contains(value))
      return success();
    std::optional<nn::Array> array = nn::Array::of(value);
    if (!array)
      return op.emitOpError("lacks its data");
    StringRef stored = storedBytes(*array);
    int64_t bytes = bytesOf(value);
    int64_t offset = llvm::alignTo(weights.totalBytes, alignment);
    Entry entry = {value, offset};
    auto [known, isNew] = byHash.try_emplace(hashOf(stored, bytes), entry);
    if (!isNew && storedBytes(*nn::Array::of(known->second.value)) == stored) {
      weights.offsets[value] = known->second.offset;
      return success();
    }
    weights.entries.push_back(entry);
    weights.offsets[value] = entry.offset;
    weights.totalBytes = entry.offset + bytes;
    hashes += known->first();
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  // There is always a byte, so that even an empty constant has an address.
  weights.totalBytes =
      llvm::alignTo(std::max<int64_t>(weights.totalBytes, 1), sizeof(int64_t));
  if (inFile)
    weights.header = weights.makeHeader(hashes);
  return weights;
}

uint64_t Weights::checksum() const {
  constexpr size_t kPiece = 1 << 16;
  uint64_t sum = 0, words = 0;
  std::string pending; // A chunk may end within a word.
  auto add = [&](StringRef chunk) {
    for (; !chunk.empty(); chunk = chunk.substr(kPiece)) {
      pending += chunk.take_front(kPiece);
      size_t count = pending.size() / sizeof(uint64_t);
      sum += onnxc_checksum(pending.data(), words, count);
      words += count;
      pending.erase(0, count * sizeof(uint64_t));
    }
  };
  read(add, [](ElementsAttr) {});
  return sum;
}

std::string Weights::makeHeader(StringRef hashes) const {
  auto fingerprint =
      llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(hashes));
  std::string text(sizeof(uint64_t), '\0');
  llvm::raw_string_ostream(text)
      << R"({"__metadata__":{"about":")" << kGeneratedMarker
      << R"(","version":"1","build":")" << llvm::toHex(fingerprint, true)
      << R"(",)" << ONNXC_CHECKSUM_KEY << llvm::utohexstr(checksum(), true, 16)
      << R"("},"weights":{"dtype":"U8","shape":[)" << size()
      << R"(],"data_offsets":[0,)" << size() << "]}}";
  text.resize(llvm::alignTo(text.size(), schedule::kAlignment), ' ');
  llvm::support::endian::write64le(text.data(), text.size() - sizeof(uint64_t));
  return text;
}

void Weights::drain(function_ref<void(StringRef)> sink) { read(sink, release); }

void Weights::read(function_ref<void(StringRef)> sink,
                   function_ref<void(ElementsAttr)> done) const {
  StringRef zero("\0", 1);
  int64_t position = 0;
  for (auto [value, offset] : entries) {
    repeat(zero, offset - position, sink);
    nn::Array array = *nn::Array::of(value);
    StringRef stored = storedBytes(array);
    position = offset + bytesOf(value);
    if (static_cast<int64_t>(stored.size()) == bytesOf(value))
      sink(stored);
    else
      repeat(stored, bytesOf(value), sink);
    done(value);
  }
  repeat(zero, totalBytes - position, sink);
}

bool needsExternalWeights(ModuleOp module) {
  int64_t total = 0;
  DenseSet<Attribute> seen;
  module.walk([&](schedule::ConstantOp op) {
    if (seen.insert(op.getValue()).second)
      total += bytesOf(op.getValue());
  });
  return total > kMostEmbeddedBytes;
}

} // namespace onnxc::emit
