"""Sorting, detection, sampling, Fourier transforms and random numbers, on dynamic extents."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, check, compile_model, parse, random_array, reference


def draw(shape, dtype=np.float32, seed=0):
    return random_array(np.random.default_rng(seed), shape, dtype)


def single(op, inputs, *constants, outputs=1, **attributes):
    """A model of one node. An input is a shape, or a tuple of a shape and a type."""
    graph = Graph()
    names = [graph.input(*x) if isinstance(x, tuple) else graph.input(x) for x in inputs]
    results = graph.node(op, *names, *constants, outputs=outputs, **attributes)
    graph.output(*([results] if outputs == 1 else results))
    return graph.model()


def feed(*values):
    return {f"x{i}": np.asarray(value) for i, value in enumerate(values)}


@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 1), (np.int64, 0), (np.float64, 0)])
def test_top_k(dtype, largest):
    inputs = [([2, "N", 3], dtype), ([1], np.int64)]
    model = single("TopK", inputs, outputs=2, axis=1, largest=largest)
    cases = [(1, 1), (200, 7), (33, 33), (5, 0)]
    compiled = check(model, *(feed(draw([2, n, 3], dtype), [k]) for n, k in cases))
    with pytest.raises(onnxc.RunError):
        compiled.run(feed(draw([2, 4, 3], dtype), [5]))


@pytest.mark.parametrize("attributes", [{}, {"sorted": 0}, {"axis": 0}, {"axis": 0, "sorted": 0}])
def test_unique(attributes):
    model = single("Unique", [["N", 2]], outputs=4, **attributes)
    check(model, *(feed(np.round(draw([n, 2])) + 0.0) for n in (1, 60)))


def test_non_zero_and_compress():
    model = parse("""(int32[N,3,M] x, bool[K] c) => (int64[3,?] at, int32[?,3,M] y) {
        at = NonZero(x)
        y = Compress<axis=0>(x, c) }""")
    check(model, dims=[{"N": 9, "M": 4, "K": 7}, {"N": 0, "M": 4, "K": 0}])


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_cumulative_sum_along_an_axis_given_at_run_time(exclusive, reverse):
    model = single("CumSum", [["N", 3, "M"], ([], np.int64)], exclusive=exclusive, reverse=reverse)
    compiled = check(model, *(feed(draw([n, 3, 5]), axis) for n in (0, 4) for axis in (0, 1, -1)))
    with pytest.raises(onnxc.RunError):
        compiled.run(feed(draw([1, 3, 5]), 3))


def test_determinant():
    model = single("Det", [["B", "N", "N"]])
    check(model, feed(draw([3, 6, 6])), feed(np.ones([1, 3, 3], np.float32)), feed(draw([2, 1, 1])))


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(centered):
    inputs = [["B", "N", 4], ["B", 3, "N"], ([1], np.int64)]
    model = single("NonMaxSuppression", inputs, [0.3], [-0.5], center_point_box=centered)
    cases = [(150, 2**62), (150, 4), (1, 1), (9, 0)]
    check(model, *(feed(abs(draw([2, n, 4])), draw([2, 3, n], seed=1), [k]) for n, k in cases))


def regions(count):
    corners = np.sort(draw([count, 2, 2]) * 12 + 8, axis=1)
    return corners.reshape(count, 4)


@pytest.mark.parametrize("attributes", [{}, {"mode": "max", "sampling_ratio": 1}])
def test_roi_align(attributes):
    inputs = [[2, 5, "H", "W"], ["R", 4], (["R"], np.int64)]
    model = single(
        "RoiAlign", inputs, output_height=2, output_width=3, spatial_scale=0.5, **attributes
    )
    image = draw([2, 5, 9, 7])
    compiled = check(model, feed(image, regions(6), [0, 1, 1, 0, 1, 0]))
    with pytest.raises(onnxc.RunError, match="index"):
        compiled.run(feed(image, regions(1), [2]))
    assert compiled.run(feed(image, regions(1) * np.nan, [0]))[0].shape == (1, 5, 2, 3)


def test_max_roi_pool():
    model = single("MaxRoiPool", [[2, 3, "H", "W"], ["R", 5]], pooled_shape=[2, 3])
    rows = np.insert(regions(6), 0, [0, 1, 1, 0, 1, 0], axis=1)
    check(model, feed(draw([2, 3, 19, 17]), rows))


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize(("padding", "corners"), [("zeros", 0), ("border", 1), ("reflection", 0)])
def test_grid_sample(mode, padding, corners):
    inputs = [["N", 3, "H", 6], ["N", 4, "P", 2]]
    model = single("GridSample", inputs, mode=mode, padding_mode=padding, align_corners=corners)
    image, grid = draw([2, 3, 5, 6]), draw([2, 4, 7, 2])
    compiled = check(model, feed(image, grid))
    for wild in (np.nan, np.inf, -1e30):
        assert compiled.run(feed(image, np.full_like(grid, wild)))[0].shape == (2, 3, 4, 7)


def test_deformable_convolution():
    inputs = [["N", 4, 6, 5], [6, 2, 2, 3], ["N", 24, 3, 3], [6], ["N", 12, 3, 3]]
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 1, 0, 1]}
    model = single("DeformConv", inputs, group=2, offset_group=2, **attributes)
    check(model, dims=[{"N": 2}], oracle=reference)


@pytest.mark.parametrize("length", [1, 60, 17, 2 * 7 * 13, "N"])
def test_fourier_transform_and_its_inverse(length):
    model = parse(f"""(float[2,{length},2] x) => (float[2,?,2] y, float[2,?,2] back) {{
        y = DFT(x)
        back = DFT<inverse=1>(y) }}""")
    compiled = compile_model(model)
    for n in (1, 2, 16, 1009) if length == "N" else [length]:
        x = draw([2, n, 2])
        y = np.fft.fft(x.astype(np.float64) @ [1, 1j])
        assert_close(compiled.run({"x": x}), [np.stack([y.real, y.imag], -1).astype("f4"), x])


def test_short_time_fourier_transform():
    model = single("STFT", [["B", "L", 1]], 5, np.hanning(20).astype(np.float32))
    check(model, dims=[{"B": 2, "L": 73}, {"B": 1, "L": 20}], rtol=1e-4)


def test_random_numbers_follow_their_distributions_and_the_seed():
    compiled = compile_model(
        parse(
            """(float[N] p) => (float[N] u, float[N] v, float[N] g, float[N] coin, float[N] kept,
                               bool[N] mask, int32[1,40000] picks) {
            u = RandomUniformLike<low=1.0, high=3.0>(p)
            v = RandomUniformLike<low=1.0, high=3.0>(p)
            g = RandomNormalLike<mean=5.0, scale=2.0>(p)
            coin = Bernoulli(p)
            kept, mask = Dropout(p, ratio, training)
            picks = Multinomial<sample_size=40000>(logits) }""",
            ratio=0.25,
            training=True,
            logits=np.array([[0, -np.inf, np.log(3)]], np.float32),
        ),
        threads=(1, 3),
    )
    inputs = {"p": np.full(40000, 0.2, np.float32)}
    u, v, g, coin, kept, mask, picks = compiled.run(inputs, seed=1)
    assert u.min() >= 1 and u.max() <= 3
    measured = [u.mean(), u.var(), np.corrcoef(u, v)[0, 1], g.mean() / 2, g.std(), coin.mean()]
    np.testing.assert_allclose(measured, [2, 1 / 3, 0, 2.5, 2, 0.2], atol=0.025)
    np.testing.assert_allclose(np.bincount(picks[0]) / 40000, [0.25, 0, 0.75], rtol=0.04)
    assert abs(mask.mean() - 0.75) < 0.01
    assert_close(kept, mask * np.float32(0.2 / 0.75))
    assert not np.array_equal(compiled.run(inputs, seed=2)[0], u)


def test_each_trip_draws_new_numbers():
    model = parse("""(int64 n) => (float[?,2] y) {
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[2] r) {
            d = Identity(c)
            r = RandomUniform<shape=[2], seed=1.0>() }> }""")
    assert len(np.unique(compile_model(model).run({"n": np.array(9)})[0])) == 18


def test_length_of_a_float_range_is_computed_in_double_precision():
    model = parse("(float a, float b, float step) => (float[?] y) { y = Range(a, b, step) }")
    for bounds in np.float32([[0.1, 1, 0.01], [0.1, 3, 0.1]]):
        check(model, dict(zip(["a", "b", "step"], map(np.array, bounds), strict=True)))
