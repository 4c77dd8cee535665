/* Optional helpers for compiled models: a thread pool, an allocator and weight
 * mapping. The same library holds what a model for a GPU calls.
 *
 * Link libonnxc-shim.a with -pthread, or compile this folder's C files into
 * your program. They are C99, for POSIX systems and for Windows. */
#ifndef ONNXC_SHIM_H
#define ONNXC_SHIM_H

#include "onnxc_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct onnxc_pool onnxc_pool;

/* The number of CPUs that this process may use, going by its affinity mask and
 * its container's CPU quota. At least 1. */
size_t onnxc_default_threads(void);

/* Starts a pool of `threads` workers, or onnxc_default_threads() for 0. The
 * thread that runs a model is one of them. Returns NULL when the system refuses
 * the memory or the threads. */
onnxc_pool *onnxc_pool_create(size_t threads);

/* The pool as a context's `executor`, valid for as long as the pool is.
 * Any number of models and threads may share it: a loop that finds the pool
 * busy runs on the thread that asked for it. */
const onnxc_executor *onnxc_pool_executor(const onnxc_pool *pool);

/* Stops the workers. No run may be using the pool. NULL is allowed. */
void onnxc_pool_destroy(onnxc_pool *pool);

typedef struct onnxc_cache onnxc_cache;

/* An allocator that keeps what is released, for later runs. It speeds up a
 * model with large tensors whose sizes depend on values. Returns NULL when the
 * system refuses the memory. */
onnxc_cache *onnxc_cache_create(void);

/* The cache as a context's `allocator`, for one thread at a time. */
const onnxc_allocator *onnxc_cache_allocator(const onnxc_cache *cache);

/* Frees what the cache keeps. Release all output tensors first. NULL is
 * allowed. */
void onnxc_cache_destroy(onnxc_cache *cache);

/* Maps the file at `path`, which is encoded as for fopen, reads it once to
 * compare it with its checksum, and makes it the context's `weights`. On
 * failure it returns ONNXC_WRONG_WEIGHTS and leaves the context alone; errno
 * has the cause, which is EBADMSG for a damaged file. A run checks that the
 * file is the model's. */
onnxc_status onnxc_map_weights(onnxc_context *context, const char *path);

/* For `weights` that you have read yourself: returns ONNXC_WRONG_WEIGHTS if
 * they differ from their checksum. */
onnxc_status onnxc_check_weights(const onnxc_context *context);

/* Undoes onnxc_map_weights. A context without weights is allowed. */
void onnxc_unmap_weights(onnxc_context *context);

/* onnxc_status_text as a symbol, for bindings to other languages. */
const char *onnxc_describe_status(onnxc_status status);

#ifdef __cplusplus
}
#endif

#endif /* ONNXC_SHIM_H */
