//===- Passes.td - From nn to CPU kernels ------------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

class CpuPass<string name, list<Option> more = []>
    : Pass<name, "::mlir::ModuleOp"> {
  let options = [Option<"plain", "plain", "bool", "false",
                        "Use scalar loops, with no tiles and no vectors">] # more;
}

def LengthenRows : Pass<"cpu-lengthen-rows", "::mlir::ModuleOp"> {
  let summary = "Rearrange work along a short last axis so that it fills vectors";
  let description = [{
    Group normalization of a channels-last image is the usual case: its last
    axis is the few channels of one group. A pool over a channels-first image
    runs along its rows, instead of turning it round first.
  }];
}

def Configure : CpuPass<"cpu-configure",
    [Option<"winograd", "winograd", "bool", "true",
            "Use Winograd's algorithm where it pays">]> {
  let summary = "Choose each contraction's algorithm and tile, and pack its weights";
  let description = [{
    Packing is spelled in primitives. So constant weights are packed when
    constants are folded, and any others by a kernel at run time.
  }];
}

def SurveySaturation : Pass<"cpu-survey-saturation", "::mlir::ModuleOp"> {
  let summary = "Note on each product of bytes how often pmaddubsw could saturate";
  let description = [{
    That instruction sums two products of unsigned and signed bytes in 16 bits,
    which is exact if the two weights sum to at most 128 in magnitude, or the two
    inputs to at most 256.
  }];
}

def GenerateKernels : CpuPass<"cpu-generate-kernels"> {
  let summary = "Turn each kernel and routine into a function of kernel IR";
  let description = [{ Kernels that are alike share one function. }];
  let dependentDialects = ["::onnxc::schedule::ScheduleDialect"];
}
