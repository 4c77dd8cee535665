"""What docs/accuracy.md promises of a default build. The convolutions of Winograd have their own
tests, in kernels/test_winograd.py."""

import ml_dtypes
import numpy as np
import pytest

from harness import Graph, assert_same_bits, check, compile_model, parse, random_array

FORMS = {
    "object": {},
    "gcc": {"cc": "gcc -O2 -march=native"},
    "clang": {"cc": "clang-22 -O2 -march=native", "portable": True},
    "ptx": {"gpu": "sm_80"},
}
SPECIAL = np.float32([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 4, 1e-30, 3e38])


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


def test_each_node_rounds(form):
    model = parse("""(float[N] a, float[N] b, float[N] c) => (float[N] sum, float[N] rest) {
        product = Mul(a, b)
        sum = Add(product, c)
        square = Mul(a, a)
        rest = Sub(c, square)
    }""")
    a, b, c = random_array(np.random.default_rng(0), [3, 77])
    got = compile_model(model, **form).run({"a": a, "b": b, "c": c})
    assert_same_bits(got, [a * b + c, c - a * a])


def test_lookups_by_a_product_are_exact():
    rng = np.random.default_rng(0)
    table = rng.integers(-5000, 5000, [320, 300]).astype(np.float32)
    table[7] = 0
    graph = Graph()
    graph.output(graph.MatMul(graph.input([64, 320]), table))
    rows = rng.integers(320, size=64)
    x = np.eye(320, dtype=np.float32)[rows]
    x[:, 7] = 1.7e9  # A timestamp that no output uses.
    np.testing.assert_array_equal(compile_model(graph.model()).run({"x0": x})[0], table[rows])


def test_rewrites_keep_special_values():
    graph = Graph()
    x = graph.input([len(SPECIAL)])
    expected = []
    with np.errstate(all="ignore"):
        for name, function, constants in [
            ("Add", np.add, [0.0, -0.0]),
            ("Sub", np.subtract, [0.0, -0.0]),
            ("Mul", np.multiply, [0.0, 1.0]),
            ("Div", np.divide, [1.0]),
        ]:
            for constant in np.float32(constants):
                graph.output(graph.node(name, x, constant), graph.node(name, constant, x))
                expected += [function(SPECIAL, constant), function(constant, SPECIAL)]
        for exponent in 1, 2, 3, 4, 0.5, -0.5, -1, -2:
            graph.output(graph.Pow(x, float(exponent)))
            # An array of exponents keeps NumPy from taking shortcuts of its own.
            powers = np.power(SPECIAL.astype(np.float64), np.full(len(SPECIAL), exponent))
            expected.append(powers.astype(np.float32))
    for got, want in zip(compile_model(graph.model()).run({"x0": SPECIAL}), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-7)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_exponentials_reach_the_subnormals(form):
    graph = Graph()
    x = graph.input([200])
    graph.output(graph.Exp(x), graph.Softplus(x), graph.Softmax(graph.Concat(x, [0.0], axis=0)))
    scores = np.linspace(-110, -80, 200, dtype=np.float32)
    for got in compile_model(graph.model(), **form).run({"x0": scores}):
        np.testing.assert_allclose(got[:200], np.exp(scores.astype(np.float64)), 2e-5, 1.5e-45)


@pytest.mark.parametrize("options", [{}, {"gpu": "sm_80"}], ids=str)
def test_transposed_convolution_keeps_a_nan_to_its_taps(options):
    graph = Graph()
    x = graph.input([1, 4, "H", "W"])
    for size, strides, dilations, pads in [
        ([3, 3], [2, 2], [1, 1], [1, 1, 0, 0]),
        ([1, 5], [2, 3], [1, 1], [0, 4, 0, 1]),
        ([3, 2], [2, 4], [2, 2], [0, 0, 3, 0]),
        ([4, 3], [3, 1], [2, 3], [2, 1, 1, 2]),
    ]:
        window = {"strides": strides, "dilations": dilations, "pads": pads}
        graph.output(graph.ConvTranspose(x, graph.weight([4, 3, *size], 8), group=2, **window))
    pixels = random_array(np.random.default_rng(0), [1, 4, 6, 7])
    pixels[0, 0, 2, 3], pixels[0, 3, 5, 0] = np.nan, np.inf
    check(graph.model(), {"x0": pixels}, {"x0": pixels[..., :2, :2].copy()}, **options)


def test_first_layer_in_halves_keeps_a_nan_to_its_windows():
    graph = Graph()
    weights = random_array(graph.rng, [8, 3, 3, 3], np.float16)
    x = graph.input([1, 3, 40, 41], np.float16)
    graph.output(graph.Conv(x, weights, strides=[2, 2], pads=[1] * 4))
    pixels = random_array(graph.rng, [1, 3, 40, 41], np.float16)
    pixels[0, 1, 9, 10] = pixels[0, 2, 30, 21] = np.nan
    check(graph.model(), {"x0": pixels}, gpu="sm_80")


