//===- Data.h - A value that goes into a model or comes out -----*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_TENSORS_DATA_H
#define ONNXC_TOOLS_ONNXC_TENSORS_DATA_H

#include "runtime-support/onnxc_abi.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace onnxc {

/// A tensor, a sequence or, with type ONNXC_TYPE_NONE, an empty optional. A map
/// has two elements: its keys and its values.
struct Data {
  std::string name;
  onnxc_type type = ONNXC_TYPE_NONE;
  std::vector<int64_t> shape = {};
  /// One of these holds the elements. Bytes are as at the C interface.
  std::vector<char> bytes = {};
  std::vector<std::string> strings = {};
  std::vector<Data> elements = {};

  int64_t count() const;
  /// What `bytes` must hold; nothing if the shape is invalid.
  std::optional<size_t> byteSize() const;
  /// The bits of a number, and its value.
  uint64_t bitsAt(int64_t index) const;
  double numberAt(int64_t index) const;
  std::string textAt(int64_t index) const;
  /// Such as `float[1, 3]`.
  std::string typeText() const;
};

struct Tolerance {
  double relative = 1e-3, absolute = 1e-5;
};

/// Says how `actual` differs, if it does. Only floats have a tolerance.
std::optional<std::string> difference(const Data &actual, const Data &expected,
                                      Tolerance tolerance);

/// Rounds floats to the float type `type`, as NumPy's astype does. Returns the
/// index of an element that is too large for it, and then changes nothing.
/// Other types, and floats of a byte or less, stay as they are.
std::optional<int64_t> roundFloats(Data &data, onnxc_type type);

/// Floats from -1 to 1, the same each time. Other numbers are 1, which suits a
/// mask and a token, and strings are empty.
void fillWithSamples(Data &data);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_TENSORS_DATA_H
