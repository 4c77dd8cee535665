"""Every way that a file can hold a tensor gives the same values."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import assert_same_bits, check, compile_model, parse, reference

NUMBER_TYPES = [
    name
    for name in TensorProto.DataType.keys()  # noqa: SIM118
    if name not in ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
]


def outputs_of(*tensors):
    graph = helper.make_graph([], "g", [], [])
    for tensor in tensors:
        is_sparse = isinstance(tensor, onnx.SparseTensorProto)
        (graph.sparse_initializer if is_sparse else graph.initializer).append(tensor)
        graph.output.add(name=(tensor.values if is_sparse else tensor).name)
    return compile_model(helper.make_model(graph)).run({})


@pytest.mark.parametrize("name", NUMBER_TYPES)
def test_raw_and_typed_fields(name):
    number = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    choices = [1, 2, 4] if name.startswith("U") or "E8M0" in name else [-2, -1, 0, 1]
    tensors, arrays = [], []
    for count in (7, 301):
        array = np.random.default_rng(count).choice(choices, count).astype(dtype)
        tensors.append(numpy_helper.from_array(array, f"raw{count}"))
        tensors.append(helper.make_tensor(f"typed{count}", number, [count], array))
        arrays += [array, array]
    assert_same_bits(outputs_of(*tensors), arrays)


def test_sparse_initializers():
    def sparse(name, indices):
        values = numpy_helper.from_array(np.float32([5, 7]), name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])

    dense = np.float32([[0, 5, 0], [0, 0, 7]])
    assert_same_bits(outputs_of(sparse("a", [1, 5]), sparse("b", [[0, 1], [1, 2]])), [dense] * 2)


def test_constant_forms():
    model = parse("""() => (int64 a, int64[2] b, float c, float[2] d) {
        a = Constant<value_int = 3>()      b = Constant<value_ints = [4, 5]>()
        c = Constant<value_float = 0.5>()  d = Constant<value_floats = [1.5, 2.5]>() }""")
    check(model, {})


def test_hugging_face_cache(tmp_path):
    weights = np.arange(5000, dtype=np.float32)
    model = parse("(float[5000] x) => (float[5000] y) { y = Add(x, w) }", w=weights)
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/abc/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.data")
    for index, name in enumerate(["model.onnx", "model.data"]):
        (snapshot / name).rename(blobs / str(index))
        (snapshot / name).symlink_to(f"../../../blobs/{index}")
    assert_same_bits(compile_model(snapshot / "model.onnx").run({"x": weights}), [2 * weights])


def test_text_format(tmp_path):
    model = parse("(float[N] x) => (float[N] y) { y = Abs(x) }")
    onnx.save(model, tmp_path / "model.onnxtxt")
    check(tmp_path / "model.onnxtxt", {"x": np.float32([-1, 2])}, oracle=lambda _: reference(model))
