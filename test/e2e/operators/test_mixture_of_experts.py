"""ONNX Runtime's MoE and QMoE, against ONNX Runtime, and against NumPy where that lacks a form."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, check, compile_model, random_inputs
from harness.quantized import random_codes

EXPERTS, HIDDEN, INNER = 3, 32, 64
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 0.9,
}
TOKENS = [{"T": 1}, {"T": 9}]


def mixture(graph, operator, *parameters, **attributes):
    x, logits = graph.input([1, "T", HIDDEN]), graph.input(["T", EXPERTS])
    graph.output(graph.node(operator, x, logits, *parameters, domain="com.microsoft", **attributes))


@pytest.mark.parametrize(
    "attributes",
    [
        {"k": 2, "normalize_routing_weights": 1, **SWIGLU},
        {"k": 1, "activation_type": "gelu"},
        {"k": 3, "activation_type": "relu"},
    ],
    ids=["swiglu", "gelu", "relu"],
)
def test_moe(attributes):
    graph, width = Graph(), INNER * (2 if "swiglu_fusion" in attributes else 1)
    first = graph.weight([EXPERTS, width, HIDDEN], HIDDEN), graph.weight([EXPERTS, width])
    second = graph.weight([EXPERTS, HIDDEN, INNER], INNER), graph.weight([EXPERTS, HIDDEN])
    mixture(graph, "MoE", *first, *second, **attributes)
    check(graph.model(), dims=TOKENS, threads=(1, 3))


@pytest.mark.parametrize(
    ("bits", "block", "has_zeros"), [(4, 16, True), (4, None, False), (8, None, False)]
)
def test_qmoe(bits, block, has_zeros):
    graph, parameters, zeros = Graph(), [], []
    for outputs, inputs in [(2 * INNER, HIDDEN), (HIDDEN, INNER)]:
        blocks = [inputs // block] if block else []
        scales = graph.rng.uniform(0.2, 0.5, [EXPERTS, outputs, *blocks]) / 2**bits
        codes = random_codes(graph.rng, [EXPERTS, outputs, inputs * bits // 8])
        parameters += [codes, scales.astype(np.float32), graph.weight([EXPERTS, outputs])]
        if has_zeros:
            zeros.append(random_codes(graph.rng, [EXPERTS, outputs, blocks[0] * bits // 8]))
    sizes = {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    rest = [None, None, None, *zeros] if zeros else []
    mixture(graph, "QMoE", *parameters, *rest, k=2, normalize_routing_weights=1, **sizes, **SWIGLU)
    check(graph.model(), dims=TOKENS)


def test_a_third_projection_and_an_expert_that_nobody_picks():
    """The last expert's weights are NaN, which must reach no result."""
    graph = Graph()
    shapes = [(INNER, HIDDEN), (HIDDEN, INNER), (INNER, HIDDEN)]
    gate, down, up = (graph.rng.normal(0, 0.2, (EXPERTS, *s)).astype(np.float32) for s in shapes)
    gate[-1] = down[-1] = up[-1] = np.nan
    mixture(graph, "MoE", gate, None, down, None, up, k=2, activation_type="silu")
    inputs = random_inputs(graph.model(), {"T": 5})
    (x,), logits = inputs.values()
    logits[:, -1] = -9

    shares, expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True), 0
    for expert in (0, 1):
        opening = x @ gate[expert].T
        hidden = opening / (1 + np.exp(-opening)) * (x @ up[expert].T)
        expected += shares[:, [expert]] * (hidden @ down[expert].T)
    assert_close(compile_model(graph.model()).run(inputs), [expected[None]])


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"k": 4}, "k must be from 1 to"), ({"k": 2, "use_sparse_mixer": 1}, "use_sparse_mixer")],
)
def test_refusals(attributes, message):
    graph = Graph()
    weights = graph.weight([EXPERTS, HIDDEN, HIDDEN])
    mixture(graph, "MoE", weights, None, weights, **attributes)
    with pytest.raises(onnxc.CompileError, match=message):
        onnxc.compile(graph.model())