def test_gate_does_not_reach_the_padding():
    graph = Graph()
    gated = graph.Mul(graph.Relu(graph.input([1, 8, 9, 9])), graph.input([1, 8, 1, 1]))
    graph.output(graph.Conv(gated, graph.weight([4, 8, 1, 1]), pads=[1] * 4))
    ones = np.ones([1, 8, 9, 9], np.float32)
    check(graph.model(), {"x0": ones, "x1": np.full([1, 8, 1, 1], np.nan, np.float32)})


@pytest.mark.parametrize("depth", ["K", 70_001])
def test_long_products_of_bytes_do_not_wrap(depth):
    graph = Graph()
    a = graph.DequantizeLinear(graph.input([2, 3, depth], np.uint8), 0.5, np.uint8(1))
    b = graph.DequantizeLinear(graph.input([2, depth, 5], np.int8), 0.25, np.int8(127))
    graph.output(graph.MatMul(a, b))
    model, rng = compile_model(graph.model()), np.random.default_rng(0)
    for k in [0, 1, 70, 32_768, 32_769, 70_001] if depth == "K" else [depth]:
        x = rng.integers(250, 256, [2, 3, k], np.uint8)
        w = rng.integers(-128, -120, [2, k, 5], np.int8)
        exact = (x.astype(np.int64) - 1) @ (w.astype(np.int64) - 127) / 8
        np.testing.assert_array_equal(model.run({"x0": x, "x1": w})[0], exact.astype(np.float32))


def test_biases_do_not_make_sums_wrap():
    """The sums alone fit 32 bits, and so does each bias."""
    graph = Graph()
    for depth, biases in (30_000, [2**30]), (4, [2**30, 2**30, 2**30]):
        x = graph.DequantizeLinear(graph.input([1, depth], np.uint8), 1.0)
        y = graph.MatMul(x, graph.DequantizeLinear(np.full([depth, 2], 255, np.uint8), 1.0))
        for bias in biases:
            y = graph.Add(y, graph.DequantizeLinear(np.int32([bias, -bias]), 1.0))
        graph.output(y)
    inputs = {"x0": np.full([1, 30_000], 255, np.uint8), "x1": np.ones([1, 4], np.uint8)}
    long, short = compile_model(graph.model()).run(inputs)
    np.testing.assert_allclose(long, 30_000 * 255**2 + np.array([[2**30, -(2**30)]]), 1e-6)
    np.testing.assert_allclose(short, 4 * 255 + 3 * np.array([[2**30, -(2**30)]]), 1e-6)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16], ids=["f16", "bf16"])
@pytest.mark.parametrize("unoptimized", [False, True])
def test_halves_keep_f32_between_operators(half, unoptimized):
    """The squares overflow an f16, and their difference is lost in a bf16."""
    graph = Graph()
    x = graph.input([2, 3], half)
    squares = graph.Mul(x, x)
    raised = graph.Add(graph.MatMul(squares, np.eye(3, dtype=half)), np.array(1, half))
    joined = graph.Pad(
        graph.Concat(graph.Transpose(raised), graph.Transpose(x), axis=0), [0, 1] * 2
    )
    picked = graph.Gather(graph.Slice(joined, [0], [3], [0]), [1, 2], axis=1)
    chosen = graph.Where(graph.Greater(x, np.array(0, half)), graph.Transpose(picked), x)
    graph.output(graph.Sub(chosen, squares))
    inputs = {"x0": np.array([[300, 512, 1000], [2, 260, 400]], half)}
    (got,) = compile_model(graph.model(), O0=unoptimized).run(inputs)
    np.testing.assert_array_equal(got.astype(np.float32), 1)


@pytest.mark.parametrize("options", [{}, {"gpu": "sm_80"}], ids=str)
def test_casts_to_halves_round(options):
    graph = Graph()
    x = graph.input([50])
    for number in 10, 16:
        graph.output(graph.Sub(graph.Cast(graph.Cast(graph.Neg(x), to=number), to=1), x))
    values = random_array(graph.rng, [50])
    expected = [
        (-values).astype(half).astype(np.float32) - values
        for half in (np.float16, ml_dtypes.bfloat16)
    ]
    assert_same_bits(compile_model(graph.model(), **options).run({"x0": values}), expected)


def test_windows_over_a_narrowly_bounded_width():
    graph = Graph()
    x = graph.input([1, 4, 8, "W"])
    for _ in range(5):
        x = graph.Conv(x, graph.weight([4, 1, 3, 3], 9), group=4, strides=[1, 2], pads=[1] * 4)
        graph.output(graph.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4))
    check(graph.model(), dims=[{"W": 32}, {"W": 97}, {"W": 224}], dim={"W": (32, 224)})
