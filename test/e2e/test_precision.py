"""--precision and --io-type f16, against ONNX Runtime in float32."""

import numpy as np
import onnx
import pytest

import onnxc
from harness import (
    Graph,
    assert_close,
    check,
    compile_model,
    onnxruntime,
    parse,
    random_array,
    random_inputs,
)

LOWEST = float(np.finfo(np.float32).min)
# A few roundings, of 2^-11 or 2^-8 each.
TOLERANCE = {"f16": 4e-3, "bf16": 3e-2}
halves = pytest.mark.parametrize("precision", TOLERANCE)


def linear(graph, x, inputs=16, outputs=16):
    return graph.MatMul(x, graph.weight([inputs, outputs], inputs))


def small_network():
    graph = Graph()
    x = graph.Conv(graph.input(["N", 3, 9, 9]), graph.weight([16, 3, 3, 3], 27), graph.weight([16]))
    statistics = [graph.weight([16]) for _ in range(3)] + [np.full(16, 2, np.float32)]
    x = graph.Relu(graph.BatchNormalization(x, *statistics))
    x = graph.Add(x, graph.Conv(x, graph.weight([16, 16, 1, 1], 16)))
    x = graph.Resize(graph.MaxPool(x, kernel_shape=[2, 2]), None, [1.0, 1.0, 1.5, 1.5])
    x = graph.Transpose(graph.Reshape(x, [0, 16, -1]), perm=[2, 0, 1])
    x = graph.LayerNormalization(x, graph.weight([16]))
    x = graph.LSTM(x, graph.weight([1, 80, 16], 16), graph.weight([1, 80, 20], 20), hidden_size=20)
    graph.output(linear(graph, x, 20))
    return graph.model()


@halves
def test_rounds_inside_and_keeps_the_interface(precision):
    model = small_network()
    inputs = random_inputs(model, {"N": 2})
    compiled = check(model, inputs, precision=precision, rtol=TOLERANCE[precision])
    (actual,), (exact,) = compiled.run(inputs), onnxruntime(model)(inputs)
    assert np.abs(actual - exact).max() > TOLERANCE[precision] / 100


def test_tf32_is_f32_on_a_cpu():
    check(small_network(), dims=[{"N": 1}], precision="tf32")


@halves
def test_masks_stay_finite(precision):
    """Two masks are added, one of them an input, and the last row sees no key at all."""
    graph = Graph()
    x, given = graph.input([4, 16]), graph.input([4, 4])
    seen = graph.Cast(graph.input([4, 4], np.int64), to=1)
    mask = graph.Add(graph.Mul(graph.Sub(1.0, seen), LOWEST / 2), given)
    scores = graph.Add(graph.MatMul(linear(graph, x), graph.Transpose(x)), mask)
    graph.output(graph.MatMul(graph.Softmax(graph.Div(scores, 4.0)), linear(graph, x)), scores)
    model = graph.model()
    inputs = random_inputs(model, seed=1)
    inputs["x1"] = np.triu(np.full((4, 4), LOWEST / 2, np.float32), 1)
    inputs["x2"] = np.array([[1, 1, 1, 0]] * 3 + [[0] * 4])
    check(model, inputs, precision=precision, rtol=TOLERANCE[precision])


def test_a_masked_f16_output_saturates():
    graph = Graph()
    graph.output(graph.Where(np.tri(16, dtype=bool), linear(graph, graph.input([16, 16])), LOWEST))
    x = np.ones((16, 16), np.float16)
    (y,) = compile_model(graph.model(), precision="f16", io_type="f16").run({"x0": x})
    assert y.dtype == np.float16 and y[0, 1] == -65504 and abs(y[1, 0]) < 10


def test_what_would_overflow_or_vanish_stays_wide():
    graph = Graph()
    x = graph.input([3, 16])
    large = linear(graph, graph.Mul(x, 200.0))
    square = graph.ReduceSum(graph.Mul(large, large), [0])
    powers = graph.Exp(graph.Mul(graph.Tanh(large), 14.0))
    inner = [
        graph.Div(large, graph.Sqrt(graph.Add(square, 1e-12))),
        graph.Div(linear(graph, powers), graph.ReduceSum(powers, [1])),
        graph.Mul(linear(graph, graph.Mul(x, 1e-9)), 1e9),
        graph.Div(graph.MatMul(x, random_array(graph.rng, [16, 16]) * np.float32(1e6)), 1e6),
    ]
    graph.output(*(linear(graph, value) for value in inner))
    check(graph.model(), precision="f16", rtol=TOLERANCE["f16"])


