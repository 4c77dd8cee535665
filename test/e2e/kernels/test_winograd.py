"""Winograd's convolution, and the inputs and weights for which it must act as a direct one."""

import numpy as np
import pytest

import onnxc
from harness import Graph, check, compile_model, onnxruntime, random_array

PADS = [1, 1, 1, 1]


def conv3x3(graph, x, channels, filters, pads):
    weights = graph.weight([filters, channels, 3, 3], channels * 9)
    return graph.Conv(x, weights, graph.weight([filters]), pads=pads)


def uses_winograd(model, folder, **options):
    onnxc.build(model, folder / "model.mlir", stop_after="configure", cpu="native", **options)
    return "algorithm = winograd" in (folder / "model.mlir").read_text()


def convolution(weights, plane=(29, 30), pads=PADS):
    graph = Graph()
    graph.output(graph.Conv(graph.input(["N", weights.shape[1], *plane]), weights, pads=pads))
    return graph.model()


def assert_each_output_close(got, model_with, weights, x):
    """Each is judged by the size of its own terms, so a window of zeros must give zero."""
    (expected,) = onnxruntime(model_with(weights))({"x0": x})
    (terms,) = onnxruntime(model_with(np.abs(weights)))({"x0": np.abs(x)})
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(got[~finite], expected[~finite])
    assert np.all(np.abs(got[finite] - expected[finite]) <= 2e-5 * terms[finite])


@pytest.mark.parametrize(
    ("plane", "channels", "filters", "pads"),
    [
        ([(30, 5), (21, 34)], 37, 43, [1, 1, 1, 1]),
        ([(18, 9), (19, 3)], 32, 24, [0, 2, 3, 0]),
        ([(7, 2), (6, 1)], 200, 140, [1, 1, 1, 1]),
    ],
)
def test_odd_shapes(graph, plane, channels, filters, pads):
    x = graph.input([(1, 3), channels, *plane])
    graph.output(graph.Relu(conv3x3(graph, x, channels, filters, pads)))
    graph.check()


def test_reads_the_parts_of_a_concat(graph):
    x = graph.input([1, 8, (20, 9), (23, 14)])
    parts = [graph.Conv(x, graph.weight([count, 8, 1, 1], 8)) for count in (16, 21, 11)]
    graph.output(conv3x3(graph, graph.Concat(*parts, axis=1), 48, 32, PADS))
    graph.check()


