//===- Trees.cpp - Reads the tree ensembles of ai.onnx.ml -----------------===//

#include "dialects/nn/Array.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/ml/Forest.h"
#include "lowering/onnx-to-nn/ops/ml/Scores.h"

#include <map>

namespace onnxc::lowering {

static SmallVector<double> tensorValues(Node &node, StringRef name) {
  mlir::ElementsAttr tensor = node.getElements(name);
  std::optional<Array> array = tensor ? Array::of(tensor) : std::nullopt;
  return array ? array->floats() : SmallVector<double>();
}

/// The list `name`, which may be given more exactly as `name_as_tensor`.
static SmallVector<double> realValues(Node &node, const Twine &name) {
  SmallVector<double> exact = tensorValues(node, (name + "_as_tensor").str());
  return exact.empty() ? node.getFloats(name.str()) : exact;
}

/// Zips lists that must be equally long.
template <typename First, typename... Rest>
static auto inParallel(StringRef prefix, First &first, Rest &...rest) {
  if (((rest.size() != first.size()) || ...))
    fail(Problem::BadAttribute,
         "the attributes '" + prefix + "_*' differ in length");
  return llvm::zip(first, rest...);
}

static Ints nanFlags(Node &node, size_t count) {
  Ints flags = node.getInts("nodes_missing_value_tracks_true");
  return flags.empty() ? Ints(count, 0) : flags;
}

template <typename Enum>
static Enum numbered(double number, Enum last, StringRef what) {
  if (!(number >= 0 && number <= int(last)))
    fail(Problem::BadAttribute, what + " is out of range");
  return Enum(int(number));
}

static Tensor scoresOf(Node &node, const Forest &forest) {
  auto bytes =
      node.state.module->getAttrOfType<mlir::IntegerAttr>(kVectorBytesAttr);
  return evaluateForest(forest, samplesOf(node), bytes ? bytes.getInt() : 0);
}

//===----------------------------------------------------------------------===//
// TreeEnsemble
//===----------------------------------------------------------------------===//

static Tensor lowerEnsemble(Node &node) {
  Forest forest;
  Ints targets = node.getInts("leaf_targetids"),
       roots = node.getInts("tree_roots");
  SmallVector<double> weights = tensorValues(node, "leaf_weights");
  for (auto [target, weight] : inParallel("leaf", targets, weights))
    forest.leaves.push_back({{target, weight}});
  auto link = [](int64_t index, bool isLeaf) {
    return index < 0 ? INT64_MAX : isLeaf ? ~index : index;
  };
  for (int64_t root : roots)
    forest.roots.push_back(link(root, false));

  SmallVector<double> modes = tensorValues(node, "nodes_modes"),
                      thresholds = tensorValues(node, "nodes_splits"),
                      allMembers = tensorValues(node, "membership_values");
  Ints features = node.getInts("nodes_featureids"),
       nans = nanFlags(node, modes.size()),
       trues = node.getInts("nodes_truenodeids"),
       trueLeaves = node.getInts("nodes_trueleafs"),
       falses = node.getInts("nodes_falsenodeids"),
       falseLeaves = node.getInts("nodes_falseleafs");
  ArrayRef<double> members = allMembers;
  for (auto [mode, threshold, feature, nan, onTrue, trueLeaf, onFalse,
             falseLeaf] : inParallel("nodes", modes, thresholds, features, nans,
                                     trues, trueLeaves, falses, falseLeaves)) {
    Forest::Split split{numbered(mode, Forest::Member, "a node's mode"),
                        feature,
                        {threshold},
                        nan != 0,
                        link(onTrue, trueLeaf),
                        link(onFalse, falseLeaf)};
    if (split.test == Forest::Member) {
      split.values.assign(
          members.take_until([](double value) { return std::isnan(value); }));
      members =
          members.drop_front(std::min(members.size(), split.values.size() + 1));
    }
    forest.splits.push_back(split);
  }
  forest.targets = node.getInt("n_targets");
  forest.aggregate = numbered(double(node.getInt("aggregate_function")),
                              Forest::Max, "aggregate_function");
  auto transform = numbered(double(node.getInt("post_transform")),
                            PostTransform::Probit, "post_transform");
  return cast(transformScores(scoresOf(node, forest), transform),
              node.input(0).elementType());
}

//===----------------------------------------------------------------------===//
// TreeEnsembleRegressor and TreeEnsembleClassifier
//===----------------------------------------------------------------------===//

static Forest::Test testNamed(StringRef mode) {
  constexpr StringRef names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                 "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  return numbered(double(llvm::find(names, mode) - names), Forest::NotEqual,
                  "a node's mode");
}

