//===- LetterCase.cpp - StringNormalizer: case and stop words -------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

namespace onnxc::lowering {

/// The other case of each code point, up to the end of Georgian's supplement.
static Ints caseTable(bool upper) {
  // Folding also merges these small letters with others, as ς with σ.
  constexpr int smallVariants[] = {0xb5,  0x17f,  0x345, 0x3c2, 0x3d0,
                                   0x3d1, 0x3d5,  0x3d6, 0x3f0, 0x3f1,
                                   0x3f5, 0x1e9b, 0x1fbe};
  constexpr int kSize = 0x2d30, kSharpS = 0xdf;
  Ints table = axisRange(0, kSize);
  for (int point = kSize - 1; point >= 0; --point) {
    int small = llvm::sys::unicode::foldCharSimple(point);
    if (small == point || llvm::is_contained(smallVariants, point))
      continue;
    if (!upper)
      table[point] = small;
    else if (small < kSize && small != kSharpS)
      table[small] = point;
  }
  if (upper)
    for (int point : smallVariants)
      table[point] = table[llvm::sys::unicode::foldCharSimple(point)];
  return table;
}

static Tensor changeCase(Node &node, Tensor x, const Ints &table) {
  Tensor pool = node.state.strings.bytes(node.builder);
  return makeStrings(
      node.state.strings, x.shape(),
      {x, pool, toI32(intList(node.builder, table))},
      [&](RoutineScope &s, const Writer &writer) {
        textOf(s.inputs[1], pool, s.inputs[0].load(s.item))
            .forEachCodePoint([&](Val point) {
              Val listed = point < table.size();
              writer.encode(
                  select(listed, s.inputs[2].load(point, 1, listed), point));
            });
      });
}

static std::string changeCase(StringRef word, const Ints &table) {
  SmallVector<llvm::UTF16> units;
  if (!llvm::convertUTF8ToUTF16String(word, units))
    return word.str();
  for (llvm::UTF16 &unit : units)
    unit = unit < table.size() ? table[unit] : unit;
  std::string changed;
  llvm::convertUTF16ToUTF8String(units, changed);
  return changed;
}

static Tensor withoutStopwords(Node &node, Tensor x,
                               SmallVector<StringRef> stopwords) {
  Tensor compared = x;
  SmallVector<std::string> small;
  if (!node.getFlag("is_case_sensitive")) {
    Ints table = caseTable(false);
    compared = changeCase(node, x, table);
    for (StringRef word : stopwords)
      small.push_back(changeCase(word, table));
    stopwords.assign(small.begin(), small.end());
  }
  Tensor kept =
      take(x, truePositions(findStrings(node, compared, stopwords) < 0), 0);
  return padAxis(kept, 0, 0, max(kept.dim(0), 1) - kept.dim(0));
}

static Tensor lowerNormalizer(Node &node) {
  Tensor input = requireStrings(node.input(0)), x = input;
  if (SmallVector<StringRef> stopwords = node.getStrings("stopwords");
      !stopwords.empty()) {
    if (input.rank() != 1)
      requireShape(input, {1, input.count()}, "X");
    x = withoutStopwords(node, flatten(x), stopwords);
    x = input.rank() == 1 ? x : unsqueeze(x, 0);
  }
  StringRef action =
      node.getChoice("case_change_action", {"NONE", "LOWER", "UPPER"});
  return action == "NONE" ? x
                          : changeCase(node, x, caseTable(action == "UPPER"));
}

void addLetterCase(OperatorTable &table) {
  table.add("StringNormalizer", lowerNormalizer);
}

} // namespace onnxc::lowering
