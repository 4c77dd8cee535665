"""The operators of ai.onnx.ml, in the forms that converters write."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, check, compile_model, onnxruntime, run_onnxc

FEATURES = 5
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
ML = {"domain": "ai.onnx.ml"}


def model_of(op, outputs=1, dtype=np.float32, **attributes):
    graph = Graph()
    results = graph.node(
        op, graph.input(["N", FEATURES], dtype), outputs=outputs, **ML, **attributes
    )
    graph.output(*([results] if outputs == 1 else results))
    return graph.model()


def numbers(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count).tolist()


def samples(count=70, missing=0.0):
    """Halves, so that many tie with a threshold."""
    rng = np.random.default_rng(count)
    x = rng.integers(-3, 4, (count, FEATURES)) / 2
    return {"x0": np.where(rng.random(x.shape) < missing, np.nan, x).astype(np.float32)}


def forest(prefix, trees, targets_of, weight_of=lambda rng: rng.standard_normal()):
    """Random trees of uneven depth. `targets_of(tree)` lists what a tree's leaves vote for."""
    rng = np.random.default_rng(0)
    nodes, votes = [], []

    def grow(tree, number, depth):
        """Returns the next free number."""
        if depth == 6 or (depth > 0 and rng.random() < 0.2):
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            votes.extend((tree, number, target, weight_of(rng)) for target in targets_of(tree))
            return number + 1
        test = (str(rng.choice(MODES)), int(rng.integers(FEATURES)), rng.integers(-2, 3) / 2)
        second = grow(tree, number + 1, depth + 1)
        nodes.append((tree, number, *test, number + 1, second, int(rng.integers(2))))
        return grow(tree, second, depth + 1)

    for tree in range(trees):
        grow(tree, 0, 0)
    nodes.sort()
    columns = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in [*columns.split(), "missing_value_tracks_true"]]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(aggregate):
    trees = forest("target", 11, lambda tree: [tree % 4])
    model = model_of(
        "TreeEnsembleRegressor",
        n_targets=4,
        base_values=numbers(4),
        aggregate_function=aggregate,
        **trees,
    )
    check(model, samples(missing=0.1), samples(1), threads=(1, 3))


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_tree_classifier(transform):
    trees = forest("class", 9, lambda _: range(3))
    labels = {"classlabels_strings": ["cat", "dog", "émeu"]}
    check(
        model_of("TreeEnsembleClassifier", 2, post_transform=transform, **labels, **trees),
        samples(),
    )


def test_trees_that_vote_for_many_targets():
    """15 targets take a vector of each width."""
    trees = forest("target", 9, lambda _: range(15))
    check(model_of("TreeEnsembleRegressor", n_targets=15, **trees), samples(201), samples(1))


@pytest.mark.parametrize("boosted", [False, True])
def test_two_classes_with_one_score(boosted):
    if boosted:
        trees = forest("class", 3, lambda _: [0])
        trees |= {"base_values": [0.25], "post_transform": "LOGISTIC"}
    else:
        trees = forest("class", 3, lambda _: [0], lambda rng: rng.random() / 3)
    check(model_of("TreeEnsembleClassifier", 2, classlabels_int64s=[3, 8], **trees), samples())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nodes_truenodeids", 0, "cycle"),
        ("nodes_truenodeids", 999, "no node"),
        ("nodes_featureids", 5, "features"),
        ("target_ids", 1, "target"),
    ],
)
def test_broken_trees_are_refused(name, value, message):
    trees = forest("target", 2, lambda _: [0])
    trees[name] = [value] * len(trees[name])
    with pytest.raises(onnxc.CompileError, match=message):
        compile_model(model_of("TreeEnsembleRegressor", n_targets=1, **trees))


def test_linear_models():
    weights = {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3)}
    check(model_of("LinearRegressor", targets=3, **weights), samples())
    labels = {"classlabels_ints": [5, 2, 9]}
    check(model_of("LinearClassifier", 2, post_transform="SOFTMAX", **labels, **weights), samples())


@pytest.mark.parametrize(
    ("kernel", "sizes", "calibrated"),
    [
        ("RBF", [2, 3, 1, 2], True),
        ("POLY", [2, 3, 1], False),
        ("SIGMOID", [3, 2], False),
        ("LINEAR", [3, 2], True),
    ],
)
def test_support_vector_machines(kernel, sizes, calibrated):
    count, contests = sum(sizes), len(sizes) * (len(sizes) - 1) // 2
    common = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, 3.0]}
    common["support_vectors"] = numbers(count * FEATURES)
    platt = {"prob_a": numbers(contests, 3), "prob_b": numbers(contests, 4)} if calibrated else {}
    classifier = model_of(
        "SVMClassifier",
        2,
        classlabels_ints=range(len(sizes)),
        vectors_per_class=sizes,
        coefficients=numbers(count * (len(sizes) - 1), 1),
        rho=numbers(contests, 2),
        **common,
        **platt,
    )
    check(classifier, samples())
    weights = {"coefficients": numbers(count), "rho": [0.5]}
    check(model_of("SVMRegressor", n_supports=count, **common, **weights), samples())


def test_preprocessing():
    graph = Graph()
    x = graph.input(["N", FEATURES])
    filled = graph.Imputer(x, imputed_value_floats=numbers(5), replaced_value_float=np.nan, **ML)
    scaled = graph.Scaler(filled, offset=numbers(5, 1), scale=numbers(5, 2), **ML)
    columns = graph.ArrayFeatureExtractor(filled, [4, 0], **ML)
    names = graph.LabelEncoder(x, keys_floats=[0.5, -1.0], values_strings=["a", "b"], **ML)
    graph.output(
        *(graph.Normalizer(scaled, norm=norm, **ML) for norm in ("MAX", "L1", "L2")),
        graph.FeatureVectorizer(scaled, columns, inputdimensions=[4, 3], **ML),
        graph.OneHotEncoder(names, cats_strings=["b", "c", "a"], **ML),
        graph.OneHotEncoder(filled, cats_int64s=[1, 0], **ML),
        graph.CategoryMapper(names, cats_strings=["b", "a"], cats_int64s=[7, 4], **ML),
    )
    check(graph.model(), samples(missing=0.2))


def test_zip_map_gives_a_tensor_and_its_labels(tmp_path):
    labels = ["a", 'b"*/', "c", "d", "e"]
    model, inputs = model_of("ZipMap", classlabels_strings=labels), samples(3)
    (maps,) = onnxruntime(model)(inputs)
    expected = np.array([[row[label] for label in labels] for row in maps], np.float32)
    assert_close(compile_model(model).run(inputs), [expected])
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    run_onnxc("net.onnx", "-o", "net.o", cwd=tmp_path)
    assert '#define NET_ZIPMAP_0_LABELS {"a", "b' in (tmp_path / "net.h").read_text()
