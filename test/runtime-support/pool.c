/* Tests of the shim's thread pool. */
#define _GNU_SOURCE

#include "check.h"
#include "onnxc_shim.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/wait.h>
#endif

enum { WORKERS = 3, MAX_COUNT = 100 };

static onnxc_pool *pool;

static void run(size_t count, onnxc_task task, void *closure) {
  const onnxc_executor *executor = onnxc_pool_executor(pool);
  executor->parallel_for(executor->state, count, task, closure);
}

static void increment(int *counter) {
  __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
}

static void await(const int *counter, int value) {
  while (__atomic_load_n(counter, __ATOMIC_SEQ_CST) < value)
    sched_yield();
}

typedef struct tally {
  int visits[MAX_COUNT];
  int occupied[WORKERS];
} tally;

static void visit(void *closure, size_t index, size_t worker) {
  tally *seen = closure;
  CHECK(worker < WORKERS);
  CHECK(!__atomic_exchange_n(&seen->occupied[worker], 1, __ATOMIC_SEQ_CST));
  ++seen->visits[index];
  __atomic_store_n(&seen->occupied[worker], 0, __ATOMIC_SEQ_CST);
}

static void check_loop(size_t count) {
  tally seen = {{0}, {0}};
  run(count, visit, &seen);
  for (size_t i = 0; i < MAX_COUNT; ++i)
    CHECK(seen.visits[i] == (i < count));
}

static void *check_many_loops(void *unused) {
  for (size_t round = 0; round < 20000; ++round)
    check_loop(round % MAX_COUNT);
  return unused;
}

/* Holds each worker in its first task until all have arrived. */
typedef struct meeting {
  int arrived;
  int present[WORKERS], rounding[WORKERS];
  size_t first_index[WORKERS];
  pthread_t threads[WORKERS];
} meeting;

static void attend(void *closure, size_t index, size_t worker) {
  meeting *all = closure;
  volatile float one = 1, tiny = 1e-20f;
  if (all->present[worker]++)
    return;
  all->first_index[worker] = index;
  all->rounding[worker] = one + tiny > one ? FE_UPWARD : FE_TONEAREST;
  all->threads[worker] = pthread_self();
  increment(&all->arrived);
  await(&all->arrived, WORKERS);
}

static meeting meet(size_t count) {
  meeting all = {0};
  run(count, attend, &all);
  return all;
}

static void sleepers_wake_and_start_on_their_own_shares(void) {
  usleep(20000);
  meeting all = meet((size_t)4 * WORKERS);
  CHECK(pthread_equal(all.threads[0], pthread_self()));
  CHECK(all.first_index[0] == 0);
  /* The others may start by stealing, but only from the back of a share. */
  for (size_t i = 1; i < WORKERS; ++i)
    CHECK(all.first_index[i] == 4 * i || all.first_index[i] % 4 >= 2);
}

static void workers_adopt_the_rounding_mode(void) {
  const int modes[] = {FE_UPWARD, FE_TONEAREST};
  for (size_t m = 0; m < 2; ++m) {
    fesetround(modes[m]);
    meeting all = meet(WORKERS);
    for (size_t i = 0; i < WORKERS; ++i)
      CHECK(all.rounding[i] == modes[m]);
  }
}

static void threads_share_a_pool(void) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, check_many_loops, NULL) == 0);
  check_many_loops(NULL);
  pthread_join(other, NULL);
}

static void nest(void *closure, size_t index, size_t worker) {
  (void)worker;
  check_loop(index);
  increment(closure);
}

static void loops_nest(void) {
  int finished = 0;
  run(MAX_COUNT, nest, &finished);
  CHECK(finished == MAX_COUNT);
}

/* Windows cannot signal a thread, and on macOS it may stall holding a mutex. */
#if !defined(_WIN32) && !defined(__APPLE__)
static int stalled, released;

static void stall(int signal) {
  (void)signal;
  increment(&stalled);
  await(&released, 1);
}

static void a_stalled_worker_holds_nobody_up(void) {
  meeting all = meet(WORKERS);
  signal(SIGUSR1, stall);
  pthread_kill(all.threads[1], SIGUSR1);
  await(&stalled, 1);
  for (size_t count = 0; count < MAX_COUNT; ++count)
    check_loop(count);
  increment(&released);
  CHECK(meet(WORKERS).arrived == WORKERS);
}
#endif

#ifndef _WIN32
static void a_forked_child_can_use_and_destroy_the_pool(void) {
  int status;
  pid_t child = fork();
  if (child == 0) {
    check_loop(MAX_COUNT);
    onnxc_pool_destroy(pool);
    _exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
#endif

static void keep_to_one_cpu(void) {
#ifdef _WIN32
  DWORD_PTR allowed, existing;
  CHECK(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &existing));
  CHECK(SetProcessAffinityMask(GetCurrentProcess(), allowed & -allowed));
#else
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
#endif
}

static void the_default_follows_the_affinity_mask(void) {
  keep_to_one_cpu();
  pool = onnxc_pool_create(0);
  CHECK(onnxc_pool_executor(pool)->workers == 1);
  check_loop(MAX_COUNT);
  onnxc_pool_destroy(pool);
}

int main(void) {
  pool = onnxc_pool_create(WORKERS);
  CHECK(pool && onnxc_pool_executor(pool)->workers == WORKERS);
  check_many_loops(NULL);
  sleepers_wake_and_start_on_their_own_shares();
  workers_adopt_the_rounding_mode();
  threads_share_a_pool();
  loops_nest();
#if !defined(_WIN32) && !defined(__APPLE__)
  a_stalled_worker_holds_nobody_up();
#endif
#ifndef _WIN32
  a_forked_child_can_use_and_destroy_the_pool();
#endif
  onnxc_pool_destroy(pool);

  the_default_follows_the_affinity_mask();
  CHECK(!onnxc_pool_create(SIZE_MAX));
  onnxc_pool_destroy(NULL);
  return 0;
}
