//===- Driver.h - What the parts of the stand-in libcuda share --*- C++ -*-===//
//
// It has one device. Work waits in its stream until something synchronizes, so
// host code that forgets to wait reads nothing.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_DRIVER_H
#define ONNXC_TEST_GPU_EMULATION_DRIVER_H

#include "Threads.h"

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>

namespace emulation {

/// CUresult.
enum Result {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
};

/// A module, function, stream, event, graph or node. None is ever reused.
using Handle = uintptr_t;

struct Device {
  std::recursive_mutex mutex;
  int capability = 90;
  bool backwards = false;
  const void *foreignMemory = nullptr;
  std::string fault;
  std::map<std::string, long, std::less<>> counts;
  Handle lastHandle = 0x1000;
};
Device &device();

/// The living objects of one kind.
template <typename T>
class Objects {
public:
  Handle add(T object) {
    ++device().counts["objects"];
    items.emplace(++device().lastHandle, std::move(object));
    return device().lastHandle;
  }
  T *find(Handle handle) {
    auto found = items.find(handle);
    return found == items.end() ? nullptr : &found->second;
  }
  Result destroy(Handle handle) {
    if (!items.erase(handle))
      return InvalidHandle;
    --device().counts["objects"];
    return Success;
  }

private:
  std::map<Handle, T> items;
};

/// What a driver function needs before it does anything.
enum class Needs { Nothing, Initialization, Context, HealthyContext };
/// Counts the call, and fails it if it must or if a test has ordered that.
Result admit(std::string_view function, Needs needs);

#define ENTER(NEEDS)                                                           \
  std::lock_guard lock(device().mutex);                                        \
  if (Result refusal = admit(__func__, Needs::NEEDS))                          \
  return refusal

#define TRY(CALL)                                                              \
  if (Result failure = (CALL))                                                 \
  return failure

/// How CUDA_KERNEL_NODE_PARAMS and CUlaunchConfig describe a launch's size.
struct Geometry {
  unsigned grid[3], block[3], sharedBytes;
};
/// Checks a launch, and copies its arguments.
Result prepare(Launch &launch, Handle function, const Geometry &geometry,
               void **arguments, void **extra);

Result enqueue(Handle stream, std::function<void()> work);
Result enqueue(Handle stream, const Launch &launch);
Result synchronizeAll();
bool isCapturing(Handle stream);

/// A graph of these launches, one after another.
Handle addChain(const std::vector<Launch> &launches);

} // namespace emulation

#endif // ONNXC_TEST_GPU_EMULATION_DRIVER_H
