//===- LoadedModel.h - A compiled model, in this process --------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_RUN_LOADEDMODEL_H
#define ONNXC_TOOLS_ONNXC_RUN_LOADEDMODEL_H

#include "compiler/Compilation.h"
#include "runtime-support/onnxc_profile.h"
#include "runtime-support/onnxc_shim.h"
#include "tools/onnxc/tensors/Data.h"

#include <deque>

namespace onnxc {

inline bool isLibrary(llvm::StringRef path) {
  return path.ends_with_insensitive(".so");
}

/// A map without entries, of the types that the input takes.
Data emptyMap(const onnxc_tensor_info &info);

/// Runs the same machine code that users link, through its descriptor.
class LoadedModel {
public:
  /// Compiles to a temporary library and loads that; a model that is a .so
  /// already is loaded as it is. 0 threads means one for each CPU.
  static mlir::FailureOr<std::unique_ptr<LoadedModel>>
  open(Compilation &compilation, size_t threads);
  ~LoadedModel();

  llvm::ArrayRef<onnxc_tensor_info> inputs() const {
    return {model->inputs, static_cast<size_t>(model->input_count)};
  }
  llvm::ArrayRef<onnxc_tensor_info> outputs() const {
    return {model->outputs, static_cast<size_t>(model->output_count)};
  }
  llvm::ArrayRef<onnxc_dim_info> dims() const {
    return {model->dims, static_cast<size_t>(model->dim_count)};
  }
  /// Whether `axis` of an input with `--state` grows, and so is laid out at its
  /// upper bound.
  bool grows(const onnxc_tensor_info &input, int32_t axis) const {
    return input.partner >= 0 && input.dims[axis] >= 0 &&
           input.dims[axis] != outputs()[input.partner].dims[axis];
  }
  size_t threads() const { return context.executor->workers; }

  /// The seed of later calls. Unless it is set to 0, all draw the same random
  /// numbers, so that the results of two builds can be compared.
  void setSeed(uint64_t seed) { context.seed = seed; }

  bool isOnGpu() const { return model->gpu; }
  /// The inputs that are `given`, in the model's order, and samples for the
  /// rest. An extent that none settles takes its upper bound, after `narrower`
  /// if that names it, and without one is `usual`.
  std::vector<Data> completeInputs(std::vector<std::optional<Data>> given,
                                   llvm::ArrayRef<DimOption> narrower,
                                   int64_t usual) const;

private:
  friend class Call;
  mlir::LogicalResult check(onnxc_status status, mlir::Location loc,
                            llvm::StringRef cause = "") const;
  void halfFillStates(llvm::ArrayRef<onnxc_dim_info> ranges,
                      llvm::MutableArrayRef<int64_t> extents) const;
  LoadedModel() = default;
  mlir::LogicalResult load(llvm::StringRef library, Compilation &compilation);
  mlir::LogicalResult mapWeights(llvm::StringRef library,
                                 Compilation &compilation);

  void *handle = nullptr;
  const onnxc_model *model = nullptr;
  onnxc_pool *pool = nullptr;
  onnxc_cache *cache = nullptr;
  onnxc_context context = {};
};

/// The arguments of one run, which can be repeated. Problems go to `loc`.
class Call {
public:
  Call(const LoadedModel &loaded, mlir::Location loc)
      : loaded(loaded), model(*loaded.model), context(loaded.context),
        loc(loc) {}
  Call(const Call &) = delete;
  ~Call();

  /// Checks the inputs, which are in the model's order, and makes room for the
  /// outputs and the workspace.
  mlir::LogicalResult bind(std::vector<Data> given);
  mlir::LogicalResult run();
  /// For a model that was compiled to be profiled. Sets the profiler's context.
  mlir::LogicalResult run(onnxc_profiler &profiler);
  std::vector<Data> results() const;
  /// What the last `run` returned.
  onnxc_status status() const { return returned; }

  /// For timing a GPU: copies the inputs there, where `enqueue` then runs on
  /// them and leaves the outputs.
  mlir::LogicalResult moveToDevice();
  mlir::LogicalResult enqueue();
  mlir::LogicalResult wait() { return check(model.gpu->wait(&context)); }

private:
  mlir::LogicalResult checkInput(const onnxc_tensor_info &info,
                                 const Data &data);
  mlir::LogicalResult checkMap(const onnxc_tensor_info &info, Data &data);
  mlir::LogicalResult takeExtents(const onnxc_tensor_info &info,
                                  const Data &data);
  mlir::LogicalResult checkDims();
  std::vector<int64_t> layoutOf(const onnxc_tensor_info &input) const;
  mlir::LogicalResult bindOutput(size_t index);
  mlir::LogicalResult check(onnxc_status status) const;
  onnxc_tensor box(Data &data);
  void freeOutputs();

  const LoadedModel &loaded;
  const onnxc_model &model;
  onnxc_context context;
  mlir::Location loc;
  onnxc_status returned = ONNXC_OK;
  std::vector<int64_t> dims;
  std::vector<void *> pointers, devicePointers, deviceMemory;
  std::vector<onnxc_tensor> outputs;
  /// Whatever `pointers` and `context` refer to.
  std::vector<Data> inputs;
  std::deque<std::vector<onnxc_tensor>> boxes;
  std::deque<std::vector<onnxc_string>> strings;
  std::deque<std::vector<char>> buffers;
};

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_RUN_LOADEDMODEL_H
