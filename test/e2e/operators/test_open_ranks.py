"""Ranks that depend on the run: after an If, a Squeeze without axes, or a Loop."""

import numpy as np
import pytest

import onnxc
from harness import Graph, assert_close, check, compile_model, onnxruntime, parse


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(("order", "runs", "fails"), [("1,0", 1, 2), ("1,0,2", 2, 1)])
def test_ranks_that_differ_are_settled_by_what_follows(order, runs, fails):
    model = parse(
        f"""(float[2,3,L] x) => (float[] y) {{
        length = Shape<start=2>(x)
        c = Equal(length, one)
        v = If(c) <then_branch = t () => (float[] a) {{ a = Squeeze(x, last) }},
                   else_branch = e () => (float[] b) {{ b = Identity(x) }}>
        y = Transpose<perm=[{order}]>(v) }}""",
        one=[1],
        last=[2],
    )
    with pytest.warns(match="another rank"):
        compiled = compile_model(model)
    x = floats(2, 3, runs)
    assert_close(compiled.run({"x": x}), [np.swapaxes(x[..., 0] if runs == 1 else x, 0, 1)])
    with pytest.raises(onnxc.Error):
        compiled.run({"x": floats(2, 3, fails)})


def test_in_doubt_the_declared_rank_decides():
    model = parse(
        """(bool c, float[3] x) => (float[3] y) {
        y = If(c) <then_branch = t () => (float[] a) { a = ReduceSum<keepdims=0>(x) },
                   else_branch = e () => (float[] b) { b = Neg(x) }> }"""
    )
    with pytest.warns(match="takes then_branch fails"):
        check(model, {"c": np.array(False), "x": floats(3)})


def test_ranks_that_differ_and_agree_again():
    model = parse(
        """(bool c, float[3] x) => (float[2,3] y) {
        v = If(c) <then_branch = t () => (float[] a) { a = ReduceSum<keepdims=0>(x) },
                   else_branch = e () => (float[] b) { b = Neg(x) }>
        y = Add(v, w) }""",
        w=floats(2, 3),
    )
    check(model, *({"c": np.array(c), "x": floats(3)} for c in (True, False)))


def test_squeeze_keeps_an_axis_that_what_follows_needs():
    model = parse("""(float[N,1,3] x) => (float[3,N] y) {
        v = Squeeze(x)
        y = Transpose<perm=[1,0]>(v) }""")
    with pytest.raises(onnxc.InputError):
        check(model, dims=[{"N": 4}]).run({"x": floats(1, 1, 3)})


@pytest.mark.parametrize(("declared", "runs", "fails"), [("3,L", 2, 1), ("3", 1, 2)])
def test_the_rank_that_a_later_output_declares_decides(declared, runs, fails):
    model = parse(
        f"""(float[3,L] x) => (float[{declared}] y) {{
        length = Shape<start=1>(x)
        c = Equal(length, one)
        v = If(c) <then_branch = t () => (float[] a) {{ a = Squeeze(x, one) }},
                   else_branch = e () => (float[] b) {{ b = Identity(x) }}>
        y = Relu(v) }}""",
        one=[1],
    )
    with pytest.warns(match="another rank"):
        compiled = check(model, dims=[{"L": runs}])
    with pytest.raises(onnxc.InputError):
        compiled.run({"x": floats(3, fails)})


def test_a_declared_rank_reaches_into_a_branch():
    model = parse("""(bool c, bool d, float[3] x) => (float[3] y) {
        y = If(c) <else_branch = e () => (float[] b) { b = Neg(x) },
                   then_branch = t () => (float[] a) {
            a = If(d) <then_branch = u () => (float[] p) { p = ReduceSum<keepdims=0>(x) },
                       else_branch = v () => (float[] q) { q = Relu(x) }> }> }""")
    feeds = [{"c": np.array(c), "d": np.array(False), "x": floats(3)} for c in (True, False)]
    with pytest.warns(match="takes then_branch fails"):
        check(model, *feeds)


def test_ranks_agree_again_outside_a_known_branch():
    model = parse(
        """(float[N,3] x) => (float[?] y) {
        v = If(yes) <then_branch = t () => (float[] a) { a = Squeeze(x) },
                     else_branch = e () => (float[] b) { b = Neg(x) }>
        p = Softmax<axis=0>(v)
        y = Reshape(p, flat) }""",
        yes=True,
        flat=[-1],
    )
    assert not check(model, dims=[{"N": 1}, {"N": 4}]).outputs[0].is_boxed


