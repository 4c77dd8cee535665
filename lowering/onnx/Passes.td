//===- Passes.td - Passes on the onnx dialect --------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def RemoveIdentities : Pass<"remove-identities", "mlir::ModuleOp"> {
  let summary = "Bypass Identity, which hides constants from the other passes";
}

def RemoveDeadNodes : Pass<"remove-dead-nodes", "mlir::ModuleOp"> {
  let summary = "Erase the nodes that no output depends on";
}

def FoldBatchNorm : Pass<"fold-batch-norm", "mlir::ModuleOp"> {
  let summary = "Fold BatchNormalization into Conv, ConvTranspose or Gemm";
  let description = [{
    The new weights are expressions of the old ones, which are evaluated later,
    as they are packed.
  }];
}

def RecognizeNorms : Pass<"recognize-norms", "mlir::ModuleOp"> {
  let summary = "Replace spelled-out layer and RMS norms by their operators";
}

def RecognizeSoftmax : Pass<"recognize-softmax", "mlir::ModuleOp"> {
  let summary = "Replace a spelled-out softmax or its logarithm by the operator";
}

def FitStates : Pass<"fit-states", "mlir::ModuleOp"> {
  let summary = "Join, pin and bound the dynamic extents of a decoder's caches";
  let description = [{
    The states are named as for nn-pair-states. Dims are joined and pinned only
    if `auto` is set.
  }];
  let options = [
    ListOption<"inputs", "inputs", "std::string", "Names of inputs">,
    ListOption<"outputs", "outputs", "std::string", "Names of outputs">,
    Option<"automatic", "auto", "bool", "false", "Find more states by their names">,
    Option<"context", "context", "int64_t", "0", "The most positions in a cache">
  ];
}

def SetIOLayout : Pass<"set-io-layout", "mlir::ModuleOp"> {
  let summary = "Transpose the images among the inputs and outputs";
  let description = [{
    Every tensor of rank 4 counts as an image. It is NHWC in the model if a
    Transpose to or from NCHW adjoins it, with only elementwise work between,
    and NCHW otherwise.
  }];
  let options = [Option<"nhwc", "nhwc", "bool", "true", "NHWC, or else NCHW">];
}

def NarrowFloats : Pass<"narrow-floats", "mlir::ModuleOp"> {
  let summary = "Store the tensors around products as f16 or bf16";
  let description = [{
    Products take halves, and so does the work between two of them, unless it
    could overflow or needs all its digits. What comes before the first product
    or after the last, and what enters or leaves a subgraph, stays f32. Weights
    get a Cast, which is evaluated as they are packed.
  }];
  let options = [
    Option<"type", "type", "std::string", "\"f16\"",
           "f16 or bf16; empty to round nothing inside the model">,
    Option<"io", "io", "bool", "false", "Make float inputs and outputs f16">
  ];
}

def WidenFloats : Pass<"widen-floats", "mlir::ModuleOp"> {
  let summary = "Compute in f32 what the model computes in f16 or bf16";
  let options = [Option<"keep", "keep", "std::string", "", "A type to leave">,
                 Option<"exact", "exact", "bool", "false",
                        "Also keep MatMulNBits from rounding its input to bytes">];
}

def HideWeights : Pass<"hide-weights", "mlir::ModuleOp"> {
  let summary = "Make blobs of the constants that a fine-tune may change";
  let description = [{
    Later passes then neither merge them nor build them into a kernel, so that
    `onnxc pack` can give the same code other values.
  }];
}

def Standardize : Pass<"standardize", "mlir::ModuleOp"> {
  let summary = "Fold what is constant, and leave only what an opset has";
  let description = [{
    Constants are evaluated, known branches inlined, computed shapes made
    constant where Reshape's 0 and -1 can say the same, and nodes that do nothing
    or repeat another removed. Vendors' operators, and those newer than the
    opset, are spelled out. Every op still has its newest form.
  }];
  let options = [Option<"opset", "opset", "int", "13", "The opset to suit">];
}
