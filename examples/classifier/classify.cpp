// Prints the likeliest classes of a photograph, using all CPUs.
//
//   classify labels.txt cat.ppm

#include "net.h"
#include "onnxc_shim.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

constexpr int64_t kShape[] = NET_IMAGE_SHAPE;
constexpr int64_t kHeight = kShape[2], kWidth = kShape[3];

/// The middle square of a binary PPM file, scaled and normalized as for
/// ImageNet. Empty if the file is something else.
static std::vector<float> readImage(const char *path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int64_t width = 0, height = 0, white = 0;
  file >> magic >> width >> height >> white;
  int64_t side = std::min(width, height);
  if (magic != "P6" || white != 255 || side < 1 ||
      std::max(width, height) > 1 << 14)
    return {};
  std::vector<unsigned char> pixels(3 * width * height);
  if (!file.ignore().read(reinterpret_cast<char *>(pixels.data()),
                          pixels.size()))
    return {};

  const float mean[] = {0.485f, 0.456f, 0.406f};
  const float deviation[] = {0.229f, 0.224f, 0.225f};
  std::vector<float> image;
  for (int channel = 0; channel < 3; ++channel)
    for (int64_t y = 0; y < kHeight; ++y)
      for (int64_t x = 0; x < kWidth; ++x) {
        int64_t row = (height - side) / 2 + y * side / kHeight;
        int64_t column = (width - side) / 2 + x * side / kWidth;
        float value = pixels[3 * (row * width + column) + channel] / 255.0f;
        image.push_back((value - mean[channel]) / deviation[channel]);
      }
  return image;
}

static void printLikeliest(const std::vector<float> &logits,
                           const char *labelFile) {
  std::ifstream file(labelFile);
  std::vector<std::string> labels(logits.size());
  for (size_t i = 0; i < labels.size(); ++i)
    if (!std::getline(file, labels[i]))
      labels[i] = "class " + std::to_string(i);

  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  auto weight = [&](size_t i) {
    return std::exp(logits[i] - logits[order[0]]);
  };
  float total = 0;
  for (size_t i : order)
    total += weight(i);
  order.resize(std::min<size_t>(order.size(), 5));
  for (size_t i : order)
    std::printf("%5.1f%% %s\n", 100 * weight(i) / total, labels[i].c_str());
}

int main(int argc, char **argv) {
  std::vector<float> image, logits(NET_LOGITS_COUNT);
  if (argc != 3 || (image = readImage(argv[2])).empty()) {
    std::fputs("usage: classify LABELS.txt IMAGE.ppm (binary, 8 bits)\n",
               stderr);
    return 2;
  }

  std::unique_ptr<onnxc_pool, void (*)(onnxc_pool *)> pool(onnxc_pool_create(0),
                                                           onnxc_pool_destroy);
  onnxc_context context = {};
  context.executor = pool ? onnxc_pool_executor(pool.get()) : nullptr;
  if (onnxc_status status = net_run(&context, image.data(), logits.data())) {
    std::fprintf(stderr, "%s\n", onnxc_status_text(status));
    return 1;
  }
  printLikeliest(logits, argv[1]);
}
