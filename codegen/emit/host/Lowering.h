//===- Lowering.h - From the schedule to the host program -------*- C++ -*-===//
//
//     NAME_run       packs its arguments for
//     run            which checks them, finds the workspace, calls
//     program        the schedule's @main, and frees what that allocated.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_HOST_LOWERING_H
#define ONNXC_CODEGEN_EMIT_HOST_LOWERING_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/Weights.h"
#include "codegen/emit/host/HostCode.h"
#include "codegen/target/Target.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::emit {

struct LoweredModel {
  Interface model;
  Weights weights;
};

/// Replaces @main, or that of each level, by the functions of the generated C
/// interface. Afterwards every function follows those that it uses.
mlir::FailureOr<LoweredModel> lowerSchedule(mlir::ModuleOp module,
                                            const Options &options);

//===----------------------------------------------------------------------===//
// EntryPoints.cpp
//===----------------------------------------------------------------------===//

void defineEntryPoints(HostCode &code, llvm::ArrayRef<mlir::func::FuncOp> mains,
                       const Weights &weights, const Options &options);

//===----------------------------------------------------------------------===//
// Program.cpp
//===----------------------------------------------------------------------===//

/// What `run` hands to `program`.
struct RunState {
  Val context, dims, tensors;
  /// Null unless there are several workers.
  Val executor, workers;
  Val workspace, weights;
  /// The heap's blocks.
  Val blocks;
};

int64_t countHeapBlocks(mlir::func::FuncOp main);
/// Moves the body of `main` into a helper `name`, and calls that for a status.
Val callProgram(HostCode &code, mlir::func::FuncOp main, llvm::StringRef name,
                const Weights &weights, const RunState &state);

//===----------------------------------------------------------------------===//
// Launch.cpp
//===----------------------------------------------------------------------===//

/// The pointer-sized words of the closure that `op` needs.
int64_t closureWords(schedule::LaunchOp op);
void lowerLaunch(HostCode &code, schedule::LaunchOp op,
                 mlir::func::FuncOp kernel, Val executor, Val closure,
                 llvm::function_ref<Val(const Extent &)> evaluate);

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
// CpuCheck.cpp
//===----------------------------------------------------------------------===//

/// The number, from 1, of the first of `levels` that this CPU can run, or -1.
Val chooseLevel(HostCode &code, llvm::ArrayRef<Target> levels);

//===----------------------------------------------------------------------===//
// Descriptor.cpp
//===----------------------------------------------------------------------===//

/// The functions of an onnxc_model.
struct GenericEntries {
  mlir::func::FuncOp run, workspaceBytes, outputShape, freeTensor;
};

void defineDescriptor(HostCode &code, const GenericEntries &entries,
                      const Options &options);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_HOST_LOWERING_H
