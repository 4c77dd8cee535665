//===- ControlFlow.cpp - Branches and loops in the host program -----------===//
//
// The result of a branch comes from either side, and a carried value from
// before the loop or from its last trip. Each such value has a *home*: memory
// where later code expects it, and where every way that leads there puts it.
//
// That takes a copy, unless the value is at home already. In
//
//     y = loop (y = zeros) { y = if (c) { scatter(y, ...) } else { y } }
//
// the loop makes the buffer of `zeros` its home, and so does the branch. The
// scatter works there in place, and nothing is ever copied.
//
//===----------------------------------------------------------------------===//

#include "codegen/schedule/ControlFlow.h"

#include "codegen/schedule/Aliases.h"
#include "runtime-support/onnxc_abi.h"

using namespace mlir;
using onnxc::kernel::Buffer;
using onnxc::kernel::Val;
using onnxc::nn::byteSize;
using onnxc::nn::Shape;
using onnxc::nn::shapeOf;
using onnxc::nn::ShapeRef;

namespace onnxc::schedule {
namespace {

/// A buffer if the size is known beforehand. It is not if an extent is among
/// `binds`, the symbols that the branch or loop itself decides.
Memory newHome(HostBuilder &host, Type type, ShapeRef binds) {
  auto isBound = [&](const Extent &extent) {
    return llvm::is_contained(binds, extent);
  };
  return llvm::any_of(shapeOf(type), isBound) ? host.newBlock()
                                              : host.newBuffer(byteSize(type));
}

/// The place of what is in `home` now.
Memory contentsOf(HostBuilder &host, const Memory &home) {
  return host.reserve(home, 0, /*keep=*/true);
}

struct Move {
  Value tensor;
  Memory home;
};

/// Makes all moves as if at once. A tensor that lies in a home which is about
/// to be overwritten, as when a loop swaps two values, is saved first.
void moveHome(HostBuilder &host, SmallVector<Move> moves) {
  llvm::erase_if(moves, [&](const Move &move) {
    return byteSize(move.tensor.getType()) == 0 ||
           (host.memoryOf(move.tensor) == move.home &&
            host.isAtStart(move.tensor));
  });
  SmallVector<Value> sources;
  for (const Move &move : moves) {
    Memory memory = host.memoryOf(move.tensor);
    bool isInTheWay = llvm::any_of(
        moves, [&](const Move &other) { return other.home == memory; });
    sources.push_back(
        isInTheWay ? host.newBuffer(byteSize(move.tensor.getType())).start
                   : host.pointerTo(move.tensor));
    host.copy(move.tensor, sources.back());
  }
  for (auto [move, source] : llvm::zip(moves, sources)) {
    Extent bytes = byteSize(move.tensor.getType());
    Value target = host.reserve(move.home, bytes, /*keep=*/false).start;
    CopyOp::create(host.code, source, target, bytes);
  }
}

/// Sets each of `binds` in `types` to the extent that `tensors` have there. The
/// new values may be in terms of the old, so all are evaluated first.
void bindExtents(HostBuilder &host, ShapeRef binds, TypeRange types,
                 ValueRange tensors) {
  SmallVector<std::pair<Extent, Val>> values;
  for (auto [type, tensor] : llvm::zip(types, tensors))
    for (auto [extent, actual] : llvm::zip(shapeOf(type), shapeOf(tensor)))
      if (llvm::is_contained(binds, extent))
        values.emplace_back(extent, host.code.eval(actual));
  for (auto &[symbol, value] : values)
    host.set(symbol, value);
}

Val loadFlag(kernel::Code &code, Value pointer) {
  return Buffer(code.wrap(pointer), code.getI1Type()).load(0);
}

/// A result that is a later version of some tensor takes over its memory.
SmallVector<Memory> chooseHomes(HostBuilder &host, nn::IfOp op) {
  SmallVector<Memory> homes;
  for (auto [i, type] : llvm::enumerate(op.getResultTypes())) {
    Value old = earlierVersionOf(op, i);
    bool takesOver = old && host.canReplace(old, type) &&
                     mayOverwrite(op, old) &&
                     !llvm::is_contained(homes, host.memoryOf(old));
    homes.push_back(takesOver ? host.memoryOf(old)
                              : newHome(host, type, op.getBinds()));
  }
  return homes;
}

/// Where a loop keeps one of its results.
struct Storage {
  enum Kind {
    /// Each trip moves its value home, or adds it to the stack there.
    Home,
    /// Two rows, one for even trips and one for odd. A kernel reads the carried
    /// value from one and writes the next to the other.
    Alternating,
    /// A row for each trip, which a kernel writes. There is one more in front,
    /// for the initial value if the same tensor is carried too.
    Rows
  };
  Kind kind = Home;
  Memory memory;
  Extent rowBytes = 0;
};

class LoopLowering {
public:
  LoopLowering(HostBuilder &host, nn::LoopOp op)
      : host(host), code(host.code), op(op), body(op.getBody()),
        yielded(body->getTerminator()->getOperands()),
        carried(op.getInits().size()), storage(yielded.size()) {}

