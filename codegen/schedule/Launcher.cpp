//===- Launcher.cpp - Launches the variant whose condition holds ----------===//

#include "codegen/schedule/Launcher.h"

#include "codegen/schedule/Work.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::kernel::Buffer;
using onnxc::kernel::Val;

namespace onnxc::schedule {

static ShapeRef marginsOf(CallAttr call) {
  return call.getWhen() ? call.getWhen().getExtents() : ShapeRef();
}

LaunchOp Launcher::launch(CallAttr call, ShapeRef symbols,
                          const Extent &items) const {
  SmallVector<Value> arguments(buffers);
  Extent scratchBytes = call.getScratch().getValue();
  if (scratchBytes != 0)
    arguments.push_back(scratch);
  if (call.getClearsScratch())
    code.loop(workers(), [&](const Extent &worker) {
      Buffer bytes(code.wrap(scratch), code.getI8Type());
      Buffer(bytes.advance(worker * scratchBytes).base, code.getIndexType())
          .store(0, 0);
    });
  if (dispatch->hasAttr(attrs::kTakesStatus))
    arguments.push_back(
        StatusOp::create(code, code.getType<kernel::PointerType>()));
  auto op = LaunchOp::create(code, call.getCallee().getValue(), arguments,
                             symbols, items, call.getCycles().getValue());
  for (StringRef name : {kWorkAttr, kKindAttr})
    if (Attribute value = dispatch->getAttr(name))
      op->setAttr(name, value);
  return op;
}

void Launcher::launchOnCpu(ArrayRef<CallAttr> calls) const {
  CallAttr call = calls.front();
  Val holds = code.get(1, code.getI1Type());
  for (const Extent &margin : marginsOf(call))
    holds = holds & code.lessEqual(0, margin);
  code.when(
      holds,
      [&] {
        launch(call, call.getSymbols().getExtents(),
               call.getItems().getValue());
      },
      [&] { launchOnCpu(calls.drop_front()); });
}

/// A GPU kernel takes 32 bits. A symbol with more is an offset, such as the end
/// of a slice, which means the same anywhere past the largest tensor.
static Extent fitInto32Bits(const Extent &symbol) {
  constexpr int64_t kFar = INT32_MAX - (1 << 19);
  return symbol.range().min < INT32_MIN ? clamp(symbol, -kFar, kFar) : symbol;
}

void Launcher::launchOnGpu(ArrayRef<CallAttr> calls) const {
  // Truth values here are extents of 0 or 1. Their `and` is a minimum, since
  // a product would be multiplied out, to twice the terms with each call.
  Extent noneBefore = 1, isChosen;
  for (auto [i, call] : llvm::enumerate(calls)) {
    bool isSequel = i > 0 && call.getWhen() == calls[i - 1].getWhen();
    if (!isSequel) {
      Extent holds = 1;
      for (const Extent &margin : marginsOf(call))
        holds = min(holds, indicator(0, margin));
      isChosen = min(holds, noneBefore);
      noneBefore = min(noneBefore, 1 - holds);
    }
    LaunchOp op = launch(
        call,
        llvm::map_to_vector(call.getSymbols().getExtents(), fitInto32Bits),
        call.getItems().getValue() * isChosen);
    // A profile counts the kernel's work once.
    if (isSequel && op->hasAttr(kWorkAttr))
      op->setAttr(kWorkAttr, ShapeAttr::get(op.getContext(), {0, 0}));
  }
}

} // namespace onnxc::schedule
