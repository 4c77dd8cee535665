//===- NNBase.td - The nn dialect's attributes and types ---*- tablegen -*-===//

#ifndef ONNXC_DIALECTS_NN_NNBASE_TD
#define ONNXC_DIALECTS_NN_NNBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def NN_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::onnxc::nn";
  let summary = "The few tensor primitives that every ONNX operator lowers to";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

def NN_StringType : TypeDef<NN_Dialect, "String"> {
  let mnemonic = "string";
  let summary = "The element of a string tensor";
}

// Extents are equal whatever their symbols' ranges, which only their hashes tell
// apart. An attribute must not come back with the ranges of another.
class NN_RangedParameter<string type> : AttrOrTypeParameter<type, ""> {
  let comparator = "$_lhs == $_rhs && hash_value($_lhs) == hash_value($_rhs)";
}

def NN_ExtentAttr : AttrDef<NN_Dialect, "Extent"> {
  let mnemonic = "extent";
  let summary = "A symbolic integer";
  let parameters = (ins NN_RangedParameter<"::onnxc::nn::Extent">:$value);
  let returnType = "::onnxc::nn::Extent";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::onnxc::nn::ExtentAttr::get($_builder.getContext(), $0)";
  let hasCustomAssemblyFormat = 1;
}

def NN_ShapeParameter : NN_RangedParameter<"::onnxc::nn::Shape"> {
  let cppAccessorType = "::onnxc::nn::ShapeRef";
}

def NN_ShapeAttr : AttrDef<NN_Dialect, "Shape"> {
  let mnemonic = "shape";
  let summary = "A list of symbolic integers; the encoding of a dynamic tensor";
  let parameters = (ins NN_ShapeParameter:$extents);
  let returnType = "::onnxc::nn::ShapeRef";
  let convertFromStorage = "$_self.getExtents()";
  let constBuilderCall = "::onnxc::nn::ShapeAttr::get($_builder.getContext(), ::onnxc::nn::Shape($0))";
  let hasCustomAssemblyFormat = 1;
}

class NN_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
                  I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::onnxc::nn";
}

def NN_Function : NN_Enum<"Fn", "a scalar function", [
  // One operand.
  ["Neg", "neg"], ["Abs", "abs"], ["Not", "not"],
  ["Floor", "floor"], ["Ceil", "ceil"], ["Round", "round"],
  ["Sqrt", "sqrt"], ["Exp", "exp"], ["Expm1", "expm1"], ["Log", "log"],
  ["Log1p", "log1p"], ["Erf", "erf"], ["Tanh", "tanh"], ["Sigmoid", "sigmoid"],
  ["Softplus", "softplus"], ["Sin", "sin"], ["Cos", "cos"], ["Tan", "tan"],
  ["Asin", "asin"], ["Acos", "acos"], ["Atan", "atan"], ["Sinh", "sinh"],
  ["Cosh", "cosh"], ["Asinh", "asinh"], ["Acosh", "acosh"], ["Atanh", "atanh"],
  ["Cast", "cast"], ["Narrow", "narrow"], ["Bitcast", "bitcast"],
  // Two operands.
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"],
  ["Rem", "rem"], ["Pow", "pow"], ["Min", "min"], ["Max", "max"],
  ["And", "and"], ["Or", "or"], ["Xor", "xor"],
  ["ShiftLeft", "shift_left"], ["ShiftRight", "shift_right"],
  ["Equal", "equal"], ["Less", "less"], ["LessEqual", "less_equal"],
  // Three operands.
  ["Select", "select"], ["Fma", "fma"],
  ["Quantize", "quantize"], ["Dequantize", "dequantize"]]>;

def NN_WeightLayout : NN_Enum<"WeightLayout", "a layout of packed weights", [
  ["Panels", "panels"], ["Transposed", "transposed"], ["Winograd", "winograd"],
  ["Blocks", "blocks"]]>;

def NN_PackingAttr : AttrDef<NN_Dialect, "Packing"> {
  let mnemonic = "packing";
  let summary = "How the [K, N] weights of a product lie in memory";
  let description = [{
    - `transposed`: [N, K].
    - `panels`: [ceil(N / panel), K / group, panel * group]. A panel holds
      `panel` columns, padded with zeros. Within it, `group` neighbouring k of
      one column lie together, as a dot-product instruction takes them.
    - `winograd`: [groups * ceil(N / panel), points, C, panel], transformed for
      patches of `edge` outputs along each axis on which the window is long.
    - `blocks`: [ceil(N / panel), K / group, panel * 4] bytes, with K padded to
      whole blocks. Each column has a word of `group` codes: 4 bytes, or 8
      nibbles of which the low ones come first.

    Batch axes, or a convolution's groups, come first. A convolution's K is its
    window's taps times the channels of a group.
  }];
  let parameters = (ins "WeightLayout":$layout,
                        DefaultValuedParameter<"int64_t", "1">:$panel,
                        DefaultValuedParameter<"int64_t", "1">:$group,
                        DefaultValuedParameter<"int64_t", "0">:$edge);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def NN_VariantAttr : AttrDef<NN_Dialect, "Variant"> {
  let mnemonic = "variant";
  let summary = "One way to compute a kernel, and the condition for using it";
  let description = [{
    The condition holds if no extent of `when` is negative. The host runs the
    first of a kernel's variants whose condition holds, so the last has none.
    `configs` has the back end's configuration of each anchor, or just one if
    there are no anchors.
  }];
  let parameters = (ins OptionalParameter<"ShapeAttr">:$when,
                        "::mlir::ArrayAttr":$configs);
  let assemblyFormat = "`<` (`when` $when^)? $configs `>`";
}

def NN_Variants : TypedArrayAttrBase<NN_VariantAttr, "a list of variants">;

#endif // ONNXC_DIALECTS_NN_NNBASE_TD
