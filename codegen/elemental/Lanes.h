//===- Lanes.h - Loops over vectors, and their tails ------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_LANES_H
#define ONNXC_CODEGEN_ELEMENTAL_LANES_H

#include "dialects/kernel/Code.h"

namespace onnxc::elemental {

using kernel::Buffer;
using kernel::Code;
using kernel::Val;
using kernel::Vals;
using kernel::ValsRef;
using nn::Extent;
using nn::Shape;
using nn::ShapeRef;

/// The elements that are worked on at once. An index that mentions `lane`
/// stands for all of them. A vector may be several registers wide.
struct Lanes {
  int64_t count = 1;
  Extent lane = 0;
  /// Which lanes take part, if not all. At least one does.
  Val mask;

  /// `count` lanes, of which the first `active` take part.
  static Lanes first(Code &code, int64_t count, const Extent &active);

  /// These see whether `offset` is the same in all lanes, adjacent or neither,
  /// and access memory to suit. A load gives a scalar in the first case.
  Val load(Buffer buffer, const Extent &offset) const;
  void store(Buffer buffer, const Extent &offset, Val value) const;
  /// `value` in the lanes that take part, and `otherwise` in the rest.
  Val keep(Val value, const kernel::Arg &otherwise) const;
};

/// `start` is the position of lane 0.
using VectorBody = llvm::function_ref<void(Extent start, const Lanes &)>;

/// Covers `count` positions with vectors of `width` lanes and a tail.
struct VectorLoop {
  Code &code;
  Extent count;
  int64_t width;
  /// Whether the tail may use a narrower vector.
  bool narrowsTail = true;

  Extent wholeVectors() const { return nn::floorDiv(count, width); }
  void run(VectorBody body) const;
  /// The tail alone, if there is one.
  void tail(VectorBody body) const;
  /// The number of pieces when each has `vectors` vectors, and one of them.
  Extent pieces(int64_t vectors) const;
  void runPiece(const Extent &piece, int64_t vectors, VectorBody body) const;
};

/// Lane 0 of each of 2 to 4 `parts` in turn, then lane 1, and so on.
Val interleave(ValsRef parts);

/// All lanes of `vector` combined, half by half.
Val foldLanes(Val vector, llvm::function_ref<Val(Val, Val)> combine);

/// A vector that is combined into, and stays in registers.
class Accumulator {
public:
  Accumulator(Code &code, nn::Fn combine, mlir::Type element, int64_t lanes);

  void add(Val value, const Lanes &lanes = {}) const;
  Val vector() const { return cell.load(0, count); }
  /// All lanes combined.
  Val total() const;

private:
  Val merge(Val a, Val b) const;

  nn::Fn combine;
  Buffer cell;
  int64_t count;
  Val identity;
};

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_LANES_H
