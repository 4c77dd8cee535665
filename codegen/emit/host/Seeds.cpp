//===- Seeds.cpp - Chooses the seeds of a run's random operators ----------===//
//
//                            the context's seed is 0     or it is not
//     a node with `seed`     the number of the run       that seed
//     any other node         a new one                   that seed
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/host/Lowering.h"
#include "dialects/nn/Interface.h"
#include "runtime-support/onnxc_cuda.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

constexpr int64_t kRepeatableAt =
    ONNXC_CUDA_REPEATABLE_SEED_AT - ONNXC_CUDA_SEED_AT;

/// The number tells the runs of one process apart. The time, and an address
/// that the system has placed at random, tell processes apart, forked ones too.
Val newSeed(HostCode &code, Val run, Val stack) {
  if (Target::of(code.module).isBareMetal())
    return run;
  constexpr int64_t kLargeOdd = 0x5851f42d4c957f2d;
  Val address = code.make<host::ToIndexOp>(stack.value()).to(run.type());
  Val time = code.make<host::ClockOp>();
  return (time * kLargeOdd + address) * kLargeOdd + run;
}

} // namespace

bool drawsRandomNumbers(func::FuncOp main) {
  return main.walk([](schedule::SeedOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

Val chooseSeeds(HostCode &code, Val context) {
  Type i64 = code.getI64Type();
  auto body = [&](ValsRef args) {
    auto store = [&](Val usual, Val repeatable) {
      code.integers(args[1]).store(0, usual);
      code.integers(code.advance(args[1], kRepeatableAt)).store(0, repeatable);
    };
    Val given = code.field(args[0], "onnxc_context.seed");
    auto choose = [&] {
      Val run = code.make<host::CountOp>().to(i64);
      store(newSeed(code, run, args[1]), run);
    };
    code.when(kernel::equal(given, 0), choose, [&] { store(given, given); });
    return Val();
  };
  Val seeds = code.stack(kRepeatableAt / sizeof(int64_t) + 1, i64).base;
  code.call(
      code.helper({"void", "choose_seeds", {kContext, {"void *", "seeds"}}},
                  body),
      {context, seeds});
  return seeds;
}

Val seedFor(HostCode &code, schedule::SeedOp op, Val seeds) {
  return code.advance(seeds,
                      op->hasAttr(nn::kRepeatableAttr) ? kRepeatableAt : 0);
}

} // namespace onnxc::emit
