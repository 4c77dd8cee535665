//===- SameElements.cpp - Recognizes two copies of one matrix -------------===//

#include "dialects/nn/SameElements.h"

namespace onnxc::nn {

bool haveSameElements(const Array &a, const Array &b) {
  if (a.element != b.element || a.shape != b.shape)
    return false;
  if (a.data == b.data && a.strides == b.strides)
    return true;
  size_t width = byteWidth(a.element);
  bool same = true;
  forEachRow({a, b}, [&](const Row &row) {
    for (int64_t i = 0; same && i < row.length; ++i)
      same = std::memcmp(row.at(0, i), row.at(1, i), width) == 0;
  });
  return same;
}

} // namespace onnxc::nn
