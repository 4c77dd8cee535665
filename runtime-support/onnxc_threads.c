/* How many threads are worth starting. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "onnxc_shim.h"

#ifdef _WIN32

#include <windows.h>

/* A mask covers one group of at most 64 CPUs. A process that is kept to no part
 * of its group may use all groups. */
size_t onnxc_default_threads(void) {
  DWORD_PTR allowed = 0, existing = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &existing);
  size_t cpus = 0;
  if (allowed == existing)
    cpus = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  else
    for (; allowed != 0; allowed >>= 1)
      cpus += allowed & 1;
  return cpus > 1 ? cpus : 1;
}

#else

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long allowed_cpus(void) {
#if defined(CPU_COUNT) && !defined(__EMSCRIPTEN__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

/* A container's limit in CPUs, rounded up, or 0. Threads that spin beyond it
 * get the whole process throttled. The file reads "QUOTA PERIOD", or "max". */
static long cpu_quota(void) {
  char line[64] = "", *rest;
  FILE *file = fopen("/sys/fs/cgroup/cpu.max", "r");
  if (!file)
    return 0;
  const char *text = fgets(line, sizeof line, file);
  fclose(file);
  if (!text)
    return 0;
  long quota = strtol(text, &rest, 10);
  long period = strtol(rest, NULL, 10);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

size_t onnxc_default_threads(void) {
  long cpus = allowed_cpus(), quota = cpu_quota();
  if (quota > 0 && quota < cpus)
    cpus = quota;
  return cpus > 1 ? (size_t)cpus : 1;
}

#endif
