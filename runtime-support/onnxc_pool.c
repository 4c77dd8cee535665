/* A fork-join thread pool for many short loops.
 *
 * A loop's indices are dealt out in contiguous shares, one for each worker, so
 * that a worker meets the same data in loop after loop. The owner claims from
 * the front of its share and others, once idle, from the back.
 *
 * A worker reads what the loop is only after it has claimed an index, and a
 * loop cannot end while a claim is open. So workers never sign on or off, and
 * one that is asleep or descheduled merely has its share taken from it. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "onnxc_atomic.h"
#include "onnxc_cpu.h"
#include "onnxc_shim.h"
#include "onnxc_system.h"

#include <stdlib.h>

/* Two cache lines, because processors fetch them in pairs. */
#define LINE_BYTES 128
#ifdef _MSC_VER
#define OWN_LINE __declspec(align(LINE_BYTES))
#else
#define OWN_LINE __attribute__((aligned(LINE_BYTES)))
#endif

/* A range of indices is one word: the first in its low half, the end above. */
#define HALF_BITS (4 * sizeof(size_t))
#define HALF_MAX (((size_t)1 << HALF_BITS) - 1)

enum {
  YIELD_AFTER_NS = 50 * 1000,
  SLEEP_AFTER_NS = 1000 * 1000,
  SPINS_PER_CLOCK_READ = 64,
  /* Bounds the cache traffic in a large pool. The caller visits every share. */
  MAX_SHARES_VISITED = 16,
  MAX_WORKERS = 4096
};

/* It repeats the loop's description so that starting costs one cache miss. */
typedef struct work_share {
  size_t unclaimed; /* a range */
  size_t unfinished;
  onnxc_task task;
  void *closure;
  float_mode mode;
} work_share;

/* Flags that threads share are size_t, the one type of onnxc_atomic.h. */
typedef struct pool_worker {
  OWN_LINE work_share share;
  OWN_LINE size_t asleep;
  thread_alarm alarm;
  system_thread thread;
  onnxc_pool *pool;
} pool_worker;

