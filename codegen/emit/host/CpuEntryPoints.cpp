//===- CpuEntryPoints.cpp - NAME_run for a CPU ----------------------------===//

#include "codegen/emit/host/EntryPoints.h"
#include "codegen/emit/interface/Header.h"
#include "runtime-support/onnxc_abi.h"

using namespace mlir;
using onnxc::kernel::select;

namespace onnxc::emit {
namespace {

/// What `run` hands to `program`.
struct CpuRun : RunState {
  /// Null unless there are several workers.
  Val executor, workers;
  /// The heap's blocks.
  Val blocks;
};

class CpuEntryPoints : public EntryPoints {
public:
  CpuEntryPoints(HostCode &code, func::FuncOp main, const Weights &weights,
                 const Options &options)
      : EntryPoints(code, weights, options), main(main) {}

private:
  void defineRuns() override;
  void findWorkers(CpuRun &state);
  Val findWorkspace(CpuRun &state);
  Val callProgram(const CpuRun &state);
  Val run(Val context, Val dims, Val tensors);

  func::FuncOp main;
};

void CpuEntryPoints::findWorkers(CpuRun &state) {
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
Val CpuEntryPoints::findWorkspace(CpuRun &state) {
  Val needed = findWorkspaceBytes(state.dims, state.workers);
  Val given = code.field(state.context, "onnxc_context.workspace");
  Val bytes = code.field(state.context, "onnxc_context.workspace_bytes");
  if (!options.workspaceSection.empty()) {
    int64_t reserved = largestWorkspace(model).value_or(0);
    Val own = code.make<host::ReserveOp>(reserved, options.workspaceSection);
    bytes = select(code.isNull(given), reserved, bytes);
    given = select(code.isNull(given), own, given);
  }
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

Val CpuEntryPoints::callProgram(const CpuRun &s) {
  Signature signature =
      programSignature("program", {{"int32_t", "level"},
                                   {"const onnxc_executor *", "executor"},
                                   {"size_t", "workers"},
                                   {"void *", "blocks"}});
  func::FuncOp program = code.helper(signature, [&](ValsRef a) {
    return lowerProgram(code, main, weights, options,
                        {a[0], a[1], a[2], a[3], a[4], a[5]},
                        createCpuMachine(code, a[0], a[6], a[7], a[8]));
  });
  return code.call(program,
                   {s.context, s.dims, s.tensors, s.workspace, s.weights,
                    s.level, s.executor, s.workers, s.blocks});
}

Val CpuEntryPoints::run(Val context, Val dims, Val tensors) {
  CpuRun state;
  state.context = context;
  state.dims = dims;
  state.tensors = tensors;
  state.level = chooseLevel(code, levelsOf(code.module));
  code.returnIf(state.level < 0, +ONNXC_UNSUPPORTED_CPU);
  state.weights = findWeights(context);
  findWorkers(state);
  Val owned = findWorkspace(state);
  int64_t blockCount = countHeapBlocks(main);
  state.blocks = createBlocks(code, blockCount);

  Val status = callProgram(state);

  releaseBlocks(code, context, state.blocks, blockCount);
  if (owned)
    release(code, context, owned);
  return status;
}

void CpuEntryPoints::defineRuns() {
  entries.run =
      genericRun("generic_run", [&](Val context, Val dims, Val tensors) {
        return run(context, dims, tensors);
      });
  defineTypedRun(model.run(), entries.run);
}

} // namespace

void defineCpuEntryPoints(HostCode &code, func::FuncOp main,
                          const Weights &weights, const Options &options) {
  CpuEntryPoints(code, main, weights, options).define();
}

} // namespace onnxc::emit
