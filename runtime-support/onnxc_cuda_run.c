/* One run on a GPU: its memory, and the tensors' way there and back. */
#include "onnxc_cuda_state.h"

#include <string.h>

/* The generated size of a workspace has this much to spare. */
enum { WORKSPACE_ALIGNMENT = 64, STAGING_ALIGNMENT = 256 };

static size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

int onnxc_cuda_can_wait(cuda_handle *gpu, const char *reason) {
  if (gpu->is_captured && gpu->status == ONNXC_OK)
    gpu->status = onnxc_cuda_fail(ONNXC_BAD_ARGUMENT,
                                  "this run cannot be captured", reason);
  return gpu->status == ONNXC_OK;
}

static void copy_apart(cuda_handle *gpu, uintptr_t target, uintptr_t source,
                       size_t bytes) {
  const size_t most = (size_t)1 << 30; /* The kernel counts in 32 bits. */
  const int64_t vector = ONNXC_CUDA_VECTOR_BYTES;
  int64_t threads = gpu->module->kernels[ONNXC_CUDA_COPY_KERNEL].threads;
  for (size_t done = 0; done < bytes; done += most) {
    int64_t part = (int64_t)(bytes - done < most ? bytes - done : most);
    int64_t vectors = (target | source) % (size_t)vector ? 0 : part / vector;
    int64_t items = part - vectors * (vector - 1);
    int64_t arguments[] = {(int64_t)(source + done), (int64_t)(target + done),
                           vectors, part};
    onnxc_cuda_launch(gpu, ONNXC_CUDA_COPY_KERNEL,
                      (items + threads - 1) / threads, arguments);
  }
}

/* Blocks stay with the handle, so later runs allocate nothing. */
static char *reserve(cuda_handle *gpu, int32_t number, size_t bytes, int keep) {
  cuda_block *block = &gpu->blocks[number], old = *block;
  if (old.memory && bytes <= old.bytes)
    return (char *)old.memory;
  if (!onnxc_cuda_can_wait(gpu, "it needs memory, so run it once beforehand"))
    return NULL;
  /* Doubling makes a run of appends linear. */
  cuda_block grown = {NULL, (keep ? 2 * bytes : bytes) + (bytes == 0)};
  if (ONNXC_DRIVE(gpu, cuMemAlloc_v2, &grown.memory, grown.bytes) != ONNXC_OK)
    return NULL;
  *block = grown;
  if (old.memory) {
    if (keep)
      copy_apart(gpu, (uintptr_t)grown.memory, (uintptr_t)old.memory,
                 old.bytes);
    onnxc_cuda_flush(gpu);
    ONNXC_DRIVE(gpu, cuStreamSynchronize, gpu->stream);
    gpu->driver->cuMemFree_v2(old.memory);
  }
  return (char *)grown.memory;
}

void *onnxc_cuda_block(void *handle, int32_t number, size_t bytes,
                       int32_t keep) {
  return reserve((cuda_handle *)handle, CUDA_OWN_BLOCKS + number, bytes, keep);
}

void onnxc_cuda_copy(void *handle, void *target, const void *source,
                     size_t bytes) {
  cuda_handle *gpu = (cuda_handle *)handle;
  uintptr_t from = (uintptr_t)source, to = (uintptr_t)target;
  if (from == to)
    return;
  if (from < to + bytes && to < from + bytes) {
    uintptr_t between = (uintptr_t)reserve(gpu, CUDA_OVERLAP, bytes, 0);
    copy_apart(gpu, between, from, bytes);
    from = between;
  }
  copy_apart(gpu, to, from, bytes);
}

onnxc_status onnxc_cuda_read(void *handle, void *host, const void *device,
                             size_t bytes) {
  cuda_handle *gpu = (cuda_handle *)handle;
  if (!onnxc_cuda_can_wait(gpu, "it depends on the values of tensors"))
    return gpu->status;
  onnxc_cuda_flush(gpu);
  if (bytes)
    ONNXC_DRIVE(gpu, cuMemcpyDtoHAsync_v2, host, device, bytes, gpu->stream);
  onnxc_cuda_finish(gpu);
  return gpu->status;
}

