//===- LoadedModel.cpp - A compiled model, in this process ----------------===//

#include "compiler/run/LoadedModel.h"

#include "codegen/emit/Emit.h"
#include "compiler/SavedIR.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>
#include <numeric>

using namespace mlir;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace onnxc {

LoadedModel::~LoadedModel() {
  if (context.gpu)
    model->gpu->close(&context);
  onnxc_pool_destroy(pool);
  onnxc_unmap_weights(&context);
  if (handle)
    dlclose(handle);
}

LogicalResult LoadedModel::check(onnxc_status status, Location loc) const {
  if (status == ONNXC_OK)
    return success();
  StringRef cause = model->gpu ? model->gpu->error() : "";
  return report(loc, status == ONNXC_NO_DEVICE ? Problem::NoDevice
                                               : Problem::RunFailed)
         << onnxc_status_text(status) + Twine(cause.empty() ? "" : ": ") +
                cause;
}

LogicalResult LoadedModel::load(const std::string &library,
                                const std::string &name, StringRef weights,
                                Location loc) {
  SmallString<256> file(library);
  (void)fs::make_absolute(file);
  handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return report(loc, Problem::LinkFailed) << Twine(dlerror());
  std::string symbol = name + "_model";
  auto *describe =
      reinterpret_cast<const onnxc_model *(*)()>(dlsym(handle, symbol.c_str()));
  if (!describe)
    return report(loc, Problem::UnknownName) << "the library has no " << symbol
                                             << "; give its prefix with --name";
  model = describe();
  if (model->abi_version != ONNXC_ABI_VERSION)
    return report(loc, Problem::WrongVersion)
           << "the library has version " << model->abi_version << " of the ABI";
  if (!model->weights_file)
    return success();

  path::remove_filename(file);
  path::append(file, model->weights_file);
  if (!weights.empty())
    file = weights;
  if (onnxc_map_weights(&context, file.c_str()) != ONNXC_OK)
    return report(fileLocation(loc.getContext(), file), Problem::CannotRead)
           << Twine(std::strerror(errno));
  return success();
}

FailureOr<std::unique_ptr<LoadedModel>>
LoadedModel::open(Compilation &compilation, size_t threads) {
  Location loc = UnknownLoc::get(&compilation.context);
  Options &options = compilation.options;
  std::string library = options.model;
  SmallString<256> folder;
  llvm::scope_exit cleanUp([&] {
    if (!folder.empty())
      (void)fs::remove_directories(folder);
  });
  if (!library.ends_with(".so")) {
    if (std::error_code error = fs::createUniqueDirectory("onnxc", folder))
      return report(loc, Problem::CannotWrite)
             << "cannot make a temporary folder: " << error.message();
    library = options.output = (folder + "/model.so").str();
    if (options.target.cpu.empty() && !isIRFile(options.model))
      options.target.cpu = "native";
    if (failed(compilation.writeOutputs()))
      return failure();
    compilation.findings.forget(Problem::WeightsMoved);
  }

  std::unique_ptr<LoadedModel> loaded(new LoadedModel);
  std::string name = emit::modelName(
      options.name.empty() ? path::stem(library) : StringRef(options.name));
  if (failed(loaded->load(library, name, options.weightsFile, loc)))
    return failure();
  if (const onnxc_gpu_calls *gpu = loaded->model->gpu) {
    if (failed(loaded->check(gpu->open(&loaded->context, nullptr), loc)))
      return failure();
    threads = 1;
  }
  loaded->pool = onnxc_pool_create(threads);
  if (!loaded->pool)
    return report(loc, Problem::RunFailed) << "cannot start the threads";
  loaded->context.executor = onnxc_pool_executor(loaded->pool);
  return loaded;
}

/// State that grows starts half full.
std::vector<Data>
LoadedModel::completeInputs(std::vector<std::optional<Data>> given,
                            int64_t usual) const {
  std::vector<int64_t> extents;
  for (const onnxc_dim_info &dim : dims())
    extents.push_back(dim.max < INT32_MAX ? dim.max
                                          : std::max<int64_t>(dim.min, usual));
  for (const onnxc_tensor_info &info : inputs())
    for (int32_t axis = 0; axis < info.rank; ++axis)
      if (int32_t dim = info.dims[axis]; grows(info, axis))
        extents[dim] = std::midpoint(dims()[dim].min, dims()[dim].max);
  for (auto [info, data] : llvm::zip(inputs(), given))
    if (data && std::ssize(data->shape) == info.rank)
      for (auto [axis, extent] : llvm::enumerate(data->shape))
        if (info.dims[axis] >= 0)
          extents[info.dims[axis]] = extent;

  std::vector<Data> all;
  for (auto [info, data] : llvm::zip(inputs(), given)) {
    if (!data) {
      data = Data{info.name, info.type};
      for (int32_t axis = 0; axis < info.rank; ++axis)
        data->shape.push_back(info.dims[axis] >= 0    ? extents[info.dims[axis]]
                              : info.shape[axis] >= 0 ? info.shape[axis]
                                                      : 1);
      fillWithSamples(*data);
      if (info.flags & ONNXC_TENSOR_SEQUENCE)
        data = Data{info.name, ONNXC_TYPE_SEQUENCE, {}, {}, {}, {*data}};
    }
    all.push_back(std::move(*data));
  }
  return all;
}

} // namespace onnxc
