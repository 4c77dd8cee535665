"""Random graphs, optimized and at -O0, against ONNX Runtime.

ONNXC_TEST_SEEDS=1000..2000 tries other seeds.
"""

import os

import numpy as np
import onnx
import pytest

from harness import check, random_inputs
from harness.export import check_export
from harness.random_graphs import ExactGraph, RandomGraph

SEEDS = range(*map(int, os.getenv("ONNXC_TEST_SEEDS", "0..100").split("..")))

# Values are near 1, and a result can be small by cancellation alone.
TOLERANCE = {"rtol": 1e-4, "atol": 2e-5}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    graph = RandomGraph(seed)
    model, dims = graph.build()
    onnx.save(model, tmp_path / "model.onnx")
    print("the model is in", tmp_path / "model.onnx", "and runs with", dims)
    check(model, dims=dims, O0=True, **TOLERANCE)
    layout = ["auto", "auto", "nchw", "nhwc"][seed % 4]
    bounds = graph.bounds() if seed % 3 else {}
    check(model, dims=dims, layout=layout, dim=bounds, threads=(1, 3), **TOLERANCE)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_exact_and_special_values(seed):
    """Small integers give exact results, and a special value reaches only what reads it."""
    graph = ExactGraph(seed)
    model, dims = graph.build()
    rng = np.random.default_rng(seed)
    feeds = []
    for extents in dims:
        exact = {name: np.round(x) for name, x in random_inputs(model, extents, seed).items()}
        special = {name: x.copy() for name, x in exact.items()}
        for value in np.nan, np.inf, -np.inf:
            x = special[rng.choice(list(special))]
            x.flat[rng.integers(x.size)] = value
        feeds += [exact, special]
    check(model, *feeds, dim=graph.bounds() if seed % 4 else {}, rtol=0)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_constant_inputs(seed):
    """What can be folded is, some of it after weights have been packed."""
    model, dims = RandomGraph(seed).build()
    for name, value in random_inputs(model, dims[0]).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    del model.graph.input[:]
    check(model, **TOLERANCE)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_export(seed):
    model, dims = RandomGraph(seed).build()
    check_export(model, dims=dims, **TOLERANCE)
