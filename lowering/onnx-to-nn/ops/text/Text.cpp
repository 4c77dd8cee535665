//===- Text.cpp - Operators that join, split and match strings ------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/text/Regex.h"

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
/// An automaton for each pattern. Their `tables` are a routine's first inputs.
struct Matcher {
  Matcher(Builder &b, ArrayRef<StringRef> patterns)
      : count(std::ssize(patterns)) {
    Ints boundaries, transitions, starts = {0, 0};
    for (StringRef pattern : patterns) {
      Automaton dfa = compileRegex(pattern);
      boundaries.append(dfa.boundaries);
      transitions.append(dfa.transitions);
      starts.append({std::ssize(boundaries), std::ssize(transitions)});
    }
    for (IntsRef table :
         {IntsRef(boundaries), IntsRef(transitions), IntsRef(starts)})
      tables.push_back(toI32(intList(b, table)));
  }

  /// Where the longest match of a pattern from `begin` ends, or -1.
  Val longestFrom(RoutineScope &s, const Text &text, Val begin,
                  const Arg &pattern = 0) const {
    Buffer starts = s.inputs[2].advance(s.code.get(pattern, begin.type()) * 2);
    Buffer boundaries = s.inputs[0].advance(starts.load(0)),
           transitions = s.inputs[1].advance(starts.load(1));
    Val ranges = (starts.load(2) - starts.load(0)).to(begin.type());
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
                       Val range = lowerBound(ranges, [&](Val i) {
                         return boundaries.load(i) <= point;
                       });
                       Val entry = transitions.load(
                           state.get() * (ranges + 2) +
                           select(here < text.length, range, ranges + 1));
                       end.set(select((entry & 1) > 0, here, end.get()));
                       state.set(entry >> 1);
                     });
    return end.get();
  }

  int64_t count;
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

//===----------------------------------------------------------------------===//
// The tokenizer in the text pipelines that skl2onnx writes
//===----------------------------------------------------------------------===//

static Text partOf(const Text &text, Val begin, Val end) {
  return {text.bytes.advance(begin), end - begin};
}

/// Whether there are at least `least` code points from `begin` to `end`.
static Val isLongEnough(const Text &text, Val begin, Val end, int64_t least) {
  if (least == 1)
    return end > begin;
  Variable count(begin.code().get(0, begin.type()));
  partOf(text, begin, maximum(begin, end)).forEachCodePoint([&](Val) {
    increment(count);
  });
  return count.get() >= least;
}

/// Visits the leftmost longest matches that have at least `least` code points.
static void forEachMatch(RoutineScope &s, const Matcher &matcher,
                         const Text &text, int64_t least, PieceSink visit) {
  Variable at(s.code.get(0, text.length.type()));
  s.code.loopWhile([&] { return at.get() < text.length; },
                   [&] {
                     Val begin = at.get(),
                         end = matcher.longestFrom(s, text, begin);
                     s.code.when(
                         isLongEnough(text, begin, end, least),
                         [&] {
                           visit(begin, end);
                           at.set(end);
                         },
                         [&] { text.decode(at); });
                   });
}

/// Moves `at` past the next match of a pattern, and returns where that begins:
/// at the end, if there is none. An empty match swallows a code point.
static Val skipSeparator(RoutineScope &s, const Matcher &matcher, Val pattern,
                         const Text &text, const Variable &at) {
  Variable begin(at.get()), end(s.code.get(-1, text.length.type()));
  s.code.loopWhile([&] { return (end.get() < 0) & (at.get() < text.length); },
                   [&] {
                     begin.set(at.get());
                     end.set(matcher.longestFrom(s, text, at.get(), pattern));
                     text.decode(at);
                   });
  at.set(maximum(at.get(), end.get()));
  return select(end.get() < 0, text.length, begin.get());
}

/// Splits at the first pattern, each piece at the second, and so on. Visits the
/// last pieces that have at least `least` code points. A stack holds, for each
/// pattern, the piece that it is splitting and how far it has come.
static void forEachPiece(RoutineScope &s, const Matcher &matcher,
                         const Text &text, int64_t least, PieceSink visit) {
  Type i64 = text.length.type();
  Buffer begins = s.code.stack(matcher.count, i64),
         ends = s.code.stack(matcher.count, i64),
         offsets = s.code.stack(matcher.count, i64);
  Variable top(s.code.get(-1, i64));
  auto push = [&](const Arg &begin, Val end) {
    increment(top);
    begins.store(top.get(), begin);
    ends.store(top.get(), end);
    offsets.store(top.get(), 0);
  };
  auto cutNext = [&](Val level, Val base, const Text &piece) {
    Variable at(offsets.load(level));
    Val begin = base + at.get(),
        end = base + skipSeparator(s, matcher, level, piece, at);
    offsets.store(level, at.get());
    s.code.when(isLongEnough(text, begin, end, least), [&] {
      s.code.when(
          level + 1 < matcher.count, [&] { push(begin, end); },
          [&] { visit(begin, end); });
    });
  };
  push(0, text.length);
  s.code.loopWhile([&] { return top.get() >= 0; },
                   [&] {
                     Val level = top.get(), base = begins.load(level);
                     Text piece = partOf(text, base, ends.load(level));
                     s.code.when(
                         offsets.load(level) < piece.length,
                         [&] { cutNext(level, base, piece); },
                         [&] { increment(top, -1); });
                   });
}

/// Puts the marks for the start and the end of text around each string's
/// `counts` tokens, unless no string has any.
static Tensor markEnds(Node &node, Tensor tokens, Tensor counts) {
  Extent most = tokens.dim(-1);
  tokens = sliceAxis(padAxis(tokens, -1, 1, 1), -1, 0, most + 2 * min(most, 1));
  Tensor place = node.builder.arange(tokens.dim(-1));
  Tensor start = constantStrings(node, {"\2"}, {}),
         end = constantStrings(node, {"\3"}, {});
  return where(equal(place, 0), start,
               where(equal(place, unsqueeze(counts, -1) + 1), end, tokens));
}

static Tensor lowerTokenizer(Node &node) {
  int64_t least = node.getInt("mincharnum", 1);
  if (least < 1)
    fail(Problem::BadAttribute, "mincharnum must be positive");
  SmallVector<StringRef> patterns = node.getStrings("separators");
  bool areSeparators = !patterns.empty();
  if (!areSeparators)
    patterns = {node.getString("tokenexp")};
  // Either of these asks for each code point as a token.
  if (patterns.size() == 1 && patterns[0] == (areSeparators ? "" : ".")) {
    patterns = {"(?s)."};
    areSeparators = false;
  }
  Matcher matcher(node.builder, patterns);
  Tensors split =
      splitStrings(node, node.input(0), matcher.tables,
                   [&](RoutineScope &s, const Text &text, PieceSink take) {
                     (areSeparators ? forEachPiece : forEachMatch)(
                         s, matcher, text, least, take);
                   });
  Tensor tokens =
      node.getFlag("mark") ? markEnds(node, split[0], split[1]) : split[0];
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
