//===- HostCode.h - Writes the functions of the host program ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_HOST_HOSTCODE_H
#define ONNXC_CODEGEN_EMIT_HOST_HOSTCODE_H

#include "codegen/emit/interface/Interface.h"
#include "dialects/host/Host.h"
#include "dialects/kernel/Code.h"

namespace onnxc::emit {

using kernel::Arg;
using kernel::Val;
using kernel::Vals;
using kernel::ValsRef;

/// kernel::Code, with what C has beyond it.
class HostCode : public kernel::Code {
public:
  HostCode(mlir::ModuleOp module, const Interface &model);

  /// The function with the signature's name. The first call defines it: `body`
  /// takes the arguments, and returns the result if there is one.
  mlir::func::FuncOp function(const Signature &signature,
                              llvm::function_ref<Val(ValsRef)> body);
  /// The same for a private helper, whose name gets the model's before it.
  mlir::func::FuncOp helper(Signature signature,
                            llvm::function_ref<Val(ValsRef)> body);
  /// Defines a constant array. An empty one is a null pointer.
  mlir::Attribute global(llvm::StringRef suffix, llvm::StringRef cType,
                         llvm::ArrayRef<mlir::Attribute> values);
  Val address(mlir::Attribute symbol);

  Val call(mlir::func::FuncOp callee, llvm::ArrayRef<Arg> arguments);
  void returnIf(Val condition, std::optional<Arg> result = std::nullopt);

  Val field(Val record, llvm::StringRef name);
  void setField(Val record, llvm::StringRef name, const Arg &value);

  Val null() { return make<host::NullOp>(); }
  Val isNull(Val pointer);
  Val isSame(mlir::Value pointer, mlir::Value other);
  Val advance(Val pointer, const Arg &bytes);
  /// The first aligned address from `pointer` on.
  Val align(Val pointer);
  kernel::Buffer pointers(Val base) { return {base, pointerType}; }
  kernel::Buffer indices(Val base) { return {base, getIndexType()}; }
  kernel::Buffer integers(Val base) { return {base, getI64Type()}; }

  const Interface &model;
  mlir::ModuleOp module;
  mlir::Type pointerType;

private:
  mlir::Value convert(const Arg &arg, mlir::Type type);

  llvm::StringMap<mlir::func::FuncOp> functions;
  mlir::func::FuncOp current;
};

/// Computes extents in i64 whatever the target, each atom once. Its values are
/// valid only after the place where they were first asked for.
class Evaluator {
public:
  using Lookup = std::function<Val(const nn::Atom &symbol)>;
  Evaluator(HostCode &code, Lookup lookup)
      : code(code), lookup(std::move(lookup)) {}

  Val value(const Extent &extent);
  Val index(const Extent &extent);
  /// Whether computing `extent` overflows at any step.
  Val overflows(const Extent &extent);
  /// Whether `bytes` overflows, is negative or is more than an index holds.
  Val isTooLarge(const Extent &bytes);

private:
  Val atomValue(const nn::Atom &atom);
  Val sumOfTerms(const Extent &extent);

  HostCode &code;
  Lookup lookup;
  llvm::StringMap<Val> atoms;
  Extent lastLongSum;
  Val lastLongValue;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_HOST_HOSTCODE_H
