"""Random graphs, optimized and at -O0, against ONNX Runtime.

ONNXC_TEST_SEEDS=1000..2000 tries other seeds.
"""

import os

import onnx
import pytest

from harness import check, random_inputs
from harness.export import check_export
from harness.random_graphs import RandomGraph

SEEDS = range(*map(int, os.getenv("ONNXC_TEST_SEEDS", "0..100").split("..")))

# Values are near 1, and a result can be small by cancellation alone.
TOLERANCE = {"rtol": 1e-4, "atol": 2e-5}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    model, dims = RandomGraph(seed).build()
    onnx.save(model, tmp_path / "model.onnx")
    print("the model is in", tmp_path / "model.onnx", "and runs with", dims)
    check(model, dims=dims, O0=True, **TOLERANCE)
    layout = ["auto", "auto", "nchw", "nhwc"][seed % 4]
    check(model, dims=dims, layout=layout, threads=(1, 3), **TOLERANCE)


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