@halves
def test_positions_keep_their_digits(precision):
    graph = Graph()
    x = linear(graph, graph.input(["N", 16]))
    places = graph.Cast(graph.input(["N", 1], np.int64), to=1)
    places = graph.Reshape(places, graph.Concat(graph.Shape(x, end=1), [1], axis=0))
    angles = graph.MatMul(places, np.linspace(0.1, 1, 16, dtype=np.float32)[None])
    table = np.arange(5000, dtype=np.float32)
    row = graph.Cast(graph.Gather(table, graph.Squeeze("x1", [1])), to=7)
    x = graph.Add(graph.Mul(x, graph.Sin(angles)), graph.Gather(graph.weight([5000, 16]), row))
    graph.output(linear(graph, x))
    model = graph.model()
    inputs = random_inputs(model, {"N": 3}) | {"x1": np.array([[2049], [3001], [4099]])}
    check(model, inputs, precision=precision, rtol=TOLERANCE[precision])


def test_subgraphs():
    model = parse(
        """(float[2, 16] x, bool c) => (float[2, 16] y) {
          h = MatMul(x, w)
          y = Loop(three, "", h) <body = g (int64 i, bool go, float[2, 16] s) => (bool on, t) {
            on = Identity(go)
            p = MatMul(s, w)
            t = If(c) <then_branch = a () => (u) { u = MatMul(p, w) },
                       else_branch = b () => (v) { v = Add(p, h) }>
          }>
        }""",
        w=random_array(np.random.default_rng(0), [16, 16]) / np.float32(4),
        three=3,
    )
    feeds = [random_inputs(model) | {"c": np.array(c)} for c in (True, False)]
    check(model, *feeds, precision="f16", rtol=TOLERANCE["f16"])


@pytest.mark.parametrize("precision", [None, "f16", "bf16"])
def test_half_inputs_and_outputs(precision):
    graph = Graph()
    x = graph.input(["N", 16])
    graph.output(linear(graph, x), graph.ArgMax(x, axis=1), graph.Identity(x))
    model = graph.model()
    x = random_array(graph.rng, [5, 16], np.float16)
    product, *rest = compile_model(model, precision=precision, io_type="f16").run({"x0": x})
    exact, places, _ = onnxruntime(model)({"x0": x.astype(np.float32)})
    assert_close(product, exact.astype(np.float16), rtol=TOLERANCE[precision or "f16"])
    assert_close(rest, [places, x], rtol=0)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_half_model_is_widened(precision):
    """In f16 the square is infinite."""
    model = parse(
        """(float16[2] x) => (float16[2] y) {
          k = Cast<to = 10>(scale)
          s = Mul(x, k)
          t = Mul(s, s)
          y = Sqrt(t)
        }""",
        scale=100.0,
    )
    (y,) = onnxc.compile(model, precision=precision).run({"x": np.array([3, -5], np.float16)})
    assert_close(y, np.array([300, 500], np.float16), rtol=0)


@pytest.mark.parametrize("to", [10, 16])
def test_constants_round_as_tensors_do(to):
    """Every kind of half, its ties and their neighbours, converted while compiling and running."""
    codes = np.arange(0, 2**32, 2**12 * 61, dtype=np.int64)[:, None] + [0, 1]
    x = codes.astype(np.uint32).view(np.float32).ravel()
    model = parse(
        f"""(float[{x.size}] x) => (float[{x.size}] y, float[{x.size}] z) {{
          a = Cast<to = {to}>(x)  y = Cast<to = 1>(a)
          b = Cast<to = {to}>(c)  z = Cast<to = 1>(b)
        }}""",
        c=x,
    )
    np.testing.assert_array_equal(*onnxc.compile(model).run({"x": x}))


@halves
def test_the_graph_is_standard_onnx(precision, tmp_path):
    model = small_network()
    onnxc.build(model, tmp_path / "out.onnx", precision=precision)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert (tmp_path / "out.onnx").stat().st_size < 0.7 * model.ByteSize()


def test_a_half_cache_grows_in_place():
    model = parse(
        """(float[1, 16] x, float[T, 16] past) => (float[U, 16] present, float[1, U] y) {
          k = MatMul(x, w)
          present = Concat<axis = 0>(past, k)
          y = Gemm<transB = 1>(x, present)
        }""",
        w=2 * np.eye(16, dtype=np.float32),
    )
    options = {"state": {"past": "present"}, "dim": {"T": (0, 8)}}
    compiled = onnxc.compile(model, precision="f16", io_type="f16", **options)
    cache = np.zeros((0, 16), np.float16)
    for step in 1, 2, 3:
        cache, y = compiled.run([np.full((1, 16), step, np.float16), cache], in_place=True)
    assert_close(y, np.array([[96, 192, 288]], np.float16), rtol=0)
