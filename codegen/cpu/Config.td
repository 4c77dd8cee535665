//===- Config.td - Every choice about a CPU kernel ---------*- tablegen -*-===//

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def Cpu_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::onnxc::cpu";
  let summary = "The configurations of CPU kernels";
  let dependentDialects = ["::onnxc::nn::NNDialect"];
  let useDefaultAttributePrinterParser = 1;
}

class Cpu_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
                  I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::onnxc::cpu";
  let genSpecializedAttr = 0;
}

def Cpu_Algorithm : Cpu_Enum<"AlgorithmKind", "an algorithm", [
  // Products: see configure/Direct.cpp, Winograd.cpp, DotProducts.cpp and
  // Blockwise.cpp.
  ["Direct", "direct"], ["Winograd", "winograd"],
  ["DirectPatches", "direct_patches"], ["DotProducts", "dot_products"],
  ["Blockwise", "blockwise"],
  // Products of bytes on a microcontroller: see configure/Im2col.cpp.
  ["Im2col", "im2col"],
  // Other anchors.
  ["Attention", "attention"],
  ["Window", "window"], ["Rows", "rows"], ["ReduceRows", "reduce_rows"],
  ["ReduceColumns", "reduce_columns"], ["Scatter", "scatter"],
  // Kernels without an anchor: see kernels/Elementwise.h.
  ["Elementwise", "elementwise"], ["Concat", "concat"],
  ["Segments", "segments"], ["Lookup", "lookup"], ["Transpose", "transpose"],
  ["Interleave", "interleave"], ["Routine", "routine"]]>;

// See kernels/staging/.
def Cpu_Staging : Cpu_Enum<"StagingKind", "a way to stage operands", [
  ["None", "none"], ["Expand", "expand"], ["Widen", "widen"],
  ["DeferWeights", "defer_weights"], ["DeferInputs", "defer_inputs"],
  ["DeferCenteredInputs", "defer_centered_inputs"]]>;

class Cpu_Number<int default> : DefaultValuedParameter<"int64_t", !cast<string>(default)>;

def Cpu_ConfigAttr : AttrDef<Cpu_Dialect, "Config"> {
  let mnemonic = "config";
  let summary = "How one anchor, or a kernel without any, is computed";
  let description = [{
    - `level`: the index of the CPU among the module's levels.
    - `axis`: for elementwise work, the axis that its vectors start on.
    - `rows`, `columns`: the results that are held in registers at once.
    - `microkernel`: what multiplies them; a name from Microkernels.def.
    - `packing`: the layout in which it reads the weights.
    - `staging`: the form in which operands are first copied to scratch memory.
    - `block`: how many tiles of rows make one item. For im2col and windows, how
      far their loops are unrolled.
    - `parts`: how many items share the columns of a block.
    - `prefetch`: whether tiles fetch the next columns' weights on the way.
  }];
  let parameters = (ins
    "AlgorithmKind":$algorithm,
    Cpu_Number<0>:$level,
    Cpu_Number<0>:$axis,
    Cpu_Number<1>:$rows,
    Cpu_Number<1>:$columns,
    StringRefParameter<"", "\"\"">:$microkernel,
    OptionalParameter<"::onnxc::nn::PackingAttr">:$packing,
    DefaultValuedParameter<"StagingKind", "StagingKind::None">:$staging,
    Cpu_Number<1>:$block,
    Cpu_Number<1>:$parts,
    DefaultValuedParameter<"bool", "false">:$prefetch);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}
