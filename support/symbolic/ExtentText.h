//===- ExtentText.h - The names of atoms in text ----------------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_EXTENTTEXT_H
#define ONNXC_SUPPORT_SYMBOLIC_EXTENTTEXT_H

#include "support/symbolic/Extent.h"

#include "llvm/ADT/StringRef.h"

namespace onnxc::symbolic {

struct AtomFunction {
  Atom::Kind kind;
  llvm::StringLiteral name;
  Extent (*build)(const Extent &, const Extent &);
};

inline constexpr AtomFunction kAtomFunctions[] = {
    {Atom::FloorDiv, "floordiv", floorDiv},
    {Atom::Mod, "mod", mod},
    {Atom::Min, "min", min},
    {Atom::Max, "max", max},
    {Atom::Broadcast, "broadcast", broadcastExtent}};

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_EXTENTTEXT_H
