/* Maps an external weights file into a context, and checks it. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "onnxc_checksum.h"
#include "onnxc_shim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map_whole(int file, size_t *bytes) {
  struct stat info;
  if (fstat(file, &info) != 0)
    return MAP_FAILED;
  if ((uintmax_t)info.st_size > SIZE_MAX) {
    errno = EFBIG;
    return MAP_FAILED;
  }
  *bytes = (size_t)info.st_size;
  return mmap(NULL, *bytes, PROT_READ, MAP_PRIVATE, file, 0);
}

onnxc_status onnxc_map_weights(onnxc_context *context, const char *path) {
  if (!context || !path)
    return ONNXC_BAD_ARGUMENT;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return ONNXC_WRONG_WEIGHTS;

  size_t bytes = 0;
  void *weights = map_whole(file, &bytes);
  int cause = errno;
  close(file);
  errno = cause;
  if (weights == MAP_FAILED)
    return ONNXC_WRONG_WEIGHTS;
  if (onnxc_is_damaged(weights, bytes)) {
    munmap(weights, bytes);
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
  munmap((void *)context->weights, context->weights_bytes);
  context->weights = NULL;
  context->weights_bytes = 0;
}
