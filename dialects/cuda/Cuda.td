//===- Cuda.td - What the kernel IR needs on a GPU ---------*- tablegen -*-===//
//
// Each op is one PTX instruction, whose definition it shares. Grids and blocks
// have one dimension. A "shared address" counts bytes, as PTX's shared state
// space does. Registers that hold packed halves or bytes are i32.
//
//===----------------------------------------------------------------------===//

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cuda_Dialect : Dialect {
  let name = "cuda";
  let cppNamespace = "::onnxc::cuda";
  let summary = "Threads, shared memory and tensor cores";
  let dependentDialects = ["::onnxc::kernel::KernelDialect"];
}

class Cuda_Op<string mnemonic, string text, dag inputs, dag outputs,
              string syntax, list<Trait> traits = []>
    : Op<Cuda_Dialect, mnemonic, traits> {
  let summary = text;
  let arguments = inputs;
  let results = outputs;
  let assemblyFormat = syntax # " attr-dict";
}

class Cuda_Statement<string mnemonic, string text>
    : Cuda_Op<mnemonic, text, (ins), (outs), "">;

def Cuda_Pointer
    : Type<CPred<"::llvm::isa<::onnxc::kernel::PointerType>($_self)">,
           "a pointer", "::onnxc::kernel::PointerType">,
      BuildableType<"$_builder.getType<::onnxc::kernel::PointerType>()">;

defvar Words = AnyTypeOf<[I32, FixedVectorOfRankAndType<[1], [I32]>]>;
defvar Sums = FixedVectorOfRankAndType<[1], [F32, I32]>;

let cppNamespace = "::onnxc::cuda" in {
  def Cuda_Format : I32EnumAttr<"Format", "what a tensor core multiplies", [
    I32EnumAttrCase<"F16", 0, "f16">, I32EnumAttrCase<"BF16", 1, "bf16">,
    I32EnumAttrCase<"TF32", 2, "tf32">, I32EnumAttrCase<"S8", 3, "s8">]>;
  def Cuda_Function : I32EnumAttr<"Function", "a function of the special unit", [
    I32EnumAttrCase<"Exp2", 0, "ex2">, I32EnumAttrCase<"Reciprocal", 1, "rcp">]>;
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

def Cuda_ThreadOp : Cuda_Op<"thread", "%tid.x", (ins), (outs Index), "", [Pure]>;
def Cuda_BlockOp : Cuda_Op<"block", "%ctaid.x", (ins), (outs Index), "", [Pure]>;

def Cuda_BarrierOp : Cuda_Statement<"barrier", "bar.sync 0, for the whole block">;

def Cuda_ShuffleOp : Cuda_Op<"shuffle",
  "shfl.sync.bfly among a whole warp: the value of the lane `lane ^ distance`",
  (ins I32:$value, I64Attr:$distance), (outs I32), "$value `xor` $distance">;

def Cuda_ReleaseNextOp : Cuda_Statement<"release_next",
  "griddepcontrol.launch_dependents: the next kernel may start">;
def Cuda_AwaitPreviousOp : Cuda_Statement<"await_previous",
  "griddepcontrol.wait: until this, a kernel may touch only constants">;

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Cuda_SharedOp : Cuda_Op<"shared",
  "The block's shared memory, aligned to 1024 bytes",
  (ins), (outs Cuda_Pointer), "", [Pure]>;

def Cuda_SharedAddressOp : Cuda_Op<"shared_address",
  "The same place, as a shared address", (ins), (outs Index), "", [Pure]>;

def Cuda_CopyAsyncOp : Cuda_Op<"copy_async",
  "cp.async.cg of 16 aligned bytes; unless `valid` it reads none and writes zeros",
  (ins Index:$target, Cuda_Pointer:$source, I1:$valid), (outs),
  "$source `to` $target `if` $valid">;

def Cuda_CommitCopiesOp : Cuda_Statement<"commit_copies", "cp.async.commit_group">;

def Cuda_AwaitCopiesOp : Cuda_Op<"await_copies",
  "cp.async.wait_group: all but this thread's latest `pending` groups are done",
  (ins I64Attr:$pending), (outs), "$pending">;

def Cuda_LoadMatricesOp : Cuda_Op<"load_matrices",
  "ldmatrix of 1, 2 or 4 matrices of 8 x 8 halves; each lane addresses a row",
  (ins Index:$address, UnitAttr:$transposed), (outs Words:$result),
  "$address (`transposed` $transposed^)? `:` type($result)">;

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Cuda_ApproximateOp : Cuda_Op<"approximate", "ex2 or rcp, as .approx.ftz.f32",
  (ins Cuda_Function:$function, F32:$value), (outs F32), "$function $value", [Pure]>;

def Cuda_PackOp : Cuda_Op<"pack",
  "Two floats rounded to nearest even as f16 or bf16, in one register",
  (ins Cuda_Format:$format, F32:$low, F32:$high), (outs I32),
  "$format $low `,` $high", [Pure]>;

def Cuda_RoundTF32Op : Cuda_Op<"round_tf32", "cvt.rna.tf32.f32",
  (ins F32:$value), (outs I32), "$value", [Pure]>;

def Cuda_MmaOp : Cuda_Op<"mma",
    "mma.sync.aligned.m16n8kK.row.col, where K is 32 bytes of the format",
    (ins Cuda_Format:$format, Words:$a, Words:$b, Sums:$sums), (outs Sums:$result),
    "$format $a `,` $b `,` $sums `:` type($a) `,` type($b) `,` type($sums)",
    [AllTypesMatch<["sums", "result"]>]> {
  let description = [{
    `a` has four registers and `b` two. With half as many it is sm_75's m16n8k8
    of f16. The four sums are f32, or i32 for s8.
  }];
}

//===----------------------------------------------------------------------===//
// Products by four warps, straight from shared memory: sm_90a alone
//===----------------------------------------------------------------------===//

def Cuda_PublishSharedOp : Cuda_Statement<"publish_shared",
  "fence.proxy.async.shared::cta: group_mma may read what this thread wrote">;

def Cuda_BeginMmasOp : Cuda_Op<"begin_mmas",
  "wgmma.fence, with the sums in their registers by then",
  (ins Sums:$sums), (outs Sums:$result), "$sums `:` type($sums)",
  [AllTypesMatch<["sums", "result"]>]>;

def Cuda_GroupMmaOp : Cuda_Op<"group_mma",
    "wgmma.mma_async.sync.aligned.m64nNkK, where N is twice the number of sums",
    (ins Cuda_Format:$format, I64:$a, I64:$b, Sums:$sums), (outs Sums:$result),
    "$format $a `,` $b `,` $sums `:` type($sums)",
    [AllTypesMatch<["sums", "result"]>]> {
  let description = [{
    `a` and `b` are descriptors of K-major matrices with the 128-byte swizzle.
    Until it is awaited, the result may go only to another group_mma, a
    begin_mmas or the next trip of a loop.
  }];
}

def Cuda_CommitMmasOp : Cuda_Statement<"commit_mmas", "wgmma.commit_group">;

def Cuda_AwaitMmasOp : Cuda_Op<"await_mmas",
  "wgmma.wait_group, before which no use of the result can be moved",
  (ins I64Attr:$pending, Sums:$sums), (outs Sums:$result),
  "$pending $sums `:` type($sums)", [AllTypesMatch<["sums", "result"]>]>;
