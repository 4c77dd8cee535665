"""A GroupQueryAttention node, and its inputs for `S` new tokens after a cache of `P`."""

import numpy as np

from harness.models import Graph, random_inputs


def grouped(heads, shared, size, dtype=np.float32, more=(), **settings):
    graph = Graph()
    operands = [graph.input(["B", "S", count * size], dtype) for count in (heads, shared, shared)]
    operands += [graph.input(["B", shared, "P", size], dtype, name) for name in ("k", "v")]
    operands += [graph.input(["B"], np.int32, "last"), graph.input([], np.int32, "total")]
    settings |= {"num_heads": heads, "kv_num_heads": shared, "domain": "com.microsoft"}
    graph.output(*graph.GroupQueryAttention(*operands, *more, outputs=3, **settings))
    return graph.model()


def step(model, S, P, B=1, used=None, **more):
    total = S + (P if used is None else used)
    lengths = {"last": np.full([B], total - 1, np.int32), "total": np.array(total, np.int32)}
    return random_inputs(model, {"B": B, "S": S, "P": P, **more}) | lengths
