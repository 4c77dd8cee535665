"""GPU kernels as the cost model configures them, at odd shapes."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

import onnxc
from harness import Graph, check, reference
from harness.compare import TOLERANCES
from harness.exact import SETUPS, ExactGraph, attention, conv


@pytest.mark.parametrize("setup", SETUPS)
def test_products(setup):
    graph = ExactGraph()
    for rows, depth, columns in [
        (37, 200, 72),
        (19, 13, 7),
        (1, 264, 45),
        (5, 8, 130),
        (70, 96, 2),
    ]:
        product = graph.MatMul(graph.input([rows, depth]), graph.weight([depth, columns], depth))
        graph.output(graph.Relu(graph.Add(product, graph.weight([columns]))))
    graph.output(graph.MatMul(graph.input([3, "M", "K"]), graph.input([3, "K", "N"])))
    graph.output(graph.MatMul(graph.input([2, 1, 50]), graph.input([2, 50, 24])))
    graph.check(setup, dims=[{"M": 21, "K": 77, "N": 35}, {"M": 1, "K": 1, "N": 1}])


@pytest.mark.parametrize("setup", SETUPS)
def test_convolutions(setup):
    graph = ExactGraph()
    graph.output(
        conv(graph, [9, 7], 24, 40, [3, 3], pads=[1, 1, 1, 1]),
        conv(graph, ["H", "W"], 3, 17, [7, 7], pads=[3, 3, 3, 3], strides=[2, 2]),
        conv(graph, [29, 30], 3, 8, [4, 4], strides=[4, 4]),
        conv(graph, [22, 19], 5, 3, [2, 3], pads=[0, 3, 2, 1], dilations=[3, 2]),
        conv(graph, [6, 5], 12, 18, [3, 2], group=3, strides=[2, 1]),
        conv(graph, [3, 4, 5], 8, 9, [2, 3, 3], pads=[1, 0, 1, 0, 1, 1]),
        conv(graph, [9, 11], 24, 24, [3, 3], group=24, pads=[1, 1, 1, 1]),
        conv(graph, [9, 8], 6, 6, [7, 7], group=6, pads=[3, 2, 3, 3], strides=[2, 2]),
    )
    graph.check(setup, dims=[{"H": 15, "W": 18}, {"H": 2, "W": 1}])


@pytest.mark.parametrize("setup", ["fma_async", "wgmma"])
def test_depth_split_among_blocks(setup, tmp_path):
    graph = ExactGraph()
    product = graph.MatMul(graph.input([5, 16384]), graph.weight([16384, 24], 16384))
    graph.output(graph.Relu(product), conv(graph, [2, 3], 2048, 16, [3, 3], pads=[1, 1, 1, 1]))
    saved = tmp_path / "configured.mlir"
    onnxc.build(graph.model(), saved, stop_after="configure", **SETUPS[setup])
    assert len(re.findall(r"split = [2-8]", saved.read_text())) == 2
    graph.check(setup)


@pytest.mark.parametrize("setup", ["turing", "f16", "bf16"])
def test_attention(setup, tmp_path):
    graph = ExactGraph()
    hidden = np.triu(np.full([70, 150], -np.inf, np.float32), 81)
    hidden[::2, :64] = -np.inf  # A whole tile of keys, before any that counts.

    def cleaned(weights):
        return graph.Where(graph.IsNaN(weights), 0.0, weights)

    graph.output(
        attention(graph, 70, 150, 64, 64, mask=graph.constant(hidden)),
        attention(graph, 5, 7, 20, 9),
        attention(graph, 17, 67, 128, 128),
        attention(graph, "Q", "K", 32, 40, mask=graph.input([2, 1, "K"]), after=cleaned),
    )
    saved = tmp_path / "generated.mlir"
    onnxc.build(graph.model(), saved, stop_after="codegen", **SETUPS[setup])
    assert len(re.findall(r"func.func private @attention_\d+\(", saved.read_text())) == 4
    graph.check(setup, dims=[{"Q": 33, "K": 131}, {"Q": 1, "K": 1}])


@pytest.mark.parametrize("setup", ["fma", "f16"])
def test_teams_of_every_size(setup):
    graph = ExactGraph()
    for rows, length in [(300, 3), (9, 40), (5, 768), (2, 1001), (1, 20008)]:
        x = graph.input([rows, length])
        scale = graph.weight([length])
        graph.output(graph.Softmax(x), graph.LayerNormalization(x, scale))
        graph.output(graph.ReduceMean(x, [1]), graph.ReduceMax(x, [0]))
    graph.output(graph.ReduceMean(graph.input([2, 130, 129, 24]), [1, 2]))
    graph.check(setup)


def test_transpositions_and_views_that_are_not_aligned():
    graph = ExactGraph()
    graph.output(graph.Transpose(graph.input([2, 9, 11, 24]), perm=[0, 3, 1, 2]))
    graph.output(graph.Transpose(graph.input([3, 40, 16]), perm=[0, 2, 1]))
    shifted = graph.Slice(graph.Relu(graph.input([259])), [3], [259])
    graph.output(graph.Neg(shifted), graph.CumSum(shifted, 0))
    graph.output(graph.MatMul(graph.Reshape(shifted, [8, 32]), graph.weight([32, 16], 32)))
    graph.output(graph.Concat(*(graph.Mul(shifted, float(i % 4)) for i in range(600)), axis=0))
    graph.check("fma_async")


@pytest.mark.parametrize("operator", ["LSTM", "GRU"])
@pytest.mark.parametrize("batch", [1, 5])
def test_both_directions_in_one_loop(operator, batch):
    graph, gates = ExactGraph(), {"LSTM": 4, "GRU": 3}[operator] * 16
    weights = graph.weight([2, gates, 8], 8), graph.weight([2, gates, 16], 16)
    x, lengths = graph.input([6, batch, 8]), np.arange(batch, dtype=np.int32) + 2
    for given in (None, lengths):
        attributes = {"hidden_size": 16, "direction": "bidirectional", "outputs": 2}
        graph.output(*graph.node(operator, x, *weights, None, given, **attributes))
    graph.check("f16")


@pytest.mark.parametrize("setup", ["fma_async", "f16"])
def test_four_bit_weights_stay_packed(setup, tmp_path):
    graph = ExactGraph()
    for x in [graph.input([1, 128]), graph.input([9, 128])] * 2:
        levels = graph.rng.integers(-8, 8, [128, 40]).astype(ml_dtypes.int4)
        scales = (2.0 ** graph.rng.integers(-6, -3, [4, 40])).astype(np.float32)
        weights = graph.DequantizeLinear(levels, scales, axis=0, block_size=32)
        graph.output(graph.MatMul(x, weights))
    saved = tmp_path / "configured.mlir"
    onnxc.build(graph.model(), saved, stop_after="configure", **SETUPS[setup])
    constants = re.findall(r"nn.constant .* : tensor<([\dx]+)x(\w+)>", saved.read_text())
    large = [(math.prod(map(int, shape.split("x"))), kind) for shape, kind in constants]
    assert [entry for entry in large if entry[0] > 160] == [(128 * 40 // 8, "i32")] * 4
    graph.check(setup)


@pytest.mark.parametrize("gpu", ["sm_60", "sm_80", "sm_90a"])
def test_integer_products_are_exact(gpu, tmp_path):
    def levels(*shape):
        return graph.rng.integers(-128, 128, shape).astype(np.int8)

    graph = Graph()
    zero = np.uint8(7)
    graph.output(graph.MatMulInteger(graph.input([700, 80], np.uint8), levels(80, 520), zero))
    image, filters = graph.input([2, 19, 12, 11], np.uint8), levels(21, 19, 3, 3).view(np.uint8)
    graph.output(graph.ConvInteger(image, filters, zero, np.uint8(128), pads=[1, 1, 1, 1]))
    model = graph.model()
    onnxc.build(model, tmp_path / "model.ptx", gpu=gpu)
    assert ("s32.s8.s8" in (tmp_path / "model.ptx").read_text()) == (gpu != "sm_60")
    inputs = {"x0": levels(700, 80).view(np.uint8), "x1": levels(2, 19, 12, 11).view(np.uint8)}
    check(model, inputs, oracle=reference, gpu=gpu)


@pytest.mark.parametrize("setup", ["fma_async", "f16"])
def test_products_of_one_input(setup):
    graph = ExactGraph()
    x = graph.input([2, 9, 40])
    for columns, has_bias in [(16, True), (24, False), (5, True)]:
        y = graph.MatMul(x, graph.weight([40, columns], 40))
        y = graph.Add(graph.weight([columns]), y) if has_bias else y
        graph.output(graph.MatMul(graph.Relu(y), np.eye(columns, dtype=np.float32)))
    graph.check(setup)


def test_products_of_constants():
    """They are too large to be folded before their weights are packed."""
    graph = ExactGraph()
    for rows, depth, columns in (40, 40, 40), (40, 12, 400), (1, 8, 1100):
        x, shared = graph.input([rows, columns]), graph.weight([rows, depth])
        for combine in graph.Add, graph.Mul:
            graph.output(combine(x, graph.MatMul(shared, graph.weight([depth, columns], depth))))
    graph.check("fma_async")


def test_activations_in_halves():
    graph = ExactGraph()
    identity = np.eye(64, dtype=np.float32)
    x = graph.MatMul(graph.input([5, 64]), identity)
    gate = graph.Add(graph.Erf(graph.Div(x, math.sqrt(2))), 1.0)
    for y in graph.Mul(graph.Mul(x, gate), 0.5), graph.Mish(x), graph.Mul(x, graph.Sigmoid(x)):
        graph.output(graph.MatMul(y, identity))
    inputs = {"x0": (np.arange(-160, 160, dtype=np.float32) / 16).reshape(5, 64)}
    check(graph.model(), inputs, rtol=TOLERANCES["float16"], atol=1e-5, **SETUPS["f16"])


def test_slice_bounds_beyond_32_bits():
    graph = Graph()
    x = graph.input([7, 5])
    graph.output(graph.Slice(x, *(graph.input([2], np.int64) for _ in "se"), [0, 1], [1, -2]))
    data = np.arange(35, dtype=np.float32).reshape(7, 5)
    feeds = [
        {"x0": data, "x1": np.int64([start, far]), "x2": np.int64([far, -far])}
        for far in (2**31, 2**32 + 1, 2**62)
        for start in (2, -far)
    ]
    check(graph.model(), *feeds, gpu="sm_80", oracle=reference)


@pytest.mark.parametrize("form", ["so", "cu"])
def test_terms_of_an_offset_beyond_32_bits(form):
    """Padding an image takes 50176 * (i mod 3), multiplied out, for i up to 150,000."""
    graph = ExactGraph()
    pixels = graph.Transpose(graph.input([3, 224, 224]), perm=[1, 2, 0])
    graph.output(graph.Pad(pixels, [0, 3, 0, 0, 2, 0]))
    check(graph.model(), gpu="sm_90", form=form, guard=False)


def test_slice_steps_near_32_bits():
    graph = Graph()
    length = 2**21
    graph.output(graph.Slice(graph.input([length]), [3], [length], [0], graph.input([1], np.int64)))
    data = np.arange(length, dtype=np.float32)
    feeds = [{"x0": data, "x1": np.int64([step])} for step in (2**31 - 2**20, 2**31 - 1, 2**20)]
    check(graph.model(), *feeds, gpu="sm_80", oracle=reference)