  void run() {
    for (const Extent &symbol : op.getBinds())
      host.set(symbol, code.eval(0));
    // A carried value may share the rows of a stack, so those come first.
    for (size_t i : stacked())
      storage[i] = storageForStack(i);
    for (size_t i : llvm::seq(carried))
      storage[i] = storageForCarried(i);
    enter();

    kernel::Variable trip(code.eval(0));
    auto continues = [&] {
      Val more = trip.get() < op.getTrips();
      return op.getConditional()
                 ? more & loadFlag(code, storage[0].memory.start)
                 : more;
    };
    code.loopWhile(continues, [&] {
      host.set(op.getCounter(), trip.get());
      lowerTrip();
      trip.set(trip.get() + 1);
    });
    if (op.getConditional() && !stacked().empty())
      host.set(shapeOf(op.getResults().back()).front(), trip.get());

    for (size_t i : llvm::seq(carried))
      host.place(op.getResult(i), placeAfter(i, nn::max(op.getTrips(), 0)));
    for (size_t i : stacked())
      host.place(op.getResult(i), placeAfter(i, 1));
  }

private:
  llvm::iota_range<size_t> stacked() const {
    return llvm::seq(carried, yielded.size());
  }

  /// The tensor in the body that could be given a row of result `i`, or null.
  /// Rows are laid out in advance, and so need a known size and number.
  Value rowWriterOf(size_t i) {
    Value writer = writtenAs(yielded[i]);
    Extent bytes = byteSize(yielded[i].getType());
    bool isRegular = !op.getConditional() && op.getBinds().empty() &&
                     isKnownUpFront(bytes, host.dims) && bytes != 0;
    return isRegular && writer && writer.getParentBlock() == body ? writer
                                                                  : nullptr;
  }

  Storage storageForStack(size_t i) {
    constexpr int64_t kVectorBytes = 16;
    Extent bytes = byteSize(yielded[i].getType());
    Value writer = rowWriterOf(i);
    if (writer && nn::commonFactor(bytes) % kVectorBytes == 0 &&
        rowsWrittenBy.try_emplace(writer, i).second)
      return {Storage::Rows, host.newBuffer(byteSize(op.getType(i)) + bytes),
              bytes};
    return {Storage::Home, newHome(host, op.getType(i), op.getBinds())};
  }

  Storage storageForCarried(size_t i) {
    Type type = op.getType(i);
    Extent bytes = byteSize(yielded[i].getType());
    if (Value writer = rowWriterOf(i); writer && byteSize(type) == bytes) {
      auto [entry, isNew] = rowsWrittenBy.try_emplace(writer, i);
      if (isNew) {
        Extent rowBytes = nn::roundUp(bytes, kAlignment);
        return {Storage::Alternating, host.newBuffer(rowBytes * 2), rowBytes};
      }
      if (entry->second >= carried)
        return shareRows(i, std::exchange(entry->second, i));
    }
    return {Storage::Home, takesOverInit(i)
                               ? host.memoryOf(op.getInits()[i])
                               : newHome(host, type, op.getBinds())};
  }

  /// Carries value `i` in the rows of `stack`. An update of either in place
  /// would then change the other.
  Storage shareRows(size_t i, size_t stack) {
    host.protect(body->getArgument(i));
    host.protect(op.getResult(i));
    host.protect(op.getResult(stack));
    return storage[stack];
  }

