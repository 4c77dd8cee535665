//===- Array.h - Tensors known at compile time ------------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_ARRAY_H
#define ONNXC_DIALECTS_NN_ARRAY_H

#include "dialects/nn/NN.h"

namespace onnxc::nn {

/// A strided view of shared memory, as in NumPy: transposing, slicing or
/// broadcasting one copies nothing.
struct Array {
  using Sizes = llvm::SmallVector<int64_t, 6>;

  /// Dense and filled with zeros.
  static Array allocate(llvm::ArrayRef<int64_t> shape, mlir::Type element);
  /// A view of the attribute's own data, if that holds numbers.
  static std::optional<Array> of(mlir::ElementsAttr attr);
  /// Dense elements if small, and otherwise a blob that shares the memory.
  mlir::ElementsAttr toAttr() const;
  /// A blob whatever the size: it equals no other attribute, and is no splat.
  mlir::ElementsAttr toBlob() const;

  int64_t count() const;
  bool isDense() const;
  Array dense() const;
  Array reshaped(llvm::ArrayRef<int64_t> newShape) const;
  Array broadcast(llvm::ArrayRef<int64_t> newShape) const;
  /// Copies the elements of an array of the same shape into this one.
  void assign(const Array &source) const;

  llvm::SmallVector<int64_t> ints() const;
  llvm::SmallVector<double> floats() const;

  mlir::Type element;
  Sizes shape;
  Sizes strides; ///< In bytes.
  char *data = nullptr;
  std::shared_ptr<void> owner;
};

/// Reads and writes single elements of one type, converting as C would.
class ElementCodec {
public:
  explicit ElementCodec(mlir::Type element);

  bool isFloat() const { return kind >= F32; }
  bool isUnsigned() const { return kind <= U64; }
  int64_t readInt(const char *address) const;
  double readFloat(const char *address) const;
  void writeInt(char *address, int64_t value) const;
  void writeFloat(char *address, double value) const;

private:
  enum Kind { Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, Narrow };
  Kind kind;
  const llvm::fltSemantics *semantics = nullptr;
};

/// A run of elements in each of several arrays.
struct Row {
  int64_t length;
  llvm::SmallVector<char *, 4> starts;
  llvm::SmallVector<int64_t, 4> steps;

  char *at(size_t array, int64_t i) const {
    return starts[array] + steps[array] * i;
  }
};

/// Walks arrays of one shape together in row-major order, in rows that are as
/// long as their strides allow.
void forEachRow(llvm::ArrayRef<Array> arrays,
                llvm::function_ref<void(const Row &)> visit);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_ARRAY_H
