//===- Passes.td - From tensors to planned memory ----------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def CountWork : Pass<"schedule-count-work", "::mlir::ModuleOp"> {
  let summary = "Note each kernel's operations and bytes, for a profile";
  let description = [{ A kernel that has such a note already keeps it. }];
}

def OrderKernels : Pass<"schedule-order-kernels", "::mlir::ModuleOp"> {
  let summary = "Reorder independent kernels if that lowers the peak of live memory";
}

def AssignBuffers : Pass<"schedule-assign-buffers", "::mlir::ModuleOp"> {
  let summary = "Give each tensor a buffer, and turn the graph into a host program";
  let dependentDialects = ["::onnxc::schedule::ScheduleDialect"];
}

def PlanMemory : Pass<"schedule-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Let buffers that are never live together share memory";
  let description = [{
    Buffers of fixed size are packed at the start of the workspace. Those whose
    size follows from the dims share slots behind them, and those whose size
    depends on values share blocks from the allocator.
  }];
}
