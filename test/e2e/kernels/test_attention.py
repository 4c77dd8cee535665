"""A decoder's attention: shared key heads, ranges of keys, pieces of a long cache."""

import numpy as np
import pytest
from onnx import helper

import onnxc
from harness import Graph, assert_close, check, compile_model, onnxruntime, random_inputs
from harness.attention import grouped, step

LEAST = float(np.finfo(np.float32).min)
# A prompt, a token, a token with many pieces, and a few tokens.
STEPS = [{"S": 141, "P": 0}, {"S": 1, "P": 6}, {"S": 1, "P": 700}, {"S": 5, "P": 300}]


def has_primitive(model, tmp_path):
    onnxc.build(model, tmp_path / "model.mlir", stop_after="configure")
    return "nn.attention" in (tmp_path / "model.mlir").read_text()


@pytest.mark.parametrize(
    ("heads", "shared", "size", "options"),
    [
        (6, 2, 64, {}),
        (7, 1, 24, {"cpu": "x86-64-v3"}),
        (2, 2, 88, {"cpu": "x86-64-v2"}),
        (4, 2, 8, {"cc": "cc"}),
        (4, 2, 8, {"O0": True}),
        (4, 2, 8, {"candidate": 0}),
        (4, 2, 8, {"candidate": 1}),
    ],
)
def test_grouped_heads(heads, shared, size, options):
    model = grouped(heads, shared, size)
    check(model, *(step(model, **sizes) for sizes in STEPS), threads=(1, 3), **options)


def test_window_cap_and_sinks():
    sinks = [None] * 4 + [np.float32([-1, 0, 2, 9])]
    model = grouped(4, 2, 16, more=sinks, local_window_size=37, softcap=2.0)
    check(model, *(step(model, **sizes) for sizes in STEPS))


def test_a_cache_of_halves():
    model = grouped(4, 2, 16, np.float16)
    check(model, *(step(model, **sizes) for sizes in STEPS))


def test_rows_past_a_sequences_length_are_not_read():
    model = grouped(4, 2, 16)
    inputs = step(model, 1, 400, B=2, used=300)
    inputs["last"][0] = 17
    expected = onnxruntime(model)(inputs)[0]
    for name in "kv":
        inputs[name][0, :, 18:] = inputs[name][1, :, 301:] = np.nan
    assert_close(compile_model(model).run(inputs)[0], expected)


def test_no_keys_and_no_queries():
    graph = Graph()
    q, k, v = graph.input([1, 2, "S", 8]), graph.input([1, 2, 8, "T"]), graph.input([1, 2, "T", 8])
    graph.output(graph.MatMul(graph.Softmax(graph.MatMul(q, k)), v))
    check(graph.model(), dims=[{"S": 3, "T": 0}, {"S": 0, "T": 3}, {"S": 9, "T": 300}])


def spelled_out(how):
    """As PyTorch's exporters write it, with two heads for each of three key heads."""
    graph = Graph()
    q = graph.input([2, 6, "S", 12])
    new = [graph.input([2, 3, "S", 12]) for _ in "kv"]
    k, v = (graph.Concat(graph.input([2, 3, "P", 12]), x, axis=2) for x in new)
    graph.output(k, v)
    length, fresh = (graph.Squeeze(graph.Shape(x, start=2, end=3)) for x in (k, q))
    places = graph.Unsqueeze(graph.Range(graph.Sub(length, fresh), length, 1), [1])
    keys = graph.Range(0, length, 1)
    first = graph.input([2, 1, 1, 1], np.int64, "first")
    allowed = graph.And(graph.LessOrEqual(keys, places), graph.GreaterOrEqual(keys, first))
    k, v = (
        graph.Reshape(graph.Expand(graph.Unsqueeze(x, [2]), [2, 3, 2, 1, 12]), [2, 6, -1, 12])
        for x in (k, v)
    )
    k = graph.Transpose(k, perm=[0, 1, 3, 2])
    if how == "guarded":
        scores = graph.MatMul(graph.Mul(q, 0.5), graph.Mul(k, 0.5))
        weights = graph.Softmax(graph.Add(scores, graph.Where(allowed, 0.0, -np.inf)))
        weights = graph.Where(graph.IsNaN(weights), 0.0, weights)
    elif how == "selected":
        bias = graph.Where(graph.Equal(keys, 1), -np.inf, 0.5)
        scores = graph.Add(graph.Div(graph.MatMul(q, k), 3.0), bias)
        weights = graph.Softmax(graph.Where(allowed, scores, LEAST))
    else:
        scores = graph.Mul(graph.Tanh(graph.Div(graph.Mul(graph.MatMul(q, k), 0.3), 2.0)), 2.0)
        weights = graph.Softmax(graph.Add(graph.Where(allowed, 0.0, LEAST), scores))
    graph.output(graph.MatMul(weights, v))
    return graph.model()


@pytest.mark.parametrize("how", ["guarded", "selected", "capped"])
def test_spelled_out(how, tmp_path):
    model = spelled_out(how)
    assert has_primitive(model, tmp_path)
    # The second sequence is padded in front, so its first queries see no key.
    first = {"first": np.int64([0, 3]).reshape(2, 1, 1, 1)}
    check(model, *(random_inputs(model, sizes) | first for sizes in STEPS), threads=(1, 3))


