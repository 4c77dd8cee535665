"""If, Loop and Scan, and the sequences and optionals that pass through them."""

import numpy as np
import pytest

import onnxc
from harness import assert_close, check, compile_model, parse


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def test_branches_with_different_extents():
    model = parse("""(bool c, float[N,3] x) => (float[?,3] y) {
        v = If(c) <then_branch = t () => (float[?,3] a) { a = Concat<axis=0>(x, x) },
                   else_branch = e () => (float[?,3] b) { b = Neg(x) }>
        y = Relu(v) }""")
    check(model, *({"c": np.array(c), "x": floats(n, 3)} for c in (True, False) for n in (0, 5)))


def test_branch_that_cannot_be_lowered_fails_its_runs():
    model = parse(
        """(bool c, float[2,3] x) => (float[?,?] y) {
        y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(x, w) },
                   else_branch = e () => (float[?,?] b) { b = Neg(x) }> }""",
        w=floats(5, 2),
    )
    with pytest.warns(match="W120"):
        compiled = compile_model(model)
    x = floats(2, 3)
    assert_close(compiled.run({"c": np.array(False), "x": x}), [-x])
    with pytest.raises(onnxc.RunError):
        compiled.run({"c": np.array(True), "x": x})


def test_carried_values_grow_and_swap():
    model = parse("""(int64 n, bool go, float[N] x, float[2] z) => (float[?] p, float[?] q,
                                                                    int64[?] steps) {
        p, q, steps = Loop(n, go, x, z) <body = b (int64 i, bool c, float[?] u, float[?] v)
                => (bool d, float[?] v2, float[?] u2, int64 s) {
            d = Identity(c)
            v2 = Identity(v)
            u2 = Concat<axis=0>(u, v)
            s = Mul(i, i) }> }""")
    feeds = [
        {"n": np.array(n), "go": np.array(go), "x": floats(size), "z": floats(2, seed=1)}
        for n, go, size in [(6, True, 3), (1, True, 0), (0, True, 2), (4, False, 1)]
    ]
    check(model, *feeds)


def test_scan_axes_and_directions():
    model = parse("""(float[3] h, float[3,T] x, float[T,3] z) => (float[3] last, float[3,T] y) {
        last, y = Scan<num_scan_inputs=2, scan_input_axes=[1,0], scan_input_directions=[0,1],
                       scan_output_axes=[-1], scan_output_directions=[1],
                       body = b (float[3] s, float[3] u, float[3] v) => (float[3] t, float[3] o) {
            m = Mul(s, u)
            t = Add(m, v)
            o = Tanh(t) }>(h, x, z) }""")
    check(model, dims=[{"T": 1}, {"T": 7}])


@pytest.mark.parametrize("trips", ["n", "three"])
def test_a_loop_fills_a_sequence(trips):
    model = parse(
        f"""(int64 n, float[2,N] x) => (float[2,?] y, seq(float[2,?]) all) {{
        none = SequenceEmpty()
        all = Loop({trips}, go, none) <body = b (int64 i, bool c, seq(float[2,?]) s)
                => (bool d, seq(float[2,?]) t) {{
            d = Identity(c)
            end = Unsqueeze(i, zero)
            part = Slice(x, zero, end, one)
            t = SequenceInsert(s, part, front) }}>
        y = ConcatFromSequence<axis=1>(all) }}""",
        three=3,
        go=True,
        zero=[0],
        one=[1],
        front=0,
    )
    check(model, *({"n": np.array(n), "x": floats(2, size)} for n, size in [(5, 3), (2, 9)]))


@pytest.mark.parametrize("split", ["", ", size", ", sizes"])
def test_sequences_of_unknown_length(split):
    model = parse(f"""(float[2,N,3] x, int64 size, int64[K] sizes, int64 at)
            => (float[2,?,3] y, float[2,?,3] picked, int64 length) {{
        s = SplitToSequence<axis=1>(x{split})
        fewer = SequenceErase(s, at)
        y = ConcatFromSequence<axis=1>(fewer)
        picked = SequenceAt(s, at)
        length = SequenceLength(fewer) }}""")
    feed = {"x": floats(2, 7, 3), "size": np.array(3), "sizes": np.array([1, 4, 2])}
    compiled = check(model, *({**feed, "at": np.array(at)} for at in (0, 1, -1)))
    with pytest.raises(onnxc.RunError, match="index"):
        compiled.run({**feed, "at": np.array(7)})


