//===- Strings.h - Strings as handles into a pool of bytes ------*- C++ -*-===//
//
// A string is a 64-bit handle: its start in the StringPool times 2^32, plus its
// length. So 0 is the empty string, and operators that only move elements need
// not know about strings. Handles have the type si64, which nothing else has
// and which arithmetic refuses.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_STRINGS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_STRINGS_H

#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

inline Type handleType(mlir::MLIRContext *context) {
  return mlir::IntegerType::get(context, 64, mlir::IntegerType::Signed);
}
inline bool isString(Tensor x) { return x.elementType().isSignedInteger(); }
/// The handle's type for `!nn.string`, and any other type as it is.
Type storedElement(Type declared);
/// The other way round.
Type declaredElement(Type stored);
Tensor requireStrings(Tensor x);

/// Each string's length in bytes, as i64.
Tensor lengthsOf(Tensor strings);
Tensor constantStrings(Node &node, ArrayRef<StringRef> values, IntsRef shape);
/// The tensor for an attribute that holds numbers or strings.
Tensor constantOf(Node &node, mlir::ElementsAttr value);
/// The position in `keys` of each string of `x`: the last, or -1 if none.
Tensor findStrings(Node &node, Tensor x, ArrayRef<StringRef> keys);
Tensor equalStrings(Node &node, Tensor a, Tensor b);
/// Cast, where the source or the target is a string.
Tensor castStrings(Node &node, Tensor x, Type declared);
/// Each f32 of `x` as printf's "%f" writes it.
Tensor formatFixed(Node &node, Tensor x);

/// A string within a routine.
struct Text {
  Buffer bytes;
  Val length; ///< An i64.

  /// As an i64, or -1 past the end.
  Val at(const Arg &position) const;
  /// Decodes the UTF-8 at `position`, and moves that on. A stray byte `b` gives
  /// kStrayByte + b.
  Val decode(const Variable &position) const;
  void forEachCodePoint(function_ref<void(Val)> visit) const;
  static constexpr int64_t kStrayByte = 0x200000;
};

/// The string behind `handle`. `memory` is the routine's view of `pool`.
Text textOf(Buffer memory, Tensor pool, Val handle);
/// An i32 that is negative, zero or positive, by the order of the bytes.
Val compare(const Text &a, const Text &b);

/// Takes the bytes of a new string, to count them or to store them.
class Writer {
public:
  Writer(Code &code, Buffer target);
  void put(const Arg &byte) const;
  void put(const Text &text) const;
  void encode(Val codePoint) const;

  Variable length;

private:
  Buffer target;
};

/// New strings of `shape`, each written by `write` as an item of a routine.
Tensor makeStrings(StringPool &pool, ShapeRef shape, TensorsRef inputs,
                   function_ref<void(RoutineScope &, const Writer &)> write);

/// What `read` makes of each string of `x`. It finds `tables` as the routine's
/// first inputs.
Tensor readStrings(Node &node, Tensor x, Type result, TensorsRef tables,
                   function_ref<Val(RoutineScope &, const Text &)> read);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_STRINGS_H
