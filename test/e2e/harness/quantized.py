"""Builds quantized models, and inputs that take every code."""

import numpy as np

from harness.models import random_inputs


def random_codes(rng, shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def full_range_inputs(model, dims=None, seed=0):
    rng = np.random.default_rng(seed)
    inputs = random_inputs(model, dims, seed)
    return {
        k: random_codes(rng, x.shape, x.dtype) if x.itemsize == 1 else x for k, x in inputs.items()
    }


def weights(rng, shape, spread):
    """Signed bytes. x86 has a form of product for each spread: its pairs overflow 16 bits never,
    seldom or often."""
    if spread == "wide":
        return random_codes(rng, shape, np.int8)
    values = rng.integers(-64, 65, shape).astype(np.int8)
    if spread == "outliers":
        where = rng.choice(values.size, max(values.size // 200, 1), replace=False)
        values.flat[where] = rng.choice([-128, 127], len(where))
    return values


def quantize(graph, x, scale, zero):
    return graph.QuantizeLinear(x, np.float32(scale), zero)


def dequantize(graph, x, scale, zero=None, **attributes):
    return graph.DequantizeLinear(x, np.asarray(scale, np.float32), zero, **attributes)


def round_trip(graph, x, scale, zero):
    return dequantize(graph, quantize(graph, x, scale, zero), scale, zero)


def residual_network(graph, dtype, scale_of):
    """Convolutions, pools, a residual sum, a concatenation and a classifier in QDQ form.

    `scale_of` turns a power of two into the scale to use. Returns the quantized tensors.
    """
    rng, shift = graph.rng, int(np.iinfo(dtype).min)
    seen = []

    def stage(x, scale, zero):
        scale, zero = scale_of(scale), dtype(zero + shift)
        seen.append(quantize(graph, x, scale, zero))
        return dequantize(graph, seen[-1], scale, zero), scale

    def product(op, x, shape, **attributes):
        scales = np.float32([scale_of(2.0 ** -rng.integers(9, 11)) for _ in range(shape[0])])
        w = dequantize(graph, weights(rng, shape, "wide"), scales, axis=0)
        bias = rng.integers(-999, 999, shape[0]).astype(np.int32)
        bias = dequantize(graph, bias, np.float32(x[1]) * scales, axis=0)
        return graph.node(op, x[0], w, bias, **attributes)

    x = stage(graph.input([2, 3, 21, 18]), 2**-5, 120)
    x = stage(product("Conv", x, [24, 3, 3, 3], pads=[1] * 4), 2**-6, 0)
    x = stage(graph.MaxPool(x[0], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 2**-6, 0)
    y = stage(graph.Relu(product("Conv", x, [40, 24, 1, 1])), 2**-7, 0)
    y = stage(product("Conv", y, [40, 1, 3, 3], pads=[1] * 4, group=40), 2**-8, 131)
    y = stage(product("Conv", y, [24, 40, 3, 3], pads=[1] * 4), 2**-7, 125)
    z = stage(graph.Add(x[0], y[0]), 2**-6, 60)
    z = stage(graph.Concat(z[0], y[0], axis=1), 2**-6, 60)
    z = stage(graph.AveragePool(z[0], kernel_shape=[2, 2], strides=[1, 2]), 2**-6, 61)
    z = stage(graph.Slice(z[0], [0], [8], [2]), 2**-6, 61)
    z = stage(graph.GlobalAveragePool(z[0]), 2**-7, 100)
    z = stage(graph.Flatten(z[0]), 2**-7, 100)
    stage(product("Gemm", z, [10, 48], transB=1), 2**-6, 128)
    return seen
