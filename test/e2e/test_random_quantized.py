"""Seeded random QDQ layers. Scales are powers of two, so ONNX Runtime's float results are exact."""

import os

import numpy as np
import pytest

from harness import Graph, check
from harness.quantized import dequantize, full_range_inputs, quantize, random_codes, weights

FIRST, END = map(int, os.getenv("ONNXC_TEST_SEEDS", "0..4").split(".."))
OPTIONS = [{}, {}, {"tile_for": "cascadelake"}, {"layout": "nchw"}, {"cpu": "x86-64-v2"}]


class Layers(Graph):
    def __init__(self, seed):
        super().__init__(seed=seed)
        self.dims = {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def some(self, low, high, count):
        return self.rng.integers(low, high + 1, count).tolist()

    def maybe_dynamic(self, extent):
        if self.rng.random() < 0.7:
            return extent
        self.dims[f"n{extent}"] = extent
        return f"n{extent}"

    def zero_point(self):
        dtype = self.pick(np.uint8, np.int8)
        return self.pick(dtype(np.iinfo(dtype).min), random_codes(self.rng, [], dtype))

    def activations(self, shape):
        zero = self.zero_point()
        if self.pick(True, False):
            return dequantize(self, self.input(shape, zero.dtype), 2**-5, zero)
        return dequantize(self, quantize(self, self.input(shape), 2**-5, zero), 2**-5, zero)

    def constants(self, shape, axis):
        count = self.pick([], [shape[axis]])
        scale = 2.0 ** self.rng.integers(-9, -7, count)
        if self.rng.random() < 0.3:
            values, zero = random_codes(self.rng, shape), random_codes(self.rng, count)
            return dequantize(self, values, scale, zero, axis=axis)
        values = weights(self.rng, shape, self.pick("narrow", "outliers", "wide"))
        return dequantize(self, values, scale, axis=axis)

    def convolution(self):
        rank, groups = self.pick(1, 2, 2, 2, 3), self.pick(1, 1, 2, 7)
        inputs, outputs = self.pick(1, 1, 3, 4, 9), self.pick(1, 1, 2, 5, 16, 41)
        space = map(self.maybe_dynamic, self.some(5, 24 // rank + 2, rank))
        x = self.activations([self.maybe_dynamic(self.pick(1, 2)), inputs * groups, *space])
        w = self.constants([outputs * groups, inputs, *self.some(1, 3, rank)], 0)
        steps = {"strides": self.some(1, 2, rank), "dilations": self.some(1, 2, rank)}
        return self.Conv(x, w, group=groups, pads=self.some(0, 2, 2 * rank), **steps)

    def product(self):
        rows, depth, columns = (self.pick(1, 2, 4, 7, 16, 33, 100) for _ in range(3))
        rows = self.maybe_dynamic(rows)
        kind = self.pick("plain", "transposed", "batched", "constant on the left")
        if kind == "plain":
            return self.MatMul(
                self.activations([2, rows, depth]), self.constants([depth, columns], 1)
            )
        if kind == "transposed":
            x, w = self.activations([depth, rows]), self.constants([columns, depth], 0)
            return self.Gemm(x, w, transA=1, transB=1)
        if kind == "batched":
            depth, columns = self.maybe_dynamic(depth), self.maybe_dynamic(columns)
            x, w = self.activations([3, rows, depth]), self.activations([2, 1, depth, columns])
            return self.MatMul(x, w)
        return self.MatMul(self.constants([columns, depth], 0), self.activations([2, depth, rows]))


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_layers(seed):
    graph = Layers(seed)
    for _ in range(4):
        y = graph.pick(graph.convolution, graph.product)()
        graph.output(graph.pick(y, quantize(graph, y, 2**-6, graph.zero_point())))
    model = graph.model()
    inputs = full_range_inputs(model, graph.dims, seed)
    check(model, inputs, rtol=0, atol=0, threads=(1, 3), **graph.pick(*OPTIONS))
