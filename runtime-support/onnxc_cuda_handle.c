/* Opens and closes handles, and does what a caller asks of one between runs. */
#include "onnxc_atomic.h"
#include "onnxc_checksum.h"
#include "onnxc_cuda_state.h"

#include <stdio.h>
#include <stdlib.h>

cuda_handle *onnxc_cuda_enter(const onnxc_context *context,
                              onnxc_status *status) {
  cuda_handle *gpu = context ? (cuda_handle *)context->gpu : NULL;
  if (!gpu) {
    *status = onnxc_cuda_fail(ONNXC_BAD_ARGUMENT,
                              "the context has no GPU handle: open one", "");
    return NULL;
  }
  gpu->stream = context->stream;
  gpu->status = onnxc_cuda_fail(ONNXC_OK, "", "");
  gpu->is_captured = 0;
  *status = ONNXC_DRIVE(gpu, cuCtxPushCurrent_v2, gpu->shared->context);
  return *status == ONNXC_OK ? gpu : NULL;
}

onnxc_status onnxc_cuda_leave(cuda_handle *gpu) {
  void *left = NULL;
  gpu->driver->cuCtxPopCurrent_v2(&left);
  return gpu->status;
}

void onnxc_cuda_finish(cuda_handle *gpu) {
  char *word = (char *)gpu->words + ONNXC_CUDA_STATUS_AT;
  onnxc_status left = ONNXC_OK;
  if (gpu->module->flags & ONNXC_CUDA_SETS_STATUS)
    ONNXC_DRIVE(gpu, cuMemcpyDtoHAsync_v2, &left, word, sizeof left,
                gpu->stream);
  /* Whatever has failed, no copy to host memory may be left under way. */
  if (ONNXC_DRIVE(gpu, cuStreamSynchronize, gpu->stream) != ONNXC_OK)
    gpu->driver->cuStreamSynchronize(gpu->stream);
  if (left == ONNXC_OK)
    return;
  ONNXC_DRIVE(gpu, cuMemsetD32Async, word, ONNXC_OK, 1, gpu->stream);
  if (ONNXC_DRIVE(gpu, cuStreamSynchronize, gpu->stream) == ONNXC_OK)
    gpu->status = left;
}

static onnxc_status check_capability(const onnxc_cuda_module *module,
                                     int32_t found) {
  int is_exact = module->flags & ONNXC_CUDA_ONE_DEVICE;
  if (is_exact ? found == module->capability : found >= module->capability)
    return ONNXC_OK;
  char cause[80];
  snprintf(cause, sizeof cause,
           "the model is for sm_%d%s, but the GPU is sm_%d",
           (int)module->capability, is_exact ? "a" : "", (int)found);
  return onnxc_cuda_fail(ONNXC_NO_DEVICE, cause, "");
}

/* Joins the caller's CUDA context, or else the runtime's default one. */
static onnxc_status choose_context(const onnxc_cuda_module *module,
                                   cuda_shared *shared) {
  int32_t capability = 0;
  onnxc_status status = onnxc_cuda_connect(shared, &capability);
  if (status == ONNXC_OK)
    status = check_capability(module, capability);
  if (!shared->context)
    shared->holds_primary =
        ONNXC_TRY(status, &shared->driver, cuDevicePrimaryCtxRetain,
                  &shared->context, shared->device) == ONNXC_OK;
  return status;
}

static void compile_ptx(cuda_handle *gpu) {
  int options[] = {CUDA_ERROR_LOG_BUFFER, CUDA_ERROR_LOG_BUFFER_SIZE_BYTES};
  char log[800] = "";
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): a size goes by value. */
  void *values[] = {log, (void *)(sizeof log - 1)};
  if (ONNXC_DRIVE(gpu, cuModuleLoadDataEx, &gpu->shared->code, gpu->module->ptx,
                  2, options, values) != ONNXC_OK)
    onnxc_cuda_fail(gpu->status, onnxc_cuda_error(), log);
}

/* A later GPU may have less shared memory than the kernels were built for. */
static void allow_shared_memory(cuda_handle *gpu, void *function, int bytes) {
  enum { ALLOWED_BY_DEFAULT = 48 << 10 };
  if (bytes <= ALLOWED_BY_DEFAULT || gpu->status != ONNXC_OK ||
      ONNXC_DRIVE(gpu, cuFuncSetAttribute, function,
                  CUDA_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes) == ONNXC_OK)
    return;
  char cause[128];
  snprintf(cause, sizeof cause,
           "this GPU refuses a kernel %d KiB of shared memory, so compile for "
           "its own kind",
           bytes >> 10);
  gpu->status = onnxc_cuda_fail(ONNXC_NO_DEVICE, cause, onnxc_cuda_error());
}

