"""Every configuration that a kernel could be given must compute the same."""

import re

import numpy as np
import pytest

import onnxc
from harness import Graph, check, reference
from harness.quantized import full_range_inputs, weights

# With these tiles, no float kernel below has more candidates than the first number, and no
# product of bytes more than the second. Candidate N is taken modulo their number.
TILES = {"tile_for": "haswell"}
FLOAT_CANDIDATES, BYTE_CANDIDATES = 24, 48
DIMS = [{"N": 1, "H": 3}, {"N": 15, "H": 10}]


def floats(dynamic):
    graph = Graph()
    rows, height = ("N", "H") if dynamic else (15, 10)
    x = graph.input([rows, 37])
    wide = graph.MatMul(x, graph.weight([37, 67], 37))
    graph.output(wide, graph.MatMul(x, graph.weight([37, 2], 37)))
    graph.output(graph.Softmax(wide), graph.ReduceSum(wide, [0]), graph.ReduceMax(wide, [1]))
    halves = graph.constant(graph.rng.normal(size=[37, 35]).astype(np.float16))
    graph.output(graph.MatMul(x, graph.Cast(halves, to=1)))

    image = graph.input([1, 8, height, 9])
    y = graph.Conv(image, graph.weight([61, 8, 3, 3], 72), pads=[1, 1, 1, 1])
    graph.output(graph.Conv(y, graph.weight([61, 1, 3, 3], 9), group=61, pads=[1, 1, 1, 1]))
    y = graph.Relu(graph.Conv(image, graph.weight([16, 8, 1, 1], 8)))
    graph.output(graph.Conv(y, graph.weight([3, 16, 2, 2], 64)))

    graph.output(graph.Conv(image, graph.weight([8, 4, 3, 3], 36), group=2, pads=[1, 1, 1, 1]))

    line = graph.input([1, 6, rows])
    graph.output(graph.Conv(line, graph.weight([21, 6, 3], 18), dilations=[2], pads=[2, 2]))

    graph.output(graph.Transpose(graph.input([3, rows, 7]), perm=[2, 1, 0]))
    graph.output(graph.Exp(graph.Pad(x, [0, 2, 0, 3])))
    return graph.model()


def products_of_bytes():
    graph = Graph()
    for spread in "narrow", "wide":
        x = graph.input([13, 37], np.uint8)
        graph.output(graph.MatMulInteger(x, weights(graph.rng, [37, 59], spread), np.uint8(9)))
    return graph.model()


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("candidate", range(FLOAT_CANDIDATES))
def test_floats(candidate, dynamic):
    dims = DIMS if dynamic else [{}]
    check(floats(dynamic), dims=dims, threads=(1, 3), candidate=candidate, **TILES)


@pytest.mark.parametrize("candidate", range(BYTE_CANDIDATES))
def test_bytes(candidate):
    model = products_of_bytes()
    check(model, full_range_inputs(model), oracle=reference, candidate=candidate, **TILES)


def test_those_cases_reach_every_kind_of_choice(tmp_path):
    words = set()
    for model, count in (floats(True), FLOAT_CANDIDATES), (products_of_bytes(), BYTE_CANDIDATES):
        for candidate in range(count):
            path = tmp_path / "model.mlir"
            onnxc.build(model, path, stop_after="configure", candidate=candidate, **TILES)
            words |= {*re.findall(r'(?:algorithm|microkernel|staging) = "?(\w+)', path.read_text())}
    assert words >= {
        *("direct", "winograd", "direct_patches", "window", "rows", "reduce_rows"),
        *("reduce_columns", "elementwise", "segments", "transpose", "interleave"),
        *("fma", "fma_along_depth", "word_dot", "pmaddubsw"),
        *("expand", "widen", "defer_weights", "defer_inputs", "defer_centered_inputs"),
    }


@pytest.mark.parametrize("cpu", ["x86-64-v3", "native", "x86-64-v2,x86-64-v3,x86-64-v4"])
def test_the_host_picks_a_variant_for_any_size(cpu):
    graph = Graph()
    graph.output(graph.MatMul(graph.input(["N", 300]), graph.weight([300, 290], 300)))
    image = graph.input([1, 200, "N", 3])
    graph.output(graph.Conv(image, graph.weight([210, 200, 3, 3], 1800), pads=[1, 1, 1, 1]))
    check(graph.model(), dims=[{"N": n} for n in (1, 2, 3, 4, 5, 7, 13, 40)], cpu=cpu)
