//===- Boxes.h - Values that cross the C interface by pointer ---*- C++ -*-===//
//
// An onnxc_tensor or an onnxc_string is a tensor of opaque i64 words, which
// only these routines look into.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_BOXES_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_BOXES_H

#include "lowering/onnx-to-nn/core/Containers.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

/// With 32-bit pointers a string takes only the first half of its words' room.
inline constexpr int64_t kBoxWords = 14, kStringWords = 2;

/// An onnxc_tensor within a routine.
class Box {
public:
  /// Number `index` of the array at `memory`.
  Box(Buffer memory, const Arg &index = 0);

  Buffer shape() const { return words; }
  Val type() const { return halves().load(0); }
  Val rank() const { return halves().load(1); }
  Buffer data(Type element) const { return {pointer().load(0), element}; }
  /// Sets all but the shape.
  void describe(const Arg &type, const Arg &rank, Buffer data) const;

private:
  Buffer halves() const;
  Buffer pointer() const;

  Buffer words;
};

/// Number `index` of an array of onnxc_string.
Text textOfRecord(Buffer records, const Extent &index);
/// The strings of `shape` that an array of onnxc_string refers to.
Tensor readStringRecords(StringPool &pool, Tensor records, ShapeRef shape);
/// The sequence or optional that an onnxc_tensor holds. The run fails unless it
/// has the given form.
Lowered readBox(StringPool &pool, Tensor box, const Form &form);
/// The onnxc_tensor for result number `result` of the model.
Tensor writeBox(Builder &builder, const StringPool &pool, const Lowered &value,
                int64_t result);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_BOXES_H