/// `prefix` starts the names of the attributes that hold the leaves' votes.
static Forest readNumberedNodes(Node &node, const std::string &prefix) {
  Forest forest;
  SmallVector<StringRef> modes = node.getStrings("nodes_modes");
  SmallVector<double> thresholds = realValues(node, "nodes_values"),
                      weights = realValues(node, prefix + "_weights");
  Ints trees = node.getInts("nodes_treeids"),
       ids = node.getInts("nodes_nodeids"),
       features = node.getInts("nodes_featureids"),
       nans = nanFlags(node, modes.size()),
       trues = node.getInts("nodes_truenodeids"),
       falses = node.getInts("nodes_falsenodeids");
  std::map<int64_t, std::map<int64_t, Forest::Link>> links;
  Forest::Link splits = 0;
  for (auto [mode, tree, id] : inParallel("nodes", modes, trees, ids)) {
    Forest::Link link = mode == "LEAF" ? ~std::ssize(forest.leaves) : splits++;
    if (link < 0)
      forest.leaves.emplace_back();
    if (!links.contains(tree))
      forest.roots.push_back(link);
    links[tree][id] = link;
  }
  auto find = [&](int64_t tree, int64_t id) {
    if (!links[tree].contains(id))
      fail(Problem::BadAttribute,
           "tree " + Twine(tree) + " has no node " + Twine(id));
    return links[tree][id];
  };
  for (auto [mode, tree, threshold, feature, nan, onTrue, onFalse] : inParallel(
           "nodes", modes, trees, thresholds, features, nans, trues, falses))
    if (mode != "LEAF")
      forest.splits.push_back({testNamed(mode),
                               feature,
                               {threshold},
                               nan != 0,
                               find(tree, onTrue),
                               find(tree, onFalse)});

  Ints voteTrees = node.getInts(prefix + "_treeids"),
       voteNodes = node.getInts(prefix + "_nodeids"),
       targets = node.getInts(prefix + "_ids");
  for (auto [tree, id, target, weight] :
       inParallel(prefix, voteTrees, voteNodes, targets, weights))
    if (Forest::Link link = find(tree, id); link < 0)
      forest.leaves[~link].push_back({target, weight});
  return forest;
}

static Tensor withBaseValues(Node &node, Tensor scores) {
  SmallVector<double> base = realValues(node, "base_values");
  return base.empty() ? scores
                      : scores + node.builder.floats(base, std::ssize(base),
                                                     scores.elementType());
}

static Tensor lowerRegressor(Node &node) {
  Forest forest = readNumberedNodes(node, "target");
  forest.targets = node.getInt("n_targets");
  StringRef how =
      node.getChoice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  forest.aggregate = how == "SUM"       ? Forest::Sum
                     : how == "AVERAGE" ? Forest::Average
                     : how == "MIN"     ? Forest::Min
                                        : Forest::Max;
  Tensor scores = withBaseValues(node, scoresOf(node, forest));
  return toF32(transformScores(scores, postTransformOf(node)));
}

static Values lowerClassifier(Node &node) {
  Forest forest = readNumberedNodes(node, "class");
  Tensor labels = classLabels(node, "classlabels_int64s");
  PostTransform transform = postTransformOf(node);
  forest.targets = labels.dim(0).value();
  Tensor scores = withBaseValues(node, scoresOf(node, forest));
  // Of two classes, converters score only the second, under either number: by
  // its probability, or by a margin.
  Ints voted = node.getInts("class_ids");
  if (forest.targets == 2 && !voted.empty() && llvm::all_equal(voted)) {
    Tensor second = sliceAxis(scores, 1, voted[0] == 1, 1);
    bool isProbability =
        transform != PostTransform::Logistic &&
        *llvm::min_element(realValues(node, "class_weights")) >= 0;
    scores = concat({isProbability ? 1 - second : -second, second}, 1);
  }
  return {take(labels, bestColumn(scores), 0),
          toF32(transformScores(scores, transform))};
}

void addTrees(OperatorTable &table) {
  table.add("ai.onnx.ml.TreeEnsemble", lowerEnsemble);
  table.add("ai.onnx.ml.TreeEnsembleRegressor", lowerRegressor);
  table.add("ai.onnx.ml.TreeEnsembleClassifier", lowerClassifier);
}

} // namespace onnxc::lowering
