//===- NN.td - The nn dialect's primitives -----------------*- tablegen -*-===//
//
// The shape of each result is in its type, so attributes hold only what the
// types leave open. nn::Builder infers those types.
//
//===----------------------------------------------------------------------===//

include "dialects/nn/NNBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class NN_Op<string mnemonic, list<Trait> traits = []>
    : Op<NN_Dialect, mnemonic, traits>;

/// A pure op with one result, written as `syntax attr-dict : function type`.
class NN_Primitive<string mnemonic, dag inputs, string syntax, string text>
    : NN_Op<mnemonic, [Pure]> {
  let summary = text;
  let arguments = inputs;
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = syntax # " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

/// A primitive without operands.
class NN_Source<string mnemonic, dag inputs, string syntax, string text>
    : NN_Primitive<mnemonic, inputs, syntax, text> {
  let assemblyFormat = syntax # " attr-dict `:` type($result)";
}

defvar Tensor = AnyRankedTensor;
defvar Tensors = Variadic<AnyRankedTensor>;
defvar Ints = DenseI64ArrayAttr;

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def NN_ConstantOp : NN_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Dense elements when small, and a resource blob when large";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def NN_ExtentsOp : NN_Source<"extents", (ins NN_ShapeAttr:$values), "$values",
  "A small integer tensor whose elements are symbolic">;

def NN_IotaOp : NN_Source<"iota", (ins I64Attr:$axis), "$axis",
  "Each element is its own index along the axis">;

def NN_EmptyOp : NN_Op<"empty"> {
  let summary = "A new tensor, whose elements mean nothing until they are inserted";
  let results = (outs Res<Tensor, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def NN_SeedOp : NN_Source<"seed", (ins), "", "The context's random seed"> {
  let hasVerifier = 0;
}

//===----------------------------------------------------------------------===//
// Elementwise work and data movement
//===----------------------------------------------------------------------===//

def NN_MapOp : NN_Primitive<"map", (ins NN_Function:$fn, Tensors:$inputs),
    "$fn `(` $inputs `)`", "Applies a scalar function to tensors of one shape"> {
  let description = [{
    Integers wrap. Their `div` truncates, `rem` has the dividend's sign, and
    both give 0 for a zero divisor. Shifts by the width or more shift everything
    out. `min` and `max` keep NaN, and `round` takes ties to even. A `cast` from
    float to integer truncates toward zero, saturating at 32 bits or more and
    wrapping from there to narrower types. Floats narrower than f32 are only
    moved, selected and bit-cast, or for f16 and bf16 cast from and to f32.

    A `cast` to f16 or bf16 only says how a tensor is stored, and nn-skip-rounding
    may bypass it. `narrow` is the same conversion where the rounding must stay.

    `fma(a, b, c)` is a * b + c, rounded once or twice as suits the target. No
    other multiplication fuses with an addition.

    `quantize(scale, zero, x)` is round(x / scale) + zero, clipped to the 8- or
    16-bit type of `zero`; NaN gives its least value. `dequantize(scale, zero,
    codes)` is (codes - zero) * scale, in the type of `scale`. Both give the
    same bits on all targets.
  }];
}

def NN_BroadcastOp : NN_Primitive<"broadcast", (ins Tensor:$input), "$input",
  "Repeats along each axis whose extent is 1, which may show only at run time">;

def NN_ReshapeOp : NN_Primitive<"reshape", (ins Tensor:$input), "$input",
  "The same elements in the same order">;

def NN_TransposeOp : NN_Primitive<"transpose", (ins Tensor:$input, Ints:$order),
  "$input $order", "Axis i of the result is axis order[i] of the input">;

def NN_SliceOp : NN_Primitive<"slice",
  (ins Tensor:$input, NN_ShapeAttr:$starts, NN_ShapeAttr:$steps),
  "$input `from` $starts `by` $steps", "result[i] = input[starts + steps * i]">;

// An insert may also append: its result is then longer than its input along the
// first axis whose extent is not 1, and the part is what it has more.
def NN_InsertOp : NN_Primitive<"insert",
  (ins Tensor:$input, Tensor:$part, NN_ShapeAttr:$starts, NN_ShapeAttr:$steps),
  "$part `into` $input `from` $starts `by` $steps",
  "The input, with result[starts + steps * i] = part[i]">;

def NN_PadOp : NN_Primitive<"pad",
  (ins Tensor:$input, Tensor:$fill, NN_ShapeAttr:$low),
  "$input `with` $fill `low` $low",
  "result[i] = input[i - low] where that exists, and elsewhere the scalar fill">;

def NN_ConcatOp : NN_Primitive<"concat", (ins Tensors:$inputs, I64Attr:$axis),
  "$inputs `axis` $axis", "Joins tensors along an axis">;

def NN_GatherOp : NN_Primitive<"gather",
    (ins Tensor:$input, Tensors:$indices, Ints:$axes),
    "$input `[` $indices `]` `axes` $axes", "Reads at computed indices"> {
  let description = [{
    result[i] = input[j], where j[d] is i[axes[d]], or for each axes[d] of -1
    the element i of the next index tensor. Those have the result's shape, and
    must be in range.
  }];
}

def NN_ScatterOp : NN_Primitive<"scatter",
    (ins Tensor:$input, Tensor:$updates, Tensors:$indices, Ints:$axes,
         OptionalAttr<NN_Function>:$combine),
    "$updates `into` $input `[` $indices `]` `axes` $axes (`by` $combine^)?",
    "A copy of the input, with updates written where gather would read them">;

//===----------------------------------------------------------------------===//
// Anchors: each is the heart of a kernel
//===----------------------------------------------------------------------===//

def NN_ReduceOp : NN_Primitive<"reduce",
  (ins NN_Function:$combine, Tensor:$input, Ints:$axes),
  "$combine `(` $input `)` `axes` $axes",
  "Combines by add, mul, min or max; the reduced axes stay, with extent 1">;

def NN_SoftmaxOp : NN_Primitive<"softmax", (ins Tensor:$input, UnitAttr:$log),
  "$input", "Softmax, or its logarithm, along the last axis">;

def NN_NormalizeOp : NN_Primitive<"normalize",
  (ins Tensor:$input, F64Attr:$epsilon, UnitAttr:$center), "$input",
  "x / sqrt(mean(x * x) + epsilon) along the last axis, if `center` of x - mean(x)">;

def NN_MatmulOp : NN_Primitive<"matmul",
    (ins Tensor:$input, Tensor:$weights, OptionalAttr<NN_PackingAttr>:$packing,
         Tensors:$parameters, UnitAttr:$may_quantize),
    "$input `,` $weights (`parameters` $parameters^)?",
    "[batch..., M, K] times [batch..., K, N]"> {
  let description = [{
    With a `packing`, the weights have the shape that it describes, and both
    operands may be narrower than the result.

    `may_quantize` lets a back end round the input to bytes, with a scale for
    each short run along K, where the weights are quantized too.

    With the packing `blocks`, the weights are codes, and the `parameters` say
    what they stand for: scales and zero points as [panels, blocks, panel], and
    perhaps a table of 16 bytes in which each code is first looked up.
  }];
  let builders = [OpBuilder<
      (ins "::mlir::Type":$type, "::mlir::Value":$input, "::mlir::Value":$weights,
           "::onnxc::nn::PackingAttr":$packing), [{
    build($_builder, $_state, type, input, weights, packing, /*parameters=*/{},
          /*may_quantize=*/false);
  }]>];
}

def NN_AttentionOp : NN_Primitive<"attention",
    (ins Tensor:$query, Tensor:$key, Tensor:$value, Tensor:$begin, Tensor:$end,
         Tensor:$bias, Tensor:$sink, F64Attr:$scale, F64Attr:$softcap,
         UnitAttr:$guarded, UnitAttr:$partial),
    [{ $query `,` $key `,` $value `from` $begin `to` $end `bias` $bias
       `sink` $sink }],
    "softmax(scale * query * key + bias) * value, over a range of keys"> {
  let description = [{
    `query`, `key`, `value` and the result are [batch, heads, position, size].
    Keys and values may have fewer heads, each of which serves a group. `bias`
    is [batch, heads, query, key]; `begin`, `end` and `sink` are
    [batch, heads, query, 1]. Attention.h defines them, in other primitives.

    If `partial`, the keys are dealt out to pieces, and the result is
    [pieces, batch, heads, position, size + 2]. With `peak` the largest score of
    a piece, a row holds the sum of exp(score - peak) * value, then `peak`, then
    the sum of exp(score - peak). `sink` and `guarded` are left to whoever joins
    the pieces.
  }];
}

def NN_ConvOp : NN_Primitive<"conv",
    (ins Tensor:$input, Tensor:$weights, Ints:$window, Ints:$strides,
         Ints:$dilations, NN_ShapeAttr:$low, I64Attr:$groups,
         OptionalAttr<NN_PackingAttr>:$packing, Tensors:$fallback),
    "$input `,` $weights (`fallback` $fallback^)? `low` $low",
    "Convolves [N, space..., C] with [window..., C / groups, M]"> {
  let description = [{
    Reads outside the input give zero; `low` is the padding before each axis.
    A `packing` is as for a matmul.

    With Winograd's packing, `fallback` has two tensors for the patches that
    must be convolved directly: the plain weights as [panels, taps * C, panel],
    and the gain of each input channel, by which such patches are recognized.
  }];
  let builders = [OpBuilder<
      (ins "::mlir::Type":$type, "::mlir::Value":$input, "::mlir::Value":$weights,
           "::llvm::ArrayRef<int64_t>":$window, "::llvm::ArrayRef<int64_t>":$strides,
           "::llvm::ArrayRef<int64_t>":$dilations, "::onnxc::nn::ShapeRef":$low,
           "uint64_t":$groups, "::onnxc::nn::PackingAttr":$packing), [{
    build($_builder, $_state, type, input, weights, window, strides, dilations,
          low, groups, packing, /*fallback=*/{});
  }]>];
  let extraClassDeclaration = [{
    bool isWinograd() {
      return getPacking() && getPacking()->getLayout() == WeightLayout::Winograd;
    }
  }];
}

def NN_PoolOp : NN_Primitive<"pool",
  (ins NN_Function:$combine, Tensor:$input, Ints:$window, Ints:$strides,
       Ints:$dilations, NN_ShapeAttr:$low),
  "$combine `(` $input `)` `low` $low",
  "Reduces each window of [N, space..., C], skipping what lies outside">;

def NN_RoutineOp : NN_Op<"routine", [Pure, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "Irregular work, written as scalar loops in the kernel IR";
  let description = [{
    The body runs once for each item, perhaps in parallel. Its arguments are a
    pointer per input, a pointer per result, the value of each of `symbols`,
    and the item's number.
  }];
  let arguments = (ins Tensors:$inputs, NN_ShapeAttr:$symbols, NN_ExtentAttr:$items,
                       OptionalAttr<NN_Variants>:$variants);
  let results = (outs Tensors:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` `symbols` $symbols `items` $items attr-dict `:`
    functional-type(operands, results) $region
  }];
  let hasVerifier = 1;
}

def NN_KernelOp : NN_Op<"kernel", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Primitives that are computed together, in one launch";
  let arguments = (ins Tensors:$inputs, OptionalAttr<NN_Variants>:$variants);
  let results = (outs Tensors:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
    "`(` $inputs `)` attr-dict `:` functional-type(operands, results) $region";
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Symbols, checks and control flow
//
// No SSA edge leads from the op that binds a symbol to the types that use it,
// so these ops never count as dead, and no op may move up past one.
//===----------------------------------------------------------------------===//

def NN_BindOp : NN_Op<"bind"> {
  let summary = "Gives new symbols the values of an i64 tensor";
  let description = [{ A value outside its symbol's range fails the run. }];
  let arguments = (ins RankedTensorOf<[I64]>:$input, NN_ShapeAttr:$symbols,
                       I32Attr:$status);
  let assemblyFormat = "$input `to` $symbols `else` $status attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def NN_CheckOp : NN_Op<"check"> {
  let summary = "Fails the run with a status if an extent is negative";
  let arguments = (ins NN_ExtentAttr:$margin, I32Attr:$status);
  let assemblyFormat = "$margin `else` $status attr-dict";
}

def NN_IfOp : NN_Op<"if", [SingleBlock]> {
  let summary = "Runs one of two regions";
  let description = [{
    Where the branches' extents differ, the result has one of the `binds`
    symbols, which takes its value from the branch that ran.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition, NN_ShapeAttr:$binds);
  let results = (outs Tensors:$outputs);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition `binds` $binds attr-dict `:` functional-type(operands, results)
    $thenRegion `else` $elseRegion
  }];
  let hasRegionVerifier = 1;
}

def NN_LoopOp : NN_Op<"loop", [SingleBlock]> {
  let summary = "Runs a region `trips` times, with the symbol `counter` counting";
  let description = [{
    The body takes the carried values and yields their successors, then any
    values to stack along a new first axis. If `conditional`, the first carried
    value is a flag that ends the loop when false. Extents that change from trip
    to trip, or are known only afterwards, are among the `binds` symbols.
  }];
  let arguments = (ins Tensors:$inits, NN_ExtentAttr:$counter,
                       NN_ExtentAttr:$trips, NN_ShapeAttr:$binds,
                       UnitAttr:$conditional);
  let results = (outs Tensors:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $counter `below` $trips `(` $inits `)` `binds` $binds attr-dict `:`
    functional-type(operands, results) $region
  }];
  let hasRegionVerifier = 1;
}

def NN_YieldOp : NN_Op<"yield", [Pure, Terminator,
                                 ParentOneOf<["KernelOp", "IfOp", "LoopOp"]>]> {
  let arguments = (ins Tensors:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