static onnxc_status refuse_nvcc_build(const onnxc_cuda_module *module) {
  char remedy[64];
  snprintf(remedy, sizeof remedy, "compile the .cu file with -arch=sm_%d%s",
           (int)module->capability,
           module->flags & ONNXC_CUDA_ONE_DEVICE ? "a" : "");
  return onnxc_cuda_fail(ONNXC_NO_DEVICE,
                         "nvcc left no code that this GPU runs", remedy);
}

static void find_functions(cuda_handle *gpu) {
  const onnxc_cuda_module *module = gpu->module;
  if (module->ptx)
    compile_ptx(gpu);
  for (int32_t i = 0; i < module->kernel_count && gpu->status == ONNXC_OK;
       ++i) {
    const onnxc_cuda_kernel *kernel = &module->kernels[i];
    void **function = &gpu->shared->functions[i];
    if (module->ptx)
      ONNXC_DRIVE(gpu, cuModuleGetFunction, function, gpu->shared->code,
                  kernel->name);
    else if (module->find(function, kernel->address) != 0)
      gpu->status = refuse_nvcc_build(module);
    allow_shared_memory(gpu, *function, kernel->shared_bytes);
  }
}

/* Only the first of the handles that share them is given `weights`. */
static void fill_device_memory(cuda_handle *gpu, const void *weights) {
  enum { WORDS = 12 };
  if (weights) {
    size_t bytes = (size_t)gpu->module->weights_bytes;
    find_functions(gpu);
    ONNXC_DRIVE(gpu, cuMemAlloc_v2, &gpu->shared->weights, bytes);
    ONNXC_DRIVE(gpu, cuMemcpyHtoDAsync_v2, gpu->shared->weights, weights, bytes,
                gpu->stream);
  }
  ONNXC_DRIVE(gpu, cuMemAlloc_v2, &gpu->words, WORDS * sizeof(int32_t));
  ONNXC_DRIVE(gpu, cuMemsetD32Async, gpu->words, 0, WORDS, gpu->stream);
  ONNXC_DRIVE(gpu, cuStreamSynchronize, gpu->stream);
}

/* Each of these is one allocation, with its arrays after the struct. */

static cuda_shared *new_shared(const onnxc_cuda_module *module) {
  cuda_shared *shared = (cuda_shared *)calloc(
      1, sizeof *shared + (size_t)module->kernel_count * sizeof(void *));
  if (shared)
    shared->functions = (void **)(shared + 1);
  return shared;
}

static cuda_handle *new_handle(const onnxc_cuda_module *module) {
  size_t dims = (size_t)module->dim_count, parameters = 0;
  size_t blocks = (size_t)module->block_count + CUDA_OWN_BLOCKS;
  size_t places =
      (size_t)module->input_count + (size_t)module->output_count + 1;
  for (int32_t i = 0; i < module->kernel_count; ++i)
    if (parameters < (size_t)module->kernels[i].parameters)
      parameters = (size_t)module->kernels[i].parameters;
  cuda_handle *gpu = (cuda_handle *)calloc(
      1, sizeof *gpu + dims * sizeof(int64_t) + blocks * sizeof(cuda_block) +
             (2 * places + parameters) * sizeof(void *));
  if (!gpu)
    return NULL;
  gpu->module = module;
  gpu->latest_dims = (int64_t *)(gpu + 1);
  gpu->blocks = (cuda_block *)(gpu->latest_dims + dims);
  gpu->places = (void **)(gpu->blocks + blocks);
  gpu->latest_places = gpu->places + places;
  gpu->parameters = gpu->latest_places + places;
  return gpu;
}

static void free_own(cuda_handle *gpu) {
  const cuda_driver *driver = gpu->driver;
  driver->cuCtxSynchronize(); /* The stream may be gone. */
  for (int32_t i = 0; i < gpu->module->block_count + CUDA_OWN_BLOCKS; ++i)
    if (gpu->blocks[i].memory)
      driver->cuMemFree_v2(gpu->blocks[i].memory);
  if (gpu->words)
    driver->cuMemFree_v2(gpu->words);
}

static void free_common(cuda_shared *shared) {
  if (shared->weights)
    shared->driver.cuMemFree_v2(shared->weights);
  if (shared->code)
    shared->driver.cuModuleUnload(shared->code);
}

/* Reports nothing, so the cause of an earlier failure stays. */
void onnxc_cuda_close(onnxc_context *context) {
  cuda_handle *gpu = context ? (cuda_handle *)context->gpu : NULL;
  if (!gpu)
    return;
  context->gpu = NULL;
  cuda_shared *shared = gpu->shared;
  int is_current = shared->context &&
                   shared->driver.cuCtxPushCurrent_v2(shared->context) == 0;
  onnxc_cuda_drop_graphs(gpu);
  if (is_current)
    free_own(gpu);
  /* The others may free `shared` as soon as this handle has left it. */
  cuda_driver driver = shared->driver;
  int is_last = __atomic_sub_fetch(&shared->users, 1, __ATOMIC_ACQ_REL) == 0;
  if (is_current && is_last)
    free_common(shared);
  void *left = NULL;
  if (is_current)
    driver.cuCtxPopCurrent_v2(&left);
  if (is_last && shared->holds_primary)
    driver.cuDevicePrimaryCtxRelease_v2(shared->device);
  if (is_last)
    free(shared);
  free(gpu);
}

