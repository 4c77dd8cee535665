//===- Passes.td - Target-independent passes on nn ---------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def PairStates : Pass<"nn-pair-states", "::mlir::ModuleOp"> {
  let summary = "Let inputs of @main share their buffers with outputs";
  let description = [{
    Each of `inputs` is paired with the output at the same place in `outputs`,
    and both get the other's index as `nn.state`. An axis that grows from one
    run to the next is laid out at its upper bound.
  }];
  let options = [ListOption<"inputs", "inputs", "std::string", "Names of inputs">,
                 ListOption<"outputs", "outputs", "std::string", "Names of outputs">,
                 Option<"automatic", "auto", "bool", "false",
                        "Find more pairs by their names">,
                 Option<"halvesCaches", "halve-caches", "bool", "false",
                        "Keep states of f32 that change in place as f16">];
}

def SkipRounding : Pass<"nn-skip-rounding", "::mlir::ModuleOp"> {
  let summary = "Do not round to f16 or bf16 only to widen again";
  let description = [{
    Before fusion this keeps f32 between all the operators of a graph of halves.
    After fusion it does so within each kernel, and memory still holds halves.
  }];
}

def RecognizeAttention : Pass<"nn-recognize-attention", "::mlir::ModuleOp"> {
  let summary = "Make an nn.attention of a decoder's attention that is spelled out";
}

def ExpandAttention : Pass<"nn-expand-attention", "::mlir::ModuleOp"> {
  let summary = "Spell each nn.attention out, as two products and a softmax";
}

def UseIntegers : Pass<"nn-use-integers", "::mlir::ModuleOp"> {
  let summary = "Compute quantized tensors in integers";
  let description = [{
    A product of dequantized bytes becomes one of i32 whose operands are casts
    of bytes, with the zero points taken out. Pools, sums and moves pass under
    `dequantize` too, which then cancels or merges with the next `quantize`.
  }];
  let options = [Option<"unsignedInputs", "unsigned-inputs", "bool", "false",
                        "Multiply unsigned bytes by signed weights, as x86 does">];
}

def AssignLayout : Pass<"nn-assign-layout", "::mlir::ModuleOp"> {
  let summary = "Choose how images lie in memory between convolutions";
  let description = [{
    Convolutions and pools work on channels-last indices, so lowering wraps each
    in two transposes. This pass sinks transposes through their users until they
    meet and cancel; fusion puts those that are left into a kernel's loads or
    stores. With `channels-first` it pins the tensors between them instead.
  }];
  let options = [Option<"channelsFirst", "channels-first", "bool", "false",
                        "Keep images NCHW in memory">];
}

def Tabulate : Pass<"nn-tabulate", "::mlir::ModuleOp"> {
  let summary = "Look up what is quantized from a function of one byte";
  let description = [{
    That is quicker than a sigmoid, and gives the same bits on every target.
  }];
  let options = [Option<"all", "all", "bool", "false",
                        "Take even the simplest functions, as floats are slow">];
}

def Requantize : Pass<"nn-requantize", "::mlir::ModuleOp"> {
  let summary = "Take integers to the next layer's codes with little or no float arithmetic";
  let description = [{
    Each rewrite is first checked against the f32 arithmetic that it replaces, so
    the codes are the same to the bit.
  }];
  let options = [Option<"hasFpu", "fpu", "bool", "false",
                        "Keep f32 products where they are quicker">];
}

def SplitIntoPatches : Pass<"nn-split-into-patches", "::mlir::ModuleOp"> {
  let summary = "Run the first layers on a few rows at a time, to take less memory";
  let options = [
    Option<"stages", "stages", "int64_t", "1",
           "Take the layers until the image has shrunk this many times">,
    Option<"patches", "patches", "int64_t", "2", "How many bands of rows to make">
  ];
}

def HoistInvariants : Pass<"nn-hoist-invariants", "::mlir::ModuleOp"> {
  let summary = "Do before a loop what is the same in all its trips";
}

def UpdateInPlace : Pass<"nn-update-in-place", "::mlir::ModuleOp"> {
  let summary = "Prepare the tensors that loops carry to be changed in place";
  let description = [{
    A concat that lengthens such a tensor becomes an `insert` past its end. Reads
    of the old tensor are made to come before an insert or a scatter.
  }];
}

def HoistProducts : Pass<"nn-hoist-products", "::mlir::ModuleOp"> {
  let summary = "Multiply all steps of a loop's input at once, before the loop";
}

def MergeProducts : Pass<"nn-merge-products", "::mlir::ModuleOp"> {
  let summary = "Make one product of those that share an input, such as Q, K and V";
}

def NarrowTables : Pass<"nn-narrow-tables", "::mlir::ModuleOp"> {
  let summary = "Keep a constant that is gathered from in its codes or halves";
}

def FoldConstants : Pass<"nn-fold-constants", "::mlir::ModuleOp"> {
  let summary = "Evaluate the lazy expressions over weights";
  let description = [{
    The builder folds small tensors at once. Large ones wait for this pass, so
    that scaling, transposing and packing a weight are one trip through memory.
    Broadcasts and iotas stay, and so does whatever would inflate the model.
  }];
}

def ConcatInPlace : Pass<"nn-concat-in-place", "::mlir::ModuleOp"> {
  let summary = "Have the parts of a concat written straight into its result";
  let description = [{
    A concat, or a channel shuffle of two halves, becomes an `empty` tensor and
    an `insert` for each part. Fusion then makes each insert the last step of the
    kernel that computes the part.
  }];
}

def Fuse : Pass<"nn-fuse", "::mlir::ModuleOp"> {
  let summary = "Group primitives into kernels";
  let description = [{
    `cpu-fuse` and `gpu-fuse` are this pass with those back ends' policies.
  }];
  let options = [Option<"viewsOnly", "views-only", "bool", "false",
                        "Give every primitive but a view a kernel of its own">];
}
