//===- HoistInvariants.cpp - Work that is the same in every trip ----------===//
//
//     loop {                              %t = transpose %w
//       %t = transpose %w      becomes    loop {
//       %h = matmul %h, %t                  %h = matmul %h, %t
//     }                                   }
//
// The loop may make no trip, and a check in its body may be what keeps an op
// within its operands. So an op moves only if it is safe whatever the extents
// are, or if the first trip is sure to be made and to reach it.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_HOISTINVARIANTS
#include "lowering/nn/Passes.h.inc"

namespace {

bool staysInside(SliceOp slice) {
  for (auto [extent, size, start, step] :
       llvm::zip(shapeOf(slice.getInput()), shapeOf(slice.getType()),
                 slice.getStarts(), slice.getSteps()))
    for (const Extent &position : {start, start + step * (size - 1)})
      if (!provesLessEqual(0, position) || !provesLess(position, extent))
        return false;
  return true;
}

/// Whether the types alone show that the operands of `op` fit it.
bool needsNoCheck(Operation *op) {
  auto isValid = [](const Extent &size) { return provesLessEqual(0, size); };
  if (op->getNumResults() != 1 ||
      !llvm::all_of(shapeOf(op->getResult(0)), isValid))
    return false;
  Shape in = op->getNumOperands() ? shapeOf(op->getOperand(0)) : Shape(),
        out = shapeOf(op->getResult(0));
  return TypeSwitch<Operation *, bool>(op)
      .Case<ConstantOp, ExtentsOp, IotaOp, MapOp, TransposeOp, PadOp, ConcatOp,
            ReduceOp, SoftmaxOp, NormalizeOp, PoolOp>([](auto) { return true; })
      .Case([&](ReshapeOp) { return product(in) == product(out); })
      .Case([&](BroadcastOp) {
        return llvm::all_of_zip(in, out, [](const Extent &a, const Extent &b) {
          return a == 1 || a == b;
        });
      })
      .Case(staysInside)
      .Case([&](MatmulOp matmul) {
        Shape weights(ShapeRef(in).drop_back(2));
        weights.append({in.back(), out.back()});
        return weights == shapeOf(matmul.getWeights());
      })
      .Case([&](ConvOp conv) {
        return in.back() == *(shapeOf(conv.getWeights()).end() - 2) *
                                int64_t(conv.getGroups());
      })
      .Default([](Operation *) { return false; });
}

bool makesATrip(LoopOp loop) {
  Builder builder(loop.getLoc(), loop);
  return provesLessEqual(1, loop.getTrips()) &&
         (!loop.getConditional() ||
          builder.wrap(loop.getInits().front()).splat() == 1);
}

/// The symbols that `op` gives their values.
ShapeRef symbolsBoundBy(Operation *op) {
  return TypeSwitch<Operation *, ShapeRef>(op)
      .Case([](BindOp bind) { return bind.getSymbols(); })
      .Case<IfOp, LoopOp>([](auto op) { return op.getBinds(); })
      .Default([](Operation *) { return ShapeRef(); });
}

class Hoister {
public:
  explicit Hoister(LoopOp loop) : loop(loop), isReached(makesATrip(loop)) {
    markVarying(loop.getCounter());
    markVarying(loop.getBinds());
  }

  void run() {
    for (Operation &op :
         llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      if (isInvariant(&op) && (isReached || needsNoCheck(&op))) {
        op.moveBefore(loop);
        continue;
      }
      markVarying(symbolsBoundBy(&op));
      isReached &= !isa<BindOp, CheckOp, IfOp, LoopOp>(op);
    }
  }

private:
  void markVarying(ShapeRef symbols) {
    for (const Extent &symbol : symbols)
      if (const Atom *atom = symbol.asSymbol())
        varying.insert(atom->name);
  }

  /// Ops with regions stay: a routine may call the user's own code.
  bool isInvariant(Operation *op) {
    auto isInside = [&](Value operand) {
      return operand.getParentBlock() == loop.getBody();
    };
    if (op->getNumRegions() || isa<EmptyOp>(op) ||
        llvm::any_of(op->getOperands(), isInside))
      return false;
    Shape symbols;
    collectSymbols(op, symbols);
    return llvm::none_of(symbols, [&](const Extent &symbol) {
      return varying.contains(symbol.asSymbol()->name);
    });
  }

  LoopOp loop;
  /// Whether every run that enters the loop gets as far as the present op.
  bool isReached;
  /// The symbols that may change from trip to trip.
  llvm::StringSet<> varying;
};

struct HoistInvariants : impl::HoistInvariantsBase<HoistInvariants> {
  void runOnOperation() override {
    // Inner loops come first, so that work can leave several.
    SmallVector<Operation *> ops = graphOps(getOperation());
    for (Operation *op : llvm::reverse(ops))
      if (auto loop = dyn_cast<LoopOp>(op))
        Hoister(loop).run();
  }
};

} // namespace
} // namespace onnxc::nn
