//===- LoadedModel.cpp - A compiled model, in this process ----------------===//

#include "tools/onnxc/run/LoadedModel.h"

#include "codegen/emit/Emit.h"
#include "compiler/SavedIR.h"
#include "compiler/onnx/read/ModelFile.h"
#include "tools/onnxc/run/TemporaryFolder.h"
#include "llvm/Object/ELFObjectFile.h"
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
  onnxc_cache_destroy(cache);
  onnxc_unmap_weights(&context);
  if (handle)
    dlclose(handle);
}

LogicalResult LoadedModel::check(onnxc_status status, Location loc,
                                 StringRef cause) const {
  if (status == ONNXC_OK)
    return success();
  if (cause.empty() && model->gpu)
    cause = model->gpu->error();
  return report(loc, status == ONNXC_NO_DEVICE ? Problem::NoDevice
                                               : Problem::RunFailed)
         << onnxc_status_text(status) + Twine(cause.empty() ? "" : ": ") +
                cause;
}

/// The names of the models in a library. The loader would crash on a file that
/// is cut short, which this refuses.
static FailureOr<SmallVector<std::string>> modelsIn(StringRef library,
                                                    Location loc) {
  if (failed(sizeOfFile(library, loc)))
    return failure();
  auto file = llvm::expectedToOptional(
      llvm::object::ObjectFile::createObjectFile(library));
  auto *elf = file
                  ? dyn_cast<llvm::object::ELFObjectFileBase>(file->getBinary())
                  : nullptr;
  if (!elf)
    return report(loc, Problem::DamagedFile)
           << "this is not a whole shared library";
  SmallVector<std::string> names;
  for (const auto &symbol : elf->getDynamicSymbolIterators())
    if (auto name = llvm::expectedToOptional(symbol.getName());
        name && name->consume_back("_model"))
      names.push_back(name->str());
  return names;
}

LogicalResult LoadedModel::load(StringRef library, Compilation &compilation) {
  Location loc = UnknownLoc::get(&compilation.context);
  FailureOr<SmallVector<std::string>> known = modelsIn(library, loc);
  if (failed(known))
    return failure();
  StringRef given = compilation.options.name;
  std::string name =
      given.empty() && known->size() == 1
          ? known->front()
          : emit::modelName(given.empty() ? path::stem(library) : given);

  SmallString<256> file(library);
  (void)fs::make_absolute(file);
  handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return report(loc, Problem::LinkFailed) << Twine(dlerror());
  auto *describe = reinterpret_cast<const onnxc_model *(*)()>(
      dlsym(handle, (name + "_model").c_str()));
  if (!describe)
    return report(loc, Problem::UnknownName)
           << "the library has no model '" << name << "'; "
           << (known->empty() ? "it has none from onnxc"
                              : "--name takes " + llvm::join(*known, " or "));
  model = describe();
  if (model->abi_version != ONNXC_ABI_VERSION)
    return report(loc, Problem::WrongVersion)
           << "the library has version " << model->abi_version << " of the ABI";
  return model->weights_file ? mapWeights(library, compilation) : success();
}

LogicalResult LoadedModel::mapWeights(StringRef library,
                                      Compilation &compilation) {
  SmallString<256> file(compilation.options.weightsFile);
  if (file.empty())
    path::append(file, path::parent_path(library), model->weights_file);
  compilation.addSource(file.str().str());
  if (onnxc_map_weights(&context, file.c_str()) == ONNXC_OK)
    return success();
  int cause = errno;
  Location loc = fileLocation(&compilation.context, file);
  if (cause == EBADMSG)
    return report(loc, Problem::DamagedFile)
           << "the weights do not match their checksum";
  return report(loc, Problem::CannotRead) << Twine(std::strerror(cause));
}

