//===- InputFiles.cpp - Matches files with a model's inputs ---------------===//

#include "tools/onnxc/tensors/InputFiles.h"

#include "dialects/onnx/ElementTypes.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace onnxc {

std::optional<size_t> findInput(ArrayRef<onnxc_tensor_info> inputs,
                                StringRef name) {
  for (auto [index, info] : llvm::enumerate(inputs))
    if (!name.empty() && name == info.name)
      return index;
  return std::nullopt;
}

static std::string looseName(StringRef name) {
  std::string loose = name.lower();
  std::replace_if(loose.begin(), loose.end(), llvm::isPunct, '_');
  return loose;
}

static std::optional<size_t>
findInputLoosely(ArrayRef<onnxc_tensor_info> inputs, StringRef name) {
  if (std::optional<size_t> exact = findInput(inputs, name))
    return exact;
  SmallVector<size_t> alike;
  for (auto [index, info] : llvm::enumerate(inputs))
    if (looseName(name) == looseName(info.name))
      alike.push_back(index);
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

std::vector<std::optional<size_t>>
inputsNamedBy(ArrayRef<std::string> paths, ArrayRef<onnxc_tensor_info> inputs) {
  auto stems = llvm::map_to_vector(
      paths, [](StringRef path) { return llvm::sys::path::stem(path); });
  // ONNX's test data counts from input_0, and Keras names inputs from input_1.
  bool arePositions = llvm::is_contained(stems, "input_0") &&
                      !findInputLoosely(inputs, "input_0");
  std::vector<std::optional<size_t>> named;
  for (StringRef stem : stems) {
    bool isNumbered = stem.rtrim("0123456789") == "input_";
    named.push_back(arePositions && isNumbered
                        ? std::nullopt
                        : findInputLoosely(inputs, stem));
  }
  return named;
}

LogicalResult fitToInput(Data &data, const onnxc_tensor_info &input,
                         Location loc) {
  for (Data &element : data.elements)
    if (failed(fitToInput(element, input, loc)))
      return failure();
  if (std::optional<int64_t> index = roundFloats(data, input.type))
    return report(loc, Problem::BadInputData)
           << "element " << *index << " is " << data.textAt(*index)
           << ", which is too large for the "
           << onnxir::elementTypeName(input.type) << " of input '"
           << Twine(input.name) << "'";
  return success();
}

} // namespace onnxc
