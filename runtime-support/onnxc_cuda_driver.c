/* Loads NVIDIA's driver, and turns its errors into statuses. */
#include "onnxc_cuda_state.h"

#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#ifdef _MSC_VER
static __declspec(thread) char last_cause[1024];
#else
static __thread char last_cause[1024];
#endif

const char *onnxc_cuda_error(void) { return last_cause; }

onnxc_status onnxc_cuda_fail(onnxc_status status, const char *cause,
                             const char *detail) {
  char text[sizeof last_cause]; /* either text may be the last cause */
  if (snprintf(text, sizeof text, "%s%s%s", cause, *detail ? ": " : "",
               detail) >= 0)
    memcpy(last_cause, text, sizeof text);
  return status;
}

static onnxc_status status_for(int result) {
  switch (result) {
  case 2: /* CUDA_ERROR_OUT_OF_MEMORY */
    return ONNXC_NO_MEMORY;
  case 34:  /* CUDA_ERROR_STUB_LIBRARY */
  case 46:  /* CUDA_ERROR_DEVICE_UNAVAILABLE */
  case 100: /* CUDA_ERROR_NO_DEVICE */
  case 209: /* CUDA_ERROR_NO_BINARY_FOR_GPU */
  case 221: /* CUDA_ERROR_JIT_COMPILER_NOT_FOUND */
  case 222: /* CUDA_ERROR_UNSUPPORTED_PTX_VERSION */
  case 223: /* CUDA_ERROR_JIT_COMPILATION_DISABLED */
    return ONNXC_NO_DEVICE;
  default:
    return ONNXC_DEVICE_FAILED;
  }
}

onnxc_status onnxc_cuda_check(const cuda_driver *driver, int result,
                              const char *call) {
  if (result == 0)
    return ONNXC_OK;
  const char *name = NULL, *meaning = NULL;
  driver->cuGetErrorName(result, &name);
  driver->cuGetErrorString(result, &meaning);
  char cause[128];
  snprintf(cause, sizeof cause, "%s gave %s (%d)", call,
           name ? name : "an error", result);
  return onnxc_cuda_fail(status_for(result), cause, meaning ? meaning : "");
}

/* look_up copies the address, as ISO C cannot convert it to a function's. */

#ifdef _WIN32

static void *open_driver(void) {
  return LoadLibraryExW(L"nvcuda.dll", NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

static const char *why_not_opened(void) {
  return "nvcuda.dll is missing or damaged";
}

static int look_up(void *library, const char *symbol, void *function) {
  FARPROC address = GetProcAddress((HMODULE)library, symbol);
  memcpy(function, (const void *)&address, sizeof address);
  return address != NULL;
}

#else

static void *open_driver(void) {
  return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
}

static const char *why_not_opened(void) { return dlerror(); }

static int look_up(void *library, const char *symbol, void *function) {
  void *address = dlsym(library, symbol);
  memcpy(function, (const void *)&address, sizeof address);
  return address != NULL;
}

#endif

/* The driver has threads of its own, so it is never unloaded. */
static onnxc_status load_driver(cuda_driver *driver) {
  void *library = open_driver();
  if (!library)
    return onnxc_cuda_fail(ONNXC_NO_DEVICE, "cannot load the CUDA driver",
                           why_not_opened());
  const char *missing = NULL;
#define ONNXC_LOAD_OPTIONAL(symbol, parameters)                                \
  look_up(library, #symbol, (void *)&driver->symbol);
#define ONNXC_LOAD(symbol, parameters)                                         \
  missing =                                                                    \
      look_up(library, #symbol, (void *)&driver->symbol) ? missing : #symbol;
  ONNXC_DRIVER_CALLS(ONNXC_LOAD)
  ONNXC_OPTIONAL_DRIVER_CALLS(ONNXC_LOAD_OPTIONAL)
  if (missing)
    return onnxc_cuda_fail(ONNXC_NO_DEVICE,
                           "the driver is older than CUDA 11.4, and lacks",
                           missing);
  return ONNXC_OK;
}

onnxc_status onnxc_cuda_connect(cuda_shared *shared, int32_t *capability) {
  cuda_driver *driver = &shared->driver;
  onnxc_status status = load_driver(driver);
  ONNXC_TRY(status, driver, cuInit, 0);
  ONNXC_TRY(status, driver, cuCtxGetCurrent, &shared->context);
  if (shared->context)
    ONNXC_TRY(status, driver, cuCtxGetDevice, &shared->device);
  else
    ONNXC_TRY(status, driver, cuDeviceGet, &shared->device, 0);
  int major = 0, minor = 0;
  ONNXC_TRY(status, driver, cuDeviceGetAttribute, &major, CUDA_CAPABILITY_MAJOR,
            shared->device);
  ONNXC_TRY(status, driver, cuDeviceGetAttribute, &minor, CUDA_CAPABILITY_MINOR,
            shared->device);
  *capability = 10 * major + minor;
  return status == ONNXC_OK ? ONNXC_OK : ONNXC_NO_DEVICE;
}

int32_t onnxc_cuda_capability(void) {
  cuda_shared shared;
  memset(&shared, 0, sizeof shared);
  int32_t capability = 0;
  return onnxc_cuda_connect(&shared, &capability) == ONNXC_OK ? capability : 0;
}

int32_t onnxc_cuda_device(const void *memory) {
  cuda_shared shared;
  memset(&shared, 0, sizeof shared);
  int32_t capability = 0;
  if (onnxc_cuda_connect(&shared, &capability) != ONNXC_OK)
    return -1;
  if (memory && shared.driver.cuPointerGetAttribute(
                    &shared.device, CUDA_DEVICE_ORDINAL, memory) != 0)
    return -1;
  return shared.device;
}
