"""ONNX Runtime's quantized operators, against ONNX Runtime."""

import functools

import ml_dtypes
import numpy as np
import pytest

from harness import Graph, assert_close, check, compile_model, onnxruntime
from harness.export import check_export, export
from harness.quantized import full_range_inputs, random_codes, weights

F = np.float32


class VendorGraph(Graph):
    def __init__(self):
        super().__init__()
        self.vendor = functools.partial(self.node, domain="com.microsoft")

    def narrow(self, *shape):
        """Weights on which ONNX Runtime's AVX2 kernels do not saturate."""
        return weights(self.rng, shape, "narrow")

    def scales(self, *shape):
        return self.rng.uniform(0.001, 0.003, shape).astype(F)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_results(dtype):
    """ONNX Runtime orders its float arithmetic otherwise, so a few results round the other way."""
    graph = VendorGraph()
    shift = int(np.iinfo(dtype).min)

    def at(scale, zero):
        return F(scale), dtype(zero + shift)

    a, b = (graph.input([2, 5, 9, 7], dtype) for _ in range(2))
    a, b, out = (a, *at(0.0231, 121)), (b, *at(0.0377, 90)), at(0.0513, 111)
    row = (graph.input([7], dtype), *at(0.0119, 3))
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    results = [
        graph.vendor("QLinearAdd", *a, *row, *out),
        graph.vendor("QLinearMul", *a, *b, *out),
        graph.vendor("QLinearSigmoid", *a, *at(1 / 256, 0)),
        graph.vendor("QLinearLeakyRelu", *a, *out, alpha=0.2),
        graph.vendor("QLinearConcat", *b[1:], *a, *b, axis=1),
        graph.vendor("QLinearWhere", graph.Less(graph.input([9, 7]), 0.0), *a, *b, *out),
        graph.vendor("QLinearSoftmax", *a, *at(1 / 256, 0), axis=-1, opset=13),
        graph.vendor("QLinearAveragePool", *a, *out, count_include_pad=1, **window),
        graph.vendor("QLinearAveragePool", *a, *out, channels_last=1, **window),
        graph.vendor("QLinearGlobalAveragePool", *a, *at(0.0031, 99)),
        graph.vendor("QLinearGlobalAveragePool", *a, *at(0.0031, 99), channels_last=1),
    ]
    w = graph.narrow(6, 7, 3, 3), graph.scales(6), np.zeros(6, np.int8)
    results.append(graph.vendor("QLinearConv", *a, *w, *out, pads=[1] * 4, channels_last=1))
    x = (graph.input([33, 9], dtype), *a[1:])
    w = graph.narrow(20, 33), graph.scales(20), np.zeros(20, np.int8)
    bias = graph.rng.integers(-999, 999, 20).astype(np.int32)
    results.append(graph.vendor("QGemm", *x, *w, bias, *out, transA=1, transB=1, alpha=0.7))
    results.append(graph.vendor("QGemm", *x, *w, bias, None, out[1], transA=1, transB=1))
    graph.output(*results)

    model = graph.model()
    inputs = full_range_inputs(model)
    expected = onnxruntime(model)(inputs)
    for run in compile_model(model).run, onnxruntime(export(model)):
        for name, got, want in zip(results, run(inputs), expected, strict=True):
            assert_close(got.astype(F), want.astype(F), name, rtol=0, atol=1)
            assert got.dtype == want.dtype and np.mean(got != want) < 0.01, name


def test_products_with_float_results():
    graph = VendorGraph()
    a, zero, bias = graph.input([2, 9, 36], np.uint8), np.uint8(119), graph.weight([108])
    w, scales = graph.narrow(36, 108), graph.scales(108)
    zeros = graph.rng.integers(-9, 9, 108).astype(np.int8)
    matrix = graph.input([9, 36], np.uint8)
    graph.output(
        graph.vendor("MatMulIntegerToFloat", a, w, F(0.02), scales, zero, zeros, bias),
        graph.vendor("MatMulIntegerToFloat", a, random_codes(graph.rng, [36, 5]), F(0.02), F(0.01)),
        graph.vendor("DynamicQuantizeMatMul", graph.input([2, 9, 36]), w, scales, zeros, bias),
        graph.vendor("QGemm", matrix, F(0.02), zero, w, F(0.01), np.int8(3)),
        graph.vendor("QGemm", matrix, F(0.02), zero, w, F(0.01), np.int8(3), None, F(0.3)),
        graph.vendor("MatMulIntegerToFloat", a, w, scales, F(0.02), zero, zeros, bias),
        graph.vendor("MatMulIntegerToFloat", a, w, F(0.02), graph.scales(2, 9, 1)),
    )
    past, lengths = graph.input([2, 2, 3, 4, 12]), np.int32([9, 6])
    qkv = a, w, bias, F(0.02), scales
    graph.output(graph.vendor("QAttention", *qkv, lengths, zero, zeros, num_heads=3))
    rest = None, zero, None, past
    graph.output(*graph.vendor("QAttention", *qkv, *rest, num_heads=3, unidirectional=1, outputs=2))
    model = graph.model()
    check(model, full_range_inputs(model))
    check_export(model, full_range_inputs(model))


