"""The geometry of convolutions, pools and Resize, on extents known only at run time."""

import itertools

import numpy as np
import pytest

from harness import Graph, check, onnxruntime, reference

SIZES = [{"H": 5, "W": 8}, {"H": 6, "W": 7}, {"H": 9, "W": 4}]


def image(graph, channels=2):
    return graph.input([1, channels, "H", "W"])


@pytest.mark.parametrize("rule", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_auto_pad(rule):
    graph = Graph()
    x = image(graph)
    for kernel, strides in [([3, 2], [2, 2]), ([4, 3], [1, 3])]:
        settings = {"kernel_shape": kernel, "strides": strides, "auto_pad": rule}
        graph.output(graph.Conv(x, graph.weight([3, 2, *kernel]), **settings))
        graph.output(graph.MaxPool(x, **settings), graph.AveragePool(x, **settings))
    settings = {"strides": [2, 3], "auto_pad": rule}
    graph.output(graph.ConvTranspose(x, graph.weight([2, 3, 3, 4]), **settings))
    check(graph.model(), dims=SIZES)


def test_ceil_mode():
    graph = Graph()
    x = image(graph)
    settings = {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    graph.output(graph.AveragePool(x, count_include_pad=1, **settings))
    graph.output(graph.AveragePool(x, **settings), graph.LpPool(x, p=3, **settings))
    for order in (0, 1):
        graph.output(*graph.MaxPool(x, outputs=2, storage_order=order, **settings))
    check(graph.model(), dims=SIZES)


def test_transposed_convolution():
    graph = Graph()
    x = image(graph, 4)
    for kernel, settings in [
        ([3, 2], {"strides": [2, 3], "dilations": [2, 2], "group": 2}),
        ([3, 3], {"strides": [1, 2], "dilations": [2, 1], "pads": [3, 0, 1, 2]}),
        ([1, 4], {"strides": [3, 2], "output_padding": [2, 1], "pads": [1, 3, 2, 3], "group": 4}),
    ]:
        bias = graph.weight([3 * settings.get("group", 1)])
        graph.output(graph.ConvTranspose(x, graph.weight([4, 3, *kernel]), bias, **settings))
    check(graph.model(), dims=SIZES)


TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]


@pytest.mark.parametrize("transform", [*TRANSFORMS, "align_corners"])
def test_resize(transform):
    graph = Graph()
    x = image(graph)
    modes = [{"nearest_mode": m} for m in ("floor", "ceil", "round_prefer_floor")]
    oracle = reference
    if transform == "half_pixel_symmetric":
        # Positions fall on whole numbers, where rounding errors decide the oracles' nearest
        # neighbour, and make the reference interpolate between the wrong ones.
        modes, oracle = [], onnxruntime
    modes += [{"mode": "linear"}, {"mode": "cubic", "exclude_outside": 1}]
    for mode, scales in itertools.product(modes, [[2.0, 4.0], [0.5, 1.25]]):
        settings = {"coordinate_transformation_mode": transform, "axes": [2, 3], **mode}
        graph.output(graph.Resize(x, None, scales, **settings))
    check(graph.model(), dims=SIZES, oracle=oracle)


@pytest.mark.parametrize("transform", [*TRANSFORMS, "align_corners", "tf_half_pixel_for_nn"])
def test_nearest_pixel_is_onnx_runtimes(transform):
    """At these sizes, some positions are a rounding error away from a pixel or from a tie."""
    graph = Graph()
    x, target = graph.input(["N"]), graph.input(["M"])
    fixed = graph.input([14, 20])
    for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"):
        settings = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        graph.output(graph.Resize(x, None, None, graph.Shape(target), **settings))
        graph.output(graph.Resize(fixed, None, None, [78, 6], **settings))
    pairs = itertools.product([2, 6, 14, 20, 26, 62], [1, 6, 21, 46, 78, 82, 111, 123])
    check(graph.model(), dims=[{"N": n, "M": m} for n, m in pairs], rtol=0)


def test_resize_copies_if_no_extent_changes():
    graph = Graph()
    x = image(graph)
    for mode in ("nearest", "linear"):
        graph.output(graph.Resize(x, None, [1.0, 1.0, 1.125, 1.1], mode=mode))
    graph.output(graph.Resize(x, None, [1.0, 1.0, 1.125, 0.5], mode="linear", antialias=1))
    check(graph.model(), dims=[{"H": 7, "W": 9}, {"H": 8, "W": 9}])


def test_crop_leaves_the_image_where_onnx_runtimes_does():
    """Each region ends on the last pixel, give or take a rounding error."""
    graph = Graph()
    x = image(graph)
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    for start in (0.1, 0.3, 0.7):
        region = [0.0, 0.0, start, start, 1.0, 1.0, 1.0, 1.0]
        graph.output(graph.Resize(x, region, None, [1, 2, 4, 11], mode="linear", **settings))
    check(graph.model(), dims=[{"H": n, "W": n + 7} for n in range(5, 40)])


def test_interpolation_follows_onnx_runtime_across_a_wide_image():
    graph = Graph()
    graph.output(
        graph.Resize(graph.input([1, 1, 1, 4000]), None, None, [1, 1, 1, 2100], mode="linear")
    )
    check(graph.model())


def test_nearest_grid_sample_at_ties():
    graph = Graph()
    x, grid = graph.input([1, 1, 1, "W"]), graph.input([1, 1, "P", 2])
    graph.output(graph.GridSample(x, grid, mode="nearest"))
    feeds = []
    for width in range(3, 40):
        ties = np.float32(np.arange(width) * 2 / width) - 1
        points = np.stack([ties, 0 * ties], -1)
        feeds.append({"x0": np.float32([[[np.arange(width)]]]), "x1": points[None, None]})
    check(graph.model(), *feeds, rtol=0)


def test_resize_keeps_a_nan_in_its_row_of_the_batch():
    graph = Graph()
    graph.output(graph.Resize(graph.input(["N", 1, 2, 2]), None, None, [2, 1, 3, 3], mode="linear"))
    check(graph.model(), {"x0": np.float32([1, np.nan]).repeat(4).reshape(2, 1, 2, 2)})


def test_resize_with_antialiasing_to_a_fixed_size():
    graph = Graph()
    x = image(graph)
    for mode in ("linear", "cubic"):
        graph.output(graph.Resize(x, None, None, [1, 2, 3, 5], mode=mode, antialias=1))
    check(graph.model(), dims=SIZES, oracle=reference)


def test_scale_times_extent_is_rounded_as_a_float():
    graph = Graph()
    graph.output(graph.Resize(graph.input(["N"]), None, [0.7]))
    check(graph.model(), {"x0": np.arange(10, dtype=np.float32)})


def test_convolution_with_weights_of_dynamic_extents():
    graph = Graph()
    x, w = graph.input([2, "C", "H", 7]), graph.input(["M", "C", "R", "S"])
    graph.output(graph.Conv(x, w, graph.input(["M"]), pads=[1, 0, 2, 1], dilations=[1, 2]))
    graph.output(graph.Conv(x, w, strides=[2, 3], auto_pad="SAME_LOWER"))
    grouped = graph.input(["M", "C", 3])
    graph.output(graph.Conv(graph.input([1, "D", 9]), grouped, group=2, strides=[2]))
    graph.output(graph.ConvTranspose(x, graph.input(["C", "M", 3, 2]), strides=[2, 2]))
    dims = [dict(zip("CDHMRS", d, strict=True)) for d in [(3, 6, 6, 4, 3, 2), (1, 2, 5, 2, 1, 4)]]
    check(graph.model(), dims=dims)
