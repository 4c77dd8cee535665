//===- ProfileFile.cpp - A calibration profile as a file ------------------===//

#include "compiler/quantize/ProfileFile.h"

#include "compiler/Findings.h"
#include "proto/calibration.pb.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc {

static constexpr StringLiteral kFormat = "onnxc calibration profile";
static constexpr uint32_t kVersion = 1;
/// A tag and a fixed64.
static constexpr size_t kChecksumBytes = 9;

static void encode(const Statistics &statistics, calibration::Tensor &tensor) {
  tensor.set_min(statistics.min);
  tensor.set_max(statistics.max);
  for (auto [bin, count] : statistics.histogram) {
    tensor.add_bins(bin);
    tensor.add_counts(count);
  }
  tensor.set_axis(statistics.axis);
  for (auto [i, channel] : llvm::enumerate(statistics.channels)) {
    tensor.add_channel_min(channel.min);
    tensor.add_channel_max(channel.max);
    tensor.add_channel_mean(float(statistics.meanOf(i)));
    tensor.add_channel_rms(float(std::sqrt(statistics.meanSquareOf(i))));
  }
}

std::string encodeProfile(const Profile &profile) {
  calibration::Profile message;
  message.set_format(kFormat.str());
  message.set_version(kVersion);
  for (const auto &[name, statistics] : profile.tensors) {
    calibration::Tensor &tensor = *message.add_tensors();
    tensor.set_name(name);
    encode(statistics, tensor);
  }
  for (const auto &[name, hash] : profile.digests) {
    calibration::Digest &digest = *message.add_digests();
    digest.set_name(name);
    digest.set_hash(hash);
  }
  message.set_checksum(llvm::xxh3_64bits(message.SerializeAsString()));
  return message.SerializeAsString();
}

/// Nothing if the numbers make no sense.
static std::optional<Statistics> decode(const calibration::Tensor &tensor) {
  auto isRange = [](float min, float max) {
    return std::isfinite(min) && std::isfinite(max) && min <= 0 && max >= 0;
  };
  Statistics statistics;
  statistics.min = tensor.min();
  statistics.max = tensor.max();
  statistics.axis = tensor.axis();
  bool isValid = isRange(tensor.min(), tensor.max());
  for (auto [bin, count] : llvm::zip(tensor.bins(), tensor.counts())) {
    isValid &=
        count > 0 &&
        std::isfinite(std::bit_cast<float>(bin << Statistics::kBinShift));
    statistics.histogram[bin] = count;
    statistics.count += count;
  }
  double each = double(statistics.count) / tensor.channel_mean_size();
  for (auto [min, max, mean] : llvm::zip(
           tensor.channel_min(), tensor.channel_max(), tensor.channel_mean())) {
    isValid &= isRange(min, max) && std::isfinite(mean);
    // Without a root mean square, the range stands in for it.
    double width = double(max) - min;
    statistics.channels.push_back({min, max, mean * each, width * width});
  }
  for (auto [channel, rms] :
       llvm::zip(statistics.channels, tensor.channel_rms())) {
    isValid &= std::isfinite(rms);
    channel.sumOfSquares = each * rms * rms;
  }
  return isValid ? std::optional(statistics) : std::nullopt;
}

FailureOr<Profile> readProfile(StringRef path, MLIRContext *context) {
  Location loc = fileLocation(context, path);
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return report(loc, Problem::CannotRead) << buffer.getError().message();
  StringRef file = (*buffer)->getBuffer();
  if (!file.substr(2).starts_with(kFormat))
    return report(loc, Problem::WrongProfile)
           << "this is not a profile that `onnxc calibrate` wrote";
  calibration::Profile message;
  bool isParsed = message.ParseFromString(file.str());
  if (isParsed && message.version() > kVersion)
    return report(loc, Problem::WrongVersion)
           << "the profile has version " << message.version()
           << ", and this release reads version " << kVersion;
  auto damaged = [&] {
    return report(loc, Problem::WrongProfile)
           << "the profile is truncated or damaged";
  };
  if (!isParsed ||
      message.checksum() != llvm::xxh3_64bits(file.drop_back(kChecksumBytes)))
    return damaged();

  Profile profile;
  for (const calibration::Tensor &tensor : message.tensors()) {
    std::optional<Statistics> statistics = decode(tensor);
    if (!statistics)
      return damaged();
    profile.tensors[tensor.name()] = std::move(*statistics);
  }
  for (const calibration::Digest &digest : message.digests())
    profile.digests[digest.name()] = digest.hash();
  return profile;
}

} // namespace onnxc
