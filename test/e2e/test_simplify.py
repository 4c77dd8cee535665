"""Rewrites in the onnx dialect keep the values."""

import numpy as np
import pytest

from harness import Graph, assert_close, check, compile_model, onnxruntime, parse, random_array
from harness.export import export

INF, NAN = np.inf, np.nan
SPECIAL = np.float32(
    [[0, -0.0, 1], [-0.0, 2, -2], [INF, 1, -2], [3, -INF, 0], [-INF] * 3, [NAN, 1, 2]]
)


def assert_same_special_values(actual, expected):
    assert_close(actual, expected)
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_array_equal(
            np.signbit(got[want == 0]), np.signbit(want[want == 0]), str(index)
        )


@pytest.mark.parametrize(
    ("op", "x", "weights", "has_bias", "attributes"),
    [
        ("Conv", [2, 4, 5, 5], [6, 2, 3, 3], True, {"group": 2}),
        ("Conv", [2, 4, 7], [6, 4, 3], False, {}),
        ("ConvTranspose", [2, 4, 5, 5], [4, 3, 2, 3], True, {"group": 2}),
        ("Gemm", [3, 6], [6, 6], True, {"alpha": 0.5, "beta": 2.0}),
        ("Gemm", [3, 6], [6, 6], False, {"transB": 1}),
    ],
)
def test_batch_norm_folding(op, x, weights, has_bias, attributes):
    g = Graph()
    bias = [g.weight([6])] * has_bias
    layer = g.node(op, g.input(x), g.weight(weights), *bias, **attributes)
    variance = g.rng.uniform(0.1, 2, 6).astype(np.float32)
    g.output(g.BatchNormalization(layer, *(g.weight([6]) for _ in range(3)), variance, epsilon=0.1))
    check(g.model())


@pytest.mark.parametrize("centre", ["m = ReduceMean<axes = [-1]>(x)  d = Sub(x, m)", "d = Neg(x)"])
@pytest.mark.parametrize("divide", ["y = Div(d, r)", "i = Reciprocal(r)  y = Mul(i, d)"])
def test_spelled_out_norms(centre, divide):
    body = f"{centre}  p = Pow(d, two)  v = ReduceMean<axes = [-1]>(p)  s = Add(v, e)  r = Sqrt(s)"
    model = parse(f"(float[N,3,37] x) => (float[] y) {{ {body} {divide} }}", 11, two=2.0, e=0.3)
    check(model, dims=[{"N": 2}])


def test_recognized_operators_keep_special_values():
    g = Graph(opset=13)
    x = g.input(SPECIAL.shape, name="x")
    for d in x, g.Sub(x, g.ReduceMean(x, axes=[-1])):
        g.output(g.Div(d, g.Sqrt(g.Add(g.ReduceMean(g.Mul(d, d), axes=[-1]), 0.1))))
    shifted = g.Sub(x, g.ReduceMax(x, axes=[-1]))
    powers = g.Exp(shifted)
    total = g.ReduceSum(powers, [-1])
    g.output(g.Div(powers, total), g.Sub(shifted, g.Log(total)))
    g.output(g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5))
    model, inputs = g.model(), {"x": SPECIAL}
    exports = [onnxruntime(export(model, opset=opset)) for opset in (13, 23)]
    for run in compile_model(model).run, *exports:
        assert_same_special_values(run(inputs), onnxruntime(model)(inputs))


def test_an_export_keeps_special_values():
    g = Graph(opset=29)
    x = g.input(SPECIAL.shape, name="x")
    g.output(g.Add(x, 0.0), g.Add(x, [-0.0, 0, 0]), g.Add(-0.0, x), g.Sub(x, 0.0), g.Sub(x, -0.0))
    g.output(g.Log1p(x), g.Expm1(x), g.Mod(x, 2.0), g.Mod(x, -2.0))
    with np.errstate(all="ignore"):
        x = SPECIAL
        expected = [
            x + 0,
            x + np.float32([-0.0, 0, 0]),
            x,
            x,
            x + 0,
            np.log1p(x),
            np.expm1(x),
            x % 2,
            x % -2,
        ]
    assert_same_special_values(onnxruntime(export(g.model(), opset=21))({"x": x}), expected)


def test_factors_that_cannot_move_into_weights():
    g = Graph()
    x, inputs = g.input([1, 2, 3], name="x"), {"x": np.float32([[[3, 1, 2], [1, 1, 5]]])}

    def difference():
        return g.Conv(x, np.float32([[[1], [-1]]]))

    g.output(*(g.Mul(difference(), [[factor]]) for factor in (INF, -2.0, 0.0)))
    y = g.BatchNormalization(difference(), [1.0], [0.0], [0.0], [0.0], epsilon=0.0)
    product = g.Gemm(g.Flatten(x), g.weight([6, 1]), [NAN], beta=0.0)
    g.output(y, g.BatchNormalization(product, [2.0], [1.0], [3.0], [4.0]))
    model = g.model()
    assert_same_special_values(onnxruntime(export(model))(inputs), onnxruntime(model)(inputs))


def test_io_layout():
    rng = np.random.default_rng(0)
    weights, x = random_array(rng, [5, 3, 2, 2]), random_array(rng, [2, 3, 6, 7])
    nchw = parse(
        "(float[N,3,H,7] x) => (float[] y, float[] flat) { y = Conv(x, w)  flat = Flatten(y) }",
        w=weights,
    )
    nhwc = parse(
        """(float[N,H,7,3] x) => (float[] y, float[] flat) {
            t = Transpose<perm = [0,3,1,2]>(x)  c = Conv(t, w)
            y = Transpose<perm = [0,2,3,1]>(c)  flat = Flatten(c) }""",
        w=weights,
    )
    y, flat = onnxruntime(nchw)({"x": x})
    for model in (nchw, nhwc):
        for layout, axes in [("nchw", (0, 1, 2, 3)), ("nhwc", (0, 2, 3, 1))]:
            outputs = compile_model(model, io_layout=layout).run({"x": x.transpose(axes)})
            assert_close(outputs, [y.transpose(axes), flat])
