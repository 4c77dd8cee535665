"""Shape and data movement operators, with extents that are known only at run time."""

import itertools

import numpy as np
import pytest

import onnxc
from harness import Graph, check, compile_model, parse, reference

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)


def test_slice_bounds_on_a_dynamic_axis():
    graph = Graph()
    x = graph.input(["N", 2])
    bounds = [(2, 4), (-3, INT64_MAX), (INT64_MIN, -1), (INT64_MAX, 0), (-2, INT64_MIN)]
    for (start, end), step in itertools.product(bounds, [2, -1]):
        if step > 0 or end != INT64_MAX:  # ONNX Runtime departs from the standard there
            graph.output(graph.Slice(x, [start], [end], [0], [step]))
    check(graph.model(), dims=[{"N": n} for n in (0, 1, 2, 7)])


def test_slice_with_run_time_bounds():
    model = parse("""(float[4, N] x, int64[1] a, int64[1] b, int64[1] axis, int64[1] step)
                     => (float[?, ?] y) { y = Slice(x, a, b, axis, step) }""")
    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    cases = itertools.product([0, 3, -2, 99, -99], [1, -1, 99, INT64_MIN], [0, -1], [2, -1])
    names = ["a", "b", "axis", "step"]
    check(model, *[{"x": x, **dict(zip(names, np.array(c)[:, None], strict=True))} for c in cases])


def test_slices_of_a_fixed_length_at_run_time_positions():
    graph = Graph()
    v, i = graph.input(["N"], np.int64), graph.input([], np.int32)
    start = graph.Cast(graph.Unsqueeze(i, [0]), to=7)
    end = graph.Unsqueeze(graph.Cast(graph.Add(np.int32(2), i), to=7), [0])
    graph.output(graph.Slice(v, start, end), graph.Slice(v, graph.Sub(start, [3]), end, [0], [2]))
    feeds = [
        {"x0": np.arange(n), "x1": np.array(i, np.int32)} for n in (1, 6) for i in range(-8, 10)
    ]
    check(graph.model(), *feeds)


def test_sliced_lists_as_shapes():
    graph = Graph()
    v, i = graph.input(["N"], np.int64), graph.input([1], np.int64)
    pair, last = graph.Slice(v, i, graph.Add(i, [2])), graph.Slice(v, [-1], [INT64_MAX])
    graph.output(graph.ConstantOfShape(pair))
    graph.output(graph.Reshape(graph.input([12]), graph.Concat(last, [-1], axis=0)))
    feeds = [
        {"x0": np.array([1, 2, 3]), "x1": np.array([i]), "x2": np.ones(12, "f")} for i in range(3)
    ]
    with pytest.raises(onnxc.RunError):  # the list falls short
        check(graph.model(), *feeds[:2]).run(feeds[2])


def test_reshape_with_a_computed_zero_or_minus_one():
    graph = Graph()
    x = graph.input(["N", "M", 2])
    n, m = graph.Shape(x, end=1), graph.Shape(x, start=1, end=2)
    is_tall, twice = graph.Greater(n, m), graph.Add(m, m)
    for first, second in [
        (graph.Where(is_tall, [-1], n), twice),
        (graph.Where(is_tall, [-1], twice), graph.Where(is_tall, twice, [-1])),
        (graph.Where(is_tall, [0], m), [-1]),
        (graph.Neg(graph.Min(n, [1])), [2]),
        (graph.Mod(n, [2]), [-1]),
    ]:
        graph.output(graph.Reshape(x, graph.Concat(first, second, axis=0)))
    compiled = check(graph.model(), dims=[{"N": n, "M": m} for n, m in [(1, 1), (4, 3), (2, 5)]])
    assert not any(output.is_boxed for output in compiled.outputs)


def test_reshape_by_a_difference():
    model = parse(
        """(float[N,3] x, float[M] z) => (float[?,3] y) {
        m = Shape(z)
        rows = Sub(m, two)
        shape = Concat<axis=0>(rows, three)
        y = Reshape(x, shape) }""",
        two=[2],
        three=[3],
    )
    compiled = check(model, dims=[{"N": 4, "M": m} for m in (1, 2, 6)])
    for m in (0, 3):
        with pytest.raises(onnxc.InputError):
            compiled.run({"x": np.ones((4, 3), "f"), "z": np.ones(m, "f")})


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode):
    graph = Graph()
    x = graph.input(["N", "M"])
    for pads in [[0, 2, 1, 0], [2, 1, 2, 2], [-1, 1, 1, 0], [0, -1, 0, 1]]:
        graph.output(graph.Pad(x, pads, mode=mode))
    check(graph.model(), dims=[{"N": 3, "M": 3}, {"N": 5, "M": 19}])


def test_split_tile_and_expand():
    graph = Graph()
    x = graph.input(["N", 1, 3])
    graph.output(*graph.Split(x, outputs=3, num_outputs=3))
    graph.output(graph.Tile(x, [2, 3, 1]), graph.Tile(x, graph.Shape(x)))
    graph.output(graph.Expand(x, graph.Concat([2], graph.Shape(x, end=1), [4, 1], axis=0)))
    check(graph.model(), dims=[{"N": 3}, {"N": 8}])


