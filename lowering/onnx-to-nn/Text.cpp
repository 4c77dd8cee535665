//===- Text.cpp - Operators that join, split and match strings ------------===//

#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Regex.h"
#include "lowering/onnx-to-nn/Strings.h"

namespace onnxc::lowering {

static Tensor lowerConcat(Node &node) {
  Tensor a = requireStrings(node.input(0)), b = requireStrings(node.input(1));
  Shape shape = broadcastShapes(node.builder, a.shape(), b.shape());
  Tensor pool = node.state.strings.bytes(node.builder);
  return makeStrings(
      node.state.strings, shape,
      {broadcastTo(a, shape), broadcastTo(b, shape), pool},
      [&](RoutineScope &s, const Writer &writer) {
        for (int side : {0, 1})
          writer.put(textOf(s.inputs[2], pool, s.inputs[side].load(s.item)));
      });
}

//===----------------------------------------------------------------------===//
// Splitting
//===----------------------------------------------------------------------===//

/// Takes the begin and end of a piece.
using PieceSink = function_ref<void(Val, Val)>;
using Splitter = function_ref<void(RoutineScope &, const Text &, PieceSink)>;

/// The pieces of each string along a new last axis, padded with empty strings,
/// and their counts. The pieces share the bytes of their strings.
static Tensors splitStrings(Node &node, Tensor x, TensorsRef tables,
                            Splitter split) {
  Builder &b = node.builder;
  Type i64 = b.getI64Type();
  Tensor counts =
      readStrings(node, x, i64, tables, [&](RoutineScope &s, const Text &text) {
        Variable count(s.code.get(0, i64));
        split(s, text, [&](Val, Val) { increment(count); });
        return count.get();
      });
  Extent most = bindScalar(maximum(reduce(Fn::Max, flatten(counts), {0}), 0));
  Shape shape = x.shape();
  shape.push_back(most);
  Tensor pool = node.state.strings.bytes(b);
  Tensors inputs(tables);
  inputs.append({x, pool});
  Tensors pieces = routine(
      b, inputs, {tensorType(shape, x.elementType())}, x.count(),
      [&](RoutineScope &s) {
        Buffer row = s.outputs[0].advance(s.item * most);
        s.code.loop(most, [&](const Extent &i) { row.store(i, 0); });
        Val handle = s.inputs[tables.size()].load(s.item);
        Variable count(s.code.get(0, i64));
        split(s, textOf(s.inputs.back(), pool, handle),
              [&](Val begin, Val end) {
                row.store(count.get(),
                          (((handle >> 32) + begin) << 32) | (end - begin));
                increment(count);
              });
      });
  return {pieces[0], counts};
}

static void splitAtSpaces(const Text &text, int64_t limit, PieceSink take) {
  Code &code = text.length.code();
  Variable at(code.get(0, text.length.type())), count(at.get()),
      end(text.length);
  auto isSpace = [&](Val position) {
    Val byte = text.at(position);
    return equal(byte, ' ') | ((byte >= '\t') & (byte <= '\r'));
  };
  code.loopWhile(
      [&] {
        return andThen(end.get() > 0, [&] { return isSpace(end.get() - 1); });
      },
      [&] { increment(end, -1); });
  code.loopWhile([&] { return at.get() < end.get(); },
                 [&] {
                   code.loopWhile([&] { return isSpace(at.get()); },
                                  [&] { increment(at); });
                   Val begin = at.get();
                   code.loopWhile(
                       [&] {
                         return (at.get() < end.get()) &
                                (~isSpace(at.get()) | (count.get() >= limit));
                       },
                       [&] { increment(at); });
                   take(begin, at.get());
                   increment(count);
                 });
}

static void splitAt(const Text &text, StringRef delimiter, int64_t limit,
                    PieceSink take) {
  Code &code = text.length.code();
  Variable at(code.get(0, text.length.type())), count(at.get()),
      begin(at.get());
  code.loopWhile(
      [&] { return (at.get() < text.length) & (count.get() < limit); },
      [&] {
        Val found = code.get(1, code.getI1Type());
        for (auto [i, byte] : llvm::enumerate(delimiter.bytes()))
          found = found & equal(text.at(at.get() + i), byte);
        code.when(
            found,
            [&] {
              take(begin.get(), at.get());
              increment(count);
              increment(at, delimiter.size());
              begin.set(at.get());
            },
            [&] { increment(at); });
      });
  take(begin.get(), text.length);
}

static Values lowerSplit(Node &node) {
  StringRef delimiter = node.getString("delimiter", "");
  int64_t given = node.getInt("maxsplit", -1),
          limit = given < 0 ? INT64_MAX : given;
  return splitStrings(node, node.input(0), {},
                      [&](RoutineScope &, const Text &text, PieceSink take) {
                        delimiter.empty()
                            ? splitAtSpaces(text, limit, take)
                            : splitAt(text, delimiter, limit, take);
                      });
}

//===----------------------------------------------------------------------===//
// Regular expressions
//===----------------------------------------------------------------------===//

namespace {
/// An automaton, whose `tables` are a routine's first inputs.
struct Matcher {
  Matcher(Builder &b, StringRef pattern)
      : dfa(compileRegex(pattern)), tables{toI32(intList(b, dfa.boundaries)),
                                           toI32(intList(b, dfa.transitions))} {
  }