def test_sequence_input_is_stacked_if_its_shapes_agree():
    model = parse("""(seq(float[?,2]) s) => (float[?,?,2] y) {
        y = ConcatFromSequence<axis=1, new_axis=1>(s) }""")
    compiled = check(model, {"s": [floats(3, 2, seed=seed) for seed in range(4)]})
    for bad in ([], [floats(3, 2), floats(1, 2)]):
        with pytest.raises(onnxc.RunError):
            compiled.run({"s": bad})


def test_optionals_cross_the_boundary():
    compiled = compile_model(
        parse("""(optional(float[?]) o, float[2] x) => (float[?] y, optional(float[?]) same) {
        has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[?] a) { a = OptionalGetElement(o) },
                     else_branch = e () => (float[2] b) { b = Neg(x) }>
        same = Identity(o) }""")
    )
    x, o = floats(2), floats(5)
    assert_close(compiled.run({"o": o, "x": x}), [o, o])
    assert_close(compiled.run({"o": None, "x": x}), [-x, None])


def test_a_loop_fills_an_optional_sequence_with_several_ranks():
    model = parse(
        """(int64 n, optional(seq(float)) given, float[5] x) => (seq(float[]) all) {
        all = Loop(n, "", given) <body = b (int64 i, bool c, optional(seq(float)) o)
                => (bool d, seq(float[]) t) {
            d = Identity(c)
            has = OptionalHasElement(o)
            s = If(has) <then_branch = t () => (seq(float[]) a) { a = OptionalGetElement(o) },
                         else_branch = e () => (seq(float) b) { b = SequenceConstruct(first) }>
            end = Unsqueeze(i, zero)
            part = Slice(x, zero, end)
            t = SequenceInsert(s, part) }> }""",
        zero=[0],
        first=7.0,
    )
    compiled, x, scalar = compile_model(model), floats(5), floats()
    for given, start in [(None, np.float32(7)), ([scalar], scalar)]:
        outputs = compiled.run({"n": np.array(3), "given": given, "x": x})
        assert_close(outputs, [[start, x[:0], x[:1], x[:2]]])


def test_decoder_with_and_without_a_cache():
    """As merged Hugging Face decoders are: one branch gives a dummy for the encoder's keys."""
    model = parse(
        """(bool[1] cached, float[B,S,4] x, float[B,P,4] past)
            => (float[B,S,4] y, float[?,?,4] present, float[?,?,4] cross) {
        y, present, cross = If(cached) <
            then_branch = t () => (float[B,S,4] a, float[B,?,4] k, float[0,1,4] dummy) {
                k = Concat<axis=1>(past, x)
                mean = ReduceMean(k, one)
                a = Add(x, mean)
                dummy = Identity(nothing) },
            else_branch = e () => (float[B,S,4] b, float[B,S,4] l, float[B,S,4] keys) {
                l = Identity(x)
                b = Relu(x)
                keys = Neg(x) }> }""",
        one=[1],
        nothing=floats(0, 1, 4),
    )
    steps = [(False, 3, 0), (True, 1, 3)]
    check(
        model,
        *(
            {"cached": np.array([c]), "x": floats(2, s, 4), "past": floats(2, p, 4)}
            for c, s, p in steps
        ),
    )


def test_values_that_a_loop_only_passes_on():
    """They stay known: here, as the axes of a Squeeze and as a list of tensors of two ranks."""
    model = parse(
        """(int64 n, float[1,N] x, float[N] z) => (int64[1] same, float[N] y) {
        both = SequenceConstruct(x, z)
        same, y, unused = Loop(n, "", zero, z, both) <body = b (int64 i, bool c, int64[1] axes,
                float[N] v, seq(float[]) s)
                => (bool d, int64[1] axes2, float[N] w, seq(float[]) t) {
            d = Identity(c)
            axes2 = Identity(axes)
            t = Identity(s)
            row = SequenceAt(s, first)
            flat = Squeeze(row, axes)
            w = Add(v, flat) }> }""",
        zero=[0],
        first=0,
    )
    feeds = [{"n": np.array(n), "x": floats(1, 3), "z": floats(3, seed=1)} for n in (0, 4)]
    assert not any(output.is_boxed for output in check(model, *feeds).outputs)


