"""Fused attention, chained windows, and the tiles of CPUs other than this one."""

import numpy as np
import pytest

TILES = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]


def conv3x3(graph, x, channels, filters, pads):
    weights = graph.weight([filters, channels, 3, 3], channels * 9)
    return graph.Conv(x, weights, graph.weight([filters]), pads=pads)


def attend(graph, batch, queries, keys, depth, width, adjust):
    q = graph.input([*batch, queries, depth])
    k = graph.input([*batch, keys, depth])
    v = graph.input([*batch, keys, width])
    order = [*range(len(batch)), len(batch) + 1, len(batch)]
    return graph.MatMul(adjust(graph.MatMul(q, graph.Transpose(k, perm=order))), v)


def test_attention_with_work_around_the_softmax(graph):
    queries, keys = (7, 1), (45, 3)
    visible = graph.input([queries, keys], np.bool_)
    gate = graph.input([3, 1, keys])

    def adjust(scores):
        masked = graph.Where(visible, graph.Mul(scores, 0.3), -1e9)
        return graph.Mul(graph.Softmax(masked), gate)

    graph.output(graph.Tanh(attend(graph, [(2, 1), 3], queries, keys, 9, 21, adjust)))
    graph.check()


def test_attention_whose_weights_are_an_output_too(graph):
    def adjust(scores):
        weights = graph.Softmax(scores)
        graph.output(weights)
        return weights

    graph.output(attend(graph, [2], (5, 14), (19, 33), 8, 16, adjust))
    graph.check()


@pytest.mark.parametrize(
    "options", [*({"tile_for": cpu} for cpu in TILES), {"cpu": ",".join(TILES)}], ids=str
)
def test_tiles_of_each_level(graph, options):
    x = graph.input([1, 35, (17, 6), (22, 9)])
    y = graph.Sigmoid(conv3x3(graph, x, 35, 70, [1, 1, 1, 1]))
    y = graph.Conv(y, graph.weight([70, 1, 3, 3], 9), group=70, pads=[1, 1, 1, 1])
    y = graph.Conv(y, graph.weight([131, 70, 2, 2], 280), strides=[2, 1])
    graph.output(graph.MaxPool(y, kernel_shape=[2, 2]))
    graph.output(graph.GlobalAveragePool(y))
    mixed = attend(graph, [2], (13, 1), (70, 5), 12, 37, graph.Softmax)
    graph.output(graph.LayerNormalization(mixed, graph.weight([37])))
    graph.check(**options)


@pytest.mark.parametrize("cpu", TILES)
def test_transposing_in_squares(graph, cpu):
    for dtype in [np.float32, np.int64, np.uint8]:
        graph.output(graph.Transpose(graph.input([(37, 16), (19, 50)], dtype)))
    x = graph.input([(1, 2), 21, (7, 3), (33, 8)])
    graph.output(graph.Transpose(graph.Exp(x), perm=[0, 2, 3, 1]))
    graph.output(graph.Pad(graph.Transpose(x, perm=[3, 2, 0, 1]), [1, 0, 0, 2, 2, 1, 0, 3]))
    graph.check(tile_for=cpu)


def test_thin_products(graph):
    graph.output(graph.Gemm(graph.input([1, (45, 3)]), graph.input([(19, 2), (45, 3)]), transB=1))
    graph.output(graph.MatMul(graph.input([3, (11, 1), 70]), graph.weight([70, 2], 70)))
    graph.check()


@pytest.mark.parametrize("options", [{}, {"tile_for": TILES[2]}, {"cpu": ",".join(TILES)}], ids=str)
def test_convolution_to_few_channels(graph, options):
    x = graph.Conv(graph.input([(1, 2), 3, (9, 4), (13, 7)]), graph.weight([48, 3, 1, 1], 3))
    for filters, size, groups, step in (1, 3, 1, 1), (3, 5, 1, 2), (5, 2, 1, 1), (4, 3, 2, 1):
        weights = graph.weight([filters, 48 // groups, size, size], 48 * size * size)
        window = {"strides": [step, 1], "dilations": [1, step], "pads": [2] * 4}
        graph.output(graph.Conv(x, weights, graph.weight([filters]), group=groups, **window))
    graph.check(**options)


@pytest.mark.parametrize("cpu", TILES[1:])
def test_chained_windows(graph, cpu):
    """Each image between two anchors is too large for the cache."""
    x = graph.input([(2, 1), 5, (45, 3), (47, 14)])

    def widened(channels):
        weights = graph.weight([channels, 5, 1, 1], 5)
        return graph.Tanh(graph.Conv(x, weights, graph.weight([channels])))

    for channels, size, stride, pads in (
        (70, 3, 1, [1, 1, 1, 1]),
        (67, 5, 2, [0, 2, 4, 1]),
        (81, 2, 3, [3, 0, 0, 0]),
    ):
        weights = graph.weight([channels, 1, size, size], size * size)
        graph.output(
            graph.Relu(
                graph.Conv(
                    widened(channels), weights, group=channels, strides=[stride] * 2, pads=pads
                )
            )
        )
    graph.output(
        graph.MaxPool(widened(66), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    )
    graph.output(graph.AveragePool(widened(72), kernel_shape=[2, 3], pads=[1, 0, 1, 2]))
    graph.check(tile_for=cpu)


def test_gate_moves_to_the_weights(graph):
    for batch in 1, 2:
        x = graph.Conv(graph.input([batch, 3, (9, 1), 11]), graph.weight([21, 3, 1, 1], 3))
        gated = graph.Mul(graph.Sigmoid(graph.GlobalAveragePool(x)), x)
        graph.output(graph.Conv(gated, graph.weight([5, 21, 1, 1], 21), strides=[1, 2]))
    graph.check()


def test_upsampling_and_reflecting_between_convolutions(graph):
    x = graph.Conv(graph.input([(1, 2), 3, (5, 4), (7, 3)]), graph.weight([19, 3, 1, 1], 3))
    larger = graph.Resize(x, None, [1.0, 1.0, 2.0, 3.0])
    padded = graph.Pad(larger, [0, 0, 1, 2, 0, 0, 3, 1], mode="reflect")
    graph.output(graph.Conv(padded, graph.weight([7, 19, 2, 2], 76)))
    graph.check()


def test_group_normalization_between_convolutions(graph):
    x = graph.Conv(graph.input([(2, 1), 3, (9, 4), (7, 12)]), graph.weight([24, 3, 1, 1], 3))
    groups = graph.Reshape(x, [0, 4, -1])
    normal = graph.InstanceNormalization(groups, graph.weight([4]), graph.weight([4]))
    y = graph.Reshape(normal, graph.Shape(x))
    graph.output(graph.Conv(y, graph.weight([5, 24, 1, 1], 24)))
    graph.check()
