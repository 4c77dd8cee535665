"""Elementwise chains and the data movement that fuses into them."""

import math

import numpy as np
import pytest

from harness import Graph, check, reference

SHAPE = [(2, 3), 5, (7, 1), (35, 6)]


def test_tails(graph):
    for length in [1, 3, 15, 16, 17, 63, 65, 100_003]:
        x = graph.input([(length, length + 7)])
        graph.output(graph.Add(graph.Mul(x, x), graph.Relu(x)))
    graph.check()


def test_broadcasts(graph):
    x = graph.input(SHAPE)
    for kept in [(), (3,), (1,), (0, 2), (1, 3)]:
        other = graph.input([extent if axis in kept else 1 for axis, extent in enumerate(SHAPE)])
        graph.output(graph.Where(graph.Less(x, other), graph.Sub(other, x), other))
    graph.check()


def test_transposes(graph):
    x = graph.input(SHAPE)
    for perm in [[0, 2, 3, 1], [0, 3, 1, 2], [1, 0, 2, 3], [3, 2, 1, 0]]:
        graph.output(graph.Neg(graph.Transpose(x, perm=perm)))
    graph.output(graph.Transpose(graph.input([(131, 16), (67, 300)], np.uint8)))
    graph.check()


def test_slices_pads_and_concats(graph):
    x = graph.input(SHAPE)
    graph.output(graph.Slice(x, [1, -2], [4, -100], [1, 3], [2, -3]))
    graph.output(graph.Pad(graph.Exp(x), [0, 1, 0, 3, 0, 0, 2, -1], 7.0))
    for mode in ["reflect", "edge", "wrap"]:
        graph.output(graph.Pad(x, [0, 2, 0, 3, 0, 1, 0, 4], mode=mode))
    for axis in [0, 1, 3]:
        graph.output(graph.Abs(graph.Concat(x, graph.Neg(x), x, axis=axis)))
    graph.check()


def test_gathers(graph):
    indices = graph.input([(3, 1), (5, 19)], np.int64)
    graph.output(graph.Add(graph.Gather(graph.weight([10, 37]), indices), 1.0))
    graph.output(graph.Gather(graph.input([(4, 2), 11]), indices, axis=1))
    graph.check()


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


FUNCTIONS = {
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
    "Sigmoid": _sigmoid,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Erf": np.vectorize(math.erf),
    "Sin": np.sin,
    "Cos": np.cos,
    "Relu": lambda x: np.maximum(x, 0),
}


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_accuracy_over_the_whole_range(operator):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 1001), np.linspace(0, 100, 4001), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    graph = Graph()
    graph.output(graph.node(operator, graph.input(x.shape, name="x")))
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[operator](x.astype(np.float64)).astype(np.float32)
    # Periodic functions have zeros, near which only the absolute error is small.
    atol = 1e-6 if operator in ("Sin", "Cos") else 1e-30
    check(graph.model(), {"x": x}, oracle=lambda _: lambda _: [exact], rtol=1e-5, atol=atol)


def test_integers_wrap_around(graph):
    for dtype in [np.int8, np.uint8, np.int16]:
        x = graph.Mul(graph.input([(67, 5)], dtype), dtype(101))
        graph.output(graph.Mul(graph.Add(x, x), x))
    graph.check(oracle=reference)


def test_planes_to_pixels(graph):
    for channels, dtype in (2, np.float32), (3, np.float32), (3, np.uint8), (4, np.uint8):
        x = graph.input([2, channels, (5, 1), (37, 3)], dtype)
        graph.output(graph.Transpose(x, perm=[0, 2, 3, 1]))
    graph.check()


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float64, np.bool_])
def test_lanes_that_lie_close_together(graph, dtype):
    """The last lane reads the input's last element, and the first its first."""
    for step in [2, 3, 4, 5, -1, -2]:
        x = graph.input([(3, 1), (31 * abs(step) + 1, 44 * abs(step) + 1)], dtype)
        start, end = (0, 1000) if step > 0 else (-1, -1000)
        graph.output(graph.Slice(x, [start], [end], [1], [step]))
    for groups, width in [(2, 29), (3, 16), (4, 11)]:
        shuffled = graph.Transpose(graph.input([(3, 2), groups, width], dtype), perm=[0, 2, 1])
        graph.output(graph.Pad(graph.Reshape(shuffled, [0, -1]), [0, 1, 0, 2]))
    repeated = graph.Expand(graph.input([(2, 3), 21, 1], dtype), [1, 21, 2])
    graph.output(graph.Reshape(repeated, [0, -1]))
    graph.check()


def test_rows_with_seams(graph):
    parts = [graph.input([(3, 2), 2, width]) for width in [1, 37, 16, (9, 20)]]
    joined = graph.Concat(*parts, axis=-1)
    turned = graph.Concat(*parts[::-1], axis=-1)
    graph.output(graph.Mul(graph.Relu(joined), turned))
    for low, high in [(1, 1), (0, 19), (35, 0), (-3, 5), (2, -4)]:
        graph.output(graph.Neg(graph.Pad(parts[1], [0, 1, low, 1, 0, high], 7.0)))
    graph.check()
