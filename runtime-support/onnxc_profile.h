/* How the code that `onnxc bench --profile` compiles reports its launches.
 *
 * Such code is loaded only by the onnxc that wrote it, so this is no ABI. */
#ifndef ONNXC_PROFILE_H
#define ONNXC_PROFILE_H

#include "onnxc_abi.h"

/* A place in the host program where work is launched. */
typedef struct onnxc_site {
  const char *kind; /* such as "conv", or "copy" */
  const char
      *nodes;      /* the ONNX nodes, a line for each: operator, space, name */
  int64_t repeats; /* how often the work is done between `begin` and `end` */
} onnxc_site;

/* The context of a run is the start of this. */
typedef struct onnxc_profiler {
  onnxc_context context;
  void (*begin)(void *profiler);
  void (*end)(void *profiler, const onnxc_site *site, int64_t operations,
              int64_t bytes);
} onnxc_profiler;

#endif /* ONNXC_PROFILE_H */
