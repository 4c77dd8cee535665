"""Kernels that write parts of a tensor, have several results, or chain several anchors."""

import pytest

import onnxc

EVERYWHERE = pytest.mark.parametrize(
    "options", [{}, {"tile_for": "x86-64-v3"}, {"cc": "gcc -O1"}, {"gpu": "sm_80"}], ids=str
)


def kernels_of(graph, folder):
    """The text of each kernel."""
    onnxc.build(graph.model(), folder / "model.mlir", stop_after="configure", cpu="x86-64-v3")
    return (folder / "model.mlir").read_text().split("nn.kernel")[1:]


def conv(graph, x, channels, filters, size=1, **attributes):
    weights = graph.weight([filters, channels, size, size], channels * size * size)
    return graph.Relu(graph.Conv(x, weights, pads=[size // 2] * 4, **attributes))


def assert_no_copies(graph, folder):
    for kernel in kernels_of(graph, folder):
        assert "nn.concat" not in kernel
        assert "nn.insert" not in kernel or "nn.conv" in kernel or "nn.pool" in kernel


@EVERYWHERE
@pytest.mark.parametrize("nested", [False, True])
def test_dense_block(graph, nested, options, tmp_path):
    first = conv(graph, graph.input([(1, 2), 5, (9, 4), (7, 11)]), 5, 19)
    features, joined, channels = [first], first, 19
    for growth in 9, 16, 11:
        x = graph.Sigmoid(joined)
        features.append(conv(graph, x, channels, growth, 3))
        joined = graph.Concat(*([joined, features[-1]] if nested else features), axis=1)
        channels += growth
    graph.output(conv(graph, joined, channels, 3))
    graph.check(**options)
    assert_no_copies(graph, tmp_path)


@EVERYWHERE
def test_channel_shuffle(graph, options, tmp_path):
    def shuffle(a, b):
        halves = graph.Reshape(graph.Concat(a, b, axis=1), [-1, 2, 21, 5, 6])
        return graph.Reshape(graph.Transpose(halves, perm=[0, 2, 1, 3, 4]), [-1, 42, 5, 6])

    x = graph.input([(1, 3), 7, 5, 6])
    x = shuffle(conv(graph, x, 7, 21), conv(graph, x, 7, 21))
    for _ in range(2):
        kept, changed = graph.Split(x, axis=1, num_outputs=2, outputs=2)
        x = shuffle(kept, conv(graph, changed, 21, 21))
    graph.output(graph.Conv(x, graph.weight([42, 1, 3, 3], 9), group=42))
    graph.check(**options)
    assert_no_copies(graph, tmp_path)


@EVERYWHERE
def test_parts_of_every_kind(graph, options):
    """A part may be repeated, be an output too, be in two concats, or be in memory already."""
    x = graph.input([(5, 2), 24])
    a, b = (graph.MatMul(x, graph.weight([24, width], 24)) for width in (24, 9))
    graph.output(graph.Concat(a, b, a, graph.Softmax(b), x, axis=1), b)
    graph.output(graph.Concat(graph.Tanh(a), a, graph.ReduceMax(a, [0]), axis=0))
    graph.output(
        graph.Concat(*(graph.Add(graph.ReduceSum(b, [1]), i / 8) for i in range(40)), axis=1)
    )
    graph.check(**options)


def test_skip_connection_whose_sizes_are_checked_later(graph):
    skip = conv(graph, graph.input([1, 4, (8, 4), (6, 10)]), 4, 17, 3)
    small = conv(graph, graph.MaxPool(skip, kernel_shape=[2, 2], strides=[2, 2]), 17, 18)
    large = graph.Resize(small, None, [1.0, 1.0, 2.0, 2.0])
    graph.output(conv(graph, graph.Concat(skip, large, axis=1), 35, 20, 3))
    graph.check()


def test_several_results(graph, tmp_path):
    x, y = (graph.input([(7, 1), (45, 3)]) for _ in range(2))
    residual = graph.Add(x, y)
    graph.output(graph.Softmax(residual), residual)
    gate = graph.Sigmoid(y)
    graph.output(graph.Mul(x, gate), gate)
    product = graph.MatMul(graph.input([(7, 1), 13]), graph.weight([13, 21]))
    graph.output(graph.Relu(product), product)
    square = graph.Mul(x, x)
    graph.output(graph.ReduceSum(square, [0]), square)
    graph.check()
    assert len(kernels_of(graph, tmp_path)) == 4


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4"])
def test_small_layers_over_many_rows(graph, cpu, tmp_path):
    x = graph.input([(4001, 3), 11])
    y = graph.Tanh(graph.MatMul(x, graph.weight([11, 67], 11)))
    y = graph.LayerNormalization(y, graph.weight([67]))
    y = graph.Add(graph.MatMul(y, graph.weight([67, 5], 67)), graph.weight([5]))
    graph.output(graph.LogSoftmax(y))
    z = graph.Relu(graph.MatMul(x, graph.weight([11, 70], 11)))
    graph.output(graph.MatMul(z, graph.weight([70, 19], 70)))
    graph.check(tile_for=cpu)
    assert len(kernels_of(graph, tmp_path)) == 2
