//===- Overwriting.cpp - Kernels that can write over their inputs ---------===//

#include "codegen/cpu/kernels/Overwriting.h"

#include "codegen/schedule/Overlaps.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Whether the user's nth element comes from the operand's nth, and no other.
bool keepsOrder(OpOperand &use) {
  Operation *user = use.getOwner();
  return isa<MapOp, ReshapeOp>(user) ||
         (isa<GatherOp>(user) && use.getOperandNumber() > 0);
}

/// The one use that `tensor` comes to through ops that keep its order. Null if
/// there are several.
OpOperand *endOf(Value tensor) {
  SetVector<Value> reached;
  reached.insert(tensor);
  SmallVector<OpOperand *> ends;
  for (size_t i = 0; i < reached.size(); ++i)
    for (OpOperand &use : reached[i].getUses())
      if (keepsOrder(use))
        reached.insert(use.getOwner()->getResult(0));
      else
        ends.push_back(&use);
  return ends.size() == 1 ? ends.front() : nullptr;
}

bool reachesResultInOrder(Value tensor) {
  OpOperand *end = endOf(tensor);
  return end && isa<YieldOp>(end->getOwner());
}

/// For each row or pixel of the anchor's result, the first element that it
/// reads of `input`, which is the anchor's operand or what `pad` makes that of.
Ints firstReads(Operation *anchor, Value input, PadOp pad) {
  Ints from = *toConstants(shapeOf(input)),
       to = *toConstants(shapeOf(anchor->getResult(0)));
  // The batch is an axis like the spatial ones, with a stride of 1.
  Ints strides(from.size(), 1), low(from.size(), 0);
  if (!isa<MatmulOp>(anchor)) {
    Window window = windowOf(anchor);
    llvm::copy(window.strides, strides.begin() + 1);
    low = *toConstants(pad ? pad.getLow() : aroundSpace(window.low));
  }
  Ints reads = {0};
  for (size_t axis = 0; axis + 1 < from.size(); ++axis) {
    Ints inner;
    for (int64_t outer : reads)
      for (int64_t i = 0; i < to[axis]; ++i)
        inner.push_back(outer * from[axis] +
                        std::clamp<int64_t>(i * strides[axis] - low[axis], 0,
                                            from[axis] - 1));
    reads = std::move(inner);
  }
  for (int64_t &read : reads)
    read *= from.back();
  return reads;
}

/// The lead over `input` of a kernel that works on `together` pixels at a time.
std::optional<int64_t> leadOver(Value input, Operation *anchor, Value result,
                                int64_t together) {
  OpOperand *end = endOf(input);
  if (!end)
    return std::nullopt;
  int64_t inputBytes = byteWidth(elementTypeOf(input)),
          resultBytes = byteWidth(elementTypeOf(result));
  if (isa<YieldOp>(end->getOwner()))
    return inputBytes == resultBytes ? std::optional(0) : std::nullopt;
  auto pad = dyn_cast<PadOp>(end->getOwner());
  bool isAnchorsInput = anchor && end->getOperandNumber() == 0 &&
                        (pad ? pad->hasOneUse() && anchor->getOperand(0) == pad
                             : end->getOwner() == anchor);
  if (!isAnchorsInput)
    return std::nullopt;

  Ints reads = firstReads(anchor, end->get(), pad);
  int64_t pixelBytes =
      shapeOf(anchor->getResult(0)).back().value() * resultBytes;
  int64_t lead = 1, stillNeeded = INT64_MAX;
  for (int64_t pixel : llvm::reverse(llvm::seq(std::ssize(reads)))) {
    stillNeeded = std::min(stillNeeded, reads[pixel] * inputBytes);
    int64_t written = std::min(pixel + together, std::ssize(reads));
    lead = std::max(lead, written * pixelBytes - stillNeeded);
  }
  return lead;
}

/// Whether the generator stores each result once, a few pixels after another.
bool worksInOrder(ConfigAttr config) {
  using enum AlgorithmKind;
  return llvm::is_contained({Im2col, Window, Elementwise, Lookup},
                            config.getAlgorithm());
}

} // namespace

void noteLeads(KernelOp kernel, ArrayRef<ConfigAttr> configs,
               func::FuncOp function) {
  // No microcontroller has the memory for more, and each pixel is looked at.
  constexpr int64_t kMostBytes = 16 << 20;
  Shape symbols;
  collectSymbols(kernel, symbols);
  if (configs.size() != 1 || !worksInOrder(configs[0]) ||
      kernel.getNumResults() != 1 || !insertsOf(kernel).empty() ||
      !symbols.empty() || byteSize(kernel.getType(0)).value() > kMostBytes)
    return;
  SmallVector<Operation *> anchors = anchorsOf(kernel);
  Operation *anchor = anchors.empty() ? nullptr : anchors.front();
  if (anchor && !reachesResultInOrder(anchor->getResult(0)))
    return;
  mlir::Builder builder(kernel);
  for (BlockArgument input : kernel.getBody()->getArguments()) {
    if (byteSize(input.getType()) == 0)
      continue;
    if (std::optional<int64_t> lead = leadOver(
            input, anchor, kernel.getResult(0), configs[0].getRows())) {
      function.setArgAttr(input.getArgNumber(), schedule::attrs::kLead,
                          builder.getI64IntegerAttr(*lead));
      function.setArgAttr(kernel.getNumOperands(), schedule::attrs::kOverwrites,
                          builder.getUnitAttr());
    }
  }
}

} // namespace onnxc::cpu
