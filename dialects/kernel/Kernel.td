//===- Kernel.td - Flat memory for the kernel IR -----------*- tablegen -*-===//
//
// Offsets count elements of the type that is read or written. Accesses need
// only that element's alignment; `alignment` states another, in bytes. Lanes
// whose mask is false touch no memory, and read as zero.
//
//===----------------------------------------------------------------------===//

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::onnxc::kernel";
  let summary = "What the kernel IR needs beside scf, arith, math and vector";
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def Kernel_Pointer : TypeDef<Kernel_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "An untyped address";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

defvar Mask = Optional<FixedVectorOfRankAndType<[1], [I1]>>;
defvar Offsets = AnyTypeOf<[Index, FixedVectorOfRankAndType<[1], [Index]>]>;

def Kernel_LoadOp : Kernel_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a scalar or adjacent lanes, or gathers at a vector of offsets";
  let arguments = (ins Kernel_Pointer:$base, Offsets:$offset, Mask:$mask,
                       OptionalAttr<I64Attr>:$alignment);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $base `[` $offset `:` type($offset) `]` (`if` $mask^ `:` type($mask))?
    attr-dict `:` type($result)
  }];
}

def Kernel_StoreOp : Kernel_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a scalar or adjacent lanes, or scatters at a vector of offsets";
  let arguments = (ins AnyType:$value, Kernel_Pointer:$base, Offsets:$offset,
                       Mask:$mask, OptionalAttr<I64Attr>:$alignment);
  let assemblyFormat = [{
    $value `,` $base `[` $offset `:` type($offset) `]`
    (`if` $mask^ `:` type($mask))? attr-dict `:` type($value)
  }];
}

def Kernel_AdvanceOp : Kernel_Op<"advance", [Pure]> {
  let summary = "An address some elements on, which may lie outside the buffer";
  let arguments = (ins Kernel_Pointer:$base, Index:$offset, TypeAttr:$element);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = "$base `[` $offset `]` `of` $element attr-dict";
}

def Kernel_PrefetchOp : Kernel_Op<"prefetch"> {
  let summary = "Asks for a line in the second-level cache; any address will do";
  let arguments = (ins Kernel_Pointer:$address);
  let assemblyFormat = "$address attr-dict";
}

def Kernel_DotOp : Kernel_Op<"dot", [Pure, AllTypesMatch<["a", "b"]>,
                                     AllTypesMatch<["sums", "result"]>]> {
  let summary = "Adds to each sum the products of the elements in two 32-bit words";
  let description = [{
    The words hold ui8 or i8 by i8, or i16 by i16, for sums of i32 that wrap
    and never saturate; or bf16 by bf16, for sums of f32. `bounded`
    promises that the two products in each half of a word sum to 16 bits.

    With `pairwise`, each sum is two i16 that wrap, one for each half of the
    words. That takes bytes which are `bounded`.
  }];
  let arguments = (ins AnyType:$a, AnyType:$b, AnyType:$sums, TypeAttr:$left,
                       TypeAttr:$right, UnitAttr:$bounded, UnitAttr:$pairwise);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $a `of` $left `,` $b `of` $right `,` $sums attr-dict `:` type($a) `,` type($sums)
  }];
}

def Kernel_IntrinsicOp : Kernel_Op<"intrinsic", [Pure]> {
  let summary = "An intrinsic of LLVM's, with plain code that computes the same";
  let description = [{
    The inputs are bit-cast to the types that the intrinsic takes, given its
    `overloads`. The region stands in for it in C source, and on a target that
    lacks `feature`.
  }];
  let arguments = (ins StrAttr:$intrinsic, TypeArrayAttr:$overloads,
                       StrAttr:$feature, Variadic<AnyType>:$inputs);
  let results = (outs AnyType:$result);
  let regions = (region MaxSizedRegion<1>:$fallback);
  let assemblyFormat = [{
    $intrinsic $overloads `(` $inputs `)` `needs` $feature attr-dict `:`
    functional-type(operands, results) $fallback
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, HasParent<"IntrinsicOp">]> {
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_StackOp : Kernel_Op<"stack"> {
  let summary = "A few elements in the function's frame, aligned for any vector";
  let arguments = (ins I64Attr:$count, TypeAttr:$element);
  let results = (outs Res<Kernel_Pointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$count `of` $element attr-dict";
}
