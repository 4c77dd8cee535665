//===- Text.cpp - Operators that join, split, match and count strings -----===//

#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Regex.h"
#include "lowering/onnx-to-nn/Strings.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

#include <map>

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

//===----------------------------------------------------------------------===//
// StringNormalizer
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// TfIdfVectorizer
//===----------------------------------------------------------------------===//

namespace {
/// The n-grams as a trie. An item's number is its last position in the pool.
struct Trie {
  /// For each edge, parent * pool size + item; it leads to its position + 1.
  Ints edges;
  /// By node: the output that counts it, or the spare one after the last.
  Ints outputs;
  int64_t depth = 0;
};
} // namespace

template <typename Item>
static Ints numberItems(ArrayRef<Item> pool) {
  std::map<Item, int64_t> last;
  for (auto [position, item] : llvm::enumerate(pool))
    last[item] = int64_t(position);
  return llvm::map_to_vector(pool,
                             [&](const Item &item) { return last[item]; });
}

static Trie buildTrie(Node &node, IntsRef items, IntsRef outputs,
                      int64_t spare) {
  Ints starts = node.getInts("ngram_counts");
  starts.push_back(std::ssize(items));
  Trie trie{{}, {spare}};
  llvm::DenseMap<int64_t, int64_t> children;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    int64_t begin = starts[n - 1], end = starts[n];
    if (begin < 0 || begin > end || end > std::ssize(items) ||
        (end - begin) % n || (end - begin) / n > std::ssize(outputs))
      fail(Problem::BadAttribute,
           "ngram_counts and ngram_indexes do not fit the pool");
    for (; begin < end; begin += n) {
      int64_t output = outputs.consume_front(), at = 0;
      if (n < node.getInt("min_gram_length") ||
          n > node.getInt("max_gram_length"))
        continue;
      for (int64_t item : items.slice(begin, n)) {
        auto [child, isNew] = children.try_emplace(
            at * std::ssize(items) + item, trie.outputs.size());
        if (isNew) {
          trie.edges.push_back(child->first);
          trie.outputs.push_back(spare);
        }
        at = child->second;
      }
      trie.outputs[at] = output;
      trie.depth = n;
    }
  }
  return trie;
}

/// Counts in each row of `items` the n-grams whose items are evenly spaced.
static Tensor countNgrams(Tensor items, const Trie &trie, int64_t poolSize,
                          int64_t skips, int64_t width) {
  Builder &b = items.builder();
  Extent rows = items.dim(0), length = items.dim(1);
  Tensor counts = b.full({rows, width + 1}, 0, b.getF32Type());
  Tensor outputs = intList(b, trie.outputs), at = b.scalar(0, b.getI64Type());
  Tensor padded = padAxis(items, 1, 0, 1, -1);
  for (int64_t n = 0; n < trie.depth; ++n) {
    Shape grid = {n == 0 ? 1 : min(length, skips) + 1, length};
    Tensor item =
        take(padded,
             minimum(b.iota(grid, 1) + (b.iota(grid, 0) + 1) * n, length), 1);
    Tensor edge =
        findIntegers(where(item < 0, -1, at * poolSize + item), trie.edges);
    at = where(edge < 0, -1, edge + 1);
    counts = scatter(counts, b.full(edge.shape(), 1, b.getF32Type()),
                     take(outputs, edge + 1, 0), {0, -1}, Fn::Add);
  }
  return sliceAxis(counts, 1, 0, width);
}

static Tensor lowerTfIdf(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0);
  if (x.rank() != 1 && x.rank() != 2)
    fail(Problem::ShapeMismatch, "X must have rank 1 or 2");
  Ints outputs = node.getInts("ngram_indexes"),
       integers = node.getInts("pool_int64s");
  SmallVector<StringRef> strings = node.getStrings("pool_strings");
  SmallVector<double> given = node.getFloats("weights");
  int64_t skips = std::min(node.getInt("max_skip_count"), kUnbounded);
  if (outputs.empty() || *llvm::min_element(outputs) < 0 ||
      *llvm::max_element(outputs) >= (1 << 26) || skips < 0 ||
      (!given.empty() && given.size() != outputs.size()))
    fail(Problem::BadAttribute,
         "ngram_indexes, weights or max_skip_count is out of range");
  int64_t width = *llvm::max_element(outputs) + 1;
  Ints pool = isString(x) ? numberItems<StringRef>(strings)
                          : numberItems<int64_t>(integers);
  Tensor items =
      isString(x) ? findStrings(node, x, strings) : findIntegers(x, integers);
  Tensor y = countNgrams(x.rank() == 1 ? unsqueeze(items, 0) : items,
                         buildTrie(node, pool, outputs, width),
                         std::ssize(pool), skips, width);
  StringRef mode = node.getChoice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    y = minimum(y, 1);
  if (mode != "TF" && !given.empty()) {
    SmallVector<double> weights(width, 1);
    for (auto [output, weight] : llvm::zip(outputs, given))
      weights[output] = weight;
    y = y * b.floats(weights, width, b.getF32Type());
  }
  return x.rank() == 1 ? squeeze(y, 0) : y;
}

void addText(OperatorTable &table) {
  table.add("StringConcat", lowerConcat);
  table.add("StringSplit", lowerSplit);
  table.add("RegexFullMatch", lowerFullMatch);
  table.add("StringNormalizer", lowerNormalizer);
  table.add("TfIdfVectorizer", lowerTfIdf);
  table.add("com.microsoft.Tokenizer", lowerTokenizer);
}

} // namespace onnxc::lowering
