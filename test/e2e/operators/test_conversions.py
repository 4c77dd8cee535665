"""Casts to and from the types that are only stored, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

from harness import Graph, check, compile_model, parse, reference

MINIFLOATS = [
    *["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"],
    *["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"],
]


@pytest.mark.parametrize("name", MINIFLOATS)
def test_every_value_and_every_tie(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    values = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    finite = np.unique([v for v in values.astype(np.float32) if np.isfinite(v)])
    ties = (finite[1:] + finite[:-1]) / 2
    beyond = finite[-1] * np.float32([1.01, 1.05, 1.1, 1.2, -3, np.inf, -np.inf])
    x = np.concatenate([finite, ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9), beyond])

    graph = Graph(opset=28)
    source, to = graph.input(["N"]), helper.np_dtype_to_tensor_dtype(dtype)
    graph.output(graph.Cast(source, to=to), graph.Cast(source, to=to, saturate=0))
    graph.output(graph.Cast(graph.input(["M"], dtype), to=1))
    saturated, plain, decoded = compile_model(graph.model()).run({"x0": x, "x1": values})
    for got, want in [(saturated, numpy_helper.saturate_cast(x, dtype)), (plain, x.astype(dtype))]:
        np.testing.assert_array_equal(got.astype(np.float32), want.astype(np.float32))
    np.testing.assert_array_equal(decoded, values.astype(np.float32))


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2"])
def test_packed_integers_of_any_count(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    graph = Graph(opset=25)
    x = graph.input(["N", 3], dtype)
    graph.output(graph.Cast(x, to=6), graph.Transpose(x))
    feeds = [{"x0": np.arange(3 * n).reshape(n, 3).astype(dtype)} for n in (0, 1, 2, 7)]
    check(graph.model(), *feeds, oracle=reference)


def test_whole_powers_are_exact():
    model = parse("(int64[N] x, int64[N] n) => (int64[N] y) { y = Pow(x, n) }")
    x, n = np.array([3, -7, 2, -1, -1, 0, 5, 1]), np.array([39, 21, 62, 1001, -2, 0, -1, -5])
    [y] = compile_model(model).run({"x": x, "n": n})
    assert y.tolist() == [3**39, (-7) ** 21, 2**62, -1, 1, 1, 0, 1]


def test_block_formats():
    sizes = {
        **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20)},
        **{"q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36)},
        **{"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176)},
        **{"q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136)},
        **{"tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36)},
    }
    graph, feed = Graph(opset=29), {}
    for name, (elements, size) in sizes.items():
        x = graph.input([6 * size], np.uint8)
        feed[x] = graph.rng.integers(0, 256, 6 * size, np.uint8)
        graph.output(graph.DequantizePacked(x, format=f"gguf:{name}", shape=[3, 2 * elements]))
    with np.errstate(all="ignore"):
        check(graph.model(), feed, oracle=reference)


def test_doubles_round_once_to_half():
    """Each lies just past a tie, by less than a float32 can hold."""
    model = parse("(double[N] x) => (float16[N] y) { y = Cast<to = 10>(x) }")
    x = np.array([1 + 2**-11 + 2**-40, -1 - 3 * 2**-11 + 2**-40, 1e300, -np.inf, np.nan, 1e-300])
    [y] = compile_model(model).run({"x": x})
    np.testing.assert_array_equal(y, [1 + 2**-10, -1 - 2**-10, np.inf, -np.inf, np.nan, 0])


def test_a_large_unsigned_constant_rounds_once():
    model = parse("() => (float[1] y) { y = Cast<to = 1>(c) }", c=np.uint64([2**63 + 2**39 + 1]))
    [y] = compile_model(model).run({})
    np.testing.assert_array_equal(y, np.float32([2**63 + 2**40]))


def test_an_extent_as_f64_may_pass_what_f32_holds():
    model = parse(
        """(float[N, 0] x) => (int64[1] y) {
          n = Shape<end = 1>(x)  real = Cast<to = 11>(n)  hops = Div(real, hop)
          y = Cast<to = 7>(hops)
        }""",
        hop=np.float64(320),
    )
    check(model, dims=[{"N": 639}, {"N": 2**24 + 385}])