  /// Where the longest match from `begin` ends, or -1.
  Val longestFrom(RoutineScope &s, const Text &text, Val begin) const {
    int64_t boundaries = std::ssize(dfa.boundaries);
    Val last = text.at(maximum(begin - 1, 0)), letter = last | 0x20;
    Val isWord = ((letter >= 'a') & (letter <= 'z')) |
                 ((last >= '0') & (last <= '9')) | equal(last, '_');
    Variable state(
        select(equal(begin, 0), +Automaton::AtBeginning,
               select(isWord, +Automaton::AfterWord, +Automaton::AfterOther)));
    Variable at(begin), end(s.code.get(-1, begin.type()));
    s.code.loopWhile([&] { return ~equal(state.get(), +Automaton::Dead); },
                     [&] {
                       Val here = at.get(), point = text.decode(at);
                       Val range =
                           lowerBound(s.code.eval(boundaries), [&](Val i) {
                             return s.inputs[0].load(i) <= point;
                           });
                       Val entry = s.inputs[1].load(
                           state.get() * (boundaries + 2) +
                           select(here < text.length, range, boundaries + 1));
                       end.set(select((entry & 1) > 0, here, end.get()));
                       state.set(entry >> 1);
                     });
    return end.get();
  }

  Automaton dfa;
  Tensors tables;
};
} // namespace

static Tensor lowerFullMatch(Node &node) {
  Matcher matcher(node.builder, node.getString("pattern"));
  return readStrings(node, node.input(0), node.builder.getI1Type(),
                     matcher.tables, [&](RoutineScope &s, const Text &text) {
                       Val begin = s.code.get(0, text.length.type());
                       return equal(matcher.longestFrom(s, text, begin),
                                    text.length);
                     });
}

/// Visits the leftmost longest matches that are not empty.
static void forEachMatch(RoutineScope &s, const Matcher &matcher,
                         const Text &text, PieceSink visit) {
  Variable at(s.code.get(0, text.length.type()));
  s.code.loopWhile([&] { return at.get() < text.length; },
                   [&] {
                     Val begin = at.get(),
                         end = matcher.longestFrom(s, text, begin);
                     s.code.when(
                         end > begin,
                         [&] {
                           visit(begin, end);
                           at.set(end);
                         },
                         [&] { text.decode(at); });
                   });
}

/// The tokenizer in the text pipelines that skl2onnx writes.
static Tensor lowerTokenizer(Node &node) {
  if (node.getFlag("mark") || !node.has("tokenexp") ||
      node.getInt("mincharnum", 1) != 1)
    fail(
        Problem::UnsupportedFeature,
        "only 'tokenexp' is supported, with a mark of 0 and a mincharnum of 1");
  Matcher matcher(node.builder, node.getString("tokenexp"));
  Tensor tokens =
      splitStrings(node, node.input(0), matcher.tables,
                   [&](RoutineScope &s, const Text &text, PieceSink take) {
                     forEachMatch(s, matcher, text, take);
                   })[0];
  return where(lengthsOf(tokens) > 0, tokens,
               constantStrings(node, node.getString("pad_value"), {}));
}

void addText(OperatorTable &table) {
  table.add("StringConcat", lowerConcat);
  table.add("StringSplit", lowerSplit);
  table.add("RegexFullMatch", lowerFullMatch);
  table.add("com.microsoft.Tokenizer", lowerTokenizer);
}

} // namespace onnxc::lowering
