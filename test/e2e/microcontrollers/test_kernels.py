"""Each microkernel at odd shapes, under QEMU, against ONNX's reference evaluator."""

import numpy as np
import pytest

from benchmarks.mcu.networks import Network
from harness import Graph, assert_close, assert_same_bits, onnxruntime, random_inputs, reference
from harness.boards import check_same_bits, run_on
from harness.quantized import full_range_inputs, weights

# The input's shape, the filters' and the attributes.
CONVOLUTIONS = [
    ([1, 3, 7, 6], [5, 3, 3, 3], {"pads": [1, 1, 1, 1]}),
    ([1, 1, 9, 5], [7, 1, 4, 3], {"pads": [2, 1, 1, 1], "strides": [2, 2]}),
    ([2, 20, 5, 3], [9, 20, 3, 2], {"pads": [0, 1, 2, 0], "dilations": [1, 2]}),
    ([1, 32, 5, 5], [6, 32, 1, 1], {"strides": [2, 2]}),
    ([1, 14, 11], [6, 7, 3], {"pads": [3, 0], "group": 2}),
    ([1, 8, 3, 3, 4], [3, 8, 2, 2, 3], {"pads": [1, 0, 1] * 2}),
    ([1, 7, 6, 13], [7, 1, 3, 3], {"pads": [1, 1, 1, 1], "group": 7}),
    ([1, 9, 7, 8], [9, 1, 2, 5], {"pads": [0, 2, 1, 1], "group": 9, "strides": [2, 2]}),
]
# The rows, with any batch, then the depth and the columns.
PRODUCTS = [([1], 67, 13), ([1], 64, 8), ([2, 7], 5, 3), ([13], 144, 9)]


def integer_products(step=1):
    graph = Graph()
    for shape, filters, attributes in CONVOLUTIONS[::step]:
        # Half of the images come with their channels last, as a camera gives them.
        x = graph.input(shape, np.int8)
        if len(graph.proto.input) % 2:
            graph.proto.input.pop()
            x = graph.input([shape[0], *shape[2:], shape[1]], np.int8)
            x = graph.Transpose(x, perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])
        w = weights(graph.rng, filters, "wide")
        graph.output(graph.ConvInteger(x, w, np.int8(-7), **attributes))
    for rows, depth, columns in PRODUCTS[::step]:
        w = weights(graph.rng, [depth, columns], "wide")
        graph.output(graph.MatMulInteger(graph.input([*rows, depth], np.int8), w, np.int8(5)))
    return graph


def check_exactly(core, graph, folder, extents=None, **options):
    model = graph.model()
    feeds = full_range_inputs(model, extents)
    expected = reference(model)(feeds)
    dims = list((extents or {}).values())
    assert_same_bits(
        run_on(core, model, feeds, expected, folder, dims=dims, **options).outputs, expected
    )


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_products(core, tmp_path):
    check_exactly(core, integer_products(), tmp_path)


@pytest.mark.parametrize("candidate", range(6))
def test_each_tile(candidate, tmp_path):
    check_exactly("cortex-m4", integer_products(step=2), tmp_path, candidate=candidate)


@pytest.mark.parametrize(
    ("core", "source", "portable"),
    [
        ("cortex-m4", "gcc", False),
        ("cortex-m55", "gcc", False),
        ("cortex-m33", "clang", False),
        ("cortex-m55", "clang", False),
        ("cortex-m7", "gcc", True),
    ],
)
def test_c_source(core, source, portable, tmp_path):
    check_exactly(core, integer_products(step=2), tmp_path, source=source, portable=portable)
    named = "vmladava(" if core == "cortex-m55" else "smlad("
    assert (named in (tmp_path / "net.c").read_text()) != portable


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_operands_that_are_known_late(core, tmp_path):
    graph = Graph()
    x, zero = graph.input(["n", 21], np.uint8), graph.input([], np.uint8)
    graph.output(graph.MatMulInteger(x, graph.input([21, 6], np.int8), zero))
    image, w = graph.input([1, 4, "n", 5], np.uint8), weights(graph.rng, [5, 4, 3, 3], "wide")
    graph.output(graph.ConvInteger(image, w, zero, pads=[1] * 4))
    graph.output(graph.MatMulInteger(graph.input([3, "n"], np.uint8), x))
    check_exactly(core, graph, tmp_path, {"n": 7}, dim={"n": (1, 9)})


@pytest.mark.parametrize(
    ("core", "source"),
    [
        *((core, None) for core in ("cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc")),
        ("cortex-m55", "gcc"),
    ],
)
def test_layers_that_overwrite_their_inputs(core, source, tmp_path):
    net = Network()
    x = net.conv(net.input([1, 13, 11, 3]), 6, [3, 3])
    x = net.add(x, net.conv(net.separable(x, 18), 6, [3, 3], relu=False))
    x = net.pool("MaxPool", net.separable(x, 7), kernel_shape=[3, 2], pads=[1] * 4)
    x = net.pool("AveragePool", net.conv(x, 10, [2, 3], strides=[2, 1]), kernel_shape=[2, 2])
    check_same_bits(core, net.model(x, net.classify(x, 5)), tmp_path, source=source)


@pytest.mark.parametrize(
    ("dtype", "source"), [(np.float32, None), (np.float16, None), (np.float32, "gcc")]
)
def test_floats_with_helium(dtype, source, tmp_path):
    graph = Graph()

    def weight(*shape):
        return (graph.rng.standard_normal(shape) / 4).astype(dtype)

    x = graph.Conv(graph.input([1, 3, 7, 6], dtype), weight(9, 3, 3, 3), pads=[1] * 4)
    x = graph.Conv(graph.Relu(x), weight(9, 1, 3, 3), group=9)
    graph.output(graph.Softmax(graph.MatMul(graph.Flatten(x), weight(180, 31))))
    model = graph.model()
    feeds = random_inputs(model)
    expected = onnxruntime(model)(feeds)
    done = run_on("cortex-m55", model, feeds, expected, tmp_path, source=source)
    assert_close(done.outputs, expected, "output")
    count = 9 * 27 + 9 * 9 + 180 * 31
    assert done.stated["WEIGHTS"] < 1.25 * count * np.dtype(dtype).itemsize


@pytest.mark.parametrize("length", [5, 6, 7])
def test_a_rows_tail_through_gcc(length, tmp_path):
    """The mask of its lanes is a constant, which GCC 12 has got wrong for Helium."""
    graph = Graph()
    graph.output(graph.ReduceMin(graph.input([9, length]), [1]))
    model = graph.model()
    feeds = random_inputs(model)
    expected = onnxruntime(model)(feeds)
    done = run_on("cortex-m55", model, feeds, expected, tmp_path, source="gcc")
    assert_same_bits(done.outputs, expected)