/* The arguments of onnxc_cuda_run_seeded. */
typedef struct {
  onnxc_cuda_program program;
  const onnxc_context *context;
  const int64_t *dims;
  void *const *tensors;
  const size_t *bytes;
  size_t inputs, count;
  int on_host;
  const uint64_t *seeds;
} cuda_call;

/* Whether kernels get a copy of the tensor in place of the caller's memory. */
static int is_staged(const cuda_call *call, size_t i) {
  return call->bytes[i] && (call->on_host || (uintptr_t)call->tensors[i] %
                                                 ONNXC_CUDA_VECTOR_BYTES);
}

/* The input whose buffer is also that of the output `i`, or else `i`. */
static size_t owner_of(const cuda_call *call, size_t i) {
  for (size_t j = 0; i >= call->inputs && j < call->inputs; ++j)
    if (call->tensors[j] == call->tensors[i] &&
        call->bytes[j] == call->bytes[i])
      return j;
  return i;
}

/* Returns whether any tensor is staged. */
static int place_tensors(cuda_handle *gpu, const cuda_call *call) {
  size_t total = 0;
  for (size_t i = 0; i < call->count; ++i)
    if (is_staged(call, i) && owner_of(call, i) == i)
      total += round_up(call->bytes[i], STAGING_ALIGNMENT);
  char *next = total ? reserve(gpu, CUDA_STAGING, total, 0) : NULL;
  for (size_t i = 0; i < call->count; ++i) {
    if (!next || !is_staged(call, i)) {
      gpu->places[i] = call->tensors[i];
    } else if (owner_of(call, i) != i) {
      gpu->places[i] = gpu->places[owner_of(call, i)];
    } else {
      gpu->places[i] = next;
      next += round_up(call->bytes[i], STAGING_ALIGNMENT);
    }
  }
  return total != 0;
}

/* A run on host memory cannot use the context's workspace, which would be in
 * host memory too. */
static char *place_workspace(cuda_handle *gpu, const cuda_call *call) {
  size_t needed = call->bytes[call->count];
  char *given = (char *)call->context->workspace;
  if (call->on_host || !given)
    return reserve(gpu, CUDA_WORKSPACE, needed, 0);
  if (call->context->workspace_bytes < needed && gpu->status == ONNXC_OK)
    gpu->status = ONNXC_SHORT_WORKSPACE;
  return given + -(uintptr_t)given % WORKSPACE_ALIGNMENT;
}

static void send_seed(cuda_handle *gpu, const cuda_call *call, size_t at) {
  uint64_t seed = call->seeds[(at - ONNXC_CUDA_SEED_AT) / sizeof seed];
  for (size_t half = 0; half < 2; ++half)
    ONNXC_DRIVE(gpu, cuMemsetD32Async, (char *)gpu->words + at + 4 * half,
                (unsigned)(seed >> 32 * half), 1, gpu->stream);
}

static void send_arguments(cuda_handle *gpu, const cuda_call *call) {
  if (gpu->module->flags & ONNXC_CUDA_READS_SEED) {
    send_seed(gpu, call, ONNXC_CUDA_SEED_AT);
    send_seed(gpu, call, ONNXC_CUDA_REPEATABLE_SEED_AT);
  }
  for (size_t i = 0; i < call->inputs; ++i) {
    if (!call->on_host)
      onnxc_cuda_copy(gpu, gpu->places[i], call->tensors[i], call->bytes[i]);
    else if (call->bytes[i])
      ONNXC_DRIVE(gpu, cuMemcpyHtoDAsync_v2, gpu->places[i], call->tensors[i],
                  call->bytes[i], gpu->stream);
  }
}

static void record_and_flush(cuda_handle *gpu, const cuda_call *call) {
  onnxc_status status =
      call->program(call->context, call->dims, gpu->places,
                    gpu->places[call->count], gpu->shared->weights, gpu->words);
  if (gpu->status == ONNXC_OK)
    gpu->status = status;
  for (size_t i = call->inputs; !call->on_host && i < call->count; ++i)
    onnxc_cuda_copy(gpu, call->tensors[i], gpu->places[i], call->bytes[i]);
  onnxc_cuda_flush(gpu);
}

