"""ONNX Runtime's own operators, against ONNX Runtime."""

import functools

import numpy as np
import pytest

import harness
import onnxc
from harness import Graph, assert_close, random_array, random_inputs
from harness.export import check_export, export

SIZES = [{"B": 1, "S": 1, "P": 4, "T": 5}, {"B": 2, "S": 5, "P": 3, "T": 8}]


@pytest.fixture
def graph():
    graph = Graph()
    graph.vendor = functools.partial(graph.node, domain="com.microsoft")
    return graph


def check(model, *inputs, **options):
    """Both compiled and exported, since some of the operators have a definition for each."""
    harness.check(model, *inputs, **options)
    for opset in (13, 23):
        check_export(model, *inputs, opset=opset, **options)


def feeds(model, sizes, **special):
    """Random inputs, but for those that `special` computes from the extents."""
    return [
        random_inputs(model, dims)
        | {k: np.asarray(f(**dims), np.int32) for k, f in special.items()}
        for dims in sizes
    ]


def test_activations_and_fused_products(graph):
    x, image = graph.input(["B", "S", 6]), graph.input(["B", 2, 5, 5])
    bias, filters = graph.weight([6]), graph.weight([2, 2, 3, 3])
    graph.output(graph.vendor("Gelu", x), graph.vendor("QuickGelu", x))
    graph.output(graph.vendor("BiasGelu", x, bias), graph.vendor("FastGelu", x, bias))
    graph.output(graph.vendor("FusedMatMul", x, x, transB=1, alpha=0.5))
    graph.output(graph.vendor("FusedMatMul", x, x, transA=1, transBatchA=1, transBatchB=1))
    conv = functools.partial(graph.vendor, "FusedConv", image, filters, pads=[1] * 4)
    graph.output(conv(graph.weight([2]), image, activation="Relu"))
    graph.output(conv(activation="Clip", activation_params=[-0.5, 1.0]))
    graph.output(conv(activation="HardSigmoid", activation_params=[0.3, 0.4]))
    settings = {"activation": "LeakyRelu", "activation_alpha": 0.2, "transB": 1}
    graph.output(graph.vendor("FusedGemm", graph.input(["B", 6]), graph.weight([3, 6]), **settings))
    check(graph.model(), dims=SIZES)


