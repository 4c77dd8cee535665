"""Rewrites in the onnx dialect keep the values."""

import numpy as np
import pytest

from harness import Graph, assert_close, check, compile_model, onnxruntime, parse, random_array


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
