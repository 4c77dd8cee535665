//===- Shared.cpp - A block's shared memory -------------------------------===//

#include "Shared.h"

#include "Counters.h"
#include "Global.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace emulation {
namespace {

constexpr int64_t kCapacity = 228 << 10, kRowBytes = 16;
constexpr int kSeveral = -1;

/// The time between two barriers.
using Epoch = uint32_t;

struct History {
  Epoch written, read;
  int16_t writer, reader;
  /// How often the writer had published its writes before this one.
  uint16_t publications;
  bool inFlight;
};

/// Asynchronous work of one thread, which is awaited in groups.
template <typename Item>
class Groups {
public:
  void add(const Item &item) { items.push_back({committed, item}); }
  void commit() { ++committed; }
  bool empty() const { return items.empty(); }

  template <typename Action>
  void await(int pending, Action finish) {
    auto next = items.begin();
    for (; next != items.end() && next->first < committed - pending; ++next)
      finish(next->second);
    items.erase(items.begin(), next);
  }

private:
  std::vector<std::pair<int64_t, Item>> items;
  int64_t committed = 0;
};

struct Copy {
  int64_t offset;
  std::array<char, kRowBytes> bytes;
};

struct ThreadState {
  Groups<Copy> copies;
  /// The rows that the warp's wgmmas read; its first lane keeps them.
  Groups<int64_t> heldRows;
  uint16_t publications, publicationsAtBarrier;
  Epoch published;
  bool beganMmas;
};

/// The margins let an access that misses be told from one to global memory.
alignas(1024) char arena[3 * kCapacity];
char *const memory = arena + kCapacity;
int64_t size;
History histories[kCapacity];
int holds[kCapacity / kRowBytes];
Epoch epoch, firstEpoch;
ThreadState allStates[kMaxThreads];
std::span<ThreadState> states;

ThreadState &mine() { return states[current->index]; }

std::span<History> historiesOf(int64_t offset, int64_t bytes) {
  if (offset < 0 || offset + bytes > size)
    fault("out of range: %ld bytes at %ld of the %ld of shared memory", bytes,
          offset, size);
  return {histories + offset, size_t(bytes)};
}

[[noreturn]] void race(const char *access, const History &byte,
                       const char *earlier, int other) {
  fault("race: %s shared byte %td with no barrier since %s%s", access,
        &byte - histories, earlier,
        other == kSeveral ? " by other threads"
                          : (" by thread " + std::to_string(other)).c_str());
}

void requireLanded(const History &byte) {
  if (byte.inFlight)
    fault("shared byte %td is the target of a copy that was not awaited",
          &byte - histories);
}

void noteRead(int64_t offset, int64_t bytes, int reader) {
  for (History &byte : historiesOf(offset, bytes)) {
    requireLanded(byte);
    if (byte.written == epoch && byte.writer != reader)
      race("reads", byte, "a write", byte.writer);
    byte.reader =
        byte.read == epoch && byte.reader != reader ? kSeveral : reader;
    byte.read = epoch;
  }
}

/// Two writes do not count as a race: if their values differ, the result
/// changes with the order of the threads.
void noteWrite(int64_t offset, int64_t bytes) {
  int writer = current->index;
  for (History &byte : historiesOf(offset, bytes)) {
    requireLanded(byte);
    if (byte.read == epoch && byte.reader != writer)
      race("writes", byte, "a read", byte.reader);
    if (holds[(&byte - histories) / kRowBytes])
      fault("writes shared byte %td, which a wgmma is still reading",
            &byte - histories);
    byte.written = epoch;
    byte.writer = writer;
    byte.publications = mine().publications;
  }
}

int64_t rowOffset(int64_t address) {
  if (address % kRowBytes)
    fault("misaligned: the shared address %ld", address);
  return address - kSharedAddress;
}

void land(const Copy &copy) {
  for (History &byte : historiesOf(copy.offset, kRowBytes)) {
    byte.inFlight = false;
    byte.written = epoch;
    byte.writer = current->index;
    byte.publications = mine().publications;
  }
  memcpy(memory + copy.offset, copy.bytes.data(), kRowBytes);
}

/// The fence may be the writer's, before the barrier, or the reader's after it.
bool isPublished(const History &byte) {
  return byte.written < firstEpoch || mine().published > byte.written ||
         states[byte.writer].publicationsAtBarrier != byte.publications;
}

} // namespace

