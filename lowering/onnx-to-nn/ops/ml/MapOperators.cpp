//===- MapOperators.cpp - DictVectorizer and CastMap ----------------------===//

#include "lowering/onnx-to-nn/core/Boxes.h"
#include "lowering/onnx-to-nn/core/Maps.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/math/Cast.h"

#include <map>

namespace onnxc::lowering {

using onnxir::MapType;

static Map requireMap(const Node &node) {
  Lowered input = node.value(0);
  if (!llvm::isa_and_present<MapType>(input.type()))
    fail(Problem::TypeMismatch, "the input must be a map");
  return *static_cast<const Map *>(input.asComposite());
}

/// A vector of `length` times `fill`, with `values` at their `positions`. Those
/// whose position is past the end, or -1, are left out.
static Tensor spread(Tensor values, Tensor positions, int64_t length,
                     Tensor fill) {
  Tensor slots =
      where((positions >= 0) & (positions < length), positions, length);
  Tensor padded = scatter(broadcastTo(fill, {length + 1}), values, slots, {-1});
  return sliceAxis(padded, 0, 0, length);
}

static Tensor lowerDictVectorizer(Node &node) {
  Builder &b = node.builder;
  Map map = requireMap(node);
  bool hasStrings = isString(map.keys);
  SmallVector<StringRef> strings = node.getStrings("string_vocabulary");
  Ints integers = node.getInts("int64_vocabulary");
  if (hasStrings ? strings.empty() : integers.empty())
    fail(Problem::BadAttribute,
         hasStrings ? "a map with string keys needs a string_vocabulary"
                    : "a map with int64 keys needs an int64_vocabulary");

  Tensor positions = hasStrings ? findStrings(node, map.keys, strings)
                                : findIntegers(map.keys, integers);
  // A word that the vocabulary repeats is found at its last position.
  auto lastPositions = [](const auto &words) {
    std::map<std::decay_t<decltype(words[0])>, int64_t> last;
    for (auto [position, word] : llvm::enumerate(words))
      last[word] = int64_t(position);
    return llvm::map_to_vector(words, [&](auto word) { return last[word]; });
  };
  Ints sources = hasStrings ? lastPositions(strings) : lastPositions(integers);
  Tensor row = spread(map.values, positions, std::ssize(sources),
                      b.scalar(0, map.values.elementType()));
  return unsqueeze(take(row, intList(b, sources), 0), 0);
}

/// Floats become text as in ONNX Runtime, which differs here from its Cast.
static Tensor castValues(Node &node, Tensor values, Type element) {
  if (isString(values))
    return castStrings(node, values, element);
  return llvm::isa<StringType>(element) ? formatFixed(node, values)
                                        : convert(values, element);
}

static Tensor lowerCastMap(Node &node) {
  Builder &b = node.builder;
  Map map = requireMap(node);
  if (isString(map.keys) ||
      !(isString(map.values) || map.values.elementType().isF32()))
    fail(Problem::TypeMismatch,
         "the map must have int64 keys, and float or string values");
  StringRef target =
      node.getChoice("cast_to", {"TO_FLOAT", "TO_INT64", "TO_STRING"});
  Type element = target == "TO_FLOAT"   ? Type(b.getF32Type())
                 : target == "TO_INT64" ? Type(b.getI64Type())
                                        : b.getType<StringType>();
  Tensor values = castValues(node, map.values, element);
  if (node.getChoice("map_form", {"DENSE", "SPARSE"}) == "DENSE")
    return unsqueeze(take(values, leastPositions(map.keys, values.count()), 0),
                     0);

  int64_t length = node.getInt("max_map");
  if (length < 1 || length >= kUnbounded)
    fail(Problem::BadAttribute, "max_map must be positive, and below 2^31 - 1");
  b.require(map.keys >= 0, ONNXC_BAD_INDEX, "a key is negative");
  // The standard names no filler for strings. This is ONNX Runtime's.
  Tensor fill = isString(values) ? constantStrings(node, StringRef("0.f"), {})
                                 : b.scalar(0, element);
  return unsqueeze(spread(values, map.keys, length, fill), 0);
}

void addMaps(OperatorTable &table) {
  table.add("ai.onnx.ml.DictVectorizer", lowerDictVectorizer);
  table.add("ai.onnx.ml.CastMap", lowerCastMap);
}

} // namespace onnxc::lowering
