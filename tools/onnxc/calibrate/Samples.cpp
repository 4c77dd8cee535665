//===- Samples.cpp - A data set, as the inputs of many runs ---------------===//

#include "tools/onnxc/calibrate/Samples.h"

#include "compiler/Findings.h"
#include "dialects/onnx/ElementTypes.h"
#include "support/Extension.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "tools/onnxc/tensors/InputFiles.h"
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

static void skip(StringRef file, const Twine &reason, MLIRContext *context) {
  report(fileLocation(context, file), Problem::SampleSkipped)
      << "skipped, as " << reason;
}

/// Takes `kind`_0.pb and those that follow it out of a folder's `entries`.
static Group takeNumbered(std::vector<std::string> &entries, StringRef kind) {
  for (Group taken;;) {
    std::string name = (kind + "_" + Twine(taken.size()) + ".pb").str();
    auto entry = llvm::find_if(entries, [&](StringRef file) {
      return path::filename(file).equals_insensitive(name);
    });
    if (entry == entries.end())
      return taken;
    taken.push_back(*entry);
    entries.erase(entry);
  }
}

LogicalResult Samples::addFolder(const std::string &folder, int depth) {
  std::vector<std::string> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    entries.push_back(entry->path());
  if (error)
    return report(fileLocation(context, folder), Problem::CannotRead)
           << error.message();
  llvm::sort(entries,
             [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });

  Group testInputs = takeNumbered(entries, "input");
  if (!testInputs.empty()) {
    groups.push_back(testInputs);
    takeNumbered(entries, "output"); // They belong to the sample.
  }
  for (const std::string &entry : entries) {
    bool isFolder = fs::is_directory(entry);
    if (path::filename(entry).starts_with("."))
      skip(entry, "it is hidden", context);
    else if (!testInputs.empty())
      skip(entry,
           "its folder is one sample, of input_0.pb and those that follow",
           context);
    else if (!isFolder && !isDataFile(entry))
      skip(entry, "it is not a .npy, .npz, .pb or .safetensors file", context);
    else if (!isFolder)
      groups.push_back({entry});
    else if (depth == kDeepestFolder)
      skip(entry,
           "it lies more than " + Twine(kDeepestFolder) + " folders deep",
           context);
    else if (failed(addFolder(entry, depth + 1)))
      return failure();
  }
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
                                             const Group &files, Location loc) {
  auto find = [&](const onnxc_tensor_info &input) {
    return llvm::find_if(found, [&](Data &d) { return d.name == input.name; });
  };
  const onnxc_tensor_info *missing = llvm::find_if(inputs, [&](auto &input) {
    return find(input) == found.end() && !(input.flags & ONNXC_TENSOR_OPTIONAL);
  });
  std::vector<Sample> samples;
  bool isRepeated =
      inputs.size() == 1 && found.size() > 1 &&
      llvm::all_of(found, [&](Data &d) { return d.name == inputs[0].name; });
  if (missing == inputs.end() && !isRepeated) {
    // Of several files, each has given one tensor.
    for (auto [file, data] : llvm::zip(files, found))
      if (auto index = findInput(inputs, data.name);
          files.size() > 1 && (!index || &*find(inputs[*index]) != &data))
        skip(file, "other files give all the inputs", loc.getContext());
    samples.emplace_back();
    for (const onnxc_tensor_info &input : inputs)
      samples[0].push_back(
          find(input) == found.end() ? Data() : std::move(*find(input)));
  } else if (inputs.size() == 1 && !found.empty()) {
    for (Data &data : found)
      samples.emplace_back().push_back(std::move(data));
  } else if (files.size() > 1 && found.size() == inputs.size()) {
    samples.push_back(std::move(found));
  } else {
    return report(loc, Problem::BadInputData)
           << "there is no tensor named '" << Twine(missing->name)
           << "' here; a sample is an archive of all the model's inputs, or a "
              "folder of files that are named after them";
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

/// Joins the files of one folder that each hold one of several inputs, and are
/// named after it.
static std::vector<Group> joinNamedFiles(ArrayRef<Group> groups,
                                         ArrayRef<onnxc_tensor_info> inputs) {
  std::vector<Group> joined;
  llvm::StringMap<size_t> byFolder;
  for (const Group &files : groups) {
    bool isOneInput =
        inputs.size() > 1 && files.size() == 1 &&
        llvm::is_contained({".npy", ".pb"}, extensionOf(files[0])) &&
        inputsNamedBy(files, inputs)[0];
    size_t place = joined.size();
    if (isOneInput)
      place = byFolder.try_emplace(path::parent_path(files[0]), place)
                  .first->second;
    joined.resize(std::max(joined.size(), place + 1));
    llvm::append_range(joined[place], files);
  }
  return joined;
}

static FailureOr<std::vector<Sample>>
readGroup(const Group &files, ArrayRef<onnxc_tensor_info> inputs,
          Location loc) {
  std::vector<Data> found;
  auto byFileNames = inputsNamedBy(files, inputs);
  for (auto [i, file, byFileName] : llvm::enumerate(files, byFileNames)) {
    size_t likely = byFileName.value_or(i);
    auto values =
        readDataFile(file, likely < inputs.size() ? inputs[likely].flags : 0,
                     loc.getContext());
    if (failed(values))
      return failure();
    if (byFileName && values->size() == 1 &&
        !findInput(inputs, values->front().name))
      values->front().name = inputs[*byFileName].name;
    llvm::move(*values, std::back_inserter(found));
  }
  return assign(std::move(found), inputs, files, loc);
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
  std::vector<Group> joined = joinNamedFiles(groups, inputs);
  for (auto [number, files] : llvm::enumerate(joined)) {
    Location loc = fileLocation(context, files.front());
    FailureOr<std::vector<Sample>> samples = readGroup(files, inputs, loc);
    if (failed(samples))
      return failure();
    for (auto [position, whole] : llvm::enumerate(*samples)) {
      for (auto [data, input] : llvm::zip(whole, inputs))
        if (failed(fitToInput(data, input, loc)))
          return failure();
      Stack stack(std::move(whole), inputs);
      for (int64_t i = 0; i < stack.count; ++i) {
        if (runs++ == limit)
          return success();
        double within = (double(position) + double(i) / double(stack.count)) /
                        double(samples->size());
        double share =
            std::max((double(number) + within) / double(joined.size()),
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
