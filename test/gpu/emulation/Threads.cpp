//===- Threads.cpp - Blocks and warps, as fibers --------------------------===//
//
// A ucontext gives each fiber its stack, once. From then on _longjmp switches
// between them, which makes no system call.
//
//===----------------------------------------------------------------------===//

#undef _FORTIFY_SOURCE // It forbids a jump to another stack.

#include "Threads.h"

#include "Counters.h"
#include "Shared.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

namespace emulation {

constinit thread_local Thread *current = nullptr;

namespace {

using State = Thread::State;

constexpr size_t kStackBytes = 1 << 20, kGuardBytes = 1 << 16;

Thread threads[kMaxThreads];
jmp_buf scheduler, abandonment;
const Launch *running;
unsigned block;
bool reversed;
char complaint[400];

unsigned inOrder(unsigned step, unsigned count) {
  return reversed ? count - 1 - step : step;
}

void pause(State state) {
  current->state = state;
  if (!_setjmp(current->resume))
    _longjmp(scheduler, 1);
}

void fiber() {
  if (_setjmp(current->start)) {
    running->kernel->call(running->kernel->entry, running->arguments.data());
    shared::endThread();
    current->state = State::Done;
  }
  _longjmp(scheduler, 1);
}

void createFiber(Thread &thread) {
  void *pages = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, kGuardBytes, PROT_NONE))
    abort();
  thread.index = &thread - threads;
  thread.stack = static_cast<char *>(pages);

  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = pages;
  // Frames at the same offset would all compete for the same cache sets.
  context.uc_stack.ss_size = kStackBytes - thread.index % 64 * 320;
  makecontext(&context, fiber, 0);
  current = &thread;
  if (!_setjmp(scheduler))
    setcontext(&context);
}

void advance(Thread &thread) {
  current = &thread;
  if (!_setjmp(scheduler))
    _longjmp(thread.state == State::Fresh ? thread.start : thread.resume, 1);
}

/// Returns the first of `group`, once sure that all have stopped at one place.
Thread &converged(std::span<Thread> group) {
  Thread &first = group.front();
  for (Thread &other : group) {
    if (other.state == first.state &&
        (first.state == State::Done || other.site == first.site))
      continue;
    bool blameOther =
        first.state != State::AtInstruction && other.state != State::Done;
    current = blameOther ? &other : &first;
    fault("divergent %s: thread %d does not get here",
          current->state == State::AtBarrier ? "barrier" : "warp instruction",
          blameOther ? first.index : other.index);
  }
  return first;
}

void runToBarrier(std::span<Thread> warp) {
  while (true) {
    for (unsigned lane = 0; lane < warp.size(); ++lane)
      advance(warp[inOrder(lane, warp.size())]);
    current = &converged(warp);
    counters::endRequests();
    if (current->state != State::AtInstruction)
      return;
    if (warp.size() != kWarpSize)
      fault("a warp instruction in a warp of %zu threads", warp.size());
    current->instruction(Warp(warp));
  }
}

void runBlock() {
  std::span<Thread> all(threads, running->threads);
  for (Thread &thread : all) {
    thread.state = State::Fresh;
    thread.followsPrevious = !running->isDependentLaunch;
  }
  shared::beginBlock(running->sharedBytes, all.size());
  unsigned warps = (all.size() + kWarpSize - 1) / kWarpSize;
  do {
    for (unsigned step = 0; step < warps; ++step) {
      std::span<Thread> rest = all.subspan(inOrder(step, warps) * kWarpSize);
      runToBarrier(rest.first(std::min<size_t>(rest.size(), kWarpSize)));
    }
    shared::passBarrier();
  } while (converged(all).state != State::Done);
}

/// In a form that addr2line takes.
std::string describe(const void *site) {
  Dl_info library;
  if (!site || !dladdr(site, &library))
    return "";
  char offset[32];
  snprintf(offset, sizeof offset, "+%#tx",
           static_cast<const char *>(site) - 1 -
               static_cast<char *>(library.dli_fbase));
  return std::string(" at ") + library.dli_fname + offset;
}

} // namespace

bool Thread::owns(const void *address, size_t bytes) const {
  return uintptr_t(address) - uintptr_t(stack) <= kStackBytes - bytes;
}

std::string run(const Launch &launch, bool backwards) {
  running = &launch;
  reversed = backwards;
  for (Thread &thread : std::span(threads, launch.threads))
    if (!thread.stack)
      createFiber(thread);

  std::string report;
  if (_setjmp(abandonment)) {
    report = std::string(launch.kernel->name) + ", block " +
             std::to_string(block) + ", thread " +
             std::to_string(current->index) + ": " + complaint +
             describe(current->site);
    shared::forget();
  } else {
    unsigned count = counters::beginLaunch(launch);
    for (unsigned step = 0; step < count; ++step) {
      block = uint64_t(inOrder(step, count)) * launch.blocks / count;
      runBlock();
      counters::endBlock();
    }
    counters::endLaunch();
  }
  current = nullptr;
  return report;
}

void fault(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(complaint, sizeof complaint, format, arguments);
  va_end(arguments);
  _longjmp(abandonment, 1);
}

void meet(const void *site, void (*instruction)(Warp), void *operands) {
  current->site = site;
  current->instruction = instruction;
  current->operands = operands;
  pause(State::AtInstruction);
}

Index threadIndex() { return {unsigned(current->index)}; }
Index blockIndex() { return {block}; }
void awaitPrevious() { current->followsPrevious = true; }

void barrier() {
  current->site = CALLER;
  pause(State::AtBarrier);
}

uint32_t shuffle(uint32_t value, int distance) {
  struct Operands {
    uint32_t value, result;
    int distance;
  } mine{value, 0, distance};
  auto exchange = [](Warp warp) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      auto &own = warp[lane].get<Operands>();
      own.result =
          warp[(lane ^ own.distance) % kWarpSize].get<Operands>().value;
    }
  };
  meet(CALLER, exchange, &mine);
  return mine.result;
}

} // namespace emulation
