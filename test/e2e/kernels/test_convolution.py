"""Convolutions of every kind, at sizes that leave a tail on every tile."""

import math

import pytest

from harness import Graph, assert_close, compile_model, onnxruntime, random_inputs

BATCH = (1, 2)
LENGTH = [(37, 12)]
PLANE = [(9, 14), (19, 11)]
VOLUME = [(5, 6), (7, 5), (9, 10)]


def conv(graph, x, channels, filters, kernel, group=1, **attributes):
    weights = graph.weight(
        [filters, channels // group, *kernel], channels // group * math.prod(kernel)
    )
    return graph.Conv(x, weights, graph.weight([filters]), group=group, **attributes)


def transposed(graph, x, channels, filters, kernel, group=1, **attributes):
    weights = graph.weight([channels, filters // group, *kernel], channels // group)
    return graph.ConvTranspose(x, weights, graph.weight([filters]), group=group, **attributes)


# Each case: the input's spatial extents, channels, filters, the kernel, attributes.
FAMILIES = {
    "dense": [
        (PLANE, 3, 17, [3, 3], {"pads": [1, 1, 1, 1]}),
        (PLANE, 21, 70, [3, 3], {}),
        (PLANE, 3, 33, [7, 7], {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
        (PLANE, 5, 1, [2, 4], {"pads": [0, 3, 2, 1], "strides": [1, 3], "dilations": [3, 2]}),
        (PLANE, 4, 9, [4, 3], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ],
    "wide": [([(15, 4), (13, 9)], 67, 131, [3, 3], {"pads": [1, 1, 1, 1]})],
    "pointwise": [
        (PLANE, 19, 67, [1, 1], {}),
        (PLANE, 33, 7, [1, 1], {"strides": [2, 2]}),
        (PLANE, 2, 16, [1, 1], {"pads": [1, 0, 2, 3]}),
        ([1, 1], 40, 11, [1, 1], {}),
    ],
    "mostly_padding": [
        ([(1, 2), (2, 1)], 6, 18, [5, 5], {"pads": [2, 2, 2, 2]}),
        ([(2, 3), (3, 1)], 6, 6, [3, 3], {"pads": [4, 0, 1, 5], "group": 6}),
    ],
    "grouped": [
        (PLANE, 6, 10, [3, 3], {"group": 2, "pads": [1, 0, 0, 2]}),
        (PLANE, 12, 57, [1, 1], {"group": 3}),
        (PLANE, 32, 32, [3, 2], {"group": 8, "strides": [2, 1], "dilations": [1, 2]}),
    ],
    "narrow_groups": [
        (PLANE, 28, 28, [3, 3], {"group": 7, "pads": [1, 1, 1, 1]}),
        (PLANE, 22, 22, [2, 5], {"group": 11, "pads": [0, 3, 1, 2], "dilations": [1, 2]}),
        (PLANE, 40, 40, [3, 3], {"group": 5, "pads": [1, 0, 1, 1], "strides": [2, 2]}),
        (PLANE, 33, 96, [3, 3], {"group": 3, "pads": [1, 1, 0, 1], "strides": [1, 2]}),
        (LENGTH, 3, 48, [11], {"group": 3, "pads": [5, 5]}),
    ],
    "depthwise": [
        (PLANE, 19, 19, [3, 3], {"group": 19, "pads": [1, 1, 1, 1]}),
        (PLANE, 67, 67, [5, 5], {"group": 67, "pads": [1, 2, 2, 1], "strides": [2, 2]}),
        (PLANE, 5, 15, [3, 2], {"group": 5, "dilations": [2, 3], "pads": [2, 0, 1, 1]}),
    ],
    "1d": [
        (LENGTH, 7, 35, [5], {"pads": [4, 0], "dilations": [2]}),
        (LENGTH, 1, 18, [8], {"strides": [4]}),
        (LENGTH, 21, 21, [3], {"group": 21, "pads": [1, 2], "strides": [2]}),
    ],
    "3d": [
        (VOLUME, 3, 18, [3, 3, 3], {"pads": [1, 0, 2, 0, 1, 1], "strides": [2, 1, 2]}),
        (VOLUME, 4, 6, [2, 1, 3], {"group": 2, "dilations": [3, 1, 2]}),
        (VOLUME, 17, 17, [3, 3, 3], {"group": 17, "pads": [1] * 6}),
    ],
}

TRANSPOSED_FAMILIES = {
    "dense": [
        (PLANE, 19, 9, [2, 2], {"strides": [2, 2]}),
        (PLANE, 5, 18, [4, 4], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        (PLANE, 3, 4, [3, 3], {"pads": [0, 1, 2, 0]}),
        (PLANE, 3, 5, [3, 2], {"strides": [2, 3], "dilations": [2, 1], "output_padding": [1, 2]}),
    ],
    "grouped": [
        (PLANE, 6, 10, [3, 3], {"group": 2, "strides": [2, 2], "pads": [1, 0, 0, 1]}),
        (PLANE, 17, 17, [4, 4], {"group": 17, "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ],
    "1d_3d": [
        (LENGTH, 9, 20, [16], {"strides": [8], "pads": [4, 4]}),
        (VOLUME, 3, 5, [2, 3, 1], {"strides": [2, 2, 2], "pads": [0, 1, 0, 1, 0, 0]}),
    ],
}


def add_cases(graph, operator, cases):
    for space, channels, filters, kernel, attributes in cases:
        x = graph.input([BATCH, channels, *space])
        graph.output(operator(graph, x, channels, filters, kernel, **attributes))


@pytest.mark.parametrize("family", FAMILIES)
def test_convolution(graph, family):
    add_cases(graph, conv, FAMILIES[family])
    graph.check()


@pytest.mark.parametrize("family", TRANSPOSED_FAMILIES)
def test_transposed(graph, family):
    add_cases(graph, transposed, TRANSPOSED_FAMILIES[family])
    graph.check()


def test_run_time_weights(graph):
    x = graph.input([BATCH, 6, *PLANE])
    graph.output(graph.Conv(x, graph.input([19, 6, 3, 3]), graph.input([19]), pads=[1] * 4))
    graph.output(graph.Conv(x, graph.input([6, 1, 3, 3]), group=6))
    graph.check()


def inverted_residual(graph, x):
    """Expand, depthwise, squeeze and excite, project; then a pool and a skip connection."""
    statistics = [graph.weight([30]) for _ in range(3)] + [graph.Exp(graph.weight([30]))]
    y = graph.Clip(graph.BatchNormalization(conv(graph, x, 5, 30, [1, 1]), *statistics), 0.0, 6.0)
    y = conv(graph, y, 30, 30, [3, 3], group=30, pads=[1] * 4)
    y = graph.Mul(y, graph.Sigmoid(y))
    y = graph.Mul(y, graph.Sigmoid(conv(graph, graph.GlobalAveragePool(y), 30, 30, [1, 1])))
    y = graph.Add(conv(graph, y, 30, 5, [1, 1]), x)
    pooled = graph.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4)
    return conv(graph, graph.Concat(pooled, y, axis=1), 10, 7, [3, 3], strides=[2, 2])


@pytest.mark.parametrize("layout", ["auto", "nchw", "nhwc"])
def test_block(graph, layout):
    y = inverted_residual(graph, graph.input([BATCH, 5, *PLANE]))
    graph.output(y, graph.Flatten(y))
    graph.check(layout=layout)


@pytest.mark.parametrize("shape", [[2, 5, 9, 11], ["N", 5, "H", "W"]], ids=["static", "dynamic"])
def test_io_layout(shape):
    graph = Graph()
    y = inverted_residual(graph, graph.input(shape, name="image"))
    graph.output(y, graph.Flatten(y))
    model = graph.model()
    inputs = random_inputs(model, {"N": 2, "H": 9, "W": 11})
    features, flat = onnxruntime(model)(inputs)

    outputs = compile_model(model, io_layout="nhwc").run([inputs["image"].transpose(0, 2, 3, 1)])
    assert_close(outputs, [features.transpose(0, 2, 3, 1), flat])
