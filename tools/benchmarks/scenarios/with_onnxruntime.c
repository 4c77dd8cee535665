/* The engine that is ONNX Runtime's C API, on one thread, with both tensors
 * made once. */
#include "engine.h"

#include <onnxruntime_c_api.h>

static const OrtApi *api;
static OrtSession *session;
static char *input_name, *output_name;
static OrtValue *input_value, *output_value;

static int open_session(const char *model) {
  OrtEnv *environment;
  OrtSessionOptions *options;
  return api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment) ||
         api->CreateSessionOptions(&options) ||
         api->SetIntraOpNumThreads(options, 1) ||
         api->CreateSession(environment, model, options, &session);
}

static int make_tensors(void) {
  static const int64_t in[] = {INPUT_SHAPE}, out[] = {OUTPUT_SHAPE};
  OrtAllocator *allocator;
  const OrtMemoryInfo *memory;
  return api->GetAllocatorWithDefaultOptions(&allocator) ||
         api->AllocatorGetInfo(allocator, &memory) ||
         api->SessionGetInputName(session, 0, allocator, &input_name) ||
         api->SessionGetOutputName(session, 0, allocator, &output_name) ||
         api->CreateTensorWithDataAsOrtValue(
             memory, input, sizeof input, in, sizeof in / sizeof *in,
             ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input_value) ||
         api->CreateTensorWithDataAsOrtValue(
             memory, output, sizeof output, out, sizeof out / sizeof *out,
             ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &output_value);
}

int engine_load(const char *model) {
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  return !api || open_session(model) || make_tensors();
}

int engine_run(void) {
  return api->Run(session, NULL, (const char *const *)&input_name,
                  (const OrtValue *const *)&input_value, 1,
                  (const char *const *)&output_name, 1, &output_value) != NULL;
}