struct onnxc_pool {
  onnxc_executor executor;
  void *memory;   /* what calloc gave, in which the pool is aligned */
  size_t started; /* workers that exist, the caller among them */
  int64_t process;
  size_t stopping;
  OWN_LINE size_t busy;
  pool_worker workers[];
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static size_t range_first(size_t range) { return range & HALF_MAX; }
static size_t range_end(size_t range) { return range >> HALF_BITS; }
static size_t make_range(size_t first, size_t end) {
  return first | end << HALF_BITS;
}

/* Waiting */

typedef struct spin_wait {
  unsigned spins;
  int64_t start_ns, waited_ns;
} spin_wait;

/* A long wait offers the CPU to others: the thread awaited may need it. */
static void spin_once(spin_wait *wait) {
  pause_cpu();
  if (++wait->spins % SPINS_PER_CLOCK_READ != 0)
    return;
  if (wait->spins == SPINS_PER_CLOCK_READ)
    wait->start_ns = now_ns();
  else
    wait->waited_ns = now_ns() - wait->start_ns;
  if (wait->waited_ns > YIELD_AFTER_NS)
    yield_thread();
}

static bool is_needed(const pool_worker *worker) {
  size_t range = __atomic_load_n(&worker->share.unclaimed, __ATOMIC_SEQ_CST);
  return range_first(range) < range_end(range) ||
         __atomic_load_n(&worker->pool->stopping, __ATOMIC_SEQ_CST);
}

/* Whoever clears `asleep` for a worker must ring its alarm, unless that is the
 * worker itself. */
static void sleep_until_needed(pool_worker *worker) {
  __atomic_store_n(&worker->asleep, true, __ATOMIC_SEQ_CST);
  if (is_needed(worker) &&
      __atomic_exchange_n(&worker->asleep, false, __ATOMIC_SEQ_CST))
    return;
  await_alarm(&worker->alarm);
}

static void wake(pool_worker *worker) {
  if (__atomic_load_n(&worker->asleep, __ATOMIC_SEQ_CST) &&
      __atomic_exchange_n(&worker->asleep, false, __ATOMIC_SEQ_CST))
    ring_alarm(&worker->alarm);
}

static void wait_until_needed(pool_worker *worker) {
  spin_wait wait = {0, 0, 0};
  while (!is_needed(worker)) {
    if (wait.waited_ns > SLEEP_AFTER_NS) {
      /* Even if the share is gone by the time it wakes, more loops follow. */
      sleep_until_needed(worker);
      return;
    }
    spin_once(&wait);
  }
}

/* Working */

static bool claim(work_share *share, bool from_front, size_t *index) {
  size_t range = __atomic_load_n(&share->unclaimed, __ATOMIC_RELAXED);
  size_t rest;
  do {
    size_t first = range_first(range), end = range_end(range);
    if (first >= end)
      return false;
    *index = from_front ? first : end - 1;
    rest = from_front ? make_range(first + 1, end) : make_range(first, end - 1);
  } while (!__atomic_compare_exchange_n(&share->unclaimed, &range, rest, true,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
  return true;
}

static void run_share(onnxc_pool *pool, size_t owner, size_t self) {
  work_share *share = &pool->workers[owner].share;
  size_t index, finished = 0;
  while (claim(share, owner == self, &index)) {
    if (finished++ == 0 && self != 0)
      adopt_float_mode(share->mode);
    share->task(share->closure, index, self);
  }
  if (finished != 0)
    __atomic_sub_fetch(&share->unfinished, finished, __ATOMIC_RELEASE);
}

static THREAD_MAIN(worker_main, argument) {
  pool_worker *worker = argument;
  onnxc_pool *pool = worker->pool;
  size_t self = (size_t)(worker - pool->workers);
  size_t workers = pool->executor.workers;
  while (!__atomic_load_n(&pool->stopping, __ATOMIC_SEQ_CST)) {
    for (size_t i = 0; i < smaller(workers, MAX_SHARES_VISITED); ++i)
      run_share(pool, (self + i) % workers, self);
    wait_until_needed(worker);
  }
  return 0;
}

static void fork_loop(onnxc_pool *pool, size_t shares, size_t count,
                      onnxc_task task, void *closure) {
  float_mode mode = current_float_mode();
  size_t each = count / shares, extra = count % shares, first = 0;
  for (size_t i = 0; i < shares; ++i) {
    work_share *share = &pool->workers[i].share;
    size_t size = each + (i < extra);
    share->task = task;
    share->closure = closure;
    share->mode = mode;
    __atomic_store_n(&share->unfinished, size, __ATOMIC_RELAXED);
    __atomic_store_n(&share->unclaimed, make_range(first, first + size),
                     __ATOMIC_RELEASE);
    first += size;
  }
  /* Either a worker on its way to sleep sees its share, or we see it asleep. */
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  for (size_t i = 1; i < shares; ++i)
    wake(&pool->workers[i]);
}

static void join_loop(onnxc_pool *pool, size_t shares) {
  spin_wait wait = {0, 0, 0};
  for (size_t i = 0; i < shares; ++i)
    run_share(pool, i, 0);
  for (size_t i = 0; i < shares; ++i) {
    const work_share *share = &pool->workers[i].share;
    while (__atomic_load_n(&share->unfinished, __ATOMIC_ACQUIRE) != 0)
      spin_once(&wait);
  }
}

static void parallel_for(void *state, size_t count, onnxc_task task,
                         void *closure) {
  onnxc_pool *pool = state;
  size_t shares = smaller(count, pool->executor.workers);
  if (shares <= 1 || count > HALF_MAX ||
      __atomic_exchange_n(&pool->busy, true, __ATOMIC_ACQUIRE)) {
    for (size_t index = 0; index < count; ++index)
      task(closure, index, 0);
    return;
  }
  fork_loop(pool, shares, count, task, closure);
  join_loop(pool, shares);
  __atomic_store_n(&pool->busy, false, __ATOMIC_RELEASE);
}

/* Starting and stopping */

static bool start_worker(onnxc_pool *pool, pool_worker *worker) {
  worker->pool = pool;
  if (!create_alarm(&worker->alarm))
    return false;
  if (start_thread(&worker->thread, worker_main, worker))
    return true;
  destroy_alarm(&worker->alarm);
  return false;
}

onnxc_pool *onnxc_pool_create(size_t threads) {
  size_t workers = threads != 0 ? threads : onnxc_default_threads();
  size_t bytes = sizeof(onnxc_pool) + workers * sizeof(pool_worker);
  char *memory = workers <= MAX_WORKERS ? calloc(1, bytes + LINE_BYTES) : NULL;
  if (!memory)
    return NULL;

  size_t padding = LINE_BYTES - (uintptr_t)memory % LINE_BYTES;
  onnxc_pool *pool = (onnxc_pool *)(memory + padding);
  pool->memory = memory;
  pool->executor.parallel_for = parallel_for;
  pool->executor.state = pool;
  pool->executor.workers = workers;
  pool->process = process_id();
  for (pool->started = 1; pool->started < workers; ++pool->started) {
    if (!start_worker(pool, &pool->workers[pool->started])) {
      onnxc_pool_destroy(pool);
      return NULL;
    }
  }
  return pool;
}

const onnxc_executor *onnxc_pool_executor(const onnxc_pool *pool) {
  return &pool->executor;
}

void onnxc_pool_destroy(onnxc_pool *pool) {
  if (!pool)
    return;
  /* The child of a fork inherits the pool but none of its threads. */
  if (pool->process == process_id()) {
    __atomic_store_n(&pool->stopping, true, __ATOMIC_SEQ_CST);
    for (size_t i = 1; i < pool->started; ++i) {
      wake(&pool->workers[i]);
      join_thread(pool->workers[i].thread);
      destroy_alarm(&pool->workers[i].alarm);
    }
  }
  free(pool->memory);
}
