//===- Shape.cpp - Lists of extents ---------------------------------------===//

#include "support/symbolic/Shape.h"

#include "support/symbolic/Functions.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace onnxc::symbolic {

Extent product(ShapeRef shape) {
  Extent total = 1;
  for (const Extent &extent : shape)
    total *= extent;
  return total;
}

Shape toShape(llvm::ArrayRef<int64_t> values) { return Shape(values); }

std::optional<llvm::SmallVector<int64_t>> toConstants(ShapeRef shape) {
  llvm::SmallVector<int64_t> values;
  for (const Extent &extent : shape) {
    if (!extent.isConstant())
      return std::nullopt;
    values.push_back(extent.value());
  }
  return values;
}

std::string pretty(ShapeRef shape) {
  auto text = [](const Extent &extent) { return extent.pretty(); };
  return "[" + llvm::join(llvm::map_range(shape, text), ", ") + "]";
}

/// A measure of how much division an extent takes.
static size_t divisionWeight(const Extent &extent) {
  size_t weight = 0;
  for (const Term &term : extent.terms())
    for (const Atom *atom : term.factors)
      if (atom->kind == Atom::FloorDiv || atom->kind == Atom::Mod)
        weight += 1 + divisionWeight(atom->lhs);
  return weight;
}

/// Rewrites one remainder through its quotient, if other terms then cancel.
static bool cancelRemainder(Extent &offset) {
  for (const Term &term : offset.terms())
    for (const Atom *atom : term.factors) {
      if (atom->kind != Atom::Mod)
        continue;
      Extent remainder = Extent::of(atom);
      Extent spelled = atom->lhs - atom->rhs * floorDiv(atom->lhs, atom->rhs);
      Extent cofactor = dividePolynomials(offset, remainder).quotient;
      Extent candidate = offset + cofactor * (spelled - remainder);
      if (divisionWeight(candidate) < divisionWeight(offset)) {
        offset = candidate;
        return true;
      }
    }
  return false;
}

Extent linearize(ShapeRef index, ShapeRef shape) {
  Extent offset = 0;
  for (auto [position, extent] : llvm::zip_equal(index, shape)) {
    offset = offset * extent + position;
    while (cancelRemainder(offset)) {
    }
  }
  return offset;
}

Shape delinearize(Extent offset, ShapeRef shape) {
  Shape index(shape.size());
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1)
    ++first;
  for (size_t axis = shape.size(); axis-- > first;) {
    Division division =
        axis == first ? Division{0, offset} : floorDivide(offset, shape[axis]);
    index[axis] = division.remainder;
    offset = division.quotient;
  }
  return index;
}

} // namespace onnxc::symbolic
