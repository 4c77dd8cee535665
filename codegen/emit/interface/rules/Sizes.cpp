//===- Sizes.cpp - The values that one dim may have -----------------------===//
//
// Bounds are found by bisection. What divisions ask for repeats, so it is read
// off a table of the first few thousand values within the bounds.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/interface/rules/Sizes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace llvm;

namespace onnxc::emit {

using nn::Interval;

std::string enumeration(ArrayRef<std::string> items, StringRef conjunction) {
  if (items.size() < 2)
    return join(items, "");
  return join(items.drop_back(), ", ") + " " + conjunction.str() + " " +
         items.back();
}

namespace {

/// Tries conditions on the values of one dim.
class Trial {
public:
  Trial(const Extent &dim, ArrayRef<Condition> conditions)
      : range(dim.range()) {
    point[dim.asSymbol()->name] = 0;
    constexpr int64_t kLongestPeriod = 1 << 13;
    int64_t period = 1;
    for (const Condition &condition : conditions)
      forEachAtom(condition.value, [&](const nn::Atom &atom) {
        bool divides =
            atom.kind == nn::Atom::FloorDiv || atom.kind == nn::Atom::Mod;
        if (divides && atom.rhs.isConstant() &&
            atom.rhs.value() <= kLongestPeriod)
          period = std::min(std::lcm(period, atom.rhs.value()), kLongestPeriod);
      });
    tableSize = std::max(tableSize, 8 * period);
  }

  bool holds(const Condition &condition, int64_t size) {
    point.begin()->second = size;
    return condition.holdsAt(point).value_or(true);
  }

  /// Where `condition` holds, if its truth changes just once.
  std::optional<Interval> boundsOf(const Condition &condition) {
    bool atFirst = holds(condition, range.min);
    std::optional<Interval> change;
    for (int64_t size = range.min; size < range.max;) {
      int64_t step = size - range.min < tableSize ? 1 : size / 4 + 1;
      int64_t next = std::min(size + step, range.max);
      bool hasChanged = holds(condition, next) != atFirst;
      if (change && !hasChanged)
        return std::nullopt;
      if (!change && hasChanged)
        change = {size, next};
      size = next;
    }
    if (!change)
      return std::nullopt;
    auto [before, after] = *change;
    while (before + 1 < after) {
      int64_t middle = std::midpoint(before, after);
      (holds(condition, middle) == atFirst ? before : after) = middle;
    }
    return atFirst ? Interval{range.min, before} : Interval{after, range.max};
  }

  /// How many values are tried one by one: several periods of all divisions.
  int64_t tableSize = 1024;

private:
  Interval range;
  Point point;
};

/// The least period of the second half of `table`, which holds it twice; or 0.
int64_t periodOf(ArrayRef<bool> table) {
  ArrayRef<bool> half = table.drop_front(table.size() / 2);
  for (size_t period = 1; 2 * period <= half.size(); ++period)
    if (half.drop_front(period) == half.drop_back(period))
      return int64_t(period);
  return 0;
}

/// The numbers whose entries are true, such as `1`, `5 to 7`. The first entry
/// is for `first`. Of many, only the last few are given.
SmallVector<std::string> listRuns(ArrayRef<bool> table, int64_t first) {
  constexpr size_t kMostRuns = 6;
  SmallVector<std::string> runs;
  for (const bool *at = llvm::find(table, true); at != table.end();) {
    const bool *end = std::find(at, table.end(), false);
    runs.push_back(itostr(first + (at - table.begin())));
    if (end - at > 1)
      runs.back() += " to " + itostr(first + (end - table.begin()) - 1);
    at = std::find(end, table.end(), true);
  }
  return to_vector(ArrayRef(runs).take_back(kMostRuns));
}

/// `remainders` has an entry for each remainder of a division by its size.
std::string describeRemainders(ArrayRef<bool> remainders) {
  std::string multiple = "a multiple of " + utostr(remainders.size());
  std::string others = enumeration(listRuns(remainders.drop_front(), 1), "or");
  if (others.empty())
    return multiple;
  // A stride that rounds up allows a few less.
  ArrayRef<bool> rest =
      remainders.drop_front().drop_until([](bool is) { return is; });
  if (remainders.front() && !is_contained(rest, false))
    return multiple + ", or up to " + utostr(rest.size()) + " less";
  return remainders.front() ? multiple + ", or " + others + " more than one"
                            : others + " more than " + multiple;
}

/// `table` starts at `bounds.min`, ends with a size that is allowed, and in the
/// end repeats with `period`. `range` is what the header states anyway.
std::string describePattern(ArrayRef<bool> table, int64_t period,
                            Interval bounds, Interval range) {
  int64_t first = bounds.min, end = first + std::ssize(table);
  SmallVector<bool> remainders(period);
  for (int64_t size = end - period; size < end; ++size)
    remainders[size % period] = table[size - first];

  // The bounds move in to where the pattern starts and ends.
  bounds.min = end - 1;
  for (int64_t size = end - 1; size >= first; --size) {
    if (remainders[size % period] && !table[size - first])
      break;
    if (remainders[size % period])
      bounds.min = size;
  }
  while (!remainders[bounds.max % period])
    --bounds.max;
  auto hasSizeIn = [&](int64_t least, int64_t most) {
    for (int64_t size = least; size <= most; ++size)
      if (remainders[size % period])
        return true;
    return false;
  };
  bool hasMin = hasSizeIn(range.min, bounds.min - 1);
  bool hasMax = hasSizeIn(bounds.max + 1, range.max);

  SmallVector<std::string> parts;
  if (period > 1)
    parts.push_back(describeRemainders(remainders));
  if (hasMin && hasMax)
    parts.push_back("from " + itostr(bounds.min) + " to " + itostr(bounds.max));
  else if (hasMin || hasMax)
    parts.push_back(hasMin ? "at least " + itostr(bounds.min)
                           : "at most " + itostr(bounds.max));
  return join(parts, " and ");
}

} // namespace

std::optional<Sizes> findSizes(const Extent &dim,
                               ArrayRef<Condition> conditions) {
  Trial trial(dim, conditions);
  Interval bounds = dim.range();
  auto narrow = [&](const Extent &margin) {
    if (std::optional<Interval> found = trial.boundsOf({margin}))
      bounds = {std::max(bounds.min, found->min),
                std::min(bounds.max, found->max)};
  };
  for (const Condition &condition : conditions) {
    narrow(condition.value);
    if (condition.isEquation)
      narrow(-condition.value);
  }

  SmallVector<bool> table;
  int64_t last = std::min(bounds.max, bounds.min + trial.tableSize);
  for (int64_t size = bounds.min; size <= last; ++size)
    table.push_back(all_of(conditions, [&](const Condition &condition) {
      return trial.holds(condition, size);
    }));
  while (!table.empty() && !table.back())
    table.pop_back();
  if (table.empty())
    return std::nullopt;

  int64_t period = periodOf(table),
          largest = bounds.min + std::ssize(table) - 1;
  if (!period)
    return Sizes{enumeration(listRuns(table, bounds.min), "or"), largest};
  if (largest + period <= last)
    bounds.max = largest;
  return Sizes{describePattern(table, period, bounds, dim.range()), bounds.max};
}

} // namespace onnxc::emit