def test_every_fused_activation(graph):
    x, weights = graph.input([5, 6]), graph.weight([6, 4])
    for name, parameters in {
        **dict.fromkeys(["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"], ()),
        **dict.fromkeys(["Elu", "Celu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
        **dict.fromkeys(["HardSigmoid", "ScaledTanh", "ParametricSoftplus"], ("alpha", "beta")),
        "Selu": ("alpha", "gamma"),
    }.items():
        values = {f"activation_{key}": 0.3 + 0.4 * i for i, key in enumerate(parameters)}
        graph.output(graph.vendor("FusedGemm", x, weights, activation=name, **values))
    conv = functools.partial(
        graph.vendor, "FusedConv", graph.input([1, 2, 4, 4]), graph.weight([3, 2, 2, 2])
    )
    graph.output(*(conv(activation=name) for name in ["Sigmoid", "Tanh", "HardSwish"]))
    graph.output(conv(activation="LeakyRelu", activation_params=[0.3]))
    check(graph.model())


def test_inverse(graph):
    graph.output(graph.vendor("Inverse", graph.input(["B", 2, "N", "N"], np.float64)))
    graph.output(graph.vendor("Inverse", graph.input([2, 2])))
    harness.check(graph.model(), dims=[{"B": 3, "N": 7}, {"B": 1, "N": 1}])


def test_distances_and_ranges(graph):
    a, b = graph.input(["B", 19]), graph.input(["S", 19])
    graph.output(graph.vendor("CDist", a, b), graph.vendor("CDist", a, b, metric="euclidean"))
    graph.output(graph.vendor("Range", np.int32([2]), graph.input([1], np.int32, "end")))
    graph.output(graph.vendor("Range", 2.0, [-1.0], -0.75))
    graph.output(graph.vendor("Range", np.int16(-3), np.int16(9), np.int16(5)))
    model = graph.model()
    check(model, *feeds(model, SIZES, end=lambda S, **_: [S]))


def test_the_distance_between_equal_rows_is_zero(graph):
    x = graph.input([4, 33])
    graph.output(graph.vendor("CDist", x, x, metric="euclidean"))
    rows = 1000 + random_array(graph.rng, [4, 33])
    (distances,) = harness.compile_model(graph.model()).run([rows])
    assert_close(distances, np.linalg.norm(rows[:, None] - rows, axis=2), atol=0)


def test_murmur_hash(graph):
    for dtype in np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64:
        graph.output(graph.vendor("MurmurHash3", graph.input([2, 9], dtype), seed=42))
    inputs = random_inputs(graph.model())
    words = graph.input(["N"], object, "words")
    graph.output(graph.vendor("MurmurHash3", words, positive=0, seed=2**32 - 5))
    inputs["words"] = np.array(["déjà vu, encore"[:length] for length in range(14)], object)
    harness.check(graph.model(), inputs)


@pytest.mark.parametrize(("channels_last", "activation"), [(1, 1), (0, 0)])
def test_group_norm(graph, channels_last, activation):
    """ONNX Runtime has this one for GPUs only, so the oracle is its definition."""
    gamma, beta = random_array(graph.rng, [2, 6])
    x = 3 + random_array(graph.rng, [2, 6, 4, 5])
    groups = x.reshape(2, 3, -1)
    unit = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 0.1)
    y = unit.reshape(x.shape) * gamma[:, None, None] + beta[:, None, None]
    if activation:
        y = y / (1 + np.exp(-y))
    if channels_last:
        x, y = (np.ascontiguousarray(np.moveaxis(array, 1, 3)) for array in (x, y))
    settings = {"channels_last": channels_last, "activation": activation, "epsilon": 0.1}
    image = graph.input(["B", *x.shape[1:]], name="x")
    graph.output(graph.vendor("GroupNorm", image, gamma, beta, groups=3, **settings))
    model = graph.model()
    for run in harness.compile_model(model).run, harness.onnxruntime(export(model)):
        assert_close(run({"x": x}), [y])


def test_norms(graph):
    x, skip = graph.input(["B", "S", 8]), graph.input(["B", "S", 8])
    scale, shift, bias = (graph.weight([8]) for _ in range(3))
    for name, operands in [
        ("SkipLayerNormalization", [scale, shift, bias]),
        ("SkipLayerNormalization", [scale]),
        ("SkipSimplifiedLayerNormalization", [scale, bias]),
    ]:
        y, _, _, total = graph.vendor(name, x, skip, *operands, outputs=4)
        graph.output(y, total)
    check(graph.model(), dims=SIZES)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_statistics_of_norms(graph, dtype):
    """They are f32 even for halves, whose squares would overflow here."""
    x, skip = (200 * random_array(graph.rng, [2, 3, 8]).astype(dtype) for _ in range(2))
    operands = graph.input(x.shape, dtype), graph.input(x.shape, dtype), np.ones(8, dtype)
    total, expected = x.astype(np.float32) + skip, []
    mean = total.mean(-1, keepdims=True)
    for name, rows in ("SkipLayer", total - mean), ("SkipSimplifiedLayer", total):
        graph.output(*graph.vendor(f"{name}Normalization", *operands, epsilon=0.5, outputs=4))
        inverse = 1 / np.sqrt(np.mean(rows**2, -1, keepdims=True) + 0.5)
        expected += [(rows * inverse).astype(dtype), mean, inverse, total.astype(dtype)]
    assert_close(harness.compile_model(graph.model()).run([x, skip]), expected)


def test_embedding(graph):
    ids, segments, mask = (graph.input(["B", "S"], np.int32, n) for n in ("ids", "seg", "mask"))
    tables = [graph.weight([rows, 8]) for rows in (11, 6, 2)]
    operands = [ids, segments, *tables, graph.weight([8]), graph.weight([8]), mask]
    graph.output(*graph.vendor("EmbedLayerNormalization", *operands, outputs=3))
    model = graph.model()

    def count(B, S, **_):
        return np.arange(B * S).reshape(B, S)

    special = {"seg": lambda **d: count(**d) % 2, "mask": lambda **d: count(**d) < 8}
    check(model, *feeds(model, SIZES, ids=count, **special))


MASKS = {
    "ends": lambda B, S, **_: np.maximum(S - np.arange(B), 1),
    "flags": lambda B, T, **_: np.arange(B * T).reshape(B, T) % 3 != 1,
}


def test_attention(graph):
    x, past = graph.input(["B", "S", 6]), graph.input([2, "B", 2, "P", 4])
    ends, flags = graph.input(["B"], np.int32, "ends"), graph.input(["B", "T"], np.int32, "flags")
    attend = functools.partial(graph.vendor, "Attention", x, num_heads=2)
    weights = graph.weight([6, 24], 6), graph.weight([24])
    graph.output(attend(*weights, ends, qkv_hidden_sizes=[6, 6, 12], scale=0.3))
    graph.output(attend(*weights, None, None, graph.input([1, 2, "S", "S"])))
    graph.output(*attend(*weights, flags, past, unidirectional=1, outputs=2))
    model = graph.model()
    check(model, *feeds(model, SIZES, **MASKS))


def test_multi_head_attention(graph):
    q, k, v = (graph.input(["B", "S", 8]) for _ in range(3))
    past = [graph.input(["B", 2, "P", 4]) for _ in range(2)]
    ends, flags = graph.input(["B"], np.int32, "ends"), graph.input(["B", "T"], np.int32, "flags")
    attend = functools.partial(graph.vendor, "MultiHeadAttention", q, num_heads=2)
    graph.output(attend(k, v, graph.weight([24]), ends), attend(*past))
    graph.output(*attend(k, v, None, flags, None, *past, unidirectional=1, outputs=3))
    model = graph.model()
    check(model, *feeds(model, SIZES, **MASKS))


def test_the_last_causal_query_sees_every_key(graph):
    q, k, v = graph.input(["B", "S", 8]), graph.input(["B", "T", 8]), graph.input(["B", "T", 8])
    attend = functools.partial(graph.vendor, "MultiHeadAttention", num_heads=2, unidirectional=1)
    past = [graph.input(["B", 2, "P", 4]) for _ in range(2)]
    graph.output(attend(q, k, v), *attend(q, k, v, None, None, None, *past, outputs=3))
    check(graph.model(), dims=SIZES)


def test_position_ids(graph):
    operands = [graph.input(["B", "S", 16]) for _ in range(3)]
    operands += [graph.input(["B", 1, "P", 16]) for _ in range(2)]
    operands += [graph.input(["B"], np.int32, "last"), graph.input([], np.int32, "total")]
    operands += [graph.weight([10, 8]), graph.weight([10, 8])]
    operands += [graph.input(["B", "S"], np.int64, "ids")]
    settings = {"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1}
    graph.output(*graph.vendor("GroupQueryAttention", *operands, outputs=3, **settings))
    model = graph.model()
    sizes = [{"B": 2, "S": 3, "P": 0}, {"B": 2, "S": 1, "P": 3}, {"B": 1, "S": 3, "P": 2}]
    runs = feeds(model, sizes, last=lambda B, S, P: [S + P - 1] * B, total=lambda B, S, P: S + P)
    for inputs, size in zip(runs, sizes, strict=True):
        inputs["ids"] = np.array([[4, 1, 7], [2, 9, 3]])[: size["B"], : size["S"]].copy()
    check(model, *runs)


@pytest.mark.parametrize(
    "settings",
    [
        {"softcap": 1.5, "smooth_softmax": 1},
        {"do_rotary": 1, "local_window_size": 2},
        {"do_rotary": 1, "rotary_interleaved": 1, "packed": True},
        {"causal": 0},
    ],
    ids=["capped", "windowed", "packed", "bidirectional"],
)
def test_group_query_attention(graph, settings):
    settings = {"num_heads": 4, "kv_num_heads": 2, **settings}
    widths = [128, None, None] if settings.pop("packed", False) else [64, 32, 32]
    operands = [width and graph.input(["B", "S", width]) for width in widths]
    operands += [graph.input(["B", 2, "P", 16]) for _ in range(2)]
    operands += [graph.input(["B"], np.int32, "last"), graph.input([], np.int32, "total")]
    operands += [graph.weight([9, 8]) for _ in range(2 * settings.get("do_rotary", 0))]
    graph.output(*graph.vendor("GroupQueryAttention", *operands, outputs=3, **settings))
    model = graph.model()
    sizes = [{"B": 2, "S": 5, "P": 0}, {"B": 2, "S": 1, "P": 5}, {"B": 1, "S": 3, "P": 4}]
    special = {"last": lambda B, S, P: [S + P - 1] * B, "total": lambda B, S, P: S + P}
    check(model, *feeds(model, sizes, **special))


@pytest.mark.parametrize("attribute", ["qk_output", "from_a_later_release"])
def test_no_attribute_of_attention_is_ignored(graph, attribute):
    x, settings = graph.input([1, 2, 8]), {"num_heads": 1, "kv_num_heads": 1, attribute: 1}
    graph.output(graph.vendor("GroupQueryAttention", x, x, x, None, None, [1], 2, **settings))
    with pytest.raises(onnxc.CompileError, match=f"the attribute '{attribute}' is not supported"):
        harness.compile_model(graph.model())


def test_rotary_embedding(graph):
    merged, split = graph.input([2, 3, 16]), graph.input([2, 2, 3, 8])
    places, caches = [[0, 4, 2], [5, 1, 1]], [graph.weight([6, 4]) for _ in range(2)]
    rotate = functools.partial(graph.vendor, "RotaryEmbedding")
    graph.output(rotate(merged, places, *caches), rotate(split, [2], *caches, interleaved=1))
    partial = [graph.weight([6, 2]) for _ in range(2)]
    graph.output(rotate(merged, places, *partial, num_heads=2, rotary_embedding_dim=4))
    check(graph.model())


def test_operators_that_the_standard_adopted():
    graph = Graph()
    vendor = {"domain": "com.microsoft", "outputs": 2}
    conv = (
        graph.input([2, 6, "T"]),
        graph.weight([6, 1, 3]),
        graph.weight([6]),
        graph.input([2, 6, 2]),
    )
    graph.output(*graph.node("CausalConvWithState", *conv, ndim=1, activation="silu", **vendor))
    qkv = [graph.Mul(graph.input([2, "T", 16]), np.float32(0.3)) for _ in range(3)]
    gates = graph.Neg(graph.Abs(graph.input([2, "T", 2]))), graph.Sigmoid(graph.input([2, "T", 2]))
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "gated_delta", "chunk_size": 64}
    state = graph.input([2, 2, 8, 8])
    graph.output(*graph.node("LinearAttention", *qkv, state, *gates, **heads, **vendor))
    harness.check(graph.model(), dims=[{"T": 1}, {"T": 5}])