  bool takesOverInit(size_t i) {
    Value init = op.getInits()[i];
    bool isCondition = op.getConditional() && i == 0;
    return !isCondition &&
           earlierVersionOf(body->getTerminator()->getOpOperand(i)) ==
               body->getArgument(i) &&
           host.canReplace(init, op.getType(i)) && mayOverwrite(op, init);
  }

  /// Where the value of result `i` is once `trips` trips have been made.
  Memory placeAfter(size_t i, const Extent &trips) {
    auto [kind, memory, rowBytes] = storage[i];
    if (kind == Storage::Home)
      return contentsOf(host, memory);
    Extent row = kind == Storage::Alternating ? nn::mod(trips, 2) : trips;
    return {
        ViewOp::create(code, host.pointerType, memory.start, row * rowBytes)};
  }

  void enter() {
    SmallVector<Move> moves;
    for (auto [init, place] : llvm::zip(op.getInits(), storage))
      moves.push_back({init, place.memory});
    moveHome(host, moves);
    bindExtents(host, op.getBinds(), body->getArgumentTypes(), op.getInits());
  }

  void lowerTrip() {
    for (size_t i : llvm::seq(carried))
      host.place(body->getArgument(i), placeAfter(i, op.getCounter()));
    for (auto [writer, i] : rowsWrittenBy)
      host.place(writer, placeAfter(i, op.getCounter() + 1));
    host.lower(*body);

    for (size_t i : stacked())
      if (storage[i].kind == Storage::Home)
        addToStack(i);
    SmallVector<Move> moves;
    for (size_t i : llvm::seq(carried))
      if (storage[i].kind == Storage::Home)
        moves.push_back({yielded[i], storage[i].memory});
    moveHome(host, moves);
    bindExtents(host, op.getBinds(), body->getArgumentTypes(), yielded);
  }

  /// The first trip decides any extents of a stack that are open, and the
  /// others must agree with it.
  void addToStack(size_t i) {
    Extent trip = op.getCounter(), bytes = byteSize(yielded[i].getType());
    Shape stack = shapeOf(op.getType(i));
    for (auto [extent, actual] :
         llvm::zip(llvm::drop_begin(stack), shapeOf(yielded[i]))) {
      if (extent == actual)
        continue;
      Val value = code.eval(actual);
      Val fits = code.lessEqual(trip, 0) | equal(value, extent);
      CheckOp::create(code, fits.value(), ONNXC_BAD_EXTENT);
      host.set(extent, value);
    }
    Memory all =
        host.reserve(storage[i].memory, (trip + 1) * bytes, /*keep=*/true);
    host.copy(yielded[i],
              ViewOp::create(code, host.pointerType, all.start, trip * bytes));
  }

  HostBuilder &host;
  kernel::Code &code;
  nn::LoopOp op;
  Block *body;
  /// The next carried values, and then those to stack.
  ValueRange yielded;
  size_t carried;
  /// For each result.
  SmallVector<Storage> storage;
  /// The tensors that are computed straight into a row, and of which result.
  llvm::MapVector<Value, size_t> rowsWrittenBy;
};

} // namespace

void lowerIf(HostBuilder &host, nn::IfOp op) {
  SmallVector<Memory> homes = chooseHomes(host, op);
  auto lowerBranch = [&](Block &branch) {
    host.lower(branch);
    ValueRange yielded = branch.getTerminator()->getOperands();
    SmallVector<Move> moves;
    for (auto [tensor, home] : llvm::zip(yielded, homes))
      moves.push_back({tensor, home});
    moveHome(host, moves);
    bindExtents(host, op.getBinds(), op.getResultTypes(), yielded);
  };
  host.code.when(
      loadFlag(host.code, host.pointerTo(op.getCondition())),
      [&] { lowerBranch(op.getThenRegion().front()); },
      [&] { lowerBranch(op.getElseRegion().front()); });
  for (auto [result, home] : llvm::zip(op.getResults(), homes))
    host.place(result, contentsOf(host, home));
}

void lowerLoop(HostBuilder &host, nn::LoopOp op) {
  LoopLowering(host, op).run();
}

} // namespace onnxc::schedule
