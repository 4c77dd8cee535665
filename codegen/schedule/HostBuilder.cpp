//===- HostBuilder.cpp - Writes the host program for a graph --------------===//

#include "codegen/schedule/HostBuilder.h"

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
using onnxc::nn::Shape;
using onnxc::nn::shapeOf;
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

/// The input whose memory `tensor` takes over, or null.
static Value tiedInputOf(Value tensor) {
  auto dispatch = tensor.getDefiningOp<DispatchOp>();
  return dispatch && dispatch.getTied() && tensor == dispatch.getResult(0)
             ? dispatch.getOperand(*dispatch.getTied())
             : nullptr;
}

Value ownerOf(Value tensor) {
  while (true) {
    if (nn::isView(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    else if (Value input = tiedInputOf(tensor))
      tensor = input;
    else
      return tensor;
  }
}

Value writtenAs(Value tensor) {
  Value source = tensor;
  while (auto reshape = source.getDefiningOp<nn::ReshapeOp>())
    source = reshape.getInput();
  while (Value input = tiedInputOf(source))
    source = input;
  return isa_and_present<DispatchOp, nn::EmptyOp>(source.getDefiningOp()) &&
                 byteSize(source.getType()) == byteSize(tensor.getType())
             ? source
             : nullptr;
}

double typicalBytes(const Extent &bytes) {
  auto typical = [](const nn::Atom &symbol) -> std::optional<Extent> {
    return std::clamp<int64_t>(64, symbol.range.min, symbol.range.max);
  };
  return double(std::max<int64_t>(substitute(bytes, typical).value(), 1));
}

HostBuilder::HostBuilder(kernel::Code &code, ShapeRef dims)
    : code(code), dims(dims), pointer(code.getType<kernel::PointerType>()) {
  code.resolve = [&code](const Extent &symbol) {
    return code.make<EvalOp>(code.getIndexType(), symbol);
  };
}

Value HostBuilder::temporary(const Extent &bytes) {
  return BufferOp::create(code, pointer, bytes);
}

void HostBuilder::allocate(Value tensor) {
  if (!pointerTo(tensor))
    place(tensor, temporary(byteSize(tensor.getType())));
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
          place(op, ConstantOp::create(code, pointer, op.getValue()));
        })
        .Case([&](nn::SeedOp op) {
          auto seed = SeedOp::create(code, pointer);
          seed->setDiscardableAttrs(op->getDiscardableAttrDictionary());
          place(op, seed);
        })
        .Case([&](nn::EmptyOp op) { allocate(op); })
        .Case<DispatchOp, nn::BindOp, nn::CheckOp, nn::IfOp, nn::LoopOp>(
            [&](auto op) { lower(op); })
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
      base = ViewOp::create(code, pointer, base, bytes);
  }
  place(result, base);
}

