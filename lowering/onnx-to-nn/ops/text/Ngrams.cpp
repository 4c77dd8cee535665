//===- Ngrams.cpp - TfIdfVectorizer, which counts n-grams -----------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include <map>

namespace onnxc::lowering {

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

void addNgrams(OperatorTable &table) {
  table.add("TfIdfVectorizer", lowerTfIdf);
}

} // namespace onnxc::lowering