/* A run with the same arguments as the last just launches its graph again. */
static void enqueue(cuda_handle *gpu, const cuda_call *call, int is_plain) {
  size_t dims = (size_t)gpu->module->dim_count * sizeof(int64_t);
  size_t places = (call->count + 1) * sizeof(void *);
  if (is_plain && gpu->can_repeat &&
      (!dims || !memcmp(gpu->latest_dims, call->dims, dims)) &&
      !memcmp((void *)gpu->latest_places, (void *)gpu->places, places)) {
    ONNXC_DRIVE(gpu, cuGraphLaunch, gpu->latest, gpu->stream);
    return;
  }
  gpu->flushes = 0;
  record_and_flush(gpu, call);
  gpu->can_repeat = is_plain && gpu->status == ONNXC_OK && gpu->flushes == 1 &&
                    gpu->module->flags & ONNXC_CUDA_REPEATS;
  if (dims)
    memcpy(gpu->latest_dims, call->dims, dims);
  memcpy((void *)gpu->latest_places, (void *)gpu->places, places);
}

/* Even after a failure, nothing may be left running or left to report. */
static void fetch_results(cuda_handle *gpu, const cuda_call *call) {
  for (size_t i = call->inputs; i < call->count; ++i)
    if (call->bytes[i])
      ONNXC_DRIVE(gpu, cuMemcpyDtoHAsync_v2, call->tensors[i], gpu->places[i],
                  call->bytes[i], gpu->stream);
  onnxc_status first = gpu->status;
  if (gpu->is_captured)
    return;
  if (first != ONNXC_DEVICE_FAILED)
    gpu->status = ONNXC_OK;
  onnxc_cuda_finish(gpu);
  if (first != ONNXC_OK)
    gpu->status = first;
}

static onnxc_status run_with_handle(const cuda_call *call) {
  onnxc_status status = ONNXC_OK;
  cuda_handle *gpu = onnxc_cuda_enter(call->context, &status);
  if (!gpu)
    return status;
  if (gpu->stream) /* The legacy stream is never captured. */
    ONNXC_DRIVE(gpu, cuStreamIsCapturing, gpu->stream, &gpu->is_captured);
  if (call->on_host)
    onnxc_cuda_can_wait(gpu, "it is on host memory");
  int stages_on_device = place_tensors(gpu, call) && !call->on_host;
  gpu->places[call->count] = place_workspace(gpu, call);
  send_arguments(gpu, call);
  if (gpu->status == ONNXC_OK)
    enqueue(gpu, call, !stages_on_device && !gpu->is_captured);
  onnxc_cuda_flush(gpu); /* forgets what a failure left */
  if (call->on_host)
    fetch_results(gpu, call);
  return onnxc_cuda_leave(gpu);
}

onnxc_status onnxc_cuda_run(const onnxc_cuda_module *module,
                            onnxc_cuda_program program,
                            const onnxc_context *context, const int64_t *dims,
                            void *const *tensors, const size_t *bytes,
                            int32_t on_host, const void *weights) {
  const uint64_t seeds[] = {context->seed, 0, context->seed};
  return onnxc_cuda_run_seeded(module, program, context, dims, tensors, bytes,
                               on_host, weights, seeds);
}

onnxc_status onnxc_cuda_run_seeded(const onnxc_cuda_module *module,
                                   onnxc_cuda_program program,
                                   const onnxc_context *context,
                                   const int64_t *dims, void *const *tensors,
                                   const size_t *bytes, int32_t on_host,
                                   const void *weights, const uint64_t *seeds) {
  size_t inputs = (size_t)module->input_count;
  cuda_call call = {program,
                    context,
                    dims,
                    tensors,
                    bytes,
                    inputs,
                    inputs + (size_t)module->output_count,
                    on_host,
                    seeds};
  if (context->gpu && ((const cuda_handle *)context->gpu)->module != module)
    return onnxc_cuda_fail(ONNXC_BAD_ARGUMENT,
                           "the context has another model's GPU handle", "");
  if (context->gpu || !on_host)
    return run_with_handle(&call);

  onnxc_context own = *context;
  call.context = &own;
  onnxc_status status = onnxc_cuda_open(module, &own, NULL, weights);
  if (status == ONNXC_OK)
    status = run_with_handle(&call);
  onnxc_cuda_close(&own);
  return status;
}
