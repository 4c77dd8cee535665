"""Winograd's convolution of bytes must give exactly the direct sums."""

import re

import numpy as np
import pytest

import onnxc
from harness import Graph, check, reference
from harness.quantized import full_range_inputs, random_codes

AVX2 = {"tile_for": "haswell"}


def edges_used(model, folder, **options):
    """The edge of the patches of each kernel that has Winograd's algorithm for large inputs."""
    onnxc.build(model, folder / "model.mlir", stop_after="configure", **options)
    pattern = r"#nn.variant<\[#cpu.config<algorithm = winograd[^>]*edge = (\d)"
    return [int(edge) for edge in re.findall(pattern, (folder / "model.mlir").read_text())]


def check_exactly(model, *feeds, **options):
    check(model, *feeds, oracle=reference, threads=(1, 3), **options)


def add_convolution(graph, space, shape, **attributes):
    x = graph.input([1, shape[1] * attributes.get("group", 1), *space], np.uint8)
    weights = random_codes(graph.rng, shape, np.int8)
    graph.output(graph.ConvInteger(x, weights, np.uint8(113), **attributes))


def test_odd_shapes(graph, tmp_path):
    add_convolution(graph, [(22, 3), (19, 29)], [43, 37, 3, 3], pads=[1, 0, 2, 1])
    add_convolution(graph, [(16, 9), (24, 7)], [48, 22, 3, 3], group=2, dilations=[1, 2])
    add_convolution(graph, [(150, 7)], [35, 50, 3], pads=[1, 1])
    add_convolution(graph, [(90, 11), 3], [40, 64, 5, 1], pads=[2, 0, 2, 0])
    model = graph.model()
    assert edges_used(model, tmp_path, **AVX2) == [4, 4, 4, 2]
    assert not edges_used(model, tmp_path, no_winograd=True, **AVX2)
    check_exactly(model, *(full_range_inputs(model, dims) for dims in graph.dims), **AVX2)


@pytest.mark.parametrize(
    "options",
    [
        {"cpu": "x86-64"},
        {"tile_for": "skylake-avx512"},
        {"cc": "gcc -O1 -Wall -Wextra -Werror", **AVX2},
    ],
    ids=str,
)
def test_other_forms(options, tmp_path):
    graph = Graph()
    add_convolution(graph, [15, 20], [33, 44, 3, 3], pads=[1] * 4)
    model = graph.model()
    assert edges_used(model, tmp_path, **{k: v for k, v in options.items() if k != "cc"})
    check_exactly(model, full_range_inputs(model), **options)


@pytest.mark.parametrize(("channels", "edge"), [(112, 4), (116, 2)])
def test_the_largest_sums(channels, edge, tmp_path):
    """255 * 128 * 9 * 116 is past the 2^25 that patches of 4x4 can hold."""
    graph = Graph()
    x = graph.input([3, channels, 10, 10], np.uint8)
    weights = random_codes(graph.rng, [32, channels, 3, 3], np.int8)
    weights[5], weights[18] = -128, 127
    weights[19] = [[127, -128, 127], [-128, 127, -128], [127, -128, 127]]
    graph.output(graph.ConvInteger(x, weights))
    model = graph.model()
    assert edges_used(model, tmp_path, **AVX2) == [edge]

    # These signs take the transformed pixels to their extremes.
    images = np.full([3, channels, 10, 10], 255, np.uint8)
    for image, line in zip(images[1:], ([1, 1, 1, 0, 0, 0], [1, 0, 0, 0, 1, 0]), strict=True):
        signs = np.resize(line, 10)
        image *= signs[:, None] == signs
    check_exactly(model, {x: images}, **AVX2)


def test_in_webassembly(tmp_path):
    graph = Graph()
    add_convolution(graph, [15, 20], [33, 44, 3, 3], pads=[1] * 4)
    model = graph.model()
    assert edges_used(model, tmp_path, target="wasm32", winograd=True)
    check(model, full_range_inputs(model), oracle=reference, node=True, winograd=True)
