"""--state: an input and an output in one buffer, compared with the same model without it."""

import re

import numpy as np
import pytest

import onnxc
from harness import assert_close, compile_model, onnxruntime, parse


def follow(model, pairs, state, steps, **options):
    """Feeds each step's outputs to the next. The inputs are `state`, and then x."""
    compiled, expect = onnxc.compile(model, state=pairs, **options), onnxruntime(model)
    names = [output.name for output in model.graph.output]
    exact = dict(state)
    for x in steps:
        wanted = dict(zip(names, expect({**exact, "x": x}), strict=True))
        got = dict(zip(names, compiled.run({**state, "x": x}, in_place=True), strict=True))
        for name in names:
            assert_close(got[name], wanted[name], name)
        state = {before: got[after] for before, after in pairs.items()}
        exact = {before: wanted[after] for before, after in pairs.items()}


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_state_is_read_before_it_is_written():
    model = parse(
        """(float[9,9] a, float[9,9] b, float[9,9] x)
        => (float[9,9] c, float[9,9] d, float[9,9] y) {
            t = MatMul(b, b)  c = Tanh(t)  d = Transpose(a)  y = MatMul(a, x) }"""
    )
    state = {"a": numbers(9, 9, seed=1), "b": numbers(9, 9, seed=2)}
    follow(model, {"a": "c", "b": "d"}, state, numbers(3, 9, 9))


@pytest.mark.parametrize("parts", ["past, x", "x, past"], ids=["appended", "prepended"])
@pytest.mark.parametrize("unoptimized", [False, True], ids=["optimized", "O0"])
def test_cache_grows(parts, unoptimized):
    model = parse(
        f"""(float[2,n,5] past, float[2,m,5] x) => (float[2,?,5] now, float[2,m,?] y, float s) {{
            now = Concat<axis=1>({parts})
            keys = Transpose<perm=[0,2,1]>(now)
            y = MatMul(x, keys)
            s = ReduceSumSquare<keepdims=0>(past) }}"""
    )
    steps = [numbers(2, m, 5, seed=seed) for seed, m in enumerate([3, 1, 1, 4])]
    state = {"past": numbers(2, 0, 5)}
    follow(model, {"past": "now"}, state, steps, dim={"n": (0, 9)}, O0=unoptimized)


def test_cache_stops_at_its_bound():
    model = parse("(float[n] past, float[2] x) => (float[?] now) { now = Concat<axis=0>(past, x) }")
    compiled = compile_model(model, state={"past": "now"}, dim={"n": (0, 4)})
    assert compiled.run([numbers(2), numbers(2)])[0].shape == (4,)
    with pytest.raises(onnxc.InputError, match="n=3"):
        compiled.run([numbers(3), numbers(2)])


@pytest.mark.parametrize(
    ("past", "present"),
    [
        ("past_key_values_{}_key", "present_{}_key"),
        ("past_key_self_{}", "present_key_self_{}"),
        ("cache_{}_in", "cache_{}_out"),
    ],
)
def test_auto_finds_the_caches(past, present):
    pairs = {past.format(layer): present.format(layer) for layer in range(2)}
    (first, first_out), (second, second_out) = pairs.items()
    model = parse(
        f"""(float[?,?,?] {first}, float[?,?,?] {second}, float[batch,m,5] x)
        => (float[?,?,?] {first_out}, float[?,?,?] {second_out}, float[?,?,?] y) {{
            {first_out} = Concat<axis=1>({first}, x)
            t = Tanh(x)
            {second_out} = Concat<axis=1>({second}, t)
            y = Mul({first_out}, {second_out}) }}"""
    )
    compiled, expect = compile_model(model, state="auto", context=6), onnxruntime(model)
    assert sorted(dim.max for dim in compiled.dims) == [6, 6, 2**31 - 1]
    feed = dict.fromkeys(pairs, numbers(2, 0, 5))
    for length in (4, 1, 1):
        feed["x"] = numbers(2, length, 5, seed=length)
        wanted = expect({name: x.copy() for name, x in feed.items()})
        *caches, y = compiled.run(feed, in_place=True)
        assert_close(y, wanted[-1], "y")
        feed = dict(zip(pairs, caches, strict=True))
    with pytest.raises(onnxc.InputError, match="cannot take"):
        compiled.run({**feed, "x": numbers(2, 1, 5)})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("memory", {"state": "auto", "context": 8}, "name them with --state IN=OUT"),
        ("past", {"state": "auto"}, "needs a bound: --context MAX"),
        ("past", {"state": "auto", "context": 8, "dim": {"n": (9, 20)}}, "no size of 'n' suits"),
    ],
)
def test_auto_says_what_is_missing(name, options, message):
    model = parse(
        f"(float[n] {name}, float[2] x) => (float[?] present)"
        f"{{ present = Concat<axis=0>({name}, x) }}"
    )
    with pytest.raises(onnxc.CompileError, match=message):
        onnxc.compile(model, **options)


def test_a_cache_that_passes_through_is_not_copied(tmp_path):
    model = parse(
        """(float[1000] past, float[1] x) => (float[1000] present, float[1000] y) {
            present = Identity(past)  y = Mul(past, x) }"""
    )
    follow(model, {"past": "present"}, {"past": numbers(1000)}, numbers(2, 1))
    onnxc.build(model, tmp_path / "net.o", state="auto", cpu="native")
    workspace = re.search(r"NET_WORKSPACE_BYTES \D*(\d+)", (tmp_path / "net.h").read_text())
    assert int(workspace[1]) < 4000
