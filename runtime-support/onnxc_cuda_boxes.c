/* Moves sequences and optionals to the device and back.
 *
 * On either side such a value is one onnxc_tensor, which points to its data or
 * to an array of others. So its addresses must be rewritten on the way. */
#include "onnxc_cuda_state.h"

#include <stdlib.h>
#include <string.h>

static size_t elements_of(const onnxc_tensor *box) {
  int is_sequence = box->type == ONNXC_TYPE_SEQUENCE && box->shape[0] > 0 &&
                    box->shape[0] <= INT32_MAX;
  return is_sequence ? (size_t)box->shape[0] : 0;
}

/* 0 for one that a kernel will refuse, whose data must not be read. */
static size_t bytes_in(const onnxc_tensor *tensor, onnxc_type type,
                       size_t element_bytes) {
  if (tensor->type != type || tensor->rank < 0 || tensor->rank > ONNXC_MAX_RANK)
    return 0;
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) {
    int64_t extent = tensor->shape[axis];
    if (extent < 0 || extent > INT32_MAX || (count *= extent) > INT32_MAX)
      return 0;
  }
  return (size_t)count * element_bytes;
}

/* The device gets the box, then its elements, then the data of each. */
void *onnxc_cuda_send(void *handle, int32_t block, const onnxc_tensor *box,
                      onnxc_type type, size_t element_bytes) {
  cuda_handle *gpu = (cuda_handle *)handle;
  size_t count = 1 + elements_of(box), total = count * sizeof *box;
  onnxc_tensor *heads = (onnxc_tensor *)malloc(total);
  if (!heads)
    return NULL;
  heads[0] = *box;
  if (count > 1)
    memcpy(heads + 1, box->data, total - sizeof *box);
  for (size_t i = 0; i < count; ++i)
    total += bytes_in(&heads[i], type, element_bytes);

  char *device = NULL;
  if (onnxc_cuda_can_wait(gpu, "it takes a sequence or an optional"))
    device = (char *)onnxc_cuda_block(gpu, block, total, 0);
  for (size_t i = 0, at = count * sizeof *box; device && i < count; ++i) {
    size_t bytes = bytes_in(&heads[i], type, element_bytes);
    if (bytes)
      ONNXC_DRIVE(gpu, cuMemcpyHtoDAsync_v2, device + at, heads[i].data, bytes,
                  gpu->stream);
    heads[i].data = device + (i == 0 && count > 1 ? sizeof *box : at);
    at += bytes;
  }
  /* The driver has taken its copy of pageable memory when this returns. */
  ONNXC_DRIVE(gpu, cuMemcpyHtoDAsync_v2, device, heads, count * sizeof *box,
              gpu->stream);
  free(heads);
  return device;
}

onnxc_status onnxc_cuda_receive(void *handle, onnxc_tensor *box,
                                const void *device, size_t bytes) {
  const char *source = (const char *)device + sizeof *box;
  char *target = (char *)box->data;
  onnxc_tensor head;
  onnxc_status status = onnxc_cuda_read(handle, &head, device, sizeof head);
  if (status == ONNXC_OK)
    status = onnxc_cuda_read(handle, target, source, bytes);
  if (status != ONNXC_OK)
    return status;
  *box = head;
  box->data = target;
  onnxc_tensor *elements = (onnxc_tensor *)box->data;
  for (size_t i = 0; i < elements_of(box); ++i)
    elements[i].data = target + ((const char *)elements[i].data - source);
  return ONNXC_OK;
}