FailureOr<std::unique_ptr<LoadedModel>>
LoadedModel::open(Compilation &compilation, size_t threads) {
  Location loc = UnknownLoc::get(&compilation.context);
  Options &options = compilation.options;
  std::string library = options.model;
  TemporaryFolder folder;
  if (!isLibrary(library)) {
    if (std::error_code error =
            folder.create({"model.so", "model.h", "model.safetensors"}))
      return report(loc, Problem::CannotWrite)
             << "cannot make a temporary folder: " << error.message();
    library = options.output = folder.path() + "/model.so";
    if (options.target.cpu.empty() && !isIRFile(options.model))
      options.target.cpu = "native";
    if (failed(compilation.writeOutputs()))
      return failure();
    compilation.findings.forget(Problem::WeightsMoved);
  }

  std::unique_ptr<LoadedModel> loaded(new LoadedModel);
  if (failed(loaded->load(library, compilation)))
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
  loaded->cache = onnxc_cache_create();
  if (loaded->cache)
    loaded->context.allocator = onnxc_cache_allocator(loaded->cache);
  loaded->setSeed(1);
  return loaded;
}

Data emptyMap(const onnxc_tensor_info &info) {
  onnxc_type keys = info.flags & ONNXC_TENSOR_STRING_KEYS ? ONNXC_TYPE_STRING
                                                          : ONNXC_TYPE_INT64;
  Data map{info.name, ONNXC_TYPE_MAP};
  map.elements = {{"", keys, {0}}, {"", info.type, {0}}};
  return map;
}

/// The other dims that have a state's bound are sized for a decoder's step:
/// those of the first input as its new tokens, and the rest as its mask.
void LoadedModel::halfFillStates(ArrayRef<onnxc_dim_info> ranges,
                                 MutableArrayRef<int64_t> extents) const {
  SmallVector<int32_t> lengths;
  for (const onnxc_tensor_info &info : inputs())
    for (int32_t axis = 0; axis < info.rank; ++axis)
      if (grows(info, axis))
        lengths.push_back(info.dims[axis]);
  if (lengths.empty())
    return;
  auto half = [&](int32_t dim) {
    return std::midpoint(ranges[dim].min, ranges[dim].max);
  };
  ArrayRef ofTokens(inputs()[0].dims, std::max(inputs()[0].rank, 0));
  int64_t context = dims()[lengths[0]].max, added = 1;
  for (int32_t dim : ofTokens)
    if (dim >= 0 && dims()[dim].max == context &&
        !llvm::is_contained(lengths, dim))
      added = std::max<int64_t>(ranges[dim].min, 1);
  for (int32_t dim = 0; dim < std::ssize(ranges); ++dim)
    if (llvm::is_contained(lengths, dim))
      extents[dim] = half(dim);
    else if (dims()[dim].max == context)
      extents[dim] = std::clamp(
          llvm::is_contained(ofTokens, dim) ? added : half(lengths[0]) + added,
          ranges[dim].min, ranges[dim].max);
}

/// State that grows starts half full.
std::vector<Data>
LoadedModel::completeInputs(std::vector<std::optional<Data>> given,
                            ArrayRef<DimOption> narrower, int64_t usual) const {
  std::vector<onnxc_dim_info> ranges = dims();
  std::vector<int64_t> extents;
  for (onnxc_dim_info &dim : ranges) {
    for (const DimOption &option : narrower)
      if (option.name == dim.name) {
        dim.min = std::max(dim.min, option.min);
        dim.max = option.min == option.max ? option.max
                                           : std::min(dim.max, option.max);
      }
    extents.push_back(dim.max < INT32_MAX ? dim.max
                                          : std::max<int64_t>(dim.min, usual));
  }
  halfFillStates(ranges, extents);
  for (auto [info, data] : llvm::zip(inputs(), given))
    if (data && std::ssize(data->shape) == info.rank)
      for (auto [axis, extent] : llvm::enumerate(data->shape))
        if (info.dims[axis] >= 0)
          extents[info.dims[axis]] = extent;

  std::vector<Data> all;
  for (auto [info, data] : llvm::zip(inputs(), given)) {
    if (!data && info.flags & ONNXC_TENSOR_MAP)
      data = emptyMap(info);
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
