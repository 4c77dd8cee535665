"""Graphs for the tests of GPU kernels.

The operands are multiples of 1/8, which every format holds exactly. So a result differs from
float32's by its own rounding alone.
"""

import math

import numpy as np

from harness import Graph, check, random_inputs
from harness.compare import TOLERANCES

# Options that between them use each way to copy and to multiply tiles.
SETUPS = {
    "fma": {"gpu": "sm_60"},
    "fma_async": {"gpu": "sm_90"},
    "tf32": {"gpu": "sm_80", "precision": "tf32"},
    "turing": {"gpu": "sm_75", "precision": "f16"},
    "f16": {"gpu": "sm_90", "precision": "f16"},
    "bf16": {"gpu": "sm_80", "precision": "bf16"},
    "wgmma": {"gpu": "sm_90a", "precision": "f16"},
}
TYPES = {"f16": "float16", "bf16": "bfloat16"}


def eighths(array):
    return np.round(np.clip(array, -4, 4) * 8).astype(np.float32) / 8


class ExactGraph(Graph):
    def weight(self, shape, fan_in=1):
        scale = 2.0 ** -round(math.log2(fan_in) / 2)
        return self.constant(eighths(self.rng.standard_normal(shape)) * np.float32(scale))

    def feeds(self, dims=({},)):
        model = self.model()
        inputs = [random_inputs(model, extents, seed) for seed, extents in enumerate(dims)]
        return [
            {name: eighths(x) if x.dtype == np.float32 else x for name, x in feed.items()}
            for feed in inputs
        ]

    def check(self, setup, dims=({},)):
        check(self.model(), *self.feeds(dims), rtol=tolerance(setup), **SETUPS[setup])


def tolerance(setup):
    return TOLERANCES[TYPES.get(SETUPS[setup].get("precision"), "float32")]


def conv(graph, space, channels, filters, kernel, group=1, **attributes):
    x = graph.input([2, channels, *space])
    depth = channels // group * math.prod(kernel)
    weights = graph.weight([filters, channels // group, *kernel], depth)
    return graph.Conv(x, weights, graph.weight([filters]), group=group, **attributes)


def attention(graph, queries, keys, depth, width, mask=None, after=lambda weights: weights):
    q, k, v = (graph.input([2, n, d]) for n, d in [(queries, depth), (keys, depth), (keys, width)])
    scores = graph.Mul(graph.MatMul(q, graph.Transpose(k, perm=[0, 2, 1])), 0.125)
    scores = graph.Add(scores, mask) if mask else scores
    return graph.MatMul(after(graph.Softmax(scores)), v)
