/* Runs the model `net` once, by its descriptor, on any target with a C library.
 *
 * Standard input holds 64-bit numbers: the dims, and for each tensor its bytes,
 * followed by the data of an input. Each output is written as its shape and its
 * data. Buffers have their exact size, so that a sanitizer sees an overrun. */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif
#ifdef THREADS
#include "onnxc_shim.h"
#endif

static void read_bytes(void *memory, size_t bytes) {
  if (bytes && fread(memory, 1, bytes, stdin) != bytes)
    exit(100);
}

int main(void) {
  enum { MOST = 64 };
  const onnxc_model *model = net_model();
  int inputs = model->input_count, count = inputs + model->output_count;
  int64_t dims[MOST], bytes[MOST], shape[ONNXC_MAX_RANK];
  void *tensors[MOST];
  static onnxc_context context; /* all zeros, in C and in C++ */
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
#endif
#ifdef THREADS
  context.executor = onnxc_pool_executor(onnxc_pool_create(THREADS));
#endif
  read_bytes(dims, sizeof *dims * (size_t)model->dim_count);
  for (int i = 0; i < count; ++i) {
    int boxed = i >= inputs && model->outputs[i - inputs].flags;
    read_bytes(&bytes[i], sizeof *bytes);
    tensors[i] = malloc(boxed ? sizeof(onnxc_tensor) : (size_t)bytes[i]);
    if (i < inputs)
      read_bytes(tensors[i], (size_t)bytes[i]);
  }

  onnxc_status status = model->run(&context, dims, tensors);
  for (int i = inputs; status == ONNXC_OK && i < count; ++i) {
    const onnxc_tensor_info *info = &model->outputs[i - inputs];
    onnxc_tensor *box = info->flags ? (onnxc_tensor *)tensors[i] : NULL;
    status = model->output_shape(dims, (size_t)(i - inputs), shape);
    fwrite(box ? box->shape : shape, sizeof *shape, (size_t)info->rank, stdout);
    fwrite(box ? box->data : tensors[i], 1, (size_t)bytes[i], stdout);
    model->free_tensor(NULL, box);
  }
  for (int i = 0; i < count; ++i)
    free(tensors[i]);
  return status;
}