void shared::beginBlock(size_t bytes, size_t threads) {
  size = bytes;
  memset(memory, 0xFF, bytes);
  firstEpoch = ++epoch;
  states = {allStates, threads};
  for (ThreadState &state : states) {
    state.publications = state.publicationsAtBarrier = 0;
    state.beganMmas = false;
  }
}

void shared::passBarrier() {
  ++epoch;
  for (ThreadState &state : states)
    state.publicationsAtBarrier = state.publications;
}

void shared::endThread() {
  if (!mine().heldRows.empty())
    fault("ends with a wgmma that was not awaited");
  mine().copies.commit();
  mine().copies.await(0, land);
}

void shared::forget() {
  std::ranges::fill(histories, History{});
  std::ranges::fill(holds, 0);
  std::ranges::fill(allStates, ThreadState{});
}

bool shared::check(const void *address, size_t bytes, bool writes) {
  if (uintptr_t(address) - uintptr_t(arena) >= sizeof arena)
    return false;
  int64_t offset = static_cast<const char *>(address) - memory;
  counters::noteAccess(counters::Access::Shared, offset, bytes);
  if (writes)
    noteWrite(offset, bytes);
  else
    noteRead(offset, bytes, current->index);
  return true;
}

const char *shared::readRow(int64_t address) {
  int64_t offset = rowOffset(address);
  noteRead(offset, kRowBytes, kSeveral);
  return memory + offset;
}

const char *shared::holdRow(int64_t address) {
  if (!mine().beganMmas)
    fault("a wgmma with no wgmma.fence before it");
  if (states.size() % (4 * kWarpSize))
    fault("a wgmma in a block of %zu threads", states.size());
  const char *row = readRow(address);
  int64_t offset = row - memory;
  for (const History &byte : historiesOf(offset, kRowBytes))
    if (!isPublished(byte))
      fault("a wgmma reads shared byte %td, which thread %d did not publish",
            &byte - histories, byte.writer);
  ++holds[offset / kRowBytes];
  mine().heldRows.add(offset);
  return row;
}

char *sharedMemory() { return memory; }

/// The bytes land as late as they may, but the target is taken at once.
void copyAsync(int32_t target, const char *source, bool valid) {
  current->site = CALLER;
  Copy copy{rowOffset(target), {}};
  if (valid) {
    if (uintptr_t(source) % kRowBytes)
      fault("misaligned: the source of a copy, %p", source);
    global::check(source, kRowBytes, false);
    memcpy(copy.bytes.data(), source, kRowBytes);
  } else {
    counters::noteAccess(counters::Access::GlobalRead, 0, 0);
  }
  counters::noteAccess(counters::Access::Shared, copy.offset, kRowBytes);
  noteWrite(copy.offset, kRowBytes);
  for (History &byte : historiesOf(copy.offset, kRowBytes))
    byte.inFlight = true;
  mine().copies.add(copy);
}

void commitCopies() { mine().copies.commit(); }
void awaitCopies(int pending) { mine().copies.await(pending, land); }

void publishShared() {
  ++mine().publications;
  mine().published = epoch;
}

void beginMmas() { mine().beganMmas = true; }
void commitMmas() { mine().heldRows.commit(); }

void awaitMmas(int pending) {
  auto release = [](Warp warp) {
    mine().heldRows.await(warp[0].get<int>(), [](int64_t offset) {
      --holds[offset / kRowBytes];
      noteRead(offset, kRowBytes, kSeveral);
    });
  };
  meet(CALLER, release, &pending);
}

} // namespace emulation
