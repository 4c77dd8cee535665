//===- Features.cpp - The scalers and encoders of ai.onnx.ml --------------===//

#include "dialects/nn/Array.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/ml/Scores.h"

namespace onnxc::lowering {

static Tensor floatList(Node &node, StringRef name, Type element) {
  return parameters(node, name, std::ssize(node.getFloats(name)), element);
}

static Tensor lowerScaler(Node &node) {
  Tensor x = node.input(0);
  x = x.elementType().isF64() ? x : toF32(x);
  if (node.has("offset"))
    x = x - floatList(node, "offset", x.elementType());
  if (node.has("scale"))
    x = x * floatList(node, "scale", x.elementType());
  return toF32(x);
}

static Tensor lowerNormalizer(Node &node) {
  Tensor x = toF32(node.input(0));
  StringRef kind = node.getChoice("norm", {"MAX", "L1", "L2"});
  Tensor norm = kind == "MAX"  ? reduce(Fn::Max, x, {-1})
                : kind == "L1" ? sum(abs(x), {-1})
                               : sqrt(sum(x * x, {-1}));
  return x / where(equal(norm, 0), 1, norm);
}

static Tensor lowerImputer(Node &node) {
  Tensor x = node.input(0);
  if (!isFloat(x))
    return where(
        equal(x, node.getInt("replaced_value_int64")),
        cast(intList(node.builder, node.getInts("imputed_value_int64s")),
             x.elementType()),
        x);
  double missing = node.getFloat("replaced_value_float");
  return where(std::isnan(missing) ? isNaN(x) : equal(x, missing),
               floatList(node, "imputed_value_floats", x.elementType()), x);
}

static Tensor lowerFeatureVectorizer(Node &node) {
  Ints widths = node.getInts("inputdimensions");
  Tensors parts = node.inputs();
  if (widths.size() != parts.size())
    fail(Problem::BadAttribute, "inputdimensions needs a value for each input");
  for (auto [part, width] : llvm::zip(parts, widths)) {
    part =
        toF32(part.rank() == 1 ? unsqueeze(part, 0) : mergeAxes(part, 1, -1));
    part = padAxis(part, 1, 0, width - part.dim(1));
  }
  return concat(parts, 1);
}

static Tensor lowerFeatureExtractor(Node &node) {
  Tensor x = node.input(0);
  x = x.rank() == 1 ? unsqueeze(x, 0) : x;
  return take(x, checkedIndices(flatten(node.input(1)), x.dim(-1)), -1);
}

static Tensor lowerOneHotEncoder(Node &node) {
  Tensor x = node.input(0);
  SmallVector<StringRef> strings = node.getStrings("cats_strings");
  Ints integers = node.getInts("cats_int64s");
  Tensor found =
      isString(x) ? findStrings(node, x, strings) : findIntegers(x, integers);
  if (!node.getFlag("zeros"))
    node.builder.require(found >= 0, ONNXC_BAD_INDEX, "a category is unknown");
  int64_t count = isString(x) ? std::ssize(strings) : std::ssize(integers);
  return toF32(equal(unsqueeze(found, -1), node.builder.arange(count)));
}

/// The one of `values` at each position in `found`, or `fallback` for -1.
static Tensor translate(Tensor found, Tensor values, size_t keyCount,
                        Tensor fallback) {
  if (values.count() != int64_t(keyCount))
    fail(Problem::BadAttribute, "the keys and values differ in number");
  return take(concat({reshape(fallback, {1}), flatten(values)}, 0), found + 1,
              0);
}

static Tensor lowerCategoryMapper(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0);
  SmallVector<StringRef> strings = node.getStrings("cats_strings");
  Ints integers = node.getInts("cats_int64s");
  if (isString(x))
    return translate(findStrings(node, x, strings), intList(b, integers),
                     strings.size(), intList(b, node.getInt("default_int64")));
  Tensor values = constantStrings(node, strings, std::ssize(strings));
  return translate(findIntegers(x, integers), values, integers.size(),
                   constantStrings(node, node.getString("default_string"), {}));
}

/// Where each element of `x` is among LabelEncoder's keys, and their number.
static std::pair<Tensor, size_t> findLabels(Node &node, Tensor x) {
  mlir::ElementsAttr tensor = node.getElements("keys_tensor");
  if (isString(x)) {
    SmallVector<StringRef> keys = node.getStrings("keys_strings");
    if (auto strings =
            llvm::dyn_cast_if_present<mlir::DenseStringElementsAttr>(tensor))
      keys = llvm::to_vector(strings.getValues<StringRef>());
    return {findStrings(node, x, keys), keys.size()};
  }
  std::optional<Array> array = tensor ? Array::of(tensor) : std::nullopt;
  Ints keys;
  if (isFloat(x)) {
    x = widen(x);
    for (double key : array ? array->floats() : node.getFloats("keys_floats"))
      keys.push_back(orderKey(key, x.elementType()));
  } else {
    keys = array ? array->ints() : node.getInts("keys_int64s");
  }
  return {findIntegers(isFloat(x) ? orderKeys(x) : x, keys), keys.size()};
}

static Tensor labelValues(Node &node) {
  if (mlir::ElementsAttr tensor = node.getElements("values_tensor"))
    return constantOf(node, tensor);
  if (SmallVector<StringRef> strings = node.getStrings("values_strings");
      !strings.empty())
    return constantStrings(node, strings, std::ssize(strings));
  return node.has("values_floats")
             ? floatList(node, "values_floats", node.builder.getF32Type())
             : intList(node.builder, node.getInts("values_int64s"));
}

static Tensor lowerLabelEncoder(Node &node) {
  auto [found, keyCount] = findLabels(node, node.input(0));
  Tensor values = labelValues(node), fallback;
  if (mlir::ElementsAttr tensor = node.getElements("default_tensor"))
    fallback = constantOf(node, tensor);
  else if (isString(values))
    fallback =
        constantStrings(node, node.getString("default_string", "_Unused"), {});
  else
    fallback = node.builder.scalar(
        isFloat(values) ? Operand(node.getFloat("default_float", -0.0))
                        : Operand(node.getInt("default_int64", -1)),
        values.elementType());
  return translate(found, values, keyCount, fallback);
}

void addFeatures(OperatorTable &table) {
  table.add("ai.onnx.ml.Scaler", lowerScaler);
  table.add("ai.onnx.ml.Normalizer", lowerNormalizer);
  table.add("ai.onnx.ml.Imputer", lowerImputer);
  table.add("ai.onnx.ml.FeatureVectorizer", lowerFeatureVectorizer);
  table.add("ai.onnx.ml.ArrayFeatureExtractor", lowerFeatureExtractor);
  table.add("ai.onnx.ml.OneHotEncoder", lowerOneHotEncoder);
  table.add("ai.onnx.ml.CategoryMapper", lowerCategoryMapper);
  table.add("ai.onnx.ml.LabelEncoder", lowerLabelEncoder);
  table.add("ai.onnx.ml.Binarizer", [](Node &node) {
    Tensor x = node.input(0);
    return cast((isFloat(x) ? x : toF64(x)) > node.getFloat("threshold"),
                x.elementType());
  });
  // The maps' keys go into the header instead; see Boundary::addOutput.
  table.add("ai.onnx.ml.ZipMap", [](Node &node) {
    Tensor scores = samplesOf(node);
    size_t count = std::max(node.getStrings("classlabels_strings").size(),
                            node.getInts("classlabels_int64s").size());
    node.builder.requireEqual(scores.dim(1), int64_t(count),
                              "the numbers of scores and labels");
    return scores;
  });
}

} // namespace onnxc::lowering
