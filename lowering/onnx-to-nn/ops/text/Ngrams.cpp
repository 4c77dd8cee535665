//===- Ngrams.cpp - TfIdfVectorizer, which counts n-grams -----------------===//

#include "lowering/onnx-to-nn/core/HashTable.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include <map>

namespace onnxc::lowering {

namespace {
/// The n-grams as a trie. An item's number is its last position in the pool.
struct Trie {
  /// From parent * pool size + item to the child. The root is node 0.
  SmallVector<HashTable::Entry> edges;
  /// By node: the output that counts it, or -1.
  Ints outputs;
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

static Trie buildTrie(Node &node, IntsRef items, IntsRef outputs) {
  Ints starts = node.getInts("ngram_counts");
  starts.push_back(std::ssize(items));
  Trie trie{{}, {-1}};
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
          trie.edges.push_back({child->first, child->second});
          trie.outputs.push_back(-1);
        }
        at = child->second;
      }
      trie.outputs[at] = output;
    }
  }
  return trie;
}

/// Counts in each row of `items` the n-grams whose items are evenly spaced.
static Tensor countNgrams(Tensor items, const Trie &trie, int64_t poolSize,
                          int64_t skips, int64_t width) {
  Builder &b = items.builder();
  Extent rows = items.dim(0), length = items.dim(1);
  HashTable edges(b, trie.edges);
  auto countRow = [&](RoutineScope &s) {
    Code &code = s.code;
    Buffer row = s.inputs[3].advance(s.item * length),
           counts = s.outputs[0].advance(s.item * width);
    // Adds the item at `at` to the n-gram of `parent`, and counts the result.
    // Gives its node, or -1 if no n-gram starts that way.
    auto extend = [&](Val parent, const Arg &at) {
      Val item = row.load(at);
      Val node = edges.find(s.inputs[0], s.inputs[1],
                            select(item < 0, -1, parent * poolSize + item));
      Val output = s.inputs[2].load(maximum(node, 0));
      code.when(output >= 0,
                [&] { counts.store(output, counts.load(output) + 1); });
      return node;
    };
    code.loop(width, [&](const Extent &i) { counts.store(i, 0); });
    code.loop(length, [&](const Extent &start) {
      Val unigram = extend(code.get(0, b.getI64Type()), start);
      code.loop(min(length, skips) + 1, [&](const Extent &skip) {
        Variable node(unigram), at(code.eval(start + skip + 1));
        code.loopWhile([&] { return (node.get() > 0) & (at.get() < length); },
                       [&] {
                         node.set(extend(node.get(), at.get()));
                         increment(at, skip + 1);
                       });
      });
    });
  };
  return routine(
      b, {edges.starts, edges.entries, intList(b, trie.outputs), items},
      {tensorType({rows, width}, b.getF32Type())}, rows, countRow)[0];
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
                         buildTrie(node, pool, outputs), std::ssize(pool),
                         skips, width);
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

void addNgrams(OperatorTable &table) {
  table.add("TfIdfVectorizer", lowerTfIdf);
}

} // namespace onnxc::lowering
