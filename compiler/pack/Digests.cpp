//===- Digests.cpp - Hashes by which two compiles are compared ------------===//

#include "compiler/pack/Digests.h"

#include "codegen/schedule/Conclusions.h"
#include "compiler/onnx/read/Import.h"
#include "compiler/pack/Structure.h"
#include "dialects/nn/Interface.h"
#include "dialects/schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc::pack {

uint64_t Hasher::of(StringRef bytes) { return llvm::xxh3_64bits(bytes); }

uint64_t Hasher::combine(ArrayRef<uint64_t> hashes) {
  return of(StringRef(reinterpret_cast<const char *>(hashes.data()),
                      hashes.size() * sizeof(uint64_t)));
}

template <typename T>
static uint64_t hashText(T printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return Hasher::of(text);
}

uint64_t Hasher::of(Type type) {
  auto [place, isNew] = known.try_emplace(type.getAsOpaquePointer());
  if (isNew)
    place->second = hashText(type);
  return place->second;
}

uint64_t Hasher::of(Attribute attribute) {
  if (auto found = known.find(attribute.getAsOpaquePointer());
      found != known.end())
    return found->second;
  uint64_t hash = compute(attribute);
  return known[attribute.getAsOpaquePointer()] = hash;
}

/// Arrays would be slow to print, and a blob prints as its name alone.
uint64_t Hasher::compute(Attribute attribute) {
  auto ofArray = [&](Type type, ArrayRef<char> bytes) {
    return combine({of(type), of(StringRef(bytes.data(), bytes.size()))});
  };
  if (auto blob = dyn_cast<DenseResourceElementsAttr>(attribute))
    return ofArray(blob.getType(), blob.getData());
  if (auto array = dyn_cast<DenseArrayAttr>(attribute))
    return ofArray(array.getElementType(), array.getRawData());
  SmallVector<uint64_t> parts;
  if (auto entries = dyn_cast<DictionaryAttr>(attribute))
    for (NamedAttribute entry : entries)
      parts.append({of(entry.getName().strref()), of(entry.getValue())});
  else if (auto items = dyn_cast<ArrayAttr>(attribute))
    for (Attribute item : items)
      parts.push_back(of(item));
  else
    return hashText(attribute);
  return combine(parts);
}

namespace {

/// Lists the hashes of an op and all within it. A value goes by its number.
class OpHasher {
public:
  explicit OpHasher(Hasher &hasher) : hasher(hasher) {}

  uint64_t ofRegions(Operation *op) {
    addRegions(op);
    return Hasher::combine(parts);
  }

private:
  void define(ValueRange values) {
    parts.push_back(values.size());
    for (Value value : values) {
      parts.push_back(hasher.of(value.getType()));
      numbers.try_emplace(value, numbers.size());
    }
  }

  void add(Operation *op) {
    parts.push_back(Hasher::of(op->getName().getStringRef()));
    auto constant = dyn_cast<schedule::ConstantOp>(op);
    parts.push_back(constant ? hasher.of(constant.getValue().getType())
                             : hasher.of(op->getAttrDictionary()));
    parts.push_back(op->getNumOperands());
    for (Value operand : op->getOperands())
      parts.push_back(numbers.at(operand));
    addRegions(op);
    define(op->getResults());
  }

  void addRegions(Operation *op) {
    for (Region &region : op->getRegions()) {
      parts.push_back(region.getBlocks().size());
      for (Block &block : region) {
        define(block.getArguments());
        parts.push_back(block.getOperations().size());
        for (Operation &inner : block)
          add(&inner);
      }
    }
  }

  Hasher &hasher;
  DenseMap<Value, uint64_t> numbers;
  SmallVector<uint64_t> parts;
};

/// Without those that no instruction follows from.
DictionaryAttr attributesOfCode(ModuleOp module) {
  NamedAttrList attributes(module->getAttrDictionary());
  for (StringRef name : {kOpsetsAttr, nn::kMetadataAttr, kStructureAttr,
                         schedule::kConclusionsAttr, schedule::kBrokenAttr})
    attributes.erase(name);
  return attributes.getDictionary(module.getContext());
}

} // namespace

CodeDigest::CodeDigest(ModuleOp module) {
  Hasher hasher;
  SmallVector<uint64_t> parts = {hasher.of(attributesOfCode(module))};
  llvm::StringMap<uint64_t> bodies;
  for (Operation &op : module.getOps()) {
    uint64_t body = OpHasher(hasher).ofRegions(&op);
    parts.append({hasher.of(op.getAttrDictionary()), body});
    if (auto function = dyn_cast<func::FuncOp>(op))
      bodies[function.getName()] = body;
  }
  whole = Hasher::combine(parts);

  module.walk([&](schedule::LaunchOp launch) {
    if (locations.empty() || locations.back() != launch.getLoc()) {
      locations.push_back(launch.getLoc());
      launches.push_back(0);
    }
    launches.back() = int32_t(Hasher::combine(
        {uint64_t(launches.back()), bodies.lookup(launch.getCallee())}));
  });
}

} // namespace onnxc::pack
