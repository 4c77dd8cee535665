//===- Modules.cpp - Finds kernels, and checks their launches -------------===//
//
// Each entry of a PTX text stands for the kernel of that name in the library
// that was loaded last, which harness/ptx.py has made of the same text. A test
// builds and loads that library beforehand. Where it cannot know the text, as
// in `onnxc tune`, ONNXC_EMULATION_ASSEMBLER names a command that builds one.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>

namespace emulation {
namespace {

constexpr unsigned kDefaultSharedBytes = 48 << 10;

struct Function {
  const Kernel *kernel;
  /// Zero for one that came by its symbol.
  Handle module;
  unsigned maxSharedBytes = kDefaultSharedBytes;
};

auto &kernels = *new std::vector<const Kernel *>;
auto &functions = *new std::map<Handle, Function>;
auto &modules = *new Objects<std::string>;

/// From the CUDA programming guide's table of compute capabilities.
unsigned mostSharedBytes(int capability) {
  static const std::map<int, unsigned> kilobytes = {
      {0, 48},  {70, 96},  {75, 64}, {80, 163},
      {86, 99}, {87, 163}, {89, 99}, {90, 227}};
  return std::prev(kilobytes.upper_bound(capability))->second << 10;
}

Handle functionFor(const Kernel *kernel, Handle module) {
  for (const auto &[handle, function] : functions)
    if (function.kernel == kernel && function.module == module)
      return handle;
  functions.emplace(++device().lastHandle, Function{kernel, module});
  return device().lastHandle;
}

/// Returns why this device could not take the PTX, or "".
std::string objection(std::string_view ptx) {
  constexpr std::string_view kTarget = ".target sm_";
  size_t at = ptx.find(kTarget);
  if (at == ptx.npos)
    return "Missing .target directive";
  char *suffix;
  long wanted = strtol(&ptx[at + kTarget.size()], &suffix, 10);
  if (*suffix == 'a' ? wanted != device().capability
                     : wanted > device().capability)
    return "SM version specified by .target does not suit the device";
  return "";
}

/// Runs `command PTX LIBRARY`, and loads the library.
bool assemble(const std::string &command, const char *ptx) {
  std::string folder = std::filesystem::temp_directory_path() / "ptx-XXXXXX";
  if (!mkdtemp(folder.data()))
    return false;
  std::string text = folder + "/kernels.ptx", library = folder + "/kernels.so";
  std::ofstream(text) << ptx;
  std::string line = command + " '" + text + "' '" + library + "'";
  // NOLINTNEXTLINE(bugprone-command-processor): the test gives the command.
  bool isBuilt = system(line.c_str()) == 0;
  bool isLoaded = isBuilt && dlopen(library.c_str(), RTLD_NOW);
  std::filesystem::remove_all(folder);
  return isLoaded;
}

/// The sizes of an entry's parameters, if the PTX has that entry.
std::optional<std::vector<int>> parameterBytes(std::string_view ptx,
                                               const std::string &name) {
  size_t at = ptx.find(".entry " + name + "(");
  if (at == ptx.npos)
    return std::nullopt;
  std::string_view list = ptx.substr(at, ptx.find(')', at) - at);
  constexpr std::string_view kParameter = ".param .";
  std::vector<int> sizes;
  for (at = list.find(kParameter); at != list.npos;
       at = list.find(kParameter, at + 1))
    sizes.push_back(atoi(&list[at + kParameter.size() + 1]) / 8);
  return sizes;
}

} // namespace

void addKernel(const Kernel *kernel) {
  std::lock_guard lock(device().mutex);
  kernels.push_back(kernel);
}

void removeKernel(const Kernel *kernel) {
  std::lock_guard lock(device().mutex);
  synchronizeAll();
  std::erase(kernels, kernel);
  std::erase_if(functions,
                [&](const auto &item) { return item.second.kernel == kernel; });
}

Result prepare(Launch &launch, Handle handle, const Geometry &geometry,
               void **arguments, void **extra) {
  auto found = functions.find(handle);
  if (found == functions.end())
    return InvalidHandle;
  const Kernel &kernel = *found->second.kernel;
  const auto &[grid, block, sharedBytes] = geometry;
  if (extra || grid[1] != 1 || grid[2] != 1 || block[1] != 1 || block[2] != 1)
    return NotSupported;
  if (!grid[0] || grid[0] > INT32_MAX || !block[0] ||
      block[0] > unsigned(std::min(kernel.maxThreads, kMaxThreads)) ||
      sharedBytes > found->second.maxSharedBytes ||
      (kernel.parameterCount && !arguments))
    return InvalidValue;

  launch = {&kernel, grid[0], block[0], sharedBytes,
            std::vector<uint64_t>(kernel.parameterCount)};
  for (int i = 0; i < kernel.parameterCount; ++i)
    memcpy(&launch.arguments[i], arguments[i], kernel.parameterBytes[i]);
  return Success;
}

extern "C" {

Result cuModuleLoadDataEx(Handle *module, const char *ptx, unsigned count,
                          const int *options, void **values) {
  ENTER(HealthyContext);
  std::string log = objection(ptx);
  if (const char *command = getenv("ONNXC_EMULATION_ASSEMBLER");
      command && log.empty() && !assemble(command, ptx))
    log = "The emulation's assembler has failed";
  if (log.empty()) {
    *module = modules.add(ptx);
    return Success;
  }
  constexpr int kErrorLog = 5, kErrorLogBytes = 6;
  auto value = [&](int option) {
    const int *found = std::find(options, options + count, option);
    return found == options + count ? nullptr : values[found - options];
  };
  snprintf(static_cast<char *>(value(kErrorLog)),
           uintptr_t(value(kErrorLogBytes)), "%s", log.c_str());
  return InvalidPtx;
}

Result cuModuleUnload(Handle module) {
  ENTER(Context);
  synchronizeAll();
  TRY(modules.destroy(module));
  std::erase_if(functions,
                [&](const auto &item) { return item.second.module == module; });
  return Success;
}

Result cuModuleGetFunction(Handle *function, Handle module, const char *name) {
  ENTER(HealthyContext);
  const std::string *ptx = modules.find(module);
  if (!ptx)
    return InvalidHandle;
  std::optional<std::vector<int>> sizes = parameterBytes(*ptx, name);
  if (!sizes)
    return NotFound;
  for (auto next = kernels.rbegin(); next != kernels.rend(); ++next) {
    const Kernel *kernel = *next;
    if (strcmp(kernel->name, name) == 0 &&
        std::ranges::equal(*sizes, std::span(kernel->parameterBytes,
                                             kernel->parameterCount))) {
      *function = functionFor(kernel, module);
      return Success;
    }
  }
  fprintf(stderr, "emulation: no library has a kernel like the PTX's %s\n",
          name);
  return NotFound;
}

/// This one is the CUDA runtime's.
int cudaGetFuncBySymbol(Handle *function, const void *entry) {
  ENTER(HealthyContext);
  auto found = std::ranges::find(kernels, entry, &Kernel::entry);
  if (found == kernels.end())
    return NotFound;
  *function = functionFor(*found, 0);
  return Success;
}

Result cuFuncSetAttribute(Handle function, int attribute, int value) {
  ENTER(HealthyContext);
  constexpr int kMaxDynamicSharedBytes = 8;
  auto found = functions.find(function);
  if (found == functions.end())
    return InvalidHandle;
  if (attribute != kMaxDynamicSharedBytes ||
      unsigned(value) > mostSharedBytes(device().capability))
    return InvalidValue;
  found->second.maxSharedBytes = value;
  return Success;
}
}

} // namespace emulation
