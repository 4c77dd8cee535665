/* Classifies ten digits on a GPU: device memory, one stream, and one wait. */
#include "digits.h"
#include "samples.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
  }
}

static void check(onnxc_status status) {
  if (status != ONNXC_OK) {
    fprintf(stderr, "%s: %s\n", onnxc_status_text(status), digits_error());
    exit(1);
  }
}

int main(void) {
  onnxc_context context = {0};
  check(digits_open(&context, NULL)); /* uploads the weights */

  cudaStream_t stream;
  float *images, *scores, results[10][DIGITS_PROBABILITIES_COUNT];
  check_cuda(cudaStreamCreate(&stream));
  check_cuda(cudaMalloc((void **)&images, sizeof samples));
  check_cuda(cudaMalloc((void **)&scores, sizeof results));
  context.stream = stream;

  check_cuda(cudaMemcpyAsync(images, samples, sizeof samples, cudaMemcpyDefault,
                             stream));
  for (int digit = 0; digit < 10; ++digit)
    check(digits_run(&context, images + digit * DIGITS_IMAGE_COUNT,
                     scores + digit * DIGITS_PROBABILITIES_COUNT));
  check_cuda(cudaMemcpyAsync(results, scores, sizeof results, cudaMemcpyDefault,
                             stream));
  check(digits_wait(&context));

  for (int digit = 0; digit < 10; ++digit)
    printf("P(%d) = %.2f\n", digit, results[digit][digit]);

  digits_close(&context);
  check_cuda(cudaFree(images));
  check_cuda(cudaFree(scores));
  check_cuda(cudaStreamDestroy(stream));
  return 0;
}
