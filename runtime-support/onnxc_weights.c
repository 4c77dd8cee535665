/* Maps an external weights file into a context, and checks it. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "onnxc_checksum.h"
#include "onnxc_shim.h"

#include <errno.h>
#include <fcntl.h>

/* map_whole returns NULL on failure, with the cause in errno. */

#ifdef _WIN32

#include <io.h>
#include <windows.h>

static void *map_whole(int file, size_t *bytes) {
  HANDLE mapping = CreateFileMappingW((HANDLE)_get_osfhandle(file), NULL,
                                      PAGE_READONLY, 0, 0, NULL);
  if (!mapping) {
    errno = EINVAL; /* The file is empty, or a device. */
    return NULL;
  }
  *bytes = (size_t)_filelengthi64(file);
  void *view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
  CloseHandle(mapping); /* The view keeps it. */
  if (!view)
    errno = ENOMEM;
  return view;
}

static int open_file(const char *path) {
  return _open(path, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

static void close_file(int file) { _close(file); }

static void unmap(const void *memory, size_t bytes) {
  (void)bytes;
  UnmapViewOfFile(memory);
}

#else

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map_whole(int file, size_t *bytes) {
  struct stat info;
  if (fstat(file, &info) != 0)
    return NULL;
  if ((uintmax_t)info.st_size > SIZE_MAX) {
    errno = EFBIG;
    return NULL;
  }
  *bytes = (size_t)info.st_size;
  void *memory = mmap(NULL, *bytes, PROT_READ, MAP_PRIVATE, file, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static int open_file(const char *path) {
  return open(path, O_RDONLY | O_CLOEXEC);
}

static void close_file(int file) { close(file); }

static void unmap(const void *memory, size_t bytes) {
  munmap((void *)memory, bytes);
}

#endif

onnxc_status onnxc_map_weights(onnxc_context *context, const char *path) {
  if (!context || !path)
    return ONNXC_BAD_ARGUMENT;
  int file = open_file(path);
  if (file < 0)
    return ONNXC_WRONG_WEIGHTS;

  size_t bytes = 0;
  void *weights = map_whole(file, &bytes);
  int cause = errno;
  close_file(file);
  errno = cause;
  if (!weights)
    return ONNXC_WRONG_WEIGHTS;
  if (onnxc_is_damaged(weights, bytes)) {
    unmap(weights, bytes);
    errno = EBADMSG;
    return ONNXC_WRONG_WEIGHTS;
  }
  context->weights = weights;
  context->weights_bytes = bytes;
  return ONNXC_OK;
}

onnxc_status onnxc_check_weights(const onnxc_context *context) {
  if (!context)
    return ONNXC_BAD_ARGUMENT;
  if (!context->weights ||
      onnxc_is_damaged(context->weights, context->weights_bytes))
    return ONNXC_WRONG_WEIGHTS;
  return ONNXC_OK;
}

void onnxc_unmap_weights(onnxc_context *context) {
  if (!context || !context->weights)
    return;
  unmap(context->weights, context->weights_bytes);
  context->weights = NULL;
  context->weights_bytes = 0;
}
