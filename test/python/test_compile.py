"""`onnxc.compile` and `onnxc.backend`."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxc
from harness import assert_same_bits, parse
from onnxc._compiler import command_line

X = np.array([[1, -2], [-3, 4], [5, 6]], np.float32)
MODEL = parse(
    "(float[batch,2] x) => (float[batch,2] y) { t = Relu(x) y = Mul(t, w) }", w=[2.0, 3.0]
)
Y = np.maximum(X, 0) * np.float32([2, 3])


def test_options_are_spelled_as_flags():
    options = {
        "dim": {"batch": 1, "seq": (1, 512)},
        "shape": {"image": (1, "context")},
        "outputs": ["a", "b"],
        "extern_op": ["my.A", "my.B"],
        "io_layout": "nhwc",
        "O0": True,
        "layout": None,
    }
    assert " ".join(command_line(options)) == (
        "--dim batch=1 --dim seq=1..512 --shape image=[1,context] --outputs a --outputs b "
        "--extern-op my.A --extern-op my.B --io-layout nhwc -O0"
    )


def test_path_bytes_or_proto(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(MODEL, path)
    for source in [path, str(path), path.read_bytes(), MODEL]:
        assert_same_bits(onnxc.compile(source, threads=2).run({"x": X}), [Y])


def test_options_reach_the_compiler():
    model = onnxc.compile(MODEL, dim={"batch": 3}, outputs=["t"], name="net")
    assert (model.name, model.dims) == ("net", ())
    assert_same_bits(model.run([X]), [np.maximum(X, 0)])


def test_external_weights_outlive_their_file():
    weights = np.arange(4096, dtype=np.float32)
    source = parse("(float[4096] x) => (float[4096] y) { y = Add(x, w) }", w=weights)
    assert_same_bits(onnxc.compile(source, weights="external").run([weights]), [2 * weights])


def test_state_grows():
    source = parse(
        "(float[2,n] past, float[2,1] x) => (float[2,?] now) { now = Concat<axis=1>(past, x) }"
    )
    model = onnxc.compile(source, state={"past": "now"}, dim={"n": (0, 8)})
    state = np.zeros((2, 0), np.float32)
    for row in X:
        (state,) = model.run([state, row[:, None]], in_place=True)
    assert_same_bits(state, X.T)


def test_errors_carry_the_diagnostic():
    unknown = parse("(float[2] x) => (float[2] y) { [culprit] y = my.Mystery(x) }")
    with pytest.raises(onnxc.CompileError, match="(?s)culprit.*Mystery|Mystery.*culprit") as error:
        onnxc.compile(unknown)
    assert error.value.status == 1
    with pytest.raises(onnxc.CompileError, match="no-such-option") as error:
        onnxc.compile(MODEL, no_such_option=1)
    assert error.value.status == 2


def test_backend_outputs_have_names():
    assert_same_bits(onnxc.backend.run_model(MODEL, X)["y"], Y)


def test_backend_runs_a_node():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_same_bits(onnxc.backend.run_node(node, [X, np.float32(1)]), [np.minimum(X, 1)])


def test_backend_takes_the_rank_from_the_input():
    prepared = onnxc.backend.prepare(parse("(float[] x) => (float[] y) { y = Neg(x) }"))
    for x in [X, X[0]]:
        assert_same_bits(prepared.run([x]), [-x])
