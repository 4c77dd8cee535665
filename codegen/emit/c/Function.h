//===- Function.h - Prints one function as C --------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_C_FUNCTION_H
#define ONNXC_CODEGEN_EMIT_C_FUNCTION_H

#include "codegen/emit/Instructions.h"
#include "codegen/emit/c/Syntax.h"

#include "mlir/IR/SymbolTable.h"

namespace onnxc::emit::c {

/// A vector is held in several pieces, each at most a register of f32 wide, as
/// C compilers handle wider ones badly. Without vectors each piece is a lane.
using Pieces = llvm::SmallVector<Expr, 1>;

class FunctionPrinter {
public:
  FunctionPrinter(Prelude &prelude, mlir::SymbolTable &symbols,
                  mlir::func::FuncOp function, llvm::StringRef modelName,
                  bool portable);
  Text print();

private:
  // Function.cpp
  Text signature();
  Text attributes();
  void line(const Text &text);
  void open(const Text &head);
  void close(llvm::StringRef tail = "}");
  int64_t pieceLanes(mlir::Type type) const;
  int64_t pieceCount(mlir::Type type) const;
  const Pieces &get(mlir::Value value) const { return values.at(value); }
  const Text &text(mlir::Value scalar) const { return get(scalar)[0].text; }
  Expr lane(mlir::Value vector, int64_t i);
  /// A new variable, which starts as `initial` if that is not empty.
  Expr variable(mlir::Type element, int64_t lanes, const Text &initial);
  /// Gives `value` the pieces that `piece` makes, as variables if need be.
  void define(mlir::Value value, llvm::function_ref<Expr(int64_t)> piece);
  void defineByLane(mlir::Value value, llvm::function_ref<Text(int64_t)> lane);
  void declare(mlir::ValueRange results, mlir::ValueRange initial = {});
  void alias(mlir::ValueRange results, mlir::ValueRange variables);
  void assign(mlir::ValueRange variables, mlir::ValueRange sources);
  void printBlock(mlir::Block &block);
  void printFor(mlir::scf::ForOp op);
  void printIf(mlir::scf::IfOp op);
  void printWhile(mlir::scf::WhileOp op);
  Text finish();

  // Statements.cpp
  void printOp(mlir::Operation *op);
  void printConstant(mlir::arith::ConstantOp op);
  void printElementwise(mlir::Operation *op);
  void printVectorOp(mlir::Operation *op);

  // Memory.cpp
  Text typedPointer(mlir::Value base, mlir::Type element);
  Text element(mlir::Value base, mlir::Type type, mlir::Value offset,
               int64_t lane);
  Text address(mlir::Value base, mlir::Type type, mlir::Value offset,
               int64_t lane);
  Text byteAddress(mlir::Value base, mlir::Type type, mlir::Value offset,
                   int64_t lane);
  void printLoad(kernel::LoadOp op);
  void printStore(kernel::StoreOp op);
  void printStack(kernel::StackOp op);

  // Intrinsics.cpp
  void printIntrinsic(kernel::IntrinsicOp op);
  bool isHelium(mlir::Value value, unsigned bits) const;
  /// False if `op` is not among those that Helium has a better way to.
  bool printWithHelium(mlir::Operation *op);

  // Calls.cpp
  /// From and to the C types of the interface.
  Text toC(mlir::Value value, llvm::StringRef cType);
  Expr fromC(const Text &text, llvm::StringRef cType, mlir::Type type);
  Text returnStatement(mlir::ValueRange results);
  void printCall(mlir::Operation *op, const Text &callee,
                 mlir::ValueRange arguments,
                 llvm::ArrayRef<llvm::StringRef> cTypes,
                 llvm::StringRef returns);
  void printCall(mlir::func::CallOp op);
  void printHostOp(mlir::Operation *op);
  void printCpuQuery(mlir::Operation *op);

  // Cuda.cpp
  Text gpuSignature();
  void printCudaOp(mlir::Operation *op);
  void printInstruction(mlir::Operation *op, const Instruction &instruction);
  /// How many lanes of an access a GPU can move at once.
  int64_t packedLanes(mlir::Type data, mlir::Value mask,
                      std::optional<uint64_t> alignment);
  Text packedType(mlir::Type element, int64_t lanes);
  void printPackedLoad(kernel::LoadOp op, int64_t lanes);
  void printPackedStore(kernel::StoreOp op, int64_t lanes);

  /// Set in a GPU kernel.
  std::optional<Gpu> gpu;
  Syntax syntax;
  mlir::SymbolTable &symbols;
  mlir::func::FuncOp function;
  llvm::StringRef modelName;
  bool portable;
  llvm::DenseMap<mlir::Value, Pieces> values;

  struct Line {
    int depth;
    Text text;
    /// The variable that it declares or assigns, if any.
    Text target;
    bool declares = false;
  };
  std::vector<Line> lines;
  int depth = 1, variableCount = 0;
};

} // namespace onnxc::emit::c

#endif // ONNXC_CODEGEN_EMIT_C_FUNCTION_H
