//===- Passes.td - From nn to GPU kernels ------------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

defvar TF32 = Option<"tf32", "tf32", "bool", "false",
                     "Round the operands of f32 products to tf32">;

def NarrowProducts : Pass<"gpu-narrow-products", "::mlir::ModuleOp"> {
  let summary = "Give products the narrow tensors that their operands widen";
  let description = [{
    Tensor cores multiply halves and sum in f32, which gives the same result.
  }];
}

def Configure : Pass<"gpu-configure", "::mlir::ModuleOp"> {
  let summary = "Choose each contraction's algorithm and tile, and pack its weights";
  let description = [{
    All of it is spelled in primitives: a matrix-vector product is a reduction,
    and a depth that is split among blocks is a batch axis, or more groups.
  }];
  let options = [TF32, Option<"plain", "plain", "bool", "false",
                              "Only lay out the weights">];
}

def CheckLimits : Pass<"gpu-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse tensors too large for a GPU";
  let description = [{
    Indices have 32 bits there. A size that is not known yet becomes a check.
  }];
}

def GenerateKernels : Pass<"gpu-generate-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel and routine into a function of kernel IR";
  let options = [TF32];
  let dependentDialects = ["::onnxc::schedule::ScheduleDialect",
                           "::onnxc::cuda::CudaDialect"];
}
