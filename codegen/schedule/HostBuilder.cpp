//===- HostBuilder.cpp - Writes the host program for a graph --------------===//

#include "codegen/schedule/HostBuilder.h"

#include "codegen/schedule/Aliases.h"
#include "codegen/schedule/ControlFlow.h"
#include "codegen/schedule/Launcher.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Interface.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using onnxc::kernel::Buffer;
using onnxc::kernel::Val;
using onnxc::nn::byteSize;
using onnxc::nn::ShapeRef;

namespace onnxc::schedule {

bool isKnownUpFront(const Extent &extent, ShapeRef dims) {
  return !extent.anySymbol([&](const nn::Atom &atom) {
    auto isSame = [&](const Extent &symbol) {
      return symbol.asSymbol()->name == atom.name;
    };
    return llvm::none_of(dims, isSame) && !isSame(workers());
  });
}

HostBuilder::HostBuilder(kernel::Code &code, ShapeRef dims)
    : code(code), dims(dims), pointerType(code.getType<kernel::PointerType>()) {
  code.resolve = [&code](const Extent &symbol) {
    return code.make<EvalOp>(code.getIndexType(), symbol);
  };
}

Memory HostBuilder::newBuffer(const Extent &bytes) {
  return {BufferOp::create(code, pointerType, bytes)};
}

Memory HostBuilder::reserve(const Memory &memory, const Extent &bytes,
                            bool keep) {
  if (!memory.block)
    return memory;
  return {HeapOp::create(code, pointerType, *memory.block, bytes, keep),
          memory.block};
}

void HostBuilder::allocate(Value tensor) {
  if (!pointerTo(tensor))
    place(tensor, newBuffer(byteSize(tensor.getType())));
}

bool HostBuilder::canReplace(Value old, Type type) const {
  return isAtStart(old) && !readOnly.contains(ownerOf(old)) &&
         (memoryOf(old).block || byteSize(old.getType()) == byteSize(type));
}

void HostBuilder::set(const Extent &symbol, Val value) {
  SetOp::create(code, symbol, value.to(code.getIndexType()).value());
}

void HostBuilder::copy(Value tensor, Value target) {
  Extent bytes = byteSize(tensor.getType());
  if (pointerTo(tensor) != target && bytes != 0)
    CopyOp::create(code, pointerTo(tensor), target, bytes);
}

void HostBuilder::lower(Block &block) {
  for (Operation &op : block.without_terminator()) {
    code.setLoc(op.getLoc());
    TypeSwitch<Operation *>(&op)
        .Case([&](nn::ConstantOp op) {
          place(op, {ConstantOp::create(code, pointerType, op.getValue())});
        })
        .Case([&](nn::SeedOp op) {
          auto seed = SeedOp::create(code, pointerType);
          seed->setDiscardableAttrs(op->getDiscardableAttrDictionary());
          place(op, {seed});
        })
        .Case([&](nn::EmptyOp op) { allocate(op); })
        .Case<DispatchOp, nn::BindOp, nn::CheckOp>([&](auto op) { lower(op); })
        .Case([&](nn::IfOp op) { lowerIf(*this, op); })
        .Case([&](nn::LoopOp op) { lowerLoop(*this, op); })
        .Default([&](Operation *op) { lowerView(op); });
  }
}

/// Fusion leaves only views that are one dense run of their input.
void HostBuilder::lowerView(Operation *op) {
  Value result = op->getResult(0), base = pointerTo(op->getOperand(0));
  if (!isa<nn::ReshapeOp>(op)) {
    auto isOther = [&](Operation *view) { return view != op; };
    Extent bytes = nn::asStrided(result, isOther)->offset *
                   nn::byteWidth(nn::elementTypeOf(result));
    if (bytes != 0)
      base = ViewOp::create(code, pointerType, base, bytes);
  }
  places[result] = {memoryOf(op->getOperand(0)), base};
}

/// A tied kernel writes only some elements, so the place of its result must
/// hold the input beforehand: it is the input's own memory, or else a copy.
void HostBuilder::placeTiedResult(DispatchOp op) {
  Value result = op.getResult(0), input = tiedInputOf(result);
  if (!isUpdate(op))
    return place(result, memoryOf(input));
  if (canReplace(input, result.getType()) && mayUpdateInPlace(op))
    return place(result, reserve(memoryOf(input), byteSize(result.getType()),
                                 /*keep=*/true));
  allocate(result);
  copy(input, pointerTo(result));
}

void HostBuilder::lower(DispatchOp op) {
  if (op->hasAttr(nn::kBoxesAttr))
    place(op.getResult(1),
          {BoxOp::create(code, pointerType, pointerTo(op.getResult(0)),
                         ShapeRef(), byteSize(op.getType(1)))});
  if (op.getTied())
    placeTiedResult(op);
  SmallVector<Value> buffers;
  for (Value input : op.getInputs())
    buffers.push_back(pointerTo(input));
  for (Value output : op.getOutputs()) {
    allocate(output);
    buffers.push_back(pointerTo(output));
  }
  auto calls = llvm::to_vector(op.getCalls().getAsRange<CallAttr>());
  Extent scratchBytes = 0;
  for (CallAttr call : calls)
    scratchBytes = max(scratchBytes, call.getScratch().getValue());
  bool isOnGpu = cuda::isKernel(
      functions.lookupNearestSymbolFrom(op, calls.front().getCallee()));
  Launcher launcher{code, op, buffers, nullptr};
  if (scratchBytes != 0)
    launcher.scratch =
        newBuffer(scratchBytes * (isOnGpu ? 1 : workers())).start;
  if (isOnGpu)
    launcher.launchOnGpu(calls);
  else
    launcher.launchOnCpu(calls);
}

void HostBuilder::lower(nn::BindOp op) {
  if (op->hasAttr(attrs::kDeferred))
    return;
  Buffer values(code.wrap(pointerTo(op.getInput())), code.getI64Type());
  for (auto [i, symbol] : llvm::enumerate(op.getSymbols())) {
    Val value = values.load(i);
    auto [least, most] = symbol.range();
    CheckOp::create(code, ((value >= least) & (value <= most)).value(),
                    op.getStatus());
    if (least != most)
      set(symbol, value);
  }
}

void HostBuilder::lower(nn::CheckOp op) {
  Extent margin = op.getMargin();
  bool isUnconditional = isa<func::FuncOp>(op->getParentOp());
  if (!isUnconditional || op.getStatus() != ONNXC_BAD_EXTENT ||
      !isKnownUpFront(margin, dims))
    CheckOp::create(code, code.lessEqual(0, margin).value(), op.getStatus());
  else if (!llvm::is_contained(requirements, margin))
    requirements.push_back(margin);
}

} // namespace onnxc::schedule