@pytest.mark.parametrize(
    ("channels", "filters", "plane", "pads", "options"),
    [
        (37, 43, (29, 30), PADS, {}),
        (37, 43, (31, 28), [0, 2, 3, 0], {"tile_for": "x86-64-v4"}),
        (24, 24, (26, 27), PADS, {"cc": "gcc -O1 -Wall -Wextra -Werror"}),
        (24, 24, (26, 27), PADS, {"cc": "gcc -O1", "portable": True}),
        (160, 150, (7, 6), PADS, {"tile_for": "x86-64-v3"}),
    ],
    ids=str,
)
def test_a_pixel_reaches_only_its_windows(channels, filters, plane, pads, options, tmp_path):
    rng = np.random.default_rng(0)
    weights = random_array(rng, [filters, channels, 3, 3])
    model = convolution(weights, plane, pads)
    assert uses_winograd(model, tmp_path, tile_for=options.get("tile_for"))

    x = random_array(rng, [12, channels, *plane])
    for image, value in zip(x, [np.nan, np.inf, -np.inf, 1e20, -3e38, -32768], strict=False):
        for _ in range(1 + plane[0] // 8):
            image[tuple(rng.integers(image.shape))] = value
    x[4, x[4] == np.float32(-3e38)] /= 8
    x[6] *= rng.random(plane) < 0.05
    x[7, :, 2:5, 1:4] = x[7, :, -2:, -2:] = 0
    x[8] *= np.float32(10) ** rng.integers(-12, 12, plane)
    x[9] = 0
    x[10] *= np.float32(1e-25) * (rng.random(plane) < 0.3)

    (got,) = compile_model(model, threads=(1, 3), **options).run({"x0": x})
    assert_each_output_close(got, lambda w: convolution(w, plane, pads), weights, x)


@pytest.mark.parametrize(
    ("window", "dilations", "plane", "pads"),
    [
        ([3], [1], [301], [1, 1]),
        ([4], [2], [290], [0, 5]),
        ([5], [3], [333], [6, 6]),
        ([7], [1], [410], [3, 2]),
        ([5, 1], [1, 1], [90, 3], [2, 0, 2, 0]),
        ([1, 6], [1, 2], [3, 97], [0, 4, 0, 0]),
        ([3, 3], [2, 3], [29, 31], [2, 3, 1, 0]),
        ([3, 1, 3], [1, 1, 1], [13, 2, 14], [1, 0, 1, 1, 0, 1]),
    ],
    ids=str,
)
def test_lines_and_dilations(window, dilations, plane, pads, tmp_path):
    def model(weights):
        graph = Graph()
        x = graph.input(["N", 115, *plane])
        graph.output(graph.Conv(x, weights, dilations=dilations, pads=pads))
        return graph.model()

    rng = np.random.default_rng(0)
    weights, x = random_array(rng, [125, 115, *window]), random_array(rng, [6, 115, *plane])
    assert uses_winograd(model(weights), tmp_path, tile_for="x86-64-v3")
    for image, value in zip(x, [np.nan, np.inf, 1e20], strict=False):
        image[tuple(rng.integers(image.shape))] = value
    x[3] *= rng.random(plane) < 0.1
    x[4] *= np.float32(10) ** rng.integers(-9, 9, plane)

    (got,) = compile_model(model(weights), threads=(1, 3), tile_for="x86-64-v3").run({"x0": x})
    assert_each_output_close(got, model, weights, x)


@pytest.mark.parametrize(("channels", "filters"), [(16, 16), (19, 27)])
def test_groups_do_not_reach_each_other(channels, filters, tmp_path):
    def model(weights):
        graph = Graph()
        x = graph.input(["N", 3 * channels, 27, 30])
        graph.output(graph.Conv(x, weights, group=3, pads=PADS))
        return graph.model()

    rng = np.random.default_rng(0)
    weights = random_array(rng, [3 * filters, channels, 3, 3])
    assert uses_winograd(model(weights), tmp_path, tile_for="x86-64-v3")
    x = random_array(rng, [3, 3 * channels, 27, 30])
    x[0, :channels] *= rng.random([27, 30]) < 0.1
    x[1, channels : 2 * channels] *= np.float32(10) ** rng.integers(-9, 0, [27, 30])
    x[2, -1, 5, 6] = np.nan

    (got,) = compile_model(model(weights), threads=(1, 3), tile_for="x86-64-v3").run({"x0": x})
    assert_each_output_close(got, model, weights, x)


def test_dilated_line_of_any_length(graph):
    x = graph.input([(1, 2), 100, (150, 1)])
    weights = graph.weight([110, 100, 5], 500)
    graph.output(graph.Tanh(graph.Conv(x, weights, dilations=[4], pads=[8, 8])))
    graph.check()


def test_a_huge_channel_without_weights_hides_nothing(tmp_path):
    rng = np.random.default_rng(1)
    weights, x = random_array(rng, [32, 32, 3, 3]), random_array(rng, [1, 32, 29, 30])
    weights[:, 5] = 0
    x[:, 5] = 1.7e9
    x[0, 9, 14, 14] = 1e7
    assert uses_winograd(convolution(weights), tmp_path)
    check(convolution(weights), {"x0": x})


def test_weights_that_often_give_exact_results(tmp_path):
    rng = np.random.default_rng(2)
    dense = random_array(rng, [32, 32, 3, 3])
    assert uses_winograd(convolution(dense), tmp_path)
    assert not uses_winograd(convolution(dense), tmp_path, no_winograd=True)

    def changed(index, value):
        weights = dense.copy()
        weights[index] = value
        return weights

    integers = np.round(dense * 40) + 0.5
    for weights in [
        integers,
        changed(7, 1),
        changed((7, 3), 0),
        changed((7, slice(None), 0, 0), 0),
        changed((7, 3, 1, 1), np.inf),
    ]:
        assert not uses_winograd(convolution(weights), tmp_path)
    x = rng.integers(-9, 10, [1, 32, 29, 30]).astype(np.float32)
    check(convolution(integers), {"x0": x}, rtol=0)


def test_a_mask_grows_by_one_pixel():
    graph = Graph()
    counts = graph.Conv(
        graph.input([1, 32, 30, 30]), np.ones([32, 32, 3, 3], np.float32), pads=PADS
    )
    graph.output(graph.Greater(counts, 0.0))
    mask = np.random.default_rng(3).random([1, 32, 30, 30]) < 0.002
    check(graph.model(), {"x0": mask.astype(np.float32)})


def test_equal_windows_tie_for_a_peak():
    """As a detector finds peaks. Away from the border, a flat image has one at every pixel."""
    graph = Graph()
    heat = graph.Sigmoid(conv3x3(graph, graph.input([1, 32, 30, 30]), 32, 32, [0] * 4))
    graph.output(graph.Equal(graph.MaxPool(heat, kernel_shape=[3, 3], pads=PADS), heat))
    (peaks,) = compile_model(graph.model()).run({"x0": np.full([1, 32, 30, 30], 0.3, np.float32)})
    assert peaks.all()
