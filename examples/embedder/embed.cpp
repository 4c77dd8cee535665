// Prints how alike each sentence is to the first, using all CPUs.
//
//   embed vocab.txt "A cat sleeps." "The kitten naps." "Shares fell."

#include "encoder.h"
#include "onnxc_shim.h"

#include <cctype>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

constexpr int64_t kShape[] = ENCODER_LAST_HIDDEN_STATE_SHAPE;
constexpr size_t kWidth = kShape[2], kMaxTokens = ENCODER_INPUT_IDS_MAX_COUNT;

/// BERT's WordPiece, with the cases and the punctuation of ASCII only.
class Tokenizer {
public:
  explicit Tokenizer(const char *path) {
    std::ifstream file(path);
    int64_t id = 0;
    for (std::string piece; std::getline(file, piece);)
      ids.emplace(piece.substr(0, piece.find('\r')), id++);
  }

  bool isUsable() const {
    return ids.count("[CLS]") && ids.count("[SEP]") && ids.count("[UNK]");
  }

  std::vector<int64_t> operator()(const std::string &text) const {
    std::vector<int64_t> tokens = {ids.at("[CLS]")};
    std::string word;
    for (unsigned char letter : text + ' ') {
      if (!std::isspace(letter) && !std::ispunct(letter)) {
        word += std::tolower(letter);
        continue;
      }
      addWord(word, tokens);
      word.clear();
      if (std::ispunct(letter))
        addWord(std::string(1, letter), tokens);
    }
    tokens.resize(std::min(tokens.size(), kMaxTokens - 1));
    tokens.push_back(ids.at("[SEP]"));
    return tokens;
  }

private:
  /// Takes the longest known piece each time.
  void addWord(const std::string &word, std::vector<int64_t> &tokens) const {
    size_t before = tokens.size();
    for (size_t start = 0, end = word.size(); start < word.size();) {
      auto found =
          ids.find((start ? "##" : "") + word.substr(start, end - start));
      if (found != ids.end()) {
        tokens.push_back(found->second);
        start = end, end = word.size();
      } else if (--end == start) {
        tokens.resize(before);
        tokens.push_back(ids.at("[UNK]"));
        return;
      }
    }
  }

  std::unordered_map<std::string, int64_t> ids;
};

/// The sum of the tokens' states, which points the way that their mean does.
static onnxc_status embed(const onnxc_context &context,
                          const std::vector<int64_t> &tokens,
                          std::vector<float> &embedding) {
  encoder_dims dims = {int64_t(tokens.size())};
  std::vector<int64_t> mask(tokens.size(), 1), types(tokens.size(), 0);
  std::vector<float> states(tokens.size() * kWidth);
  onnxc_status status = encoder_run(&context, &dims, tokens.data(), mask.data(),
                                    types.data(), states.data());
  embedding.assign(kWidth, 0);
  for (size_t i = 0; i < states.size(); ++i)
    embedding[i % kWidth] += states[i];
  return status;
}

static float dot(const std::vector<float> &a, const std::vector<float> &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0f);
}

int main(int argc, char **argv) {
  Tokenizer tokenize(argc > 2 ? argv[1] : "");
  if (!tokenize.isUsable()) {
    std::fputs("usage: embed VOCAB.txt SENTENCE...\n", stderr);
    return 2;
  }

  std::unique_ptr<onnxc_pool, void (*)(onnxc_pool *)> pool(onnxc_pool_create(0),
                                                           onnxc_pool_destroy);
  onnxc_context context = {};
  context.executor = pool ? onnxc_pool_executor(pool.get()) : nullptr;

  // The workspace for the longest sentence serves all, so no run allocates.
  encoder_dims longest = {kMaxTokens};
  std::vector<char> workspace(
      encoder_workspace_bytes(&longest, pool ? context.executor->workers : 1));
  context.workspace = workspace.data();
  context.workspace_bytes = workspace.size();

  std::vector<float> first, next;
  for (int i = 2; i < argc; ++i) {
    if (onnxc_status status = embed(context, tokenize(argv[i]), next)) {
      std::fprintf(stderr, "%s\n", onnxc_status_text(status));
      return 1;
    }
    if (first.empty())
      first = next;
    float cosine =
        dot(first, next) / std::sqrt(dot(first, first) * dot(next, next));
    std::printf("%.4f %s\n", cosine, argv[i]);
  }
}