def test_matmul_nbits():
    graph = VendorGraph()
    for rows, depth, columns, bits, block, zeros in [
        ("M", 128, 70, 4, 32, None),
        (1, 100, 33, 4, 16, "packed"),
        (9, 96, 40, 8, 32, "packed"),
        (3, 80, 24, 4, 16, "float"),
        (3, 160, 24, 2, 32, None),
        (2, 32, 3, 4, 32, "packed"),
    ]:
        blocks = -(-depth // block)
        codes = random_codes(graph.rng, [columns, blocks, block * bits // 8])
        zero = {
            None: None,
            "packed": random_codes(graph.rng, [columns, -(-blocks * bits // 8)]),
            "float": graph.rng.uniform(6, 9, [columns, blocks]).astype(F),
        }[zeros]
        operands = graph.input([2, rows, depth]), codes, graph.scales(columns, blocks), zero
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        graph.output(graph.vendor("MatMulNBits", *operands, None, graph.weight([columns]), **sizes))
    check(graph.model(), dims=[{"M": 1}, {"M": 11}])
    del graph.proto.output[3]  # The standard has no zero points that are floats.
    check_export(graph.model(), dims=[{"M": 11}])


@pytest.mark.parametrize(("depth", "columns", "block", "kind"), [(128, 70, 64, 1), (33, 7, 16, 0)])
def test_matmul_bnb4(depth, columns, block, kind):
    """ONNX Runtime's CPU kernel misreads `transB=0`, so that is checked by its definition."""
    graph, count = VendorGraph(), depth * columns
    stored = random_codes(graph.rng, [-(-count // 2)]), graph.scales(-(-count // block))
    form = {"K": depth, "N": columns, "block_size": block, "quant_type": kind}
    x = graph.input(["M", depth], name="x")
    graph.output(graph.vendor("MatMulBnb4", x, *stored, **form))
    check(graph.model(), dims=[{"M": 1}, {"M": 11}])

    graph.output(graph.vendor("MatMulBnb4", np.eye(columns, dtype=F), *stored, transB=0, **form))
    transposed, matrix = compile_model(graph.model()).run({"x": np.eye(depth, dtype=F)})
    assert_close([matrix], [transposed.T])


def test_gather_block_quantized():
    graph = VendorGraph()
    ids = graph.input([2, 5], np.int64)

    def gather(data, scales, zero=None, **attributes):
        operands = data, ids, graph.scales(*scales), zero
        graph.output(graph.vendor("GatherBlockQuantized", *operands, block_size=16, **attributes))

    def nibbles(shape, dtype):
        return (random_codes(graph.rng, shape) % 16).view(dtype)

    gather(random_codes(graph.rng, [40, 32]), [40, 4], bits=4)
    gather(random_codes(graph.rng, [40, 32]), [40, 4], random_codes(graph.rng, [40, 2]), bits=4)
    gather(random_codes(graph.rng, [40, 48]), [40, 3], random_codes(graph.rng, [40, 3]), bits=8)
    gather(nibbles([40, 41], ml_dtypes.int4), [40, 3], nibbles([40, 3], ml_dtypes.int4))
    gather(nibbles([32, 40], ml_dtypes.uint4), [2, 40], gather_axis=1, quantize_axis=0)
    check(graph.model(), {ids: np.int64([[0, 39, -1, 7, 7], [-40, 21, 3, 16, 15]])})


def test_dynamic_quantize_lstm():
    """ONNX Runtime also rounds the activations, to about 1% of their range."""
    graph = VendorGraph()
    w, r = graph.narrow(2, 12, 32), graph.narrow(2, 8, 32)
    ranges = graph.scales(2, 32), np.zeros([2, 32], np.int8), graph.scales(2), np.int8([3, -5])
    operands = graph.input([5, 3, 12]), w, r, graph.weight([2, 64]), *[None] * 4, *ranges
    attributes = {"hidden_size": 8, "direction": "bidirectional", "outputs": 3}
    graph.output(*graph.vendor("DynamicQuantizeLSTM", *operands, **attributes))
    check(graph.model(), rtol=0, atol=0.01)
    check_export(graph.model(), rtol=0, atol=0.01)