@pytest.mark.parametrize("grows", [True, False], ids=["growing", "shared"])
def test_the_cache_is_a_state(grows):
    model = grouped(4, 2, 16)
    if grows:  # The total length is that of a mask, as in onnxruntime-genai's files.
        model.graph.input.append(helper.make_tensor_value_info("mask", 1, ["T"]))
        model.graph.node[0].input[6] = "length32"
        model.graph.node.insert(0, helper.make_node("Cast", ["length"], ["length32"], to=6))
        model.graph.node.insert(0, helper.make_node("Size", ["mask"], ["length"]))
    names = [output.name for output in model.graph.output]
    options = {"state": dict(zip("kv", names[1:], strict=True))}
    options["dim"] = {"P": (0, 40) if grows else 40}
    compiled, expect = onnxc.compile(model, **options), onnxruntime(model)
    ours = theirs = {name: np.zeros([1, 2, 0 if grows else 40, 16], "f") for name in "kv"}
    for used, fresh in (0, 7), (7, 1), (8, 3), (11, 1):
        inputs = step(model, fresh, used, T=used + fresh)
        got, wanted = compiled.run(inputs | ours, in_place=True), expect(inputs | theirs)
        assert_close(got, wanted)
        ours, theirs = (dict(zip("kv", each[1:], strict=True)) for each in (got, wanted))


@pytest.mark.parametrize("spelled", [False, True], ids=["operator", "spelled out"])
def test_a_cache_can_be_kept_as_halves(spelled):
    model = spelled_out("guarded") if spelled else grouped(4, 2, 16)
    names = [output.name for output in model.graph.output]
    pairs = (
        zip(["x3", "x4"], names[:2], strict=True) if spelled else zip("kv", names[1:], strict=True)
    )
    state = dict(pairs)
    compiled = onnxc.compile(model, state=state, dim={"P": (0, 40) if spelled else 9}, cache="f16")
    inputs = random_inputs(model, {"S": 3, "P": 9}) if spelled else step(model, 3, 9, used=6)
    # Numbers that f16 holds exactly lose nothing.
    inputs = {
        k: x.astype("e").astype("f") if x.dtype == "f" else np.asarray(abs(x))
        for k, x in inputs.items()
    }
    wanted = onnxruntime(model)(inputs)
    wanted = [
        y.astype("e") if name in state.values() else y
        for name, y in zip(names, wanted, strict=True)
    ]
    assert_close(compiled.run(inputs | {name: inputs[name].astype("e") for name in state}), wanted)


def test_a_cache_as_long_as_the_window():
    model = grouped(4, 2, 16, local_window_size=5, sliding_window_cache=1)
    compiled, expect = compile_model(model), onnxruntime(model)
    ours = theirs = {name: np.zeros([1, 2, 8, 16], "f") for name in "kv"}
    for used, fresh in (0, 7), (7, 1), (8, 1), (9, 13), (22, 1), (23, 1), (24, 2):
        inputs = step(model, fresh, used)
        got, wanted = compiled.run(inputs | ours), expect(inputs | theirs)
        assert_close(got[0], wanted[0])
        ours, theirs = (dict(zip("kv", each[1:], strict=True)) for each in (got, wanted))


def retyped(model, element, size):
    """With a cache of `element`, of which `size` hold a head."""
    for value in [*model.graph.input[3:5], *model.graph.output[1:]]:
        value.type.tensor_type.elem_type = element
    for value in model.graph.input[3:5]:
        value.type.tensor_type.shape.dim[3].dim_value = size
    for value in model.graph.output[1:]:
        value.type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize(
    ("bits", "kind"), [(8, "PER_TENSOR"), (8, "PER_CHANNEL"), (4, "PER_CHANNEL")]
)
def test_a_quantized_cache(bits, kind):
    shape = [1] if kind == "PER_TENSOR" else [1, 2, 1, 16]
    scale = np.random.default_rng(0).uniform(2, 4, shape).astype("f") / (1 << bits - 1)
    settings = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    model = grouped(4, 2, 16, more=[None] * 5 + [scale, scale], **settings)
    model = retyped(model, *((3, 16) if bits == 8 else (2, 8)))
    check(model, *(step(model, **sizes) for sizes in STEPS))


def test_norms_of_queries_and_keys():
    weights = np.random.default_rng(0).standard_normal([2, 16], "f")
    model, plain = grouped(4, 2, 16, more=[None] * 7 + list(weights)), grouped(4, 2, 16)
    inputs = step(model, 3, 4)
    normed = dict(inputs)
    for name, weight in zip(["x0", "x1"], weights, strict=True):
        x = inputs[name].reshape(1, 3, -1, 16)
        normed[name] = (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight).reshape(
            1, 3, -1
        )
    assert_close(compile_model(model).run(inputs), onnxruntime(plain)(normed))


def test_a_chunk_that_is_padded_at_its_end():
    model = grouped(4, 2, 16, more=[None] * 9 + [np.int32([2, 4])])
    inputs = step(model, 4, 12, B=2, used=5)
    got, wanted = compile_model(model).run(inputs)[0], onnxruntime(model)(inputs)[0]
    assert_close([got[0, :2], got[1]], [wanted[0, :2], wanted[1]])
