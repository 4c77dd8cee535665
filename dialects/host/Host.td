//===- Host.td - What the host program adds to the kernel IR -*- tablegen -*-=//
//
// The generated C interface is written once, in kernel IR and these ops, and
// every output form takes it from there. Nothing here depends on the size of a
// pointer: a field is named as in onnxc_abi.h, such as "onnxc_context.seed".
//
//===----------------------------------------------------------------------===//

include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::onnxc::host";
  let summary = "Globals, the ABI's structs and early returns";
  let dependentDialects = ["::onnxc::kernel::KernelDialect"];
}

def Pointer : Type<CPred<"::llvm::isa<::onnxc::kernel::PointerType>($_self)">,
                   "a pointer", "::onnxc::kernel::PointerType">,
              BuildableType<"$_builder.getType<::onnxc::kernel::PointerType>()">;

class Host_Op<string mnemonic, string text, dag inputs, dag outputs,
              string syntax, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits> {
  let summary = text;
  let arguments = inputs;
  let results = outputs;
  let assemblyFormat = syntax # " attr-dict";
}

def Host_GlobalOp : Host_Op<"global", "A constant array of a C type",
    (ins SymbolNameAttr:$sym_name, StrAttr:$element, ArrayAttr:$values), (outs),
    "$sym_name $element $values", [Symbol]> {
  let description = [{
    A value is an integer, a string, a symbol for its address, `unit` for a null
    pointer, or a list for a struct or an array.
  }];
}

def Host_AddressOp : Host_Op<"address", "The address of a global or of a task",
  (ins FlatSymbolRefAttr:$symbol), (outs Pointer:$result), "$symbol", [Pure]>;

def Host_WeightsOp : Host_Op<"weights", "The address of the embedded weights",
  (ins), (outs Pointer:$result), "", [Pure]>;

def Host_ReserveOp : Host_Op<"reserve",
  "The address of static memory in a linker section, which is not initialized",
  (ins I64Attr:$bytes, StrAttr:$section), (outs Pointer:$result),
  "$bytes `in` $section">;

def Host_NullOp : Host_Op<"null", "The null pointer",
  (ins), (outs Pointer:$result), "", [Pure]>;

def Host_ToIndexOp : Host_Op<"to_index", "An address as a number",
  (ins Pointer:$address), (outs Index:$result), "$address", [Pure]>;

def Host_GetOp : Host_Op<"get", "Reads a field",
  (ins Pointer:$record, StrAttr:$field), (outs AnyType:$result),
  "$record $field `:` type($result)">;

def Host_SetOp : Host_Op<"set", "Writes a field",
  (ins Pointer:$record, StrAttr:$field, AnyType:$value), (outs),
  "$record $field `=` $value `:` type($value)">;

def Host_InvokeOp : Host_Op<"invoke",
  "Calls the function in a field, or without a field a task",
  (ins Pointer:$callee, StrAttr:$field, Variadic<AnyType>:$arguments),
  (outs Variadic<AnyType>:$values),
  "$callee $field `(` $arguments `)` `:` functional-type($arguments, $values)">;

def Host_CopyOp : Host_Op<"copy", "Copies at least one byte, as memmove does",
  (ins Pointer:$source, Pointer:$target, Index:$bytes), (outs),
  "$source `to` $target `,` $bytes">;

def Host_ReturnIfOp : Host_Op<"return_if", "Leaves the function from any depth",
  (ins I1:$condition, Optional<AnyType>:$value), (outs),
  "$condition (`,` $value^ `:` type($value))?">;

def Host_OnceOp : Host_Op<"once",
  "The result of a function, never zero, which any thread may remember for all",
  (ins FlatSymbolRefAttr:$callee), (outs I32:$result), "$callee">;

def Host_CountOp : Host_Op<"count",
  "How often any thread has come here before; atomic where there are threads",
  (ins), (outs Index:$result), "">;

def Host_ClockOp : Host_Op<"clock",
  "A number that changes with the time of day, as finely as the C library allows",
  (ins), (outs I64:$result), "">;

def Host_CpuidOp : Host_Op<"cpuid", "x86's cpuid",
  (ins I32:$leaf, I32:$subleaf), (outs I32:$eax, I32:$ebx, I32:$ecx, I32:$edx),
  "$leaf `,` $subleaf">;

def Host_XcrOp : Host_Op<"xcr", "The x86 registers that the system saves",
  (ins), (outs I32:$result), "">;
