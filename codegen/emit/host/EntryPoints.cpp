//===- EntryPoints.cpp - The functions that a caller sees -----------------===//

#include "codegen/emit/host/Lowering.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/Support/Endian.h"

using namespace mlir;
using onnxc::kernel::equal;
using onnxc::kernel::select;

namespace onnxc::emit {
namespace {

const Parameter kDims = {"const int64_t *", "dims"};
/// What NAME_workspace_bytes gives for bad extents: SIZE_MAX.
constexpr int64_t kNoSize = -1;

class EntryPoints {
public:
  EntryPoints(HostCode &code, ArrayRef<func::FuncOp> mains,
              const Weights &weights, const Options &options)
      : code(code), mains(mains), model(code.model), weights(weights),
        options(options) {}
  void define();

private:
  Evaluator evaluatorAt(Val dims, Val workers = {});
  Val orDefault(Val context);
  void returnIfBadDims(Val dims, std::optional<Arg> result = std::nullopt);
  Val workspaceBytes(Val dims, Val workers);
  Val outputShape(Val dims, Val output, Val shape);
  void freeTensor(Val context, Val tensor);
  void forEachBoxedOutput(Val tensors, function_ref<void(Val)> body);
  void checkArguments(Val dims, Val tensors);
  Val findWeights(Val context);
  void findWorkers(RunState &state);
  Val findWorkspace(RunState &state);
  Val runLevel(Val level, size_t first, const RunState &state);
  Val run(Val context, Val dims, Val tensors);
  void forward(const Signature &exported, func::FuncOp generic);
  void defineTypedRun();

