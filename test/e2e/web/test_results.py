"""ES modules give the oracles' results in Node. ONNXC_TEST_ALL=1 takes every trap."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

import onnxc
from harness import (
    Graph,
    assert_close,
    assert_same_bits,
    check,
    compile_model,
    networks,
    parse,
    random_array,
    reference,
)
from harness.replay import sample
from harness.traps import TRAPS, unpack_trap

VALUE_DEPENDENT = ("conv_filters_from_detections", "tokenizer_with_separators", "awkward_names")
SOME_TRAPS = {*sample(TRAPS, 5, seed=0), *(t for t in TRAPS if t.stem in VALUE_DEPENDENT)}


@pytest.mark.parametrize("trap", sorted(SOME_TRAPS), ids=lambda trap: trap.stem)
def test_trap(trap, tmp_path):
    path, data_sets = unpack_trap(trap, tmp_path)
    model = compile_model(path, node=True)
    for inputs, expected in data_sets:
        assert_close(model.run(inputs), expected, atol=5e-6)


def test_networks():
    check(networks.cnn(), dims=[{"batch": 2}], node=True)
    tokens = [networks.tokens(*shape) for shape in [(1, 1), (3, 37), (1, 9)]]
    check(networks.transformer(width=32), *tokens, node=True)


def test_winograd_on_request(tmp_path):
    graph = Graph()
    graph.output(graph.Conv(graph.input([1, 32, 18, 18]), graph.weight([32, 32, 3, 3])))
    sizes = []
    for winograd in (False, True):
        options = {"weights": "external", "weights_file": tmp_path / "w", "winograd": winograd}
        onnxc.build(graph.model(), tmp_path / "net.wasm", **options)
        sizes.append((tmp_path / "w").stat().st_size)
    assert sizes[0] < 1.1 * 32 * 32 * 9 * 4 < sizes[1] / 2
    check(graph.model(), node=True, winograd=True)


def test_sequences_optionals_and_maps():
    model = parse(
        """(seq(int8[?]) list, optional(float[2]) maybe, map(string, float) counts)
            => (seq(int8[?]) longer, bool present, optional(float[2]) same, float[1,2] row) {
            last = SequenceAt(list, end)  longer = SequenceInsert(list, last)
            present = OptionalHasElement(maybe)  same = Identity(maybe)
            row = ai.onnx.ml.DictVectorizer<string_vocabulary=["é", "b"]>(counts) }""",
        end=np.int64(-1),
    )
    compiled, items = compile_model(model, node=True), [np.int8([]), np.int8([1, -2])]
    for maybe in (None, np.float32([1, 2])):
        outputs = compiled.run({"list": items, "maybe": maybe, "counts": {"c": 1.0, "é": 2.5}})
        present = np.array(maybe is not None)
        assert_close(outputs, [[*items, items[1]], present, maybe, np.float32([[2.5, 0]])])


def test_narrow_types():
    model = parse(
        """(float16[3] half, int4[3] nibbles)
            => (bfloat16[3] brain, uint4[3] same, uint64[3] wide) {
            brain = Cast<to=16>(half)  same = Cast<to=21>(nibbles)  wide = Cast<to=13>(half) }"""
    )
    inputs = {"half": np.float16([0, 3, 2048]), "nibbles": np.array([1, 7, 2], ml_dtypes.int4)}
    check(model, inputs, oracle=reference, node=True)


# The limits of docs/accuracy.md, and two more for NumPy's own error.
ULPS = {"Exp": 1, "Log": 1, "Cosh": 2, "Sin": 3, "Cos": 3, "Sinh": 3, "Tanh": 3, "Asinh": 3}
ULPS |= {"Acosh": 3, "Atanh": 3, "Asin": 4, "Acos": 4, "Atan": 4, "Tan": 5, "Erf": 16}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    edges = [0, 1, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal, 1e22]
    anywhere = np.ldexp(rng.random(500), rng.integers(info.minexp, info.maxexp, 500))
    x = np.concatenate([edges, anywhere, rng.random(500), 100 * rng.random(500)]).astype(dtype)
    x = np.concatenate([x, -x])
    y = rng.permutation(x)
    y[: len(edges)] = 3

    graph = Graph()
    a, b = graph.input(x.shape, dtype), graph.input(x.shape, dtype)
    graph.output(*(graph.node(name, a) for name in ULPS), graph.Pow(a, b), graph.Mod(a, b, fmod=1))
    results = compile_model(graph.model(), node=True).run([x, y])

    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        functions = {name: name.lower().replace("a", "arc", name[0] == "A") for name in ULPS}
        expected = [getattr(np, f, np.vectorize(math.erf))(wide) for f in functions.values()]
        expected = [z.astype(dtype) for z in (*expected, wide**y, np.fmod(wide, y))]
    limits = [*(ulps + 2 for ulps in ULPS.values()), 18, 0]
    for name, got, want, ulps in zip([*ULPS, "Pow", "Mod"], results, expected, limits, strict=True):
        ulps = ulps if dtype == np.float64 else min(ulps, 4)
        np.testing.assert_allclose(
            got, want, ulps * info.eps, ulps * info.smallest_subnormal, err_msg=name
        )


def test_minima_and_maxima():
    graph = Graph()
    x, y = graph.input([36]), graph.input([36])
    for compare in ("Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        holds = graph.node(compare, x, y)
        graph.output(graph.Where(holds, x, y), graph.Where(holds, y, x))
    values = np.float32([np.nan, -np.inf, -0.0, 0.0, 1, 7])
    inputs = {x: values.repeat(6), y: np.tile(values, 6)}
    expected = reference(graph.model())(inputs)
    assert_same_bits(compile_model(graph.model(), node=True).run(inputs), expected)


def test_only_multiply_adds_are_relaxed(tmp_path):
    """What the other relaxed instructions make of a NaN or a large byte depends on the engine."""
    graph = Graph()
    x, y = graph.input([8, 16]), graph.input([8, 16])
    codes = graph.QuantizeLinear(x, 0.1, np.uint8(3))
    graph.output(graph.Clip(x, 0.0, 6.0), graph.Min(x, y), graph.Max(x, y), graph.HardSwish(x))
    graph.output(graph.Softmax(x), graph.Tanh(x), graph.ReduceMin(x), graph.Cast(x, to=6))
    graph.output(graph.Where(graph.LessOrEqual(x, y), x, y), graph.Cast(codes, to=1))
    graph.output(graph.MatMulInteger(codes, random_array(graph.rng, [16, 8], np.int8)))
    onnxc.build(graph.model(), tmp_path / "net.s", target="wasm32", features="+relaxed-simd")
    relaxed = set(re.findall(r"\.relaxed_(\w+)", (tmp_path / "net.s").read_text()))
    assert relaxed - {"nmadd"} == {"madd"}
