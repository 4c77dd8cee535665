//===- Streams.cpp - Memory, and the work that waits in streams -----------===//

#include "Driver.h"
#include "Global.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <utility>

namespace emulation {
namespace {

struct Stream {
  std::vector<std::function<void()>> work;
  std::optional<std::vector<Launch>> captured;
  bool isCaptureRuined = false;
};

using Time = std::chrono::steady_clock::time_point;

auto &streams = *new std::map<Handle, Stream>{{0, {}}};
auto &events = *new Objects<std::optional<Time>>;

Stream *find(Handle stream) {
  constexpr Handle kLastDefaultStream = 2;
  auto found = streams.find(stream <= kLastDefaultStream ? 0 : stream);
  return found == streams.end() ? nullptr : &found->second;
}

Result synchronize(Stream &stream) {
  if (!stream.work.empty()) {
    global::Access access;
    for (const auto &work : std::exchange(stream.work, {}))
      if (device().fault.empty())
        work();
  }
  return device().fault.empty() ? Success : IllegalAddress;
}

/// CUlaunchAttribute and CUlaunchConfig.
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};
struct LaunchConfiguration {
  Geometry geometry;
  Handle stream;
  const LaunchAttribute *attributes;
  unsigned count;
};

} // namespace

bool isCapturing(Handle stream) {
  return find(stream) && find(stream)->captured;
}

Result enqueue(Handle stream, std::function<void()> work) {
  if (!find(stream))
    return InvalidHandle;
  if (isCapturing(stream))
    return CaptureUnsupported;
  find(stream)->work.push_back(std::move(work));
  return Success;
}

Result enqueue(Handle stream, const Launch &launch) {
  if (isCapturing(stream)) {
    find(stream)->captured->push_back(launch);
    return Success;
  }
  return enqueue(stream, [launch] {
    ++device().counts["kernels run"];
    device().fault = run(launch, device().backwards);
    if (!device().fault.empty())
      fprintf(stderr, "emulation: %s\n", device().fault.c_str());
  });
}

Result synchronizeAll() {
  Result result = Success;
  for (auto &[handle, stream] : streams)
    result = synchronize(stream);
  return result;
}

/// A call that may wait for the whole device fails, and ruins every capture.
static Result refuseWhileCapturing() {
  Result result = Success;
  for (auto &[handle, stream] : streams)
    if (stream.captured) {
      stream.isCaptureRuined = true;
      result = CaptureUnsupported;
    }
  return result;
}

