//===- HashTable.cpp - A constant map that routines search ----------------===//

#include "lowering/onnx-to-nn/core/HashTable.h"

#include <numeric>

namespace onnxc::lowering {

/// Fibonacci hashing: a key's bucket is the top bits of its product with this.
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

HashTable::HashTable(Builder &builder, ArrayRef<Entry> all)
    : bits(llvm::bit_width(all.size() | 1)) {
  auto bucketOf = [&](const Entry &entry) {
    return uint64_t(entry.key) * kGoldenRatio >> (64 - bits);
  };
  SmallVector<Entry> sorted(all);
  llvm::sort(sorted, [&](const Entry &a, const Entry &b) {
    return std::tuple(bucketOf(a), a.value, a.key) <
           std::tuple(bucketOf(b), b.value, b.key);
  });
  Ints firsts((1 << bits) + 1), pairs;
  for (const Entry &entry : sorted) {
    ++firsts[bucketOf(entry) + 1];
    pairs.append({entry.key, entry.value});
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  starts = builder.ints(firsts, std::ssize(firsts), builder.getI32Type());
  entries = intList(builder, pairs);
}

Val HashTable::find(Buffer startTable, Buffer entryTable, Val key,
                    function_ref<Val(Val value)> accept) const {
  Code &code = key.code();
  Val bucket = (key * kGoldenRatio >> (64 - bits)) & ((1 << bits) - 1);
  Variable found(code.get(-1, key.type()));
  code.loopFrom(startTable.load(bucket), startTable.load(bucket + 1),
                kUnbounded, [&](const Extent &i) {
                  Val matches = equal(entryTable.load(i * 2), key),
                      value = entryTable.load(i * 2 + 1);
                  if (accept)
                    matches = andThen(matches, [&] { return accept(value); });
                  found.set(select(matches, value, found.get()));
                });
  return found.get();
}

} // namespace onnxc::lowering
