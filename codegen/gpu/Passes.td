//===- Passes.td - From nn to GPU kernels ------------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def PrepareAttention : Pass<"gpu-prepare-attention", "::mlir::ModuleOp"> {
  let summary = "Give each nn.attention the operands that its kernel copies";
  let description = [{
    Those are halves where tensor cores take them. An attention whose heads are
    too wide for a block is spelled out instead.
  }];
}

def NarrowProducts : Pass<"gpu-narrow-products", "::mlir::ModuleOp"> {
  let summary = "Give products the narrow tensors that their operands widen";
  let description = [{
    Tensor cores multiply halves and sum in f32, which gives the same result.
  }];
}

def SplitLargeOps : Pass<"gpu-split-large-ops", "::mlir::ModuleOp"> {
  let summary = "Turn what is too much for one kernel into a tree of them";
  let description = [{
    That is a concat with more parts than a kernel can have arguments, or a long
    reduction with too few results to occupy the GPU.
  }];
  let options = [Option<"plain", "plain", "bool", "false", "Leave reductions whole">];
}

def PackWeights : Pass<"gpu-pack-weights", "::mlir::ModuleOp"> {
  let summary = "Lay out the operands of each product, for all of its variants";
  let description = [{ All of it is spelled in primitives. }];
  let options = [Option<"plain", "plain", "bool", "false", "Only transpose the weights">];
}

def CheckLimits : Pass<"gpu-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse tensors too large for a GPU";
  let description = [{
    Indices have 32 bits there. A size that is not known yet becomes a check.
  }];
}

def Configure : Pass<"gpu-configure", "::mlir::ModuleOp"> {
  let summary = "Give each kernel its variants, for the range of its extents";
  let description = [{ It picks among the candidates of configure/Algorithm.h. }];
  let options = [
    Option<"tf32", "tf32", "bool", "false",
           "Round the operands of f32 products to tf32">,
    Option<"plain", "plain", "bool", "false", "Split no sum among blocks">,
    Option<"candidate", "candidate", "int64_t", "-1",
           "For tests: take this candidate, modulo their number, whatever it costs">,
    Option<"estimateAt", "estimate-at", "int64_t", "0",
           "Remark on each kernel's cycles where all dynamic extents have this value">];
  let dependentDialects = ["::onnxc::gpu::GpuDialect"];
}

def GenerateKernels : Pass<"gpu-generate-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each variant of a kernel or routine into a function of kernel IR";
  let description = [{ Kernels that are alike share their functions. }];
  let dependentDialects = ["::onnxc::schedule::ScheduleDialect",
                           "::onnxc::cuda::CudaDialect"];
}