extern "C" {

Result cuCtxSynchronize() {
  ENTER(HealthyContext);
  TRY(refuseWhileCapturing());
  return synchronizeAll();
}

Result cuStreamCreate(Handle *stream, unsigned flags) {
  ENTER(HealthyContext);
  streams[ *stream = ++device().lastHandle] = {};
  return Success;
}

Result cuStreamDestroy_v2(Handle stream) {
  ENTER(Context);
  if (!stream || !streams.contains(stream))
    return InvalidHandle;
  synchronize(streams[stream]);
  streams.erase(stream);
  return Success;
}

Result cuStreamSynchronize(Handle stream) {
  ENTER(HealthyContext);
  if (!find(stream))
    return InvalidHandle;
  return isCapturing(stream) ? CaptureUnsupported : synchronize(*find(stream));
}

Result cuStreamIsCapturing(Handle stream, int *status) {
  ENTER(HealthyContext);
  *status = isCapturing(stream);
  return find(stream) ? Success : InvalidHandle;
}

Result cuStreamBeginCapture_v2(Handle stream, int mode) {
  ENTER(HealthyContext);
  if (!stream || !streams.contains(stream) || isCapturing(stream))
    return CaptureUnsupported;
  streams[stream].captured.emplace();
  return Success;
}

Result cuStreamEndCapture(Handle stream, Handle *graph) {
  ENTER(HealthyContext);
  if (!isCapturing(stream))
    return InvalidValue;
  auto launches = std::exchange(find(stream)->captured, std::nullopt);
  if (std::exchange(find(stream)->isCaptureRuined, false))
    return CaptureInvalidated;
  *graph = addChain(*launches);
  return Success;
}

Result cuMemAlloc_v2(char **memory, size_t bytes) {
  ENTER(HealthyContext);
  TRY(refuseWhileCapturing());
  if (!bytes)
    return InvalidValue;
  *memory = global::allocate(bytes);
  return *memory ? Success : OutOfMemory;
}

Result cuMemFree_v2(char *memory) {
  ENTER(Context);
  TRY(refuseWhileCapturing());
  synchronizeAll();
  return !memory || global::release(memory) ? Success : InvalidValue;
}

Result cuPointerGetAttribute(int *value, int attribute, const void *memory) {
  ENTER(Initialization);
  constexpr int kDeviceOrdinal = 9;
  bool isForeign = memory == device().foreignMemory;
  if (attribute != kDeviceOrdinal ||
      (!isForeign && !global::contains(memory, 1)))
    return InvalidValue;
  *value = isForeign;
  return Success;
}

/// Pageable memory is staged before the call returns.
Result cuMemcpyHtoDAsync_v2(char *target, const char *source, size_t bytes,
                            Handle stream) {
  ENTER(HealthyContext);
  if (!bytes)
    return Success;
  if (!global::contains(target, bytes))
    return InvalidValue;
  device().counts["bytes uploaded"] += bytes;
  return enqueue(stream, [target, staged = std::string(source, bytes)] {
    std::ranges::copy(staged, target);
  });
}

Result cuMemcpyDtoHAsync_v2(char *target, const char *source, size_t bytes,
                            Handle stream) {
  ENTER(HealthyContext);
  if (!bytes)
    return Success;
  if (!global::contains(source, bytes))
    return InvalidValue;
  return enqueue(stream, [=] { memcpy(target, source, bytes); });
}

Result cuMemsetD32Async(uint32_t *target, uint32_t value, size_t count,
                        Handle stream) {
  ENTER(HealthyContext);
  if (uintptr_t(target) % sizeof value ||
      !global::contains(target, count * sizeof value))
    return InvalidValue;
  return enqueue(stream, [=] { std::fill_n(target, count, value); });
}

Result cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Handle stream,
                      void **arguments, void **extra) {
  ENTER(HealthyContext);
  Launch launch;
  TRY(prepare(launch, function,
              {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes},
              arguments, extra));
  return enqueue(stream, launch);
}

Result cuLaunchKernelEx(const LaunchConfiguration *configuration,
                        Handle function, void **arguments, void **extra) {
  ENTER(HealthyContext);
  constexpr int kProgrammaticStreamSerialization = 6;
  Launch launch;
  TRY(prepare(launch, function, configuration->geometry, arguments, extra));
  for (const LaunchAttribute &attribute :
       std::span(configuration->attributes, configuration->count)) {
    if (attribute.id != kProgrammaticStreamSerialization)
      return NotSupported;
    launch.isDependentLaunch = attribute.value[0];
  }
  return enqueue(configuration->stream, launch);
}

Result cuEventCreate(Handle *event, unsigned flags) {
  ENTER(HealthyContext);
  *event = events.add(std::nullopt);
  return Success;
}

Result cuEventRecord(Handle event, Handle stream) {
  ENTER(HealthyContext);
  if (!events.find(event))
    return InvalidHandle;
  events.find(event)->reset();
  return enqueue(stream, [event] {
    if (std::optional<Time> *time = events.find(event))
      *time = Time::clock::now();
  });
}

Result cuEventElapsedTime(float *milliseconds, Handle start, Handle end) {
  ENTER(HealthyContext);
  std::optional<Time> *from = events.find(start), *to = events.find(end);
  if (!from || !to)
    return InvalidHandle;
  if (!*from || !*to)
    return NotReady;
  *milliseconds =
      std::chrono::duration<float, std::milli>(**to - **from).count();
  return Success;
}

Result cuEventDestroy_v2(Handle event) {
  ENTER(Context);
  return events.destroy(event);
}
}

} // namespace emulation
