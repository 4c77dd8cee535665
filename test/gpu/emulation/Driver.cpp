//===- Driver.cpp - The device, its context, and the controls -------------===//

#include "Driver.h"

#include "Controls.h"
#include "Global.h"

#include <utility>

namespace emulation {
namespace {

constexpr Handle kContext = 0xC0;

bool initialized;
long holds;
thread_local std::vector<Handle> contexts;

struct {
  std::string function;
  long skipped;
  int error;
} order;

bool givesBack(std::string_view function) {
  for (const char *word :
       {"Free", "Destroy", "Unload", "Release", "Pop", "Error"})
    if (function.find(word) != function.npos)
      return true;
  return false;
}

Result name(Result error, const char **text) {
  static const std::map<int, const char *> names = {
      {Success, "CUDA_SUCCESS"},
      {InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
      {NoDevice, "CUDA_ERROR_NO_DEVICE"},
      {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
      {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
      {InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
      {NotFound, "CUDA_ERROR_NOT_FOUND"},
      {NotReady, "CUDA_ERROR_NOT_READY"},
      {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {NotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
      {CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"}};
  auto found = names.find(error);
  *text = found == names.end() ? nullptr : found->second;
  return *text ? Success : InvalidValue;
}

} // namespace

/// Never destroyed: models may be closed while the process exits.
Device &device() {
  static auto *only = new Device;
  return *only;
}

Result admit(std::string_view function, Needs needs) {
  ++device().counts["calls"];
  ++device().counts[std::string(function)];
  bool isOrdered = order.function.empty() ? !givesBack(function)
                                          : function == order.function;
  if (order.error && isOrdered && order.skipped-- == 0)
    return Result(std::exchange(order.error, 0));
  if (needs >= Needs::Initialization && !initialized)
    return NotInitialized;
  if (needs >= Needs::Context && (contexts.empty() || !holds))
    return InvalidContext;
  if (needs >= Needs::HealthyContext && !device().fault.empty())
    return IllegalAddress;
  return Success;
}

extern "C" {

Result cuInit(unsigned flags) {
  ENTER(Nothing);
  initialized |= device().capability && !flags;
  return flags ? InvalidValue : device().capability ? Success : NoDevice;
}

Result cuGetErrorName(Result error, const char **text) {
  return name(error, text);
}

Result cuGetErrorString(Result error, const char **text) {
  return name(error, text);
}

Result cuDeviceGet(int *found, int ordinal) {
  ENTER(Initialization);
  *found = 0;
  return ordinal == 0 && device().capability ? Success : InvalidDevice;
}

Result cuDeviceGetAttribute(int *value, int attribute, int ordinal) {
  ENTER(Initialization);
  constexpr int kMajor = 75, kMinor = 76;
  if (attribute != kMajor && attribute != kMinor)
    return InvalidValue;
  *value =
      attribute == kMajor ? device().capability / 10 : device().capability % 10;
  return ordinal ? InvalidDevice : Success;
}

Result cuDevicePrimaryCtxRetain(Handle *context, int ordinal) {
  ENTER(Initialization);
  if (ordinal)
    return InvalidDevice;
  ++holds;
  *context = kContext;
  return Success;
}

Result cuDevicePrimaryCtxRelease_v2(int ordinal) {
  ENTER(Initialization);
  if (ordinal || !holds)
    return InvalidContext;
  --holds;
  return Success;
}

Result cuCtxGetCurrent(Handle *context) {
  ENTER(Initialization);
  *context = contexts.empty() ? 0 : contexts.back();
  return Success;
}

Result cuCtxGetDevice(int *ordinal) {
  ENTER(Context);
  *ordinal = 0;
  return Success;
}

Result cuCtxPushCurrent_v2(Handle context) {
  ENTER(Initialization);
  if (context != kContext || !holds)
    return InvalidContext;
  contexts.push_back(context);
  return Success;
}

Result cuCtxPopCurrent_v2(Handle *context) {
  ENTER(Initialization);
  if (contexts.empty())
    return InvalidContext;
  if (context)
    *context = contexts.back();
  contexts.pop_back();
  return Success;
}

long emulation_count(const char *name) {
  std::lock_guard lock(device().mutex);
  long count = device().counts[name];
  if (name == std::string_view("objects"))
    count += holds + global::allocationCount();
  return count;
}

int emulation_fail(const char *function, long skipped, int error) {
  std::lock_guard lock(device().mutex);
  bool wasDue = order.error;
  order = {function ? function : "", skipped, error};
  return wasDue;
}

const char *emulation_take_fault() {
  std::lock_guard lock(device().mutex);
  static std::string taken;
  taken = std::exchange(device().fault, "");
  return taken.c_str();
}

void emulation_set_backwards(int backwards) { device().backwards = backwards; }

void emulation_set_foreign_memory(const void *memory) {
  device().foreignMemory = memory;
}

void emulation_set_capability(int capability) {
  device().capability = capability;
}
}

} // namespace emulation