  HostCode &code;
  /// One for each level of CPU, best first.
  ArrayRef<func::FuncOp> mains;
  const Interface &model;
  const Weights &weights;
  const Options &options;
  Attribute defaultContext;
  GenericEntries entries;
};

Evaluator EntryPoints::evaluatorAt(Val dims, Val workers) {
  return {code, [=, this](const nn::Atom &symbol) {
            for (auto [i, dim] : llvm::enumerate(model.dims))
              if (dim.symbol.asSymbol()->name == symbol.name)
                return code.integers(dims).load(i);
            assert(workers && "the interface uses a symbol that is no dim");
            return workers.to(code.getI64Type());
          }};
}

Val EntryPoints::orDefault(Val context) {
  if (!defaultContext) {
    Attribute null = code.getUnitAttr(), none = code.getIndexAttr(0),
              zero = code.getI64IntegerAttr(0);
    Attribute reserved = code.getArrayAttr(SmallVector<Attribute>(7, zero));
    defaultContext =
        code.global("defaults", "onnxc_context",
                    code.getArrayAttr({null, none, null, null, null, none, null,
                                       null, zero, reserved}));
  }
  return select(code.isNull(context), code.address(defaultContext), context);
}

/// Returns `result`, or else the status, unless the model can take `dims`.
void EntryPoints::returnIfBadDims(Val dims, std::optional<Arg> result) {
  if (model.dims.empty() && model.conditions.empty())
    return;
  auto body = [&](ValsRef args) {
    if (!model.dims.empty())
      code.returnIf(code.isNull(args[0]), +ONNXC_BAD_ARGUMENT);
    auto refuse = [&](Val bad) { code.returnIf(bad, +ONNXC_BAD_EXTENT); };
    Evaluator evaluator = evaluatorAt(args[0]);
    for (const Dim &dim : model.dims) {
      Val value = evaluator.value(dim.symbol);
      refuse((value < dim.symbol.range().min) |
             (value > dim.symbol.range().max));
    }
    for (const Extent &condition : model.conditions)
      refuse(evaluator.overflows(condition) | (evaluator.value(condition) < 0));
    for (const Port &port : model.ports)
      if (!port.isBoxed())
        refuse(evaluator.isTooLarge(port.bytes));
    return code.get(+ONNXC_OK, code.getI32Type());
  };
  Val status = code.call(
      code.helper({"onnxc_status", "check_dims", {kDims}}, body), {dims});
  code.returnIf(~equal(status, +ONNXC_OK), result.value_or(status));
}

Val EntryPoints::workspaceBytes(Val dims, Val workers) {
  returnIfBadDims(dims, kNoSize);
  code.returnIf((workers < 0) | (workers > nn::kUnbounded), kNoSize);
  Evaluator evaluator = evaluatorAt(dims, kernel::maximum(workers, 1));
  code.returnIf(evaluator.isTooLarge(model.workspaceBytes()), kNoSize);
  return evaluator.index(model.workspaceBytes());
}

Val EntryPoints::outputShape(Val dims, Val output, Val shape) {
  returnIfBadDims(dims);
  auto outputs = ArrayRef(model.ports).drop_front(model.inputCount());
  code.returnIf((output < 0) | (output >= outputs.size()), +ONNXC_BAD_ARGUMENT);
  for (auto [i, port] : llvm::enumerate(outputs)) {
    if (port.shape.empty())
      continue;
    code.when(equal(output, i), [&] {
      code.returnIf(code.isNull(shape), +ONNXC_BAD_ARGUMENT);
      Evaluator evaluator = evaluatorAt(dims);
      for (auto [axis, extent] : llvm::enumerate(port.shape))
        code.integers(shape).store(
            axis, evaluator.value(model.followsFromDims(extent) ? extent : -1));
    });
  }
  return code.get(+ONNXC_OK, code.getI32Type());
}

void EntryPoints::freeTensor(Val context, Val tensor) {
  code.returnIf(code.isNull(tensor));
  // Without a boxed output there is nothing to free, and no need of `free`.
  if (llvm::any_of(model.ports,
                   [](auto &p) { return p.isOutput && p.isBoxed(); }))
    release(code, orDefault(context), code.field(tensor, "onnxc_tensor.data"));
  code.setField(tensor, "onnxc_tensor.data", code.null());
}

void EntryPoints::forEachBoxedOutput(Val tensors,
                                     function_ref<void(Val)> body) {
  for (auto [i, port] : llvm::enumerate(model.ports))
    if (port.isOutput && port.isBoxed())
      body(code.pointers(tensors).load(i));
}

void EntryPoints::checkArguments(Val dims, Val tensors) {
  if (!model.ports.empty())
    code.returnIf(code.isNull(tensors), +ONNXC_BAD_ARGUMENT);
  // First of all, so that an output may be freed after any failure.
  forEachBoxedOutput(tensors, [&](Val tensor) {
    code.when(~code.isNull(tensor), [&] {
      code.setField(tensor, "onnxc_tensor.data", code.null());
      code.setField(tensor, "onnxc_tensor.type", +ONNXC_TYPE_NONE);
      code.setField(tensor, "onnxc_tensor.rank", 0);
    });
  });
  returnIfBadDims(dims);
  Evaluator evaluator = evaluatorAt(dims);
  for (auto [i, port] : llvm::enumerate(model.ports)) {
    Val isMissing = code.isNull(code.pointers(tensors).load(i));
    if (!port.isBoxed() && port.bytes.range().min <= 0)
      isMissing = isMissing & (evaluator.value(port.bytes) > 0);
    code.returnIf(isMissing, +ONNXC_BAD_ARGUMENT);
  }
}

Val EntryPoints::findWeights(Val context) {
  if (!options.externalWeights)
    return code.make<host::WeightsOp>();
  auto refuse = [&](Val bad) { code.returnIf(bad, +ONNXC_WRONG_WEIGHTS); };
  std::string header = weights.fileHeader();
  Val file = code.field(context, "onnxc_context.weights");
  Val bytes = code.field(context, "onnxc_context.weights_bytes");
  refuse(code.isNull(file) | ~equal(bytes, header.size() + weights.size()));
  Val misalignment = code.make<host::ToIndexOp>(file.value()) & 7;
  code.returnIf(~equal(misalignment, 0), +ONNXC_BAD_ARGUMENT);

  SmallVector<Attribute> words;
  for (size_t i = 0; i < header.size(); i += sizeof(int64_t))
    words.push_back(
        code.getI64IntegerAttr(llvm::support::endian::read64le(&header[i])));
  Val expected = code.address(code.global("file_header", "int64_t", words));
  code.loop(words.size(), [&](Extent i) {
    refuse(
        ~equal(code.integers(file).load(i), code.integers(expected).load(i)));
  });
  return code.advance(file, header.size());
}

void EntryPoints::findWorkers(RunState &state) {
  Val executor = code.field(state.context, "onnxc_context.executor");
  state.workers = code.choose(
      code.isNull(executor), [&]() -> Vals { return {code.eval(1)}; },
      [&]() -> Vals {
        Val workers = code.field(executor, "onnxc_executor.workers");
        code.returnIf((workers < 0) | (workers > nn::kUnbounded),
                      +ONNXC_BAD_ARGUMENT);
        Val loop = code.field(executor, "onnxc_executor.parallel_for");
        return {select(code.isNull(loop), 1, kernel::maximum(workers, 1))};
      })[0];
  state.executor = select(state.workers > 1, executor, code.null());
}

/// Returns the memory to release afterwards, which is null for the caller's.
Val EntryPoints::findWorkspace(RunState &state) {
  Val needed = code.call(entries.workspaceBytes, {state.dims, state.workers});
  code.returnIf(equal(needed, kNoSize), +ONNXC_BAD_EXTENT);
  Val given = code.field(state.context, "onnxc_context.workspace");
  Val bytes = code.field(state.context, "onnxc_context.workspace_bytes");
  code.returnIf(~code.isNull(given) & (bytes >= 0) & (bytes < needed),
                +ONNXC_SHORT_WORKSPACE);
  if (model.workspace == 0) {
    state.workspace = given;
    return {};
  }
  Val owned = code.choose(
      code.isNull(given),
      [&]() -> Vals { return {allocate(code, state.context, needed)}; },
      [&]() -> Vals { return {code.null()}; })[0];
  Val memory = select(code.isNull(given), owned, given);
  code.returnIf(code.isNull(memory), +ONNXC_NO_MEMORY);
  state.workspace = code.align(memory);
  return owned;
}

/// Calls the program of `level`, which is known to be at least `first`.
Val EntryPoints::runLevel(Val level, size_t first, const RunState &state) {
  auto call = [&]() -> Vals {
    std::string name =
        "program" + (mains.size() > 1 ? std::to_string(first) : "");
    return {callProgram(code, mains[first - 1], name, weights, state)};
  };
  if (first == mains.size())
    return call()[0];
  return code.choose(equal(level, first), call, [&]() -> Vals {
    return {runLevel(level, first + 1, state)};
  })[0];
}

Val EntryPoints::run(Val context, Val dims, Val tensors) {
  RunState state;
  state.context = orDefault(context);
  state.dims = dims;
  state.tensors = tensors;
  checkArguments(dims, tensors);
  Val level =
      chooseLevel(code, llvm::map_to_vector<1>(mains, [](func::FuncOp main) {
                    return Target::of(main);
                  }));
  code.returnIf(level < 0, +ONNXC_UNSUPPORTED_CPU);
  state.weights = findWeights(state.context);
  findWorkers(state);
  Val owned = findWorkspace(state);
  int64_t blockCount = 0;
  for (func::FuncOp main : mains)
    blockCount = std::max(blockCount, countHeapBlocks(main));
  state.blocks = createBlocks(code, blockCount);

  Val status = runLevel(level, 1, state);

  releaseBlocks(code, state.context, state.blocks, blockCount);
  if (owned)
    release(code, state.context, owned);
  forEachBoxedOutput(tensors, [&](Val tensor) {
    code.when(~equal(status, +ONNXC_OK),
              [&] { code.call(entries.freeTensor, {context, tensor}); });
  });
  return status;
}

/// Defines `exported`, which lacks the first argument in a static model.
void EntryPoints::forward(const Signature &exported, func::FuncOp generic) {
  code.function(exported, [&](ValsRef args) {
    SmallVector<Arg> arguments(args.begin(), args.end());
    if (model.dims.empty())
      arguments.insert(arguments.begin(), code.null());
    return code.call(generic, arguments);
  });
}

void EntryPoints::defineTypedRun() {
  code.function(model.run(), [&](ValsRef args) {
    size_t count = model.ports.size();
    kernel::Buffer tensors =
        code.stack(std::max<size_t>(count, 1), code.pointerType);
    for (auto [i, tensor] : llvm::enumerate(args.take_back(count)))
      tensors.store(i, tensor);
    Val dims = model.dims.empty() ? code.null() : args[1];
    return code.call(entries.run, {args[0], dims, tensors.base});
  });
}

void EntryPoints::define() {
  entries.workspaceBytes = code.helper(
      {"size_t", "generic_workspace", {kDims, {"size_t", "workers"}}},
      [&](ValsRef a) { return workspaceBytes(a[0], a[1]); });
  entries.outputShape =
      code.helper({"onnxc_status",
                   "generic_shape",
                   {kDims, {"size_t", "output"}, {"int64_t *", "shape"}}},
                  [&](ValsRef a) { return outputShape(a[0], a[1], a[2]); });
  entries.freeTensor = code.function(model.freeTensor(), [&](ValsRef a) {
    freeTensor(a[0], a[1]);
    return Val();
  });
  entries.run = code.helper({"onnxc_status",
                             "generic_run",
                             {{"const onnxc_context *", "context"},
                              kDims,
                              {"void *const *", "tensors"}}},
                            [&](ValsRef a) { return run(a[0], a[1], a[2]); });
  defineTypedRun();
  forward(model.workspaceQuery(), entries.workspaceBytes);
  forward(model.shapeQuery(), entries.outputShape);
  defineDescriptor(code, entries, options);
}

} // namespace

void defineEntryPoints(HostCode &code, ArrayRef<func::FuncOp> mains,
                       const Weights &weights, const Options &options) {
  EntryPoints(code, mains, weights, options).define();
}

} // namespace onnxc::emit