void HostBuilder::lower(DispatchOp op) {
  if (op->hasAttr(nn::kBoxesAttr))
    place(op.getResult(1),
          BoxOp::create(code, pointer, pointerTo(op.getResult(0)), ShapeRef(),
                        byteSize(op.getType(1))));
  SmallVector<Value> buffers;
  for (Value input : op.getInputs())
    buffers.push_back(pointerTo(input));
  for (Value output : op.getOutputs()) {
    if (Value input = tiedInputOf(output))
      place(output, pointerTo(input));
    allocate(output);
    buffers.push_back(pointerTo(output));
  }
  auto calls = llvm::to_vector(op.getCalls().getAsRange<CallAttr>());
  Extent scratchBytes = 0;
  for (CallAttr call : calls)
    scratchBytes = max(scratchBytes, call.getScratch().getValue());
  Launcher launcher{code, op, buffers,
                    scratchBytes == 0 ? nullptr
                                      : temporary(scratchBytes * workers())};
  if (cuda::isKernel(
          functions.lookupNearestSymbolFrom(op, calls.front().getCallee())))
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

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

HostBuilder::Join HostBuilder::makeJoin(Type type, ShapeRef binds) {
  auto isBound = [&](const Extent &extent) {
    return llvm::is_contained(binds, extent);
  };
  if (llvm::any_of(shapeOf(type), isBound))
    return {type, nullptr, slotCount++};
  return {type, temporary(byteSize(type))};
}

/// A value that is both carried and stacked is carried in the stack, with the
/// first in a place before it.
HostBuilder::Joins HostBuilder::makeJoins(nn::LoopOp loop) {
  constexpr int64_t kVectorBytes = 16;
  ValueRange yielded = loop.getBody()->getTerminator()->getOperands();
  size_t carried = loop.getInits().size();
  Joins joins(yielded.size());
  DenseMap<Value, size_t> writers;
  for (size_t turn = 0; turn < yielded.size(); ++turn) {
    size_t i = (carried + turn) % yielded.size(); // The stacks come first.
    Type type = loop.getType(i);
    Value source = writtenAs(yielded[i]);
    Extent bytes = byteSize(yielded[i].getType());
    bool isDirect = source && source.getParentBlock() == loop.getBody() &&
                    !loop.getConditional() && loop.getBinds().empty() &&
                    isKnownUpFront(bytes, dims) && bytes != 0 &&
                    (i < carried ? byteSize(type) == bytes
                                 : nn::commonFactor(bytes) % kVectorBytes == 0);
    auto earlier = writers.find(source);
    if (isDirect && earlier == writers.end()) {
      Extent stride = i < carried ? nn::roundUp(bytes, kAlignment) : bytes;
      joins[i] = {type,
                  temporary(i < carried ? stride * 2 : byteSize(type) + stride),
                  -1, stride, i < carried ? 2 : 0};
      writers[source] = i;
    } else if (isDirect && i < carried && earlier->second >= carried) {
      joins[i] = joins[std::exchange(earlier->second, i)];
    } else {
      joins[i] = makeJoin(type, loop.getBinds());
    }
  }
  return joins;
}

Value HostBuilder::placeAfter(const Join &join, const Extent &trips) {
  if (join.stride == 0)
    return reserve(join, 0, /*keep=*/true);
  return ViewOp::create(code, pointer, join.buffer,
                        (join.places ? nn::mod(trips, join.places) : trips) *
                            join.stride);
}

Value HostBuilder::reserve(const Join &join, const Extent &bytes, bool keep) {
  return join.buffer ? join.buffer
                     : HeapOp::create(code, pointer, join.slot, bytes, keep);
}

void HostBuilder::placeAll(ValueRange tensors, ArrayRef<Join> joins,
                           const Extent &trips) {
  for (auto [tensor, join] : llvm::zip(tensors, joins))
    place(tensor, placeAfter(join, trips));
}

/// Whether `tensor` lies in one of the values that `block` was given.
static bool viewsArgumentOf(Value tensor, Block *block) {
  auto argument = dyn_cast<BlockArgument>(ownerOf(tensor));
  return argument && argument.getOwner() == block;
}

/// All values are read before any is replaced, as a loop may swap them.
void HostBuilder::assign(ArrayRef<Join> joins, ValueRange values,
                         ShapeRef binds, Block *carriedIn) {
  SmallVector<Value> sources;
  SmallVector<std::pair<Extent, Val>> extents;
  for (auto [i, join] : llvm::enumerate(joins)) {
    Value value = values[i];
    sources.push_back(pointerTo(value));
    if (carriedIn && (value == carriedIn->getArgument(i) || join.stride != 0))
      sources.back() = nullptr;
    else if (viewsArgumentOf(value, carriedIn))
      copy(value, sources.back() = temporary(byteSize(value.getType())));
    for (auto [extent, actual] : llvm::zip(shapeOf(join.type), shapeOf(value)))
      if (llvm::is_contained(binds, extent))
        extents.emplace_back(extent, code.eval(actual));
  }
  for (auto [join, value, source] : llvm::zip(joins, values, sources))
    if (Extent bytes = byteSize(value.getType()); source && bytes != 0)
      CopyOp::create(code, source, reserve(join, bytes), bytes);
  for (auto &[symbol, value] : extents)
    set(symbol, value);
}

void HostBuilder::lower(nn::IfOp op) {
  Joins joins = llvm::map_to_vector(op.getResultTypes(), [&](Type type) {
    return makeJoin(type, op.getBinds());
  });
  auto lowerBranch = [&](Region &region) {
    lower(region.front());
    assign(joins, region.front().getTerminator()->getOperands(), op.getBinds());
  };
  Buffer condition(code.wrap(pointerTo(op.getCondition())), code.getI1Type());
  code.when(
      condition.load(0), [&] { lowerBranch(op.getThenRegion()); },
      [&] { lowerBranch(op.getElseRegion()); });
  placeAll(op.getResults(), joins);
}

void HostBuilder::append(const Join &join, Value element, nn::LoopOp loop) {
  Extent trip = loop.getCounter(), bytes = byteSize(element.getType());
  Shape stacked = shapeOf(join.type);
  for (auto [extent, actual] :
       llvm::zip(llvm::drop_begin(stacked), shapeOf(element))) {
    if (extent == actual)
      continue;
    Val value = code.eval(actual);
    Val fits = code.lessEqual(trip, 0) | equal(value, extent);
    CheckOp::create(code, fits.value(), ONNXC_BAD_EXTENT);
    set(extent, value);
  }
  Value all = reserve(join, (trip + 1) * bytes, /*keep=*/true);
  copy(element, ViewOp::create(code, pointer, all, trip * bytes));
}

void HostBuilder::lower(nn::LoopOp op) {
  Block *body = op.getBody();
  size_t count = op.getInits().size();
  for (const Extent &symbol : op.getBinds())
    set(symbol, code.eval(0));
  Joins joins = makeJoins(op);
  ArrayRef<Join> carried = ArrayRef(joins).take_front(count);
  assign(carried, op.getInits(), op.getBinds());

  kernel::Variable trip(code.eval(0));
  auto continues = [&] {
    Val more = trip.get() < op.getTrips();
    if (!op.getConditional())
      return more;
    return more & Buffer(code.wrap(joins[0].buffer), code.getI1Type()).load(0);
  };
  code.loopWhile(continues, [&] {
    set(op.getCounter(), trip.get());
    placeAll(body->getArguments(), carried, op.getCounter());
    ValueRange yielded = body->getTerminator()->getOperands();
    for (auto [join, value] : llvm::zip(joins, yielded))
      if (join.stride != 0 && !pointerTo(writtenAs(value)))
        place(writtenAs(value), placeAfter(join, op.getCounter() + 1));
    lower(*body);
    for (size_t i = count; i < joins.size(); ++i)
      if (joins[i].stride == 0)
        append(joins[i], yielded[i], op);
    assign(carried, yielded, op.getBinds(), body);
    trip.set(trip.get() + 1);
  });
  if (op.getConditional() && count < joins.size())
    set(shapeOf(joins.back().type).front(), trip.get());
  placeAll(op.getResults().take_front(count), carried,
           nn::max(op.getTrips(), 0));
  placeAll(op.getResults().drop_front(count), ArrayRef(joins).drop_front(count),
           1);
}

} // namespace onnxc::schedule
