//===- Routine.cpp - Builds nn.routine from a loop nest -------------------===//

#include "dialects/kernel/Routine.h"

using namespace mlir;
using namespace onnxc;

nn::Tensors kernel::routine(nn::Builder &builder, nn::TensorsRef inputs,
                            TypeRange outputs, const Extent &items,
                            function_ref<void(RoutineScope &)> body) {
  Location loc = builder.getLoc();
  builder.getContext()->loadDialect<KernelDialect>();
  Region region;
  Code code(loc, builder.getContext());
  Block *block = code.createBlock(&region);
  auto addBuffer = [&](Type tensor) {
    Value pointer = block->addArgument(code.getType<PointerType>(), loc);
    return Buffer(code.wrap(pointer),
                  cast<ShapedType>(tensor).getElementType());
  };

  RoutineScope scope{code, {}, {}, 0};
  SmallVector<Value> operands;
  // Each tensor is passed once, as the pointers are `restrict` in C.
  DenseMap<Value, Buffer> buffers;
  for (nn::Tensor input : inputs) {
    auto [entry, isNew] = buffers.try_emplace(input.value());
    if (isNew) {
      operands.push_back(input.value());
      entry->second = addBuffer(input.value().getType());
    }
    scope.inputs.push_back(entry->second);
  }
  for (Type output : outputs)
    scope.outputs.push_back(addBuffer(output));
  Val item = code.wrap(block->addArgument(code.getIndexType(), loc));
  if (items != 1)
    scope.item = code.name(item, items);

  // Symbols become arguments as the body turns out to need them.
  nn::Shape symbols;
  code.resolve = [&](const Extent &symbol) {
    symbols.push_back(symbol);
    Val value = code.wrap(block->insertArgument(block->getNumArguments() - 1,
                                                code.getIndexType(), loc));
    code.bind(symbol, value);
    return value;
  };
  body(scope);

  auto op = nn::RoutineOp::create(builder, outputs, operands, symbols, items,
                                  /*variants=*/nullptr);
  op.getRegion().takeBody(region);
  return llvm::map_to_vector<4>(
      op.getResults(), [&](Value result) { return builder.wrap(result); });
}
