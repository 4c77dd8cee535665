//===- Passes.td - From nn to CPU kernels ------------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

// A pass that picks among the candidates of configure/Algorithm.h.
class ChoosingPass<string name>
    : Pass<name, "::mlir::ModuleOp"> {
  let options = [
    Option<"plain", "plain", "bool", "false",
           "Use scalar loops, with no tiles and no vectors">,
    Option<"candidate", "candidate", "int64_t", "-1",
           "For tests: take this candidate, modulo their number, whatever it costs">,
    Option<"winograd", "winograd", "bool", "true",
           "Use Winograd's algorithm where it pays">
  ];
  let dependentDialects = ["::onnxc::cpu::CpuDialect",
                           "::onnxc::kernel::KernelDialect"];
}

def LengthenRows : Pass<"cpu-lengthen-rows", "::mlir::ModuleOp"> {
  let summary = "Rearrange work along a short last axis so that it fills vectors";
  let description = [{
    Group normalization of a channels-last image is the usual case: its last
    axis is the few channels of one group. A pool over a channels-first image
    runs along its rows, instead of transposing it first.
  }];
}

def PackWeights : ChoosingPass<"cpu-pack-weights"> {
  let summary = "Choose each product's algorithm, and lay out its operands for it";
  let description = [{
    Packing is spelled in primitives. So constant weights are packed when
    constants are folded, and any others by a kernel at run time.
  }];
}

def ChooseLevels : Pass<"cpu-choose-levels", "::mlir::ModuleOp"> {
  let summary = "List the CPUs that the model gets code for";
  let description = [{
    Those are the target and its fallbacks. A model with products of bytes or
    bf16 gets further levels, for CPUs that have instructions for those.
  }];
}

def Configure : ChoosingPass<"cpu-configure"> {
  let summary = "Give each kernel its variants, for the CPU levels and the extents";
  let description = [{ All variants read the weights as they have been packed. }];
}

def GenerateKernels : Pass<"cpu-generate-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each variant of a kernel or routine into a function of kernel IR";
  let description = [{ Kernels that are alike share their functions. }];
  let options = [Option<"plain", "plain", "bool", "false", "Use no vectors">];
  let dependentDialects = ["::onnxc::schedule::ScheduleDialect"];
}