def test_shape_arithmetic_leaves_output_shapes_known():
    """As a windowed transformer pads a sequence to whole windows."""
    graph = Graph()
    x = graph.input(["N", 3])
    short = graph.Mod(graph.Neg(graph.Shape(x, end=1)), [4])
    padded = graph.Pad(x, graph.Concat([0, 0], short, [0], axis=0))
    length = graph.Cast(graph.Gather(graph.Shape(x), 0), to=1)
    graph.output(graph.Reshape(padded, [-1, 4, 3]), graph.Range(0.0, length, 2.0))
    compiled = check(graph.model(), dims=[{"N": n} for n in (1, 4, 7)])
    assert not any(output.is_boxed for output in compiled.outputs)


def test_arithmetic_on_extents_is_that_of_their_type():
    graph = Graph()
    n = graph.Shape(graph.input(["N"]))
    mixed = graph.Mul(n, [6364136223846793005])
    graph.output(
        graph.Mul(mixed, [1442695040888963407]),
        graph.Less(mixed, [0]),
        graph.Cast(graph.Mul(graph.Cast(n, to=6), np.int32([1103515245])), to=7),
        graph.Less(graph.Cast(n, to=13), np.uint64([2**63 + 5])),
        graph.Where(graph.Equal(n, [3]), [INT64_MAX], [-1]),
    )
    check(graph.model(), dims=[{"N": 2}, {"N": 3}], oracle=reference)


def test_an_extent_divided_by_zero_is_zero():
    model = parse("(float[N] x) => (int64[1] y) { n = Shape(x)  y = Div(n, zero) }", zero=[0])
    check(model, dims=[{"N": 3}], oracle=lambda _: lambda _: [np.int64([0])])


def test_an_empty_broadcast_takes_any_empty_shape():
    graph = Graph()
    empty = graph.Expand(graph.input([1, "N"]), [0, 1])
    graph.output(graph.Reshape(empty, [0], allowzero=1))
    check(graph.model(), dims=[{"N": 3}], oracle=reference)


def test_run_time_axes():
    model = parse("""(float[2, N, 3] x, int64[2] axes) => (float[?] a, float[?, ?, ?, ?, ?] b,
                                                           float[?, ?, ?] c) {
        a = ReduceMean<keepdims = 0>(x, axes)
        b = Unsqueeze(x, axes)
        c = Squeeze(b, axes)
    }""")
    x = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    check(model, *[{"x": x, "axes": np.array(a)} for a in ([0, 1], [2, 0], [-1, 1])])


@pytest.mark.parametrize(
    ("node", "bad"),
    [
        ("Gather(x, i)", [0, 4]),
        ("Gather(x, i)", [-5, 0]),
        ("GatherND(x, i)", [1, 3]),
        ("Reshape(x, i)", [5, 3]),
        ("Reshape(x, i)", [-1, -1]),
        ("Reshape(x, i)", [2**62 + 3, 4]),
        ("Expand(x, i)", [3, 3]),
        ("Tile(x, i)", [-1, 1]),
        ("Unsqueeze(x, i)", [0, 9]),
        ("Slice(x, i, i, i, i)", [0, 1]),
    ],
)
def test_bad_values_fail_the_run(node, bad):
    model = compile_model(parse(f"(float[4, 3] x, int64[2] i) => (y) {{ y = {node} }}"))
    with pytest.raises(onnxc.RunError):
        model.run({"x": np.zeros((4, 3), np.float32), "i": np.array(bad)})


def test_einsum():
    graph = Graph()
    a, b, c = graph.input(["N", 3, 4]), graph.input(["N", 4, 5]), graph.input([4, 4])
    for equation, *operands in [
        ("bij,bjk->bki", a, b),
        ("...ij,...jk", a, b),
        ("bij,jj,bjk->k", a, c, b),
        ("bij,ck->kjb", a, c),
        ("Bij,ji", b, graph.input([5, 4])),
        ("bij, bij -> bi", a, graph.input([1, 3, 4])),
        ("ii", c),
    ]:
        graph.output(graph.Einsum(*operands, equation=equation))
    check(graph.model(), dims=[{"N": 1}, {"N": 6}], oracle=reference)


def test_squeeze_keeps_an_extent_that_depends_on_values():
    model = parse("(float[N] x) => (int64[?] y) { found = NonZero(x) y = Squeeze(found) }")
    compiled = check(model, {"x": np.float32([0, 1, 1])}, {"x": np.float32([0, 0])})
    assert compiled.run({"x": np.float32([0, 1])})[0].tolist() == [1]  # at the declared rank


def test_extents_computed_as_floats():
    """As exporters compute the sizes for Resize, and the padding for a stride."""
    graph = Graph()
    size = graph.Cast(graph.Shape(graph.input(["N", "M"])), to=1)
    exact = [graph.Floor(graph.Mul(size, [1.5, 0.25])), graph.Ceil(graph.Div(size, 3.0))]
    exact += [graph.Add(graph.Floor(graph.Div(graph.Sub(size, 2.5), 7.0)), 1.75)]
    rounded = [graph.Mul(size, 0.7), graph.Mul(graph.Div(size, 41.0), 41.0)]
    for extents in exact + rounded:
        graph.output(graph.ConstantOfShape(graph.Cast(extents, to=7)))
    compiled = check(graph.model(), dims=[{"N": 0, "M": 1}, {"N": 10, "M": 9}, {"N": 47, "M": 2}])
    assert [output.is_boxed for output in compiled.outputs] == [False] * 3 + [True] * 2