/* Whether `weights` lie in the context's file, and that is damaged. */
static int are_damaged(const void *weights, const onnxc_context *context) {
  uintptr_t offset = (uintptr_t)weights - (uintptr_t)context->weights;
  return context->weights && offset < context->weights_bytes &&
         onnxc_is_damaged(context->weights, context->weights_bytes);
}

onnxc_status onnxc_cuda_open(const onnxc_cuda_module *module,
                             onnxc_context *context, const onnxc_context *share,
                             const void *weights) {
  const cuda_handle *other = share ? (const cuda_handle *)share->gpu : NULL;
  if (share && (!other || other->module != module))
    return onnxc_cuda_fail(ONNXC_BAD_ARGUMENT,
                           "only a handle of this model can be shared", "");
  if (!share && are_damaged(weights, context))
    return onnxc_cuda_fail(ONNXC_WRONG_WEIGHTS,
                           "the file does not match its checksum", "");
  cuda_handle *gpu = new_handle(module);
  if (gpu)
    gpu->shared = other ? other->shared : new_shared(module);
  if (!gpu || !gpu->shared) {
    free(gpu);
    return ONNXC_NO_MEMORY;
  }
  __atomic_add_fetch(&gpu->shared->users, 1, __ATOMIC_RELAXED);
  gpu->driver = &gpu->shared->driver;
  context->gpu = gpu;

  onnxc_status status = other ? ONNXC_OK : choose_context(module, gpu->shared);
  if (status == ONNXC_OK && onnxc_cuda_enter(context, &status)) {
    fill_device_memory(gpu, other ? NULL : weights);
    status = onnxc_cuda_leave(gpu);
  }
  gpu->has_programmatic_edges =
      gpu->driver->cuGraphAddDependencies_v2 && gpu->driver->cuLaunchKernelEx;
  if (status != ONNXC_OK)
    onnxc_cuda_close(context);
  return status;
}

onnxc_status onnxc_cuda_wait(const onnxc_context *context) {
  onnxc_status status = ONNXC_OK;
  cuda_handle *gpu = onnxc_cuda_enter(context, &status);
  if (!gpu)
    return status;
  onnxc_cuda_finish(gpu);
  return onnxc_cuda_leave(gpu);
}

void *onnxc_cuda_allocate(const onnxc_context *context, size_t bytes) {
  onnxc_status status = ONNXC_OK;
  cuda_handle *gpu = onnxc_cuda_enter(context, &status);
  if (!gpu)
    return NULL;
  void *memory = NULL;
  ONNXC_DRIVE(gpu, cuMemAlloc_v2, &memory, bytes ? bytes : 1);
  return onnxc_cuda_leave(gpu) == ONNXC_OK ? memory : NULL;
}

/* It changes no handle, so any thread may call it. */
void onnxc_cuda_release(const onnxc_context *context, void *memory) {
  const cuda_handle *gpu = context ? (const cuda_handle *)context->gpu : NULL;
  if (!gpu || !memory ||
      gpu->driver->cuCtxPushCurrent_v2(gpu->shared->context) != 0)
    return;
  gpu->driver->cuCtxSynchronize();
  gpu->driver->cuMemFree_v2(memory);
  void *left = NULL;
  gpu->driver->cuCtxPopCurrent_v2(&left);
}

static onnxc_status transfer(const onnxc_context *context, void *target,
                             const void *source, size_t bytes, int is_upward) {
  onnxc_status status = ONNXC_OK;
  cuda_handle *gpu = bytes ? onnxc_cuda_enter(context, &status) : NULL;
  if (!gpu)
    return status;
  if (is_upward)
    ONNXC_DRIVE(gpu, cuMemcpyHtoDAsync_v2, target, source, bytes, gpu->stream);
  else
    ONNXC_DRIVE(gpu, cuMemcpyDtoHAsync_v2, target, source, bytes, gpu->stream);
  ONNXC_DRIVE(gpu, cuStreamSynchronize, gpu->stream);
  return onnxc_cuda_leave(gpu);
}

onnxc_status onnxc_cuda_upload(const onnxc_context *context, void *device,
                               const void *host, size_t bytes) {
  return transfer(context, device, host, bytes, 1);
}

onnxc_status onnxc_cuda_download(const onnxc_context *context, void *host,
                                 const void *device, size_t bytes) {
  return transfer(context, host, device, bytes, 0);
}
