//===- Weights.cpp - A model's constants as one run of bytes --------------===//

#include "codegen/emit/interface/Weights.h"

#include "codegen/emit/Emit.h"
#include "codegen/target/Gpu.h"
#include "dialects/nn/Array.h"
#include "dialects/schedule/Schedule.h"
#include "runtime-support/onnxc_checksum.h"
#include "support/Diagnostics.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Code and data must lie within 2 GiB of each other, the program's included.
constexpr int64_t kMostEmbeddedBytes = int64_t{3} << 29;
/// Constants of this size are not equal by chance.
constexpr int64_t kLeastSharedBytes = 64 << 10;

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

bool haveSameBytes(ElementsAttr a, ElementsAttr b) {
  nn::Array first = nn::Array::of(a)->dense(),
            second = nn::Array::of(b)->dense();
  return storedBytes(first) == storedBytes(second);
}

FailureOr<SmallVector<schedule::ConstantOp>> constantsOf(ModuleOp module) {
  SmallVector<schedule::ConstantOp> constants;
  module.walk([&](schedule::ConstantOp op) { constants.push_back(op); });
  for (schedule::ConstantOp op : constants)
    if (!nn::Array::of(op.getValue()))
      return op.emitOpError("lacks its data");
  return constants;
}

/// A constant is named by the nodes that read it.
Location readerOf(Operation *op) {
  while (!isa<schedule::LaunchOp>(op) && !op->use_empty())
    op = *op->user_begin();
  return op->getLoc();
}

} // namespace

FailureOr<Weights> Weights::of(ModuleOp module, bool inFile, StringRef recipe) {
  auto constants = constantsOf(module);
  if (failed(constants))
    return failure();
  Weights weights;
  int64_t end = 0;
  std::string hashes;
  llvm::StringMap<Entry> byHash;
  int64_t alignment = Gpu::of(module) ? Gpu::kLineBytes : schedule::kAlignment;
  auto place = [&](ElementsAttr value) -> int64_t {
    int64_t bytes = bytesOf(value);
    Entry entry = {value, int64_t(llvm::alignTo(end, alignment))};
    auto [known, isNew] = byHash.try_emplace(
        hashOf(storedBytes(*nn::Array::of(value)), bytes), entry);
    if (!isNew && (recipe.empty() || bytes >= kLeastSharedBytes) &&
        haveSameBytes(known->second.value, value))
      return known->second.offset;
    weights.entries.push_back(entry);
    end = entry.offset + bytes;
    hashes += known->first();
    return entry.offset;
  };
  WeightsHeader &header = weights.header;
  for (schedule::ConstantOp op : *constants) {
    if (!weights.offsets.contains(op.getValue()))
      weights.offsets[op.getValue()] = place(op.getValue());
    header.offsets.push_back(weights.offsetOf(op.getValue()));
  }
  // There is always a byte, so that even an empty constant has an address.
  header.dataBytes = llvm::alignTo(std::max<int64_t>(end, 1), sizeof(int64_t));
  if (inFile) {
    header.origin = fingerprintOf(hashes);
    header.checksum = weights.checksum();
    header.recipe = recipe;
  }
  return weights;
}

FailureOr<Weights> Weights::like(ModuleOp module, const WeightsHeader &header) {
  auto constants = constantsOf(module);
  if (failed(constants))
    return failure();
  Weights weights;
  DenseMap<int64_t, ElementsAttr> byOffset;
  for (auto [op, offset] : llvm::zip_equal(*constants, header.offsets)) {
    ElementsAttr value = op.getValue();
    if (bytesOf(value) == 0)
      continue;
    if (auto [known, isNew] = byOffset.try_emplace(offset, value); isNew)
      weights.entries.push_back({value, offset});
    else if (!haveSameBytes(known->second, value))
      return report(readerOf(op), Problem::OtherModel)
             << "the code reads its weights and an earlier node's from one "
                "place, as they were equal; in this model they differ";
  }
  weights.header = header;
  weights.header.checksum = weights.checksum();
  // One blob may now lie in two places.
  weights.isNeededAgain = true;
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

void Weights::drain(function_ref<void(StringRef)> sink) {
  read(sink, [&](ElementsAttr value) {
    if (!isNeededAgain)
      release(value);
  });
}

void Weights::writeFile(raw_ostream &os) {
  os << header.bytes();
  drain([&](StringRef chunk) { os << chunk; });
}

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
  repeat(zero, size() - position, sink);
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
