//===- HashTable.h - A constant map that routines search --------*- C++ -*-===//
//
//     HashTable table(b, {{7, 0}, {40, 1}});
//     routine(b, {table.starts, table.entries, x}, ..., [&](RoutineScope &s) {
//       Val value = table.find(s.inputs[0], s.inputs[1], s.inputs[2].load(0));
//
// The entries are sorted by bucket, so there are no empty slots to store.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_HASHTABLE_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_HASHTABLE_H

#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

class HashTable {
public:
  struct Entry {
    int64_t key, value;
  };
  /// Keys may repeat.
  HashTable(Builder &builder, ArrayRef<Entry> all);

  /// The greatest value that has the i64 `key`, and that passes `accept` if
  /// that is given; or else -1. The buffers hold the two tensors.
  Val find(Buffer startTable, Buffer entryTable, Val key,
           function_ref<Val(Val value)> accept = nullptr) const;

  /// Each bucket's first entry, and every entry's key and value.
  Tensor starts, entries;

private:
  /// There are 2 to this power of buckets.
  int64_t bits;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_HASHTABLE_H
