"""Scaled-down networks of the usual kinds, whose extents are `batch` and `length`."""

import numpy as np

from harness.models import Graph

VOCABULARY = 50


def _named_output(graph, value, name):
    graph.node("Identity", value)
    graph.proto.node[-1].output[0] = name
    graph.output(name)
    return graph.model()


def _linear(graph, x, inputs, outputs):
    return graph.Add(
        graph.MatMul(x, graph.weight([inputs, outputs], inputs)), graph.weight([outputs])
    )


def cnn(size=20):
    """A stem, a residual block, an inverted one with squeeze and excitation, and a head."""
    graph = Graph()

    def conv(x, inputs, outputs, kernel=1, stride=1, group=1):
        shape = [outputs, inputs // group, kernel, kernel]
        weight, bias = graph.weight(shape, np.prod(shape[1:])), graph.weight([outputs], 10)
        return graph.Conv(
            x, weight, bias, pads=[kernel // 2] * 4, strides=[stride] * 2, group=group
        )

    x = graph.Relu(conv(graph.input(["batch", 3, size, size], name="image"), 3, 32, 5))
    x = graph.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    y = conv(graph.Relu(conv(x, 32, 64, 3)), 64, 64, 3)
    x = graph.Relu(graph.Add(y, conv(x, 32, 64)))
    x = graph.Clip(conv(graph.HardSwish(conv(x, 64, 96)), 96, 96, 3, 2, group=96), 0.0, 6.0)
    gate = conv(graph.Relu(conv(graph.GlobalAveragePool(x), 96, 12)), 12, 96)
    x = graph.GlobalAveragePool(conv(graph.Mul(x, graph.Sigmoid(gate)), 96, 40))
    return _named_output(graph, _linear(graph, graph.Flatten(x), 40, 10), "logits")


def transformer(width=128, heads=2, layers=1):
    """An encoder like BERT, with its inputs."""
    graph = Graph()
    ids, mask, kinds = (
        graph.input(["batch", "length"], np.int64, name)
        for name in ("input_ids", "attention_mask", "token_type_ids")
    )

    def norm(x):
        return graph.LayerNormalization(x, graph.weight([width]), graph.weight([width], 10))

    def split(x, order):
        x = graph.Reshape(_linear(graph, x, width, width), [0, 0, heads, width // heads])
        return graph.Transpose(x, perm=order)

    words = graph.Gather(graph.weight([VOCABULARY, width]), ids)
    x = norm(graph.Add(words, graph.Gather(graph.weight([2, width]), kinds)))
    hidden = graph.Sub(1.0, graph.Cast(graph.Unsqueeze(mask, [1, 2]), to=1))
    bias = graph.Mul(hidden, np.finfo(np.float32).min)
    for _ in range(layers):
        scores = graph.MatMul(split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
        weights = graph.Softmax(graph.Add(graph.Mul(scores, (heads / width) ** 0.5 / 2), bias))
        mixed = graph.Transpose(graph.MatMul(weights, split(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = norm(graph.Add(x, _linear(graph, graph.Reshape(mixed, [0, 0, width]), width, width)))
        inner = graph.Gelu(_linear(graph, x, width, 2 * width))
        x = norm(graph.Add(x, _linear(graph, inner, 2 * width, width)))
    return _named_output(graph, x, "last_hidden_state")


def tokens(batch, length):
    """Inputs for the transformer, in which each row has more padding than the last."""
    rng = np.random.default_rng(length)
    kept = np.maximum(1, length - 7 * np.arange(batch))
    return {
        "input_ids": rng.integers(0, VOCABULARY, (batch, length)),
        "attention_mask": np.int64(np.arange(length) < kept[:, None]),
        "token_type_ids": rng.integers(0, 2, (batch, length)),
    }


def decoder(dtype, width=512, heads=8, shared=2, layers=1, vocabulary=1024):
    """A 4-bit decoder with grouped queries, as onnxruntime-genai's model builder writes them.

    Its other extents are `past`, the length of its caches, and `total`, that of its mask.
    """
    graph, size = Graph(), width // heads

    def vendor(name, *operands, **attributes):
        return graph.node(name, *operands, domain="com.microsoft", **attributes)

    def linear(x, depth, columns):
        codes = graph.rng.integers(0, 256, [columns, depth // 32, 16], np.uint8)
        scales = graph.rng.uniform(0.1, 0.3, columns * depth // 32) / depth**0.5
        settings = {"K": depth, "N": columns, "bits": 4, "block_size": 32}
        return vendor("MatMulNBits", x, codes, scales.astype(dtype), **settings)

    def norm(x):
        scale = graph.rng.uniform(0.5, 1.5, width).astype(dtype)
        return graph.SimplifiedLayerNormalization(x, scale, axis=-1, epsilon=1e-5)

    ids = graph.input(["batch", "length"], np.int64, "input_ids")
    mask = graph.input(["batch", "total"], np.int64, "attention_mask")
    last = graph.Cast(graph.Sub(graph.ReduceSum(mask, [1], keepdims=0), 1), to=6)
    total = graph.Cast(graph.Gather(graph.Shape(mask), 1), to=6)
    angles = np.outer(range(2048), 1e4 ** -np.linspace(0, 1, size // 2))
    tables = [graph.constant(turn(angles).astype(dtype)) for turn in (np.cos, np.sin)]
    x = graph.Gather(graph.rng.standard_normal([VOCABULARY, width]).astype(dtype), ids)
    presents = []
    for layer in range(layers):
        names = [f"{layer}.{kind}" for kind in ("key", "value")]
        shape = ["batch", shared, "past", size]
        pasts = [graph.input(shape, dtype, f"past_key_values.{name}") for name in names]
        packed = linear(norm(x), width, width + 2 * shared * size)
        operands = [packed, None, None, *pasts, last, total, *tables]
        settings = {"num_heads": heads, "kv_num_heads": shared, "do_rotary": 1}
        mixed = vendor("GroupQueryAttention", *operands, outputs=3, **settings)[0]
        graph.proto.node[-1].output[1:] = [f"present.{name}" for name in names]
        presents += graph.proto.node[-1].output[1:]
        x = graph.Add(x, linear(mixed, width, width))
        normed = norm(x)
        gate, up = (linear(normed, width, 3 * width) for _ in range(2))
        inner = graph.Mul(graph.Mul(gate, graph.Sigmoid(gate)), up)
        x = graph.Add(x, linear(inner, 3 * width, width))
    graph.output(linear(norm(x), width, vocabulary), *presents)
    return graph.model()
