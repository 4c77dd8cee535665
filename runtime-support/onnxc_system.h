/* The thread pool's few needs that differ from one operating system to another:
 * threads, a clock, and an alarm that one thread sleeps on until another rings.
 * An alarm that rings first is not lost. */
#ifndef ONNXC_SYSTEM_H
#define ONNXC_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32

#include <process.h>
#include <windows.h>

typedef HANDLE system_thread;
#define THREAD_MAIN(name, argument) unsigned __stdcall name(void *argument)

static inline bool start_thread(system_thread *thread,
                                unsigned(__stdcall *body)(void *),
                                void *argument) {
  *thread = (HANDLE)_beginthreadex(NULL, 0, body, argument, 0, NULL);
  return *thread != NULL;
}

static inline void join_thread(system_thread thread) {
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

static inline void yield_thread(void) { SwitchToThread(); }
static inline int64_t process_id(void) { return GetCurrentProcessId(); }

static inline int64_t now_ns(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return (int64_t)((double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart);
}

#else

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

typedef pthread_t system_thread;
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define THREAD_MAIN(name, argument) void *name(void *argument)

static inline bool start_thread(system_thread *thread, void *(*body)(void *),
                                void *argument) {
  return pthread_create(thread, NULL, body, argument) == 0;
}

static inline void join_thread(system_thread thread) {
  pthread_join(thread, NULL);
}

static inline void yield_thread(void) { sched_yield(); }
static inline int64_t process_id(void) { return getpid(); }

static inline int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif

#if defined(_WIN32)

typedef HANDLE thread_alarm;

static inline bool create_alarm(thread_alarm *bell) {
  *bell = CreateEventW(NULL, FALSE, FALSE, NULL); /* A wait resets it. */
  return *bell != NULL;
}

static inline void await_alarm(thread_alarm *bell) {
  WaitForSingleObject(*bell, INFINITE);
}

static inline void ring_alarm(thread_alarm *bell) { SetEvent(*bell); }
static inline void destroy_alarm(thread_alarm *bell) { CloseHandle(*bell); }

#elif defined(__APPLE__) /* There, sem_init always fails. */

typedef struct thread_alarm {
  pthread_mutex_t mutex;
  pthread_cond_t condition;
  bool has_rung;
} thread_alarm;

static inline bool create_alarm(thread_alarm *bell) {
  bell->has_rung = false;
  if (pthread_mutex_init(&bell->mutex, NULL) != 0)
    return false;
  if (pthread_cond_init(&bell->condition, NULL) == 0)
    return true;
  pthread_mutex_destroy(&bell->mutex);
  return false;
}

static inline void await_alarm(thread_alarm *bell) {
  pthread_mutex_lock(&bell->mutex);
  while (!bell->has_rung)
    pthread_cond_wait(&bell->condition, &bell->mutex);
  bell->has_rung = false;
  pthread_mutex_unlock(&bell->mutex);
}

static inline void ring_alarm(thread_alarm *bell) {
  pthread_mutex_lock(&bell->mutex);
  bell->has_rung = true;
  pthread_mutex_unlock(&bell->mutex);
  pthread_cond_signal(&bell->condition);
}

static inline void destroy_alarm(thread_alarm *bell) {
  pthread_cond_destroy(&bell->condition);
  pthread_mutex_destroy(&bell->mutex);
}

#else /* Unlike a mutex, a semaphore never blocks the thread that rings. */

#include <semaphore.h>

typedef sem_t thread_alarm;

static inline bool create_alarm(thread_alarm *bell) {
  return sem_init(bell, 0, 0) == 0;
}

static inline void await_alarm(thread_alarm *bell) {
  while (sem_wait(bell) != 0) {
    /* A signal interrupted the wait. */
  }
}

static inline void ring_alarm(thread_alarm *bell) { sem_post(bell); }
static inline void destroy_alarm(thread_alarm *bell) { sem_destroy(bell); }

#endif

#endif /* ONNXC_SYSTEM_H */
