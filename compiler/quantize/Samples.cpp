//===- Samples.cpp - A data set, as the inputs of many runs ---------------===//

#include "compiler/quantize/Samples.h"

#include "compiler/Findings.h"
#include "compiler/run/DataFiles.h"
#include "dialects/onnx/ElementTypes.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace onnxc {

/// Links may lead in a circle.
static constexpr int kDeepestFolder = 8;
/// A batch of more elements is run in parts, which bounds the memory.
static constexpr int64_t kLargestBatch = 1 << 18;

LogicalResult Samples::addFolder(const std::string &folder, int depth) {
  std::vector<std::string> entries;
  for (size_t i = 0;; ++i) {
    std::string file = folder + "/input_" + std::to_string(i) + ".pb";
    if (!fs::exists(file))
      break;
    entries.push_back(file);
  }
  if (!entries.empty()) {
    groups.push_back(entries);
    return success();
  }
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (!path::filename(entry->path()).starts_with("."))
      entries.push_back(entry->path());
  if (error)
    return report(fileLocation(context, folder), Problem::CannotRead)
           << error.message();
  llvm::sort(entries,
             [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  for (const std::string &entry : entries)
    if (!fs::is_directory(entry) && isDataFile(entry))
      groups.push_back({entry});
    else if (fs::is_directory(entry) && depth < kDeepestFolder &&
             failed(addFolder(entry, depth + 1)))
      return failure();
  return success();
}

FailureOr<Samples> Samples::find(ArrayRef<std::string> paths,
                                 MLIRContext *context) {
  Samples samples(context);
  for (const std::string &place : paths) {
    Location loc = fileLocation(context, place);
    size_t before = samples.groups.size();
    if (!fs::exists(place))
      return report(loc, Problem::CannotRead) << "no such file or folder";
    if (fs::is_directory(place)) {
      if (failed(samples.addFolder(place, 0)))
        return failure();
    } else if (isDataFile(place)) {
      samples.groups.push_back({place});
    }
    if (samples.groups.size() == before)
      return report(loc, Problem::BadInputData)
             << "samples must be .npy, .npz, .pb or .safetensors files of "
             << "preprocessed tensors, and there is none here";
  }
  return samples;
}

std::vector<std::string> Samples::files() const {
  std::vector<std::string> all;
  for (const auto &group : groups)
    llvm::append_range(all, group);
  return all;
}

/// Tensors go by their names, and others (labels, say) are ignored. Without the
/// names, each tensor is a sample if the model has one input.
static FailureOr<std::vector<Sample>> assign(std::vector<Data> found,
                                             ArrayRef<onnxc_tensor_info> inputs,
                                             bool isInOrder, Location loc) {
  auto find = [&](const onnxc_tensor_info &input) {
    return llvm::find_if(found, [&](Data &d) { return d.name == input.name; });
  };
  const onnxc_tensor_info *missing = llvm::find_if(inputs, [&](auto &input) {
    return find(input) == found.end() && !(input.flags & ONNXC_TENSOR_OPTIONAL);
  });
  std::vector<Sample> samples;
  if (missing == inputs.end()) {
    samples.emplace_back();
    for (const onnxc_tensor_info &input : inputs)
      samples[0].push_back(
          find(input) == found.end() ? Data() : std::move(*find(input)));
  } else if (inputs.size() == 1 && !found.empty()) {
    for (Data &data : found)
      samples.emplace_back().push_back(std::move(data));
  } else if (isInOrder && found.size() == inputs.size()) {
    samples.push_back(std::move(found));
  } else {
    return report(loc, Problem::BadInputData)
           << "there is no tensor named '" << Twine(missing->name)
           << "' here; a sample is an archive of all the model's inputs";
  }
  return samples;
}

namespace {
/// Cuts tensors along their first axis into the inputs of several runs.
class Stack {
public:
  Stack(Sample whole, ArrayRef<onnxc_tensor_info> inputs)
      : whole(std::move(whole)), inputs(inputs) {
    int64_t rowSize = 1;
    bool isOneBatch = true;
    for (auto [data, input] : llvm::zip(this->whole, inputs)) {
      if (onnxir::storageBits(data.type) < 8 ||
          input.flags & ONNXC_TENSOR_BOXED)
        return;
      // An image comes without its batch axis.
      if (std::ssize(data.shape) == input.rank - 1 && input.shape[0] <= 1)
        data.shape.insert(data.shape.begin(), 1);
      isOneBatch &=
          isBatch(data, input) && data.shape[0] == this->whole[0].shape[0];
      if (isOneBatch)
        rowSize += data.count() / data.shape[0];
    }
    if (isOneBatch && !inputs.empty()) {
      batch = std::max<int64_t>(kLargestBatch / rowSize, 1);
      count = llvm::divideCeilSigned(this->whole[0].shape[0], batch);
      return;
    }
    for (auto [data, input] : llvm::zip(this->whole, inputs))
      count = std::max(count, runsIn(data, input));
  }

  Sample operator[](int64_t index) const {
    Sample sample;
    for (auto [data, input] : llvm::zip(whole, inputs)) {
      bool isStacked = std::ssize(data.shape) > input.rank;
      if (!batch &&
          (runsIn(data, input) != count || (count == 1 && !isStacked))) {
        sample.push_back(data);
        continue;
      }
      int64_t rows = batch ? batch : data.shape[0] / count;
      int64_t rowBytes = std::ssize(data.bytes) / data.shape[0];
      Data &part = sample.emplace_back(Data{data.name, data.type, data.shape});
      part.shape[0] = std::min(rows, data.shape[0] - index * rows);
      auto start = data.bytes.begin() + index * rows * rowBytes;
      part.bytes.assign(start, start + part.shape[0] * rowBytes);
      if (isStacked)
        part.shape.erase(part.shape.begin());
    }
    return sample;
  }

  int64_t count = 1;

private:
  /// Whether the first axis is dynamic, and no other has the same extent.
  bool isBatch(const Data &data, const onnxc_tensor_info &input) const {
    return std::ssize(data.shape) == input.rank && input.rank > 1 &&
           data.shape[0] > 0 && input.shape[0] < 0 &&
           llvm::count(ArrayRef(input.dims, input.rank), input.dims[0]) == 1;
  }

  /// From an extra first axis, or a multiple of a fixed one; otherwise 0.
  static int64_t runsIn(const Data &data, const onnxc_tensor_info &input) {
    if (data.bytes.empty() || data.shape.empty())
      return 0;
    if (std::ssize(data.shape) == input.rank + 1)
      return data.shape[0];
    bool isMultiple = std::ssize(data.shape) == input.rank &&
                      input.shape[0] > 0 && data.shape[0] % input.shape[0] == 0;
    return isMultiple ? data.shape[0] / input.shape[0] : 0;
  }

  Sample whole;
  ArrayRef<onnxc_tensor_info> inputs;
  /// The rows of a run, if they are cut from a dynamic axis.
  int64_t batch = 0;
};
} // namespace

static FailureOr<std::vector<Sample>>
readGroup(ArrayRef<std::string> files, ArrayRef<onnxc_tensor_info> inputs,
          Location loc) {
  std::vector<Data> found;
  for (auto [i, file] : llvm::enumerate(files)) {
    auto values = readDataFile(file, i < inputs.size() ? inputs[i].flags : 0,
                               loc.getContext());
    if (failed(values))
      return failure();
    llvm::move(*values, std::back_inserter(found));
  }
  return assign(std::move(found), inputs, files.size() > 1, loc);
}

LogicalResult Samples::forEach(ArrayRef<onnxc_tensor_info> inputs,
                               StringRef activity, Visitor visit,
                               size_t limit) const {
  auto show = [](const Twine &text) {
    if (llvm::errs().is_displayed())
      llvm::errs() << "\r\x1b[K" << text;
  };
  llvm::scope_exit clear([&] { show(""); });
  size_t runs = 0;
  for (auto [number, files] : llvm::enumerate(groups)) {
    Location loc = fileLocation(context, files.front());
    FailureOr<std::vector<Sample>> samples = readGroup(files, inputs, loc);
    if (failed(samples))
      return failure();
    for (auto [position, whole] : llvm::enumerate(*samples)) {
      Stack stack(std::move(whole), inputs);
      for (int64_t i = 0; i < stack.count; ++i) {
        if (runs++ == limit)
          return success();
        double within = (double(position) + double(i) / double(stack.count)) /
                        double(samples->size());
        double share =
            std::max((double(number) + within) / double(groups.size()),
                     double(runs - 1) / double(limit));
        show(activity + ": " + Twine(int(100 * share)) + "%");
        if (failed(visit(stack[i], loc)))
          return failure();
      }
    }
  }
  return success();
}

} // namespace onnxc
