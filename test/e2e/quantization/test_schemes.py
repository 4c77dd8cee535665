"""--quantize: each scheme against the float model on ONNX Runtime, or its own rule in NumPy."""

import re

import numpy as np
import onnx
import pytest

import onnxc
from harness import (
    Graph,
    assert_close,
    assert_same_bits,
    compile_model,
    onnxruntime,
    parse,
    random_array,
    random_inputs,
)


def error_of(actual, exact):
    return np.linalg.norm(actual.astype(np.float64) - exact) / np.linalg.norm(exact)


def errors(model, inputs, **options):
    exact = onnxruntime(model)(inputs)
    actual = compile_model(model, **options).run(inputs)
    return [error_of(*pair) for pair in zip(actual, exact, strict=True)]


def convolutional():
    graph = Graph()

    def conv(x, inputs, outputs, size=1, **attributes):
        weights = graph.weight([outputs, inputs, size, size], inputs * size * size)
        return graph.Conv(x, weights, graph.weight([outputs]), pads=[size // 2] * 4, **attributes)

    x = graph.Relu(conv(graph.input(["N", 3, 11, 10]), 3, 10, 3))
    x = graph.MaxPool(x, kernel_shape=[2, 2])
    inner = graph.Clip(conv(x, 1, 10, 3, group=10), 0.0, 6.0)
    x = graph.Relu(graph.Add(x, conv(inner, 10, 10)))
    x = graph.Concat(conv(x, 5, 6, group=2), x, axis=1)
    larger = graph.ConvTranspose(x, graph.weight([16, 3, 2, 2], 16), strides=[2, 2])
    pooled = graph.Flatten(graph.GlobalAveragePool(x))
    graph.output(larger, graph.Gemm(pooled, graph.weight([7, 16], 16), graph.weight([7]), transB=1))
    return graph.model()


def dense():
    graph = Graph()
    x = graph.Add(graph.input(["N", 70]), graph.Gather(graph.weight([300, 70]), [3, -1, 200, 0, 7]))
    hidden = graph.Tanh(graph.MatMul(graph.Unsqueeze(x, [0]), graph.weight([70, 33], 70)))
    weights, bias = graph.weight([9, 70], 70), graph.weight([5, 1])
    swapped = graph.Gemm(graph.Transpose(x), weights, bias, transA=1, transB=1, alpha=2.0, beta=0.5)
    graph.output(graph.MatMul(hidden, graph.weight([33, 6], 33)), swapped)
    return graph.model()


def calibrated(model, folder, count=20, dims=None):
    """Returns the options of int8, and one of the samples."""
    samples = [random_inputs(model, dims or {"N": 5}, seed) for seed in range(count)]
    onnxc.calibrate(model, samples, folder / "profile")
    return {"quantize": "int8", "calibration": folder / "profile"}, samples[0]


# Rounding normal values to 8 bits costs about 1% each time, and to 4 bits about 8%.
@pytest.mark.parametrize("network", [convolutional, dense])
@pytest.mark.parametrize(
    ("scheme", "limit"),
    [("int8", 0.04), ("dynamic", 0.02), ("w8", 0.015), ("w4", 0.15), ("w4a8", 0.15)],
)
def test_stays_near_the_float_model(network, scheme, limit, tmp_path):
    model = network()
    options, inputs = {"quantize": scheme}, random_inputs(model, {"N": 5})
    if scheme == "int8":
        options, inputs = calibrated(model, tmp_path)
    found = errors(model, inputs, **options)
    assert limit / 30 < min(found) and max(found) < limit


def product(weights):
    rows, columns = weights.shape
    return parse(
        f"(float[N, {rows}] x) => (float[N, {columns}] y) {{ y = MatMul(x, w) }}", w=weights
    )


def test_w8_rounds_each_column_by_its_largest_weight():
    weights = random_array(np.random.default_rng(0), [37, 5]) * np.float32([1, 1e-20, 1e20, 0, 3])
    scales = np.abs(weights).max(0) / 127
    rounded = np.rint(weights / np.where(scales, scales, 1)) * scales
    (y,) = compile_model(product(weights), quantize="w8").run({"x": np.eye(37, dtype=np.float32)})
    np.testing.assert_allclose(y, rounded, rtol=1e-6)


@pytest.mark.parametrize("block", [2, 16, 128])
def test_w4_keeps_what_4_bits_can_hold(block):
    rng = np.random.default_rng(block)
    codes = rng.integers(-7, 8, [70, 5])
    codes[::block] = -8
    scales = np.repeat(random_array(rng, [35, 5]), block, axis=0)[:70]
    weights = (codes * scales).astype(np.float32)
    model = compile_model(product(weights), quantize="w4", block_size=block)
    assert_close(model.run({"x": np.eye(70, dtype=np.float32)}), [weights])


def test_w8_leaves_fragile_convolutions_alone():
    """Those are a depthwise one, and one whose filters each have a weight 100 times the rest."""
    rng = np.random.default_rng(0)
    spiky = random_array(rng, [8, 400, 1])
    spiky[:, 0] = 100
    model = parse(
        """(float[1, 400, 9] x) => (float[1, 400, 7] a, float[1, 8, 9] b, float[1, 8, 9] c) {
            a = Conv<group=400>(x, depthwise)  b = Conv(x, spiky)  c = Conv(x, plain) }""",
        depthwise=random_array(rng, [400, 1, 3]),
        spiky=spiky,
        plain=random_array(rng, [8, 400, 1]),
    )
    *fragile, plain = errors(model, random_inputs(model), quantize="w8")
    assert max(fragile) < 1e-5 and 1e-3 < plain < 0.015


def test_dynamic_rounds_each_row_alone():
    rng = np.random.default_rng(0)
    weights = random_array(rng, [40, 9])
    x = random_array(rng, [5, 40]) * np.float32([[1e-12], [1], [1e12], [0], [1]])
    x[4, 3] = np.nan
    model = compile_model(product(weights), quantize="dynamic")
    (y,) = model.run({"x": x})
    assert all(error_of(y[i], x[i].astype(np.float64) @ weights) < 0.02 for i in range(3))
    assert not y[3].any() and np.isnan(y[4]).all()
    assert_same_bits(model.run({"x": x[1:2]}), [y[1:2]])


@pytest.mark.parametrize("ranges", ["mse", "minmax", "percentile=99.9", "entropy"])
def test_only_minmax_gives_way_to_one_outlier(ranges, tmp_path):
    rng = np.random.default_rng(0)
    model = parse(
        "(float[N, 1, 1] x) => (float[N, 1, 1] y) { y = Conv(x, w) }",
        w=np.ones([1, 1, 1], np.float32),
    )
    x = random_array(rng, [2_000_000, 1, 1])
    x[0] = 60
    onnxc.calibrate(model, x, tmp_path / "profile")
    options = {"quantize": "int8", "calibration": tmp_path / "profile", "ranges": ranges}
    (y,) = compile_model(model, **options).run({"x": x[:1000]})
    if ranges == "minmax":
        step = (60 - x.min()) / 255
        assert np.abs(y - x[:1000]).max() == pytest.approx(step / 2, rel=0.05)
    else:
        assert y[0] < 30 and error_of(y[1:], x[1:1000]) < 0.04


def test_outlier_channels_and_means_are_made_up_for(tmp_path):
    """With one range, the small channels would have a code or two. They carry the signal."""
    rng = np.random.default_rng(0)
    weights, x = random_array(rng, [64, 16]), random_array(rng, [500, 64])
    x[:, 5] += 200
    weights[5] /= 200
    onnxc.calibrate(product(weights), x, tmp_path / "profile")
    options = {"quantize": "int8", "calibration": tmp_path / "profile"}
    assert errors(product(weights), {"x": x}, **options)[0] < 0.06


def test_a_bias_beside_tiny_weights_does_not_overflow(tmp_path):
    graph = Graph()
    weights = np.full([2, 4, 1], 1e-12, np.float32)
    graph.output(graph.Conv(graph.input([1, 4, 3]), weights, [5.0, -7.0]))
    options, inputs = calibrated(graph.model(), tmp_path)
    assert errors(graph.model(), inputs, **options)[0] < 1e-6


def test_keep_float(tmp_path):
    model = dense()
    options, inputs = calibrated(model, tmp_path)
    by_operator = errors(model, inputs, **options, keep_float=["MatMul"])
    assert by_operator[0] < 1e-6 < 1e-3 < by_operator[1]
    by_name = errors(model, inputs, **options, keep_float=[model.graph.output[1].name])
    assert by_name[1] < 1e-6 < 1e-3 < by_name[0]
    with pytest.raises(onnxc.CompileError, match=r"E402.*'Gem'"):
        onnxc.compile(model, **options, keep_float=["Gem"])


@pytest.mark.parametrize("layout", [None, "nhwc"])
def test_int8_inputs_and_outputs(layout, tmp_path):
    model = convolutional()
    options, inputs = calibrated(model, tmp_path)
    onnxc.build(
        model, tmp_path / "net.so", **options, io_type="int8", io_layout=layout, cpu="native"
    )
    header = (tmp_path / "net.h").read_text()
    scales = [float(text) for text in re.findall(r"#define NET_\w+_SCALE (\S+)f", header)]
    zeros = [int(text) for text in re.findall(r"#define NET_\w+_ZERO_POINT \((\S+)\)", header)]
    order = (0, 2, 3, 1) if layout else (0, 1, 2, 3)
    codes = (np.rint(inputs["x0"] / scales[0]) + zeros[0]).clip(-128, 127).astype(np.int8)
    outputs = onnxc.load(tmp_path / "net.so").run([codes.transpose(order)])
    exact = onnxruntime(model)(inputs)
    exact[0] = exact[0].transpose(order)
    for y, scale, zero, expected in zip(outputs, scales[1:], zeros[1:], exact, strict=True):
        assert y.dtype == np.int8 and error_of((y.astype(int) - zero) * scale, expected) < 0.04


@pytest.mark.parametrize("scheme", ["int8", "dynamic", "w8"])
def test_half_models_and_subgraphs(scheme, tmp_path):
    model = parse(
        """(float16[4, 32] x, bool c) => (float16[4, 32] y) {
          h = MatMul(x, w)
          y = If(c) <then_branch = a () => (u) { u = MatMul(h, w) },
                     else_branch = b () => (v) { v = Identity(h) }>
        }""",
        w=random_array(np.random.default_rng(0), [32, 32], np.float16),
    )
    options, inputs = calibrated(model, tmp_path)
    inputs["c"] = np.array(True)
    exact = inputs["x"].astype(np.float64) @ np.linalg.matrix_power(
        random_array(np.random.default_rng(0), [32, 32], np.float16).astype(np.float64), 2
    )
    (y,) = compile_model(model, **options | {"quantize": scheme}).run(inputs)
    assert y.dtype == np.float16 and 2e-3 < error_of(y, exact) < 0.03


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = Relu(x)", "no layer with constant float weights"),
        ("y = MatMul(x, w)", "not all finite"),
    ],
)
def test_says_what_stays_in_float(text, message):
    model = parse(f"(float[1, 1] x) => (float[1, 1] y) {{ {text} }}", w=[[np.inf]])
    with pytest.warns(onnxc.CompileWarning, match=f"W130.*{message}"):
        onnxc.compile(model, quantize="w8")


@pytest.mark.parametrize("scheme", ["int8", "dynamic", "w4"])
def test_the_graph_is_standard_onnx(scheme, tmp_path):
    model = convolutional() if scheme == "int8" else dense()
    options, inputs = calibrated(model, tmp_path)
    options["quantize"] = scheme
    onnxc.build(model, tmp_path / "out.onnx", **options)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    exact = onnxruntime(model)(inputs)
    ours = compile_model(model, **options).run(inputs)
    # A tie may fall the other way, but the two must be nearer to each other than to float.
    for a, b, y in zip(ours, onnxruntime(tmp_path / "out.onnx")(inputs), exact, strict=True):
        assert error_of(a, b) < error_of(a, y) / 5
