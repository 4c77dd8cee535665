"""Tree ensembles take batches in other ways than single samples, and must give the same bits."""

import platform
from collections import defaultdict

import numpy as np
import pytest
from onnx import numpy_helper

import onnxc
from harness import Graph, assert_close, assert_same_bits, check, compile_model, onnxruntime

FEATURES = 4
LESS_EQUAL, MEMBER = 0, 6
ANY_MODE = range(7)
SUM, MIN = 1, 2
# What only the code of each way has, after lowering.
MARKS = {"sweep": "vector<128xi8>", "walk each tree": "kernel.stack 1024 of i32"}
BUILDS = {
    "avx2": {"cpu": "x86-64-v3"},
    "sse": {"cpu": "x86-64-v2"},
    "c": {"cc": "cc -O1 -Wall -Wextra -Werror"},
    "portable": {"cc": "cc -O1 -Wall -Wextra -Werror", "portable": True},
    "gpu": {"gpu": "sm_80"},
}


def values(rng, shape, dtype, limit):
    """Integers up to `limit`, so that many tie. Doubles also differ in bits that floats lack."""
    x = rng.integers(-limit, limit + 1, shape)
    return (x * (1 + rng.integers(2, size=shape) * 2.0**-40)).astype(dtype)


def ensemble(sizes, modes=ANY_MODE, dtype=np.float32, limit=8, targets=1, aggregate=SUM):
    """A TreeEnsemble with a random tree for each of `sizes`, which count leaves.

    Only feature 0 is tested for membership.
    """
    rng, lists = np.random.default_rng(0), defaultdict(list)

    def grow(leaves):
        """Returns the number of a new leaf or split, and whether it is a leaf."""
        if leaves == 1:
            lists["leaf_targetids"].append(int(rng.integers(targets)))
            return len(lists["leaf_targetids"]) - 1, 1
        on_true = int(rng.integers(1, leaves))
        children = {"true": grow(on_true), "false": grow(leaves - on_true)}
        for side, (number, is_leaf) in children.items():
            lists[f"nodes_{side}nodeids"].append(number)
            lists[f"nodes_{side}leafs"].append(is_leaf)
        return len(lists["nodes_truenodeids"]) - 1, 0

    roots = [grow(size)[0] for size in sizes]
    splits = len(lists["nodes_truenodeids"])
    chosen = rng.choice(modes, splits).astype(np.uint8)
    tensors = {
        "nodes_modes": chosen,
        "nodes_splits": values(rng, splits, dtype, limit),
        "leaf_weights": rng.standard_normal(sum(sizes)).astype(dtype),
    }
    if sets := np.count_nonzero(chosen == MEMBER):
        members = rng.integers(-limit, limit + 1, (sets, 5)).astype(dtype)
        members[:, -1] = np.nan  # This ends a set.
        tensors["membership_values"] = members.ravel()
    graph = Graph()
    scores = graph.TreeEnsemble(
        graph.input(["N", FEATURES], dtype, "x"),
        domain="ai.onnx.ml",
        n_targets=targets,
        aggregate_function=aggregate,
        tree_roots=roots,
        nodes_featureids=(rng.integers(FEATURES, size=splits) * (chosen != MEMBER)).tolist(),
        nodes_missing_value_tracks_true=rng.integers(2, size=splits).tolist(),
        **lists,
        **{name: numpy_helper.from_array(array) for name, array in tensors.items()},
    )
    graph.output(scores)
    model = graph.model()
    next(entry for entry in model.opset_import if entry.domain).version = 5
    return model


def samples(dtype=np.float32, limit=8):
    rng = np.random.default_rng(1)
    x = values(rng, (3 * 128 + 77, FEATURES), dtype, limit)
    x[:, 0] = x[:, 0].round()  # ONNX Runtime drops the fraction before it looks in a set.
    odd = rng.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0], x.shape).astype(dtype)
    return np.where(rng.random(x.shape) < 0.15, odd, x)


def ways(model, folder, **options):
    """The ways for batches that the model gets."""
    options = options or {"target": "x86_64-linux-gnu"}
    onnxc.build(model, folder / "net.mlir", stop_after="lower", **options)
    return [way for way, mark in MARKS.items() if mark in (folder / "net.mlir").read_text()]


def check_any_batch(model, x, **options):
    compiled = check(model, {"x": x}, threads=(1, 3), **options)
    (whole,) = compiled.run({"x": x})
    for rows in 0, 1, 7, 23, 63, 65, 127, 128, 129:
        (part,) = compiled.run({"x": x[5 : 5 + rows]})
        assert_same_bits(part, whole[5 : 5 + rows], f"{rows} rows")
    assert_same_bits([compiled.run({"x": row[None]})[0][0] for row in x[:20]], list(whole[:20]))


SMALL, LARGE = [2, 31, 9, 63, 17] * 5, [1500, 2, 700] * 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("sizes", "way"), [(SMALL, "sweep"), (LARGE, "walk each tree")])
@pytest.mark.parametrize(("targets", "aggregate"), [(1, SUM), (5, SUM), (2, MIN)])
def test_every_mode(sizes, way, dtype, targets, aggregate, tmp_path):
    model = ensemble(sizes, dtype=dtype, targets=targets, aggregate=aggregate)
    assert ways(model, tmp_path) == [way]
    check_any_batch(model, samples(dtype))


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("sizes", [SMALL, LARGE], ids=["small", "large"])
def test_other_builds(sizes, build):
    if "cpu" in BUILDS[build] and platform.machine() != "x86_64":
        pytest.skip("needs an x86 machine")
    check_any_batch(ensemble(sizes), samples(), **BUILDS[build])


def test_a_fraction_is_in_no_set_of_integers():
    model, x = ensemble(SMALL, [MEMBER], np.float64), samples(np.float64)
    expected = onnxruntime(model)({"x": np.full_like(x, 1000)})
    assert_close(
        compile_model(model).run({"x": np.nan_to_num(x, posinf=0, neginf=0) + 2**-40}), expected
    )


def test_more_thresholds_than_a_byte_counts(tmp_path):
    model = ensemble([40] * 200, [LESS_EQUAL], limit=400)
    assert ways(model, tmp_path) == ["sweep"]
    check_any_batch(model, samples(limit=400))


@pytest.mark.parametrize(("leaves", "expected"), [(255, ["sweep"]), (256, [])])
def test_as_many_leaves_as_there_are_labels(leaves, expected, tmp_path):
    model = ensemble([leaves] * 4, [LESS_EQUAL])
    assert ways(model, tmp_path) == expected
    check_any_batch(model, samples())


@pytest.mark.parametrize(
    "options", [{"target": "thumbv8.1m.main-none-eabihf", "cpu": "cortex-m55"}, {"gpu": "sm_80"}]
)
def test_microcontrollers_and_gpus_get_no_further_tables(options, tmp_path):
    assert ways(ensemble(SMALL), tmp_path, **options) == []
