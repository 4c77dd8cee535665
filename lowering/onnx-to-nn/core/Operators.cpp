//===- Operators.cpp - The table of lowerings -----------------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"

#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Helpers.h"

namespace onnxc::lowering {

#define FAMILY(Name) void add##Name(OperatorTable &table);
#include "lowering/onnx-to-nn/core/Families.def"

const OperatorTable &OperatorTable::get() {
  static const OperatorTable instance = [] {
    OperatorTable table;
#define FAMILY(Name) add##Name(table);
#include "lowering/onnx-to-nn/core/Families.def"
    return table;
  }();
  return instance;
}

void OperatorTable::add(StringRef name, Lowering lowering) {
  [[maybe_unused]] bool isNew =
      lowerings.try_emplace(name, std::move(lowering)).second;
  assert(isNew && "an operator is defined once");
}

void OperatorTable::addWidened(StringRef name, Lowering lowering,
                               unsigned narrowed, ArrayRef<size_t> caches) {
  add(name, [lowering = std::move(lowering), narrowed,
             caches = caches.vec()](Node &node) {
    Type element = node.input(0).elementType();
    if (isHalf(element) && node.has(kHalfFactorsAttr))
      node.half = element;
    for (auto [index, input] : llvm::enumerate(node.values))
      if (input && !llvm::is_contained(caches, index))
        input = widen(input.tensor());
    Values outputs = lowering(node);
    for (auto [index, output] : llvm::enumerate(outputs))
      if (index < narrowed && output && isHalf(element) &&
          output.tensor().elementType().isF32())
        output = cast(output.tensor(), element);
    return outputs;
  });
}

const Lowering *OperatorTable::find(StringRef name) const {
  auto found = lowerings.find(name);
  return found == lowerings.end() ? nullptr : &found->second;
}

} // namespace onnxc::lowering