def test_many_squeezes_in_a_row():
    """As a detector picks the boxes of each class."""
    graph = Graph()
    boxes, scores = graph.input(["N", 2]), graph.input(["N"])
    rows = graph.constant([-1, 2])
    picked = []
    for threshold in np.linspace(0.5, 11.5, 12, dtype=np.float32):
        at = graph.Squeeze(graph.NonZero(graph.Less(scores, threshold)))
        picked.append(graph.Reshape(graph.Gather(boxes, at), rows))
    graph.output(graph.Concat(*picked, axis=0))
    feeds = [{"x0": floats(3, 2), "x1": np.float32([k, k + 2, k + 5])} for k in (0, 4, 11)]
    check(graph.model(), *feeds)


def test_more_open_squeezes_than_can_fork():
    graph = Graph()
    inputs = [graph.input([f"N{i}", 3]) for i in range(12)]
    squeezed = [graph.Squeeze(x) for x in inputs]
    graph.output(graph.Concat(*[graph.Reshape(x, [-1]) for x in squeezed], axis=0))
    extents = {f"N{i}": 2 for i in range(12)}
    compiled = check(graph.model(), dims=[extents, {**extents, "N0": 1, "N3": 1}])
    with pytest.raises(onnxc.Error):
        compiled.run({name: floats(1, 3) for name in inputs})


def test_outputs_keep_an_axis_that_squeeze_would_drop():
    """pool(x).squeeze() and a classifier serve a batch of 1, with the rank that is declared."""
    model = parse(
        """(float[N,4,H,W] x) => (float[N,4] features, float[N,2] y) {
        pooled = GlobalAveragePool(x)
        features = Squeeze(pooled)
        logits = MatMul(features, w)
        y = Softmax(logits) }""",
        w=floats(4, 2),
    )
    compiled = check(model, dims=[{"N": 3, "H": 2, "W": 5}])
    assert not any(output.is_boxed for output in compiled.outputs)
    single = {"x": floats(1, 4, 3, 3)}
    assert_close(compiled.run(single), [y[None] for y in onnxruntime(model)(single)])


def test_gemm_reads_a_squeezed_batch_as_one_row():
    graph = Graph()
    features = graph.Squeeze(graph.GlobalAveragePool(graph.input(["N", 4, 3, 3])))
    graph.output(graph.Gemm(features, graph.weight([2, 4]), graph.weight([2]), transB=1))
    assert not check(graph.model(), dims=[{"N": 1}, {"N": 3}]).outputs[0].is_boxed


def test_squeeze_of_several_open_extents():
    model = parse(
        """(float[A,B,A,2] x) => (float[?] y, int64[1] rank) {
        v = Squeeze(x)
        sums = CumSum(v, first)
        y = Reshape(sums, flat)
        shape = Shape(v)
        rank = Shape(shape) }""",
        first=0,
        flat=[-1],
    )
    check(model, dims=[{"A": a, "B": b} for a in (1, 3) for b in (1, 2)])


def test_squeeze_drops_an_axis_that_the_declared_rank_lacks():
    compiled = check(parse("(float[N,3] x) => (float[3] y) { y = Squeeze(x) }"), dims=[{"N": 1}])
    with pytest.raises(onnxc.InputError):
        compiled.run({"x": floats(2, 3)})


def test_ranks_that_settle_after_two_trips():
    """The scalar `a` becomes a vector on the first trip, and `b` on the second."""
    model = parse(
        """(int64 n, int64 last, float[N] x) => (float[N] y, float[?,N] all) {
        p, q, all = Loop(n, "", one, one) <body = l (int64 i, bool c, float[] a, float[] b)
                => (bool d, float[] a2, float[] b2, float[N] s) {
            d = Less(i, last)
            step = Cast<to=1>(i)
            scaled = Mul(x, step)
            a2 = Add(a, scaled)
            b2 = Add(a, b)
            s = Sub(a2, b2) }>
        both = Mul(p, q)
        y = Add(both, x) }""",
        one=1.0,
    )
    cases = [(1, 9), (2, 9), (5, 9), (5, 0), (5, 1), (5, 3)]
    feeds = [{"n": np.array(n), "last": np.array(last), "x": floats(3)} for n, last in cases]
    no_trip = check(model, *feeds).run({**feeds[0], "n": np.array(0)})
    assert_close(no_trip, [1 + floats(3), floats(0, 3)])


def loop_of(step):
    return parse(
        f"""(int64 n, float[3] x) => (float[3] y) {{
        y = Loop(n, "", one) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {{
            d = Identity(c)
            w = {step} }}> }}""",
        one=1.0,
        zero=[0],
    )


def test_no_trip_fails_the_run_if_the_output_would_be_a_scalar():
    compiled = check(loop_of("Mul(v, x)"), {"n": np.array(3), "x": floats(3)})
    with pytest.raises(onnxc.RunError):
        compiled.run({"n": np.array(0), "x": floats(3)})


def test_a_rank_that_never_settles_is_refused():
    with pytest.raises(onnxc.Error, match="keeps changing its rank"):
        compile_model(loop_of("Unsqueeze(v, zero)"))
