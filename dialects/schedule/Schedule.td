//===- Schedule.td - The host program ----------------------*- tablegen -*-===//
//
// The model's function, once tensors have become memory: it takes a pointer per
// input and output and holds these ops, within scf.if, scf.for and scf.while.
// Symbols are variables here: the caller's dims, `$workers`, `$level`, and
// those that schedule.set assigns.
//
//===----------------------------------------------------------------------===//

include "dialects/nn/NNBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Schedule_Dialect : Dialect {
  let name = "schedule";
  let cppNamespace = "::onnxc::schedule";
  let summary = "Buffers, launches and checks, in the order in which they happen";
  let dependentDialects = ["::onnxc::kernel::KernelDialect", "::onnxc::nn::NNDialect"];
  let useDefaultAttributePrinterParser = 1;
}

class Schedule_Op<string mnemonic, string text, dag inputs, string syntax,
                  list<Trait> traits = []>
    : Op<Schedule_Dialect, mnemonic, traits> {
  let summary = text;
  let arguments = inputs;
  let assemblyFormat = syntax # " attr-dict";
}

def Pointer : Type<CPred<"::llvm::isa<::onnxc::kernel::PointerType>($_self)">,
                   "a pointer", "::onnxc::kernel::PointerType">,
              BuildableType<"$_builder.getType<::onnxc::kernel::PointerType>()">;

//===----------------------------------------------------------------------===//
// Memory. All of it is aligned to 64 bytes, except the caller's.
//===----------------------------------------------------------------------===//

let results = (outs Pointer:$result) in {
  def Schedule_ConstantOp : Schedule_Op<"constant", "Read-only data",
    (ins ElementsAttr:$value), "$value", [Pure]>;

  def Schedule_SeedOp : Schedule_Op<"seed", "The context's 8-byte seed, or zero",
    (ins), "", [Pure]>;

  def Schedule_StatusOp : Schedule_Op<"status",
    "On a GPU, the i32 in which kernels leave the status of a failed check",
    (ins), "", [Pure]>;

  def Schedule_BufferOp : Schedule_Op<"buffer",
    "Temporary memory, which the memory plan turns into one of the next two",
    (ins NN_ExtentAttr:$bytes), "$bytes">;

  def Schedule_WorkspaceOp : Schedule_Op<"workspace",
    "A place in the workspace; the offset uses only dims and `$workers`",
    (ins NN_ExtentAttr:$offset), "$offset", [Pure]>;

  def Schedule_HeapOp : Schedule_Op<"heap",
      "A numbered block from the allocator, grown to at least `bytes`",
      (ins I64Attr:$slot, NN_ExtentAttr:$bytes, UnitAttr:$keep), "$slot $bytes"> {
    let description = [{
      Growing may move the block, and loses its contents unless `keep`, which
      also leaves room for more. Blocks are freed however the run ends.
    }];
  }

  def Schedule_ViewOp : Schedule_Op<"view", "An address some bytes on",
    (ins Pointer:$base, NN_ExtentAttr:$offset), "$base $offset">;

  def Schedule_BoxOp : Schedule_Op<"box",
      "Allocates the data of a boxed output, and fills in its onnxc_tensor",
      (ins Pointer:$tensor, NN_ShapeAttr:$shape, NN_ExtentAttr:$bytes),
      "$tensor $shape $bytes"> {
    let description = [{ The data is freed again if the run fails. }];
  }
}

//===----------------------------------------------------------------------===//
// Work
//===----------------------------------------------------------------------===//

def Schedule_LaunchOp : Schedule_Op<"launch",
    "Runs a kernel's items, on several workers if the work is worth it",
    (ins FlatSymbolRefAttr:$callee, Variadic<Pointer>:$buffers,
         NN_ShapeAttr:$symbols, NN_ExtentAttr:$items, NN_ExtentAttr:$cycles),
    "$callee `(` $buffers `)` `symbols` $symbols `items` $items `cycles` $cycles",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let description = [{
    The callee takes the buffers, an index per symbol, then `begin`, `end` and
    `worker`, and does the items from `begin` up to `end`. It is not called for
    none. What it writes overlaps no other buffer of the launch. `cycles` is a
    guess at one core's time for all items.

    A GPU kernel has no `begin`, `end` and `worker`: each item is a block.
  }];
}

def Schedule_CallAttr : AttrDef<Schedule_Dialect, "Call"> {
  let mnemonic = "call";
  let summary = "How to launch one variant of a kernel";
  let description = [{
    `when` is the condition of an nn.variant. With `scratch`, the callee takes a
    further buffer of that many bytes for each worker. With `clears_scratch`,
    each worker's part must begin with an index of zero.
  }];
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$callee,
                        OptionalParameter<"::onnxc::nn::ShapeAttr">:$when,
                        "::onnxc::nn::ShapeAttr":$symbols,
                        "::onnxc::nn::ExtentAttr":$items,
                        "::onnxc::nn::ExtentAttr":$cycles,
                        "::onnxc::nn::ExtentAttr":$scratch,
                        DefaultValuedParameter<"bool", "false">:$clearsScratch);
  let assemblyFormat = [{
    `<` $callee (`when` $when^)? `symbols` $symbols `items` $items
    `cycles` $cycles `scratch` $scratch (`clears_scratch` $clearsScratch^)? `>`
  }];
}

def Schedule_DispatchOp : Schedule_Op<"dispatch",
    "A launch that is still on tensors: the first call whose condition holds",
    (ins Variadic<AnyRankedTensor>:$inputs,
         TypedArrayAttrBase<Schedule_CallAttr, "a list of calls">:$calls,
         OptionalAttr<I64Attr>:$tied),
    "", [Pure]> {
  let description = [{
    With `tied`, the first result is that input, with some elements overwritten
    in place.
  }];
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat =
    "`(` $inputs `)` $calls attr-dict `:` functional-type(operands, results)";
}

def Schedule_CopyOp : Schedule_Op<"copy", "Copies bytes that may overlap",
  (ins Pointer:$source, Pointer:$target, NN_ExtentAttr:$bytes),
  "$source `to` $target $bytes">;

//===----------------------------------------------------------------------===//
// Symbols and checks
//===----------------------------------------------------------------------===//

def Schedule_EvalOp : Schedule_Op<"eval", "An extent's present value",
    (ins NN_ExtentAttr:$extent), "$extent"> {
  let results = (outs Index:$result);
}

def Schedule_SetOp : Schedule_Op<"set", "Assigns a symbol",
  (ins NN_ExtentAttr:$symbol, Index:$value), "$symbol `=` $value">;

def Schedule_CheckOp : Schedule_Op<"check",
  "Ends the run with a status unless the condition holds",
  (ins I1:$condition, I32Attr:$status), "$condition `else` $status">;
