//===- Link.h - From one stage of a chain to the next -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_LINK_H
#define ONNXC_CODEGEN_CPU_KERNELS_LINK_H

#include "codegen/elemental/Elemental.h"

namespace onnxc::cpu {

using namespace elemental;

/// Passes the results of one anchor through scratch memory to the next anchor,
/// and applies the elementwise ops between them on the way.
struct Link {
  /// For the earlier anchor. Its indices are into `given`.
  Sink sink() const;
  /// For the later anchor. Its indices are into `taken`.
  Reader reader() const;

  const Elemental &tensors;
  /// The earlier anchor's result, and the later one's input.
  mlir::Value given, taken;
  /// This holds only the few elements that are in use, at these offsets.
  Buffer scratch;
  std::function<Extent(ShapeRef index)> offsetOf;
  /// Whether it holds `given`, and the reader applies the elementwise ops.
  /// Otherwise the sink applies them, and it holds `taken`.
  bool holdsGiven = false;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_LINK_H
