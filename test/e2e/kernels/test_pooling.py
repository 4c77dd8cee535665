"""Pooling over windows."""

import pytest

LINE = [(1, 2), 5, (41, 8)]
PLANE = [(2, 1), 19, (11, 8), (13, 18)]
WIDE = [(2, 1), 3, (7, 4), (67, 9)]
VOLUME = [1, 3, (5, 6), (7, 4), (6, 9)]

WINDOWS = [
    (LINE, {"kernel_shape": [4], "strides": [3], "pads": [1, 2]}),
    (PLANE, {"kernel_shape": [2, 2], "strides": [2, 2]}),
    (PLANE, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    (PLANE, {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1}),
    (PLANE, {"kernel_shape": [3, 3], "dilations": [2, 3], "pads": [0, 2, 1, 0]}),
    (PLANE, {"kernel_shape": [4, 3], "strides": [1, 2], "auto_pad": "SAME_LOWER"}),
    (VOLUME, {"kernel_shape": [2, 3, 2], "strides": [1, 2, 2], "pads": [1, 0, 1, 0, 1, 1]}),
    (WIDE, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    (WIDE, {"kernel_shape": [2, 4], "strides": [1, 3], "dilations": [2, 2], "ceil_mode": 1}),
    ([2, 3, (37, 2)], {"kernel_shape": [5], "pads": [3, 1]}),
    ([1, 2, 4, 3, (35, 50)], {"kernel_shape": [2, 3, 1], "pads": [1, 0, 0, 0, 1, 0]}),
]


@pytest.mark.parametrize(
    ("operator", "settings"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
    ids=["max", "average", "average_with_padding"],
)
def test_windows(graph, operator, settings):
    for shape, window in WINDOWS:
        graph.output(graph.node(operator, graph.input(shape), **window, **settings))
    graph.check()


def test_padding_never_wins_the_maximum(graph):
    negative = graph.Sub(-1.0, graph.Abs(graph.input(PLANE)))
    graph.output(*graph.MaxPool(negative, kernel_shape=[3, 3], pads=[2, 1, 1, 2], outputs=2))
    negative = graph.Sub(-1.0, graph.Abs(graph.input(WIDE)))
    graph.output(graph.MaxPool(negative, kernel_shape=[3, 3], pads=[2, 1, 1, 2]))
    graph.check()


def test_global(graph):
    for shape in [LINE, PLANE, VOLUME]:
        x = graph.input(shape)
        graph.output(graph.GlobalAveragePool(x), graph.GlobalMaxPool(x))
    graph.check()


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_after_a_convolution(graph, layout):
    y = graph.Conv(graph.input(PLANE), graph.weight([35, 19, 1, 1], 19))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    graph.output(graph.MaxPool(y, **window), graph.AveragePool(y, **window))
    graph.output(graph.GlobalAveragePool(y))
    graph.check(layout=layout)
