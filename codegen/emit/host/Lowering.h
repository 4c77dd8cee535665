//===- Lowering.h - From the schedule to the host program -------*- C++ -*-===//
//
//     NAME_run       packs its arguments for
//     run            which checks them, finds the workspace, calls
//     program        the schedule's @main, and frees what that allocated.
//
// For a GPU, the shim's onnxc_cuda_run stands between the last two.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_HOST_LOWERING_H
#define ONNXC_CODEGEN_EMIT_HOST_LOWERING_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/host/Machine.h"
#include "codegen/emit/interface/Weights.h"
#include "codegen/target/Target.h"

namespace onnxc::emit {

struct LoweredModel {
  Interface model;
  Weights weights;
};

/// Lays out the interface and the weights, and leaves in the module only @main
/// and the kernels that it launches, under their final names.
mlir::FailureOr<LoweredModel> layOutModel(mlir::ModuleOp module,
                                          const Options &options);

/// After `layOutModel`, replaces @main by the functions of the generated C
/// interface. Afterwards every function follows those that it uses.
mlir::FailureOr<LoweredModel> lowerSchedule(mlir::ModuleOp module,
                                            const Options &options);

inline const Parameter kContext = {"const onnxc_context *", "context"},
                       kDims = {"const int64_t *", "dims"},
                       kTensors = {"void *const *", "tensors"};

//===----------------------------------------------------------------------===//
// CpuEntryPoints.cpp, GpuEntryPoints.cpp
//===----------------------------------------------------------------------===//

void defineCpuEntryPoints(HostCode &code, mlir::func::FuncOp main,
                          const Weights &weights, const Options &options);
mlir::LogicalResult defineGpuEntryPoints(HostCode &code,
                                         mlir::func::FuncOp main,
                                         const Weights &weights,
                                         const Options &options);

//===----------------------------------------------------------------------===//
// Program.cpp
//===----------------------------------------------------------------------===//

/// The first arguments of `program`.
struct RunState {
  Val context, dims, tensors, workspace, weights;
  /// The value of `$level`; null on a GPU.
  Val level = {};
};
Signature programSignature(llvm::StringRef name,
                           llvm::ArrayRef<Parameter> more);

int64_t countHeapBlocks(mlir::func::FuncOp main);
/// Moves the body of `main` to where `code` stands, and gives its last status.
Val lowerProgram(HostCode &code, mlir::func::FuncOp main,
                 const Weights &weights, const Options &options,
                 const RunState &state, std::unique_ptr<Machine> machine);

//===----------------------------------------------------------------------===//
// CpuMachine.cpp, GpuMachine.cpp, Profiling.cpp
//===----------------------------------------------------------------------===//

/// `executor` is null unless there are several workers.
std::unique_ptr<Machine> createCpuMachine(HostCode &code, Val context,
                                          Val executor, Val workers,
                                          Val blocks);
/// `kernels` is the table of an onnxc_cuda_module, and `words` a program's.
std::unique_ptr<Machine>
createGpuMachine(HostCode &code, llvm::ArrayRef<mlir::func::FuncOp> kernels,
                 Val context, Val words);
/// The same machine, with each launch reported as onnxc_profile.h describes.
std::unique_ptr<Machine> addProfiling(HostCode &code, Val context,
                                      std::unique_ptr<Machine> machine);
/// Whether `op`, in a GPU's host program, needs a value from the device.
bool isReadBack(mlir::Operation *op);

//===----------------------------------------------------------------------===//
// Memory.cpp
//===----------------------------------------------------------------------===//

/// From the context's allocator; null when there is no memory.
Val allocate(HostCode &code, Val context, const Arg &bytes);
/// Null is allowed.
void release(HostCode &code, Val context, Val memory);

/// Room for `count` blocks, none of them allocated yet.
Val createBlocks(HostCode &code, int64_t count);
/// The aligned memory of a block of at least `bytes`, or null.
Val growBlock(HostCode &code, Val context, Val blocks, int64_t block, Val bytes,
              bool keep);
void releaseBlocks(HostCode &code, Val context, Val blocks, int64_t count);

//===----------------------------------------------------------------------===//
// Seeds.cpp
//===----------------------------------------------------------------------===//

bool drawsRandomNumbers(mlir::func::FuncOp main);
/// The address of this run's seeds, which lie as a GPU's do from
/// ONNXC_CUDA_SEED_AT on.
Val chooseSeeds(HostCode &code, Val context);
/// The address of the one among `seeds` that `op` stands for.
Val seedFor(HostCode &code, schedule::SeedOp op, Val seeds);

//===----------------------------------------------------------------------===//
// CpuCheck.cpp and ArmCheck.cpp
//===----------------------------------------------------------------------===//

/// The index of the first of `levels` that this CPU can run, or a negative one.
Val chooseLevel(HostCode &code, llvm::ArrayRef<Target> levels);

/// Whether an AArch64 CPU might lack something of `level`, and can be asked.
bool hasOptionalArmFeatures(HostCode &code, const Target &level);
/// For each of `levels`, whether this AArch64 CPU can run it.
Vals canRunOnArm(HostCode &code, llvm::ArrayRef<Target> levels);

//===----------------------------------------------------------------------===//
// Descriptor.cpp
//===----------------------------------------------------------------------===//

/// The functions of an onnxc_model.
struct GenericEntries {
  mlir::func::FuncOp run, workspaceBytes, outputShape, freeTensor;
  /// Null if the dims have no rules.
  mlir::func::FuncOp brokenRule;
  /// Its onnxc_gpu_calls, or null.
  mlir::Attribute gpu;
};

void defineDescriptor(HostCode &code, const GenericEntries &entries,
                      const Options &options);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_HOST_LOWERING_H
