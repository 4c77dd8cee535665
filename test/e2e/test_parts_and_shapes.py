"""--inputs, --outputs, --shape and --dim decide the compiled model's signature."""

import numpy as np
import pytest

import onnxc
from harness import assert_close, compile_model, parse

MODEL = parse(
    """(float[N,4] x, float[N,8] z, float[4] w) => (float[N,8] y) {
        a = Mul(x, w)  b = Concat<axis = 1>(a, a)  c = Relu(b)  y = Add(c, z) }""",
    w=[1.0, 2.0, 3.0, 4.0],
)
X, Z = np.float32([[1, -1, 1, -1]]), np.ones((1, 8), np.float32)


def input_names(model):
    return [info.name for info in model.inputs]


def test_outputs():
    model = compile_model(MODEL, outputs=["b", "a"])
    a = np.float32([[1, -2, 3, -4]])
    assert_close(model.run({"x": X, "z": Z}), [np.tile(a, 2), a])


def test_inputs_get_their_computed_shape():
    model = compile_model(MODEL, inputs=["b"], outputs=["c"])
    b = np.arange(-12, 12, dtype=np.float32).reshape(3, 8)
    assert_close(model.run({"b": b}), [np.maximum(b, 0)])
    with pytest.raises(onnxc.InputError):
        compile_model(MODEL, inputs=["b"], outputs=["c"], dim={"N": 2}).run({"b": b})


def test_needed_inputs_stay():
    assert input_names(compile_model(MODEL, inputs=["c"])) == ["z", "c"]


def test_an_initializer_becomes_an_input():
    model = compile_model(MODEL, inputs=["x", "w"], outputs=["a"])
    assert_close(model.run({"x": X, "w": np.float32([5, 6, 7, 8])}), [np.float32([[5, -6, 7, -8]])])


def test_cutting_around_an_unknown_operator():
    model = parse("(float[2] x) => (float[] y) { a = my.Odd(x)  y = Neg(a) }")
    compiled = compile_model(model, inputs=["a"], shape={"a": (1, 4)})
    assert_close(compiled.run({"a": X}), [-X])


def test_a_shape_pins_the_names_that_it_replaces():
    model = compile_model(MODEL, shape={"x": (1, 4)})
    assert [tuple(info.shape) for info in model.inputs] == [(1, 4), (1, 8)]


def test_unnamed_extents_are_named_after_their_axis():
    model = parse("(float[?,?] x) => (float[] y) { y = Neg(x) }")
    compiled = compile_model(model, dim={"x_0": 1, "x_1": 4})
    assert tuple(compiled.inputs[0].shape) == (1, 4)


@pytest.mark.parametrize(
    "option",
    [
        {"dim": {"M": 1}},
        {"shape": {"q": (1,)}},
        {"inputs": ["q"]},
        {"outputs": ["q"]},
        {"state": {"z": "q"}},
        {"extern_op": "my.Odd"},
    ],
)
def test_unknown_names(option):
    with pytest.raises(onnxc.CompileError, match="E402"):
        compile_model(MODEL, **option)


def test_states_must_fit():
    with pytest.raises(onnxc.CompileError, match="E404.*axis 1 differs"):
        compile_model(MODEL, state={"x": "y"})
    growing = parse("(float[P] past) => (float[] now) { now = Concat<axis = 0>(past, past) }")
    with pytest.raises(onnxc.CompileError, match="E307.*'P' grows"):
        compile_model(growing, state={"past": "now"})
