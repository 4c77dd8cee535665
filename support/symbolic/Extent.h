//===- Extent.h - Symbolic integers for shapes and indices ------*- C++ -*-===//
//
// Each file of this folder builds only on those before it:
//
//     Extent         polynomials, their ranges and their text
//     Inequalities   proofs that one extent is at most another
//     Functions      floordiv, mod, min and max, simplified by those proofs
//     Substitution   puts values in the place of symbols
//     Shape          lists of extents, and row-major offsets
//     Cases, Sample  what an extent is at particular values of its symbols
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_EXTENT_H
#define ONNXC_SUPPORT_SYMBOLIC_EXTENT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace onnxc::symbolic {

struct Atom;

/// The largest value of a dynamic extent that the user has not bounded.
inline constexpr int64_t kUnbounded = INT32_MAX;

/// Both ends are included.
struct Interval {
  int64_t min, max;
};

/// A coefficient times a sorted product of atoms.
struct Term {
  int64_t coefficient;
  llvm::SmallVector<const Atom *, 4> factors;
};

/// An integer that may be unknown until run time: a polynomial over symbols and
/// a few opaque atoms, kept in a canonical form so that `==` is meaningful.
///
/// Extents describe shapes. With `batch` and `seq` symbols, Reshape's -1 in
/// [batch, seq, -1, 32] of a [batch, seq, 384] tensor is
///
///     floorDiv(batch * seq * 384, batch * seq * 32) == 12
///
/// They also describe indices, where ranges do the work. With `lane` a counter
/// below 8, the head that holds feature 8 * j + lane is
///
///     floorDiv(8 * j + lane, 32) == floorDiv(j, 4)
///
/// which is free of `lane`: so the code generator learns that a whole vector
/// lies in one head. Arithmetic saturates instead of overflowing.
class Extent {
public:
  Extent(int64_t value = 0) : offset(value) {}

  /// Symbols with equal names are the same symbol.
  static Extent symbol(llvm::StringRef name, int64_t min = 0,
                       int64_t max = kUnbounded);
  /// A symbol that is at least 0 and less than `limit`.
  static Extent counter(llvm::StringRef name, const Extent &limit);
  static Extent of(const Atom *atom);
  static Extent of(std::vector<Term> terms, int64_t offset = 0);

  bool isConstant() const { return !sum; }
  std::optional<int64_t> constant() const {
    return sum ? std::nullopt : std::optional(offset);
  }
  /// The value of an extent that is known to be constant.
  int64_t value() const {
    assert(isConstant());
    return offset;
  }
  int64_t constantTerm() const { return offset; }
  /// The other terms, highest degree first.
  llvm::ArrayRef<Term> terms() const {
    return sum ? llvm::ArrayRef<Term>(*sum) : llvm::ArrayRef<Term>();
  }
  /// The atom that this extent consists of, or null.
  const Atom *asAtom() const;
  /// The same, if that atom is a symbol.
  const Atom *asSymbol() const;

  Interval range() const;
  /// Whether `test` holds for any symbol, those inside atoms included.
  bool anySymbol(llvm::function_ref<bool(const Atom &)> test) const;
  bool uses(const Extent &symbol) const;
  /// Appends the symbols that `found` lacks, in order of appearance.
  void collectSymbols(llvm::SmallVectorImpl<Extent> &found) const;

  /// Text such as `2*batch*seq{1 to 512} + floordiv(width + 1, 2)`.
  std::string str() const;
  /// The same without ranges, and with `?` for each symbol of the compiler's.
  std::string formula() const;
  /// For messages and comments: the formula, or if that is too long to read,
  /// only what it depends on, as in `f(height, width)`.
  std::string pretty() const;

  /// Symbols are compared by name alone. Only the hash tells their ranges
  /// apart.
  friend bool operator==(const Extent &a, const Extent &b);
  friend Extent operator+(const Extent &a, const Extent &b);
  friend Extent operator*(const Extent &a, const Extent &b);
  friend Extent operator-(const Extent &a) { return a * -1; }
  friend Extent operator-(const Extent &a, const Extent &b) { return a + -b; }
  Extent &operator+=(const Extent &other) { return *this = *this + other; }
  Extent &operator-=(const Extent &other) { return *this = *this - other; }
  Extent &operator*=(const Extent &other) { return *this = *this * other; }
  friend llvm::hash_code hash_value(const Extent &extent);

private:
  int64_t offset;
  std::shared_ptr<const std::vector<Term>> sum;
};

/// What a polynomial cannot look into: a symbol, or a function of two extents.
/// Atoms are uniqued and never freed, so a term holds plain pointers.
struct Atom {
  enum Kind { Symbol, FloorDiv, Mod, Min, Max, Broadcast };

  /// The one atom with these fields. Only a symbol needs to be given a name.
  static const Atom *get(Atom fields);
  /// What a function is called in text, such as `floordiv`.
  static llvm::StringRef nameOf(Kind function);

  Kind kind;
  std::string name; ///< Of a symbol; other atoms hold their text, as a key.
  Extent lhs, rhs;
  Interval range;
  std::optional<Extent> limit; ///< The atom is known to be below this.
};

/// The largest number that divides every coefficient; 0 for 0.
int64_t commonFactor(const Extent &extent);
/// Whether `a == b`, and their symbols also have the same ranges.
bool isIdentical(const Extent &a, const Extent &b);

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Extent &extent);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_EXTENT_H