def test_invariant_work_cannot_fail_a_loop_without_trips():
    model = parse(
        """(int64 n, int64[1] at, float[N,3] table, float[1,3] x) => (float[1,3] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[1,3] u) => (bool d, float[1,3] v) {
            d = Identity(c)
            negated = Neg(table)
            row = Gather(negated, at)
            v = Add(u, row) }> }""",
        go=True,
    )
    feed = {"table": floats(4, 3), "x": floats(1, 3)}
    runs = [{**feed, "n": np.array(n), "at": np.array([at])} for n, at in [(3, 2), (0, 10**9)]]
    compiled = check(model, *runs)
    with pytest.raises(onnxc.RunError, match="index"):
        compiled.run({**runs[1], "n": np.array(1)})


def test_weights_that_are_inputs_are_packed_before_the_loop(tmp_path):
    model = parse(
        """(int64 n, float[40,40] w, float[24,40] x) => (float[24,40] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[24,40] u)
                => (bool d, float[24,40] v) {
            d = Identity(c)
            small = Mul(w, tenth)
            v = Gemm<transB=1>(u, small) }> }""",
        go=True,
        tenth=0.1,
    )
    check(model, *({"n": np.array(n), "w": floats(40, 40), "x": floats(24, 40)} for n in (0, 3)))
    onnxc.build(model, tmp_path / "model.mlir", stop_after="configure")
    before, _, body = (tmp_path / "model.mlir").read_text().partition("nn.loop")
    assert "nn.map mul" in before and body.count("nn.kernel") == 1


def test_splits_into_equal_pieces():
    model = parse(
        """(float[2,N,4] x, int64 at) => (float[2,?,4] pair, float[2,?,4] one, float[2,N,4] y) {
        n = Shape<start=1, end=2>(x)
        twos = ConstantOfShape<value = int64[1] {2}>(n)
        twice = Concat<axis=1>(x, x)
        pairs = SplitToSequence<axis=1>(twice, twos)
        pair = SequenceAt(pairs, at)
        ones = SplitToSequence<axis=1>(x, unit)
        one = SequenceAt(ones, at)
        rows = SplitToSequence<axis=1, keepdims=0>(x, unit)
        y = ConcatFromSequence<axis=1, new_axis=1>(rows) }""",
        unit=1,
    )
    feeds = [{"x": floats(2, n, 4), "at": np.array(at)} for n, at in [(1, 0), (5, -2)]]
    assert not any(output.is_boxed for output in check(model, *feeds).outputs[:2])


def test_offsets_sliced_at_the_counter():
    model = parse(
        """(float[N] x, int64[K] offsets, int64 n) => (float[?] sums, int64[?] lasts) {
        sums, lasts = Loop(n, "") <body = b (int64[1] i, bool c) => (bool d, float s, int64 last) {
            d = Identity(c)
            next = Add(i, one)
            after = Add(next, one)
            start = Slice(offsets, i, next)
            end = Slice(offsets, next, after)
            length = Sub(end, start)
            ones = ConstantOfShape<value = float[1] {1}>(length)
            bag = Slice(x, start, end)
            more = Add(bag, ones)
            s = ReduceSum<keepdims=0>(more)
            last = Squeeze(end) }> }""",
        one=[1],
    )
    check(model, {"x": floats(6), "offsets": np.array([0, 2, 2, 6]), "n": np.array(3)})


def test_split_by_a_fixed_number_of_sizes_from_two_dynamic_lists():
    """As PyTorch writes tensor_split: the first N % 3 pieces are one longer."""
    model = parse(
        """(float[N,2] x) => (seq(float[?,2]) pieces) {
        n = Shape<end=1>(x)
        short = Div(n, three)
        long = Add(short, one)
        longs = Mod(n, three)
        shorts = Sub(three, longs)
        front = Tile(long, longs)
        back = Tile(short, shorts)
        sizes = Concat<axis=0>(front, back)
        pieces = SplitToSequence(x, sizes) }""",
        one=[1],
        three=[3],
    )
    check(model, dims=[{"N": n} for n in (2, 6, 7)])
