"""A bad file gets exit status 1, a code and its cause, and leaves the output alone."""

import pickle
import random
import resource
import struct
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import parse, run_onnxc
from onnxc._paths import compiler_path

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def refusal(folder, model, *options):
    path, output = folder / "model.onnx", folder / "out.o"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    output.write_text("kept")
    before = set(folder.iterdir())
    done = run_onnxc(path, "-o", output, *options, status=1, preexec_fn=limit_memory)
    assert output.read_text() == "kept"
    assert set(folder.iterdir()) == before
    assert done.stderr.startswith(f"{path}: error[") and "remedy: " in done.stderr
    return done.stderr


def with_weight(**fields):
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, w) }")
    fields = {"name": "w", "data_type": TensorProto.FLOAT, "dims": [4], **fields}
    model.graph.initializer.add(**fields)
    return model


def external(location, **numbers):
    entries = {"location": location, **numbers}
    return with_weight(
        data_location=TensorProto.EXTERNAL,
        external_data=[{"key": key, "value": str(value)} for key, value in entries.items()],
    )


@pytest.mark.parametrize(
    ("contents", "code", "cause"),
    [
        (b"", "E102", "empty"),
        (with_weight(raw_data=bytes(16)).SerializeToString()[:40], "E103", "truncated"),
        (b"\x08\x07\x3a\xff\xff\xff\xff\x07", "E103", "truncated"),
        (b"\x08\x07\x3a\x02\xff\xff", "E103", "damaged"),
        (b"<ir_version: 8> g (float[", "E103", "not valid ONNX text"),
        (LFS_POINTER, "E104", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(40), "E105", "PyTorch checkpoint"),
        (pickle.dumps({"a": 1}, 2), "E105", "pickle"),
        (struct.pack("<Q", 8) + b"{}      ", "E105", "safetensors"),
        (b"<!DOCTYPE html><html>", "E105", "HTML"),
        (b"not found\n", "E105", "plain text"),
        (b"\x08\x07", "E105", "no graph"),
        (b"\xff" * 64, "E105", "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(tmp_path, contents, code, cause):
    text = refusal(tmp_path, contents)
    assert code in text and cause in text


def test_missing_file_and_folder(tmp_path):
    for path, cause in [(tmp_path / "none.onnx", "No such file"), (tmp_path, "directory")]:
        assert cause in run_onnxc(path, "-o", tmp_path / "out.o", status=1).stderr


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"raw_data": bytes(12)}, "E204]: initializer 'w': its data has the wrong length: 12"),
        ({"raw_data": bytes(20)}, "wrong length: 20 bytes"),
        ({"float_data": [1, 2, 3]}, "wrong length: 3 values"),
        ({"dims": [1 << 40]}, "wrong length: 0 values"),
        ({"dims": [-4]}, "negative extent"),
        ({"dims": [1 << 32, 1 << 32]}, "overflows"),
        ({"dims": [0, 1 << 62, 4]}, "overflows"),
        ({"data_type": 99}, "element type 99"),
        ({"data_type": TensorProto.COMPLEX64}, "complex64"),
        ({"data_type": TensorProto.STRING, "string_data": [b"a"]}, "1 strings"),
    ],
)
def test_bad_tensors(tmp_path, fields, cause):
    assert cause in refusal(tmp_path, with_weight(**fields))


@pytest.mark.parametrize(
    ("index", "dims", "cause"), [(4, [4], "out of range"), (0, [1 << 40], "when dense")]
)
def test_bad_sparse_tensors(tmp_path, index, dims, cause):
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, w) }")
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("i", TensorProto.INT64, [1], [index])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, dims))
    assert cause in refusal(tmp_path, model)


def test_bad_external_data(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "secret").write_bytes(bytes(16))
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "data").write_bytes(bytes(16))
    (folder / "pointer").write_bytes(LFS_POINTER)
    for model, cause in [
        (external("none"), "is missing"),
        (external("data", offset=4), "too short"),
        (external("data", offset=2**64 - 1), "too short"),
        (external("data", offset=-1), "invalid offset"),
        (external("data", length=8), "wrong length"),
        (external("../secret"), "outside the model's folder"),
        (external(tmp_path / "secret"), "outside the model's folder"),
        (external("link"), "outside the model's folder"),
        (external("pointer"), "Git LFS pointer"),
        (external(""), "not the name of a file"),
    ]:
        assert cause in refusal(folder, model)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[n] a = Add(x, y) y = Relu(a)", "E203]: node 'n' (Add): it depends on its own output"),
        ("[n] y = Add(x, q)", "E202]: node 'n' (Add): 'q' is undefined"),
        ("a = Relu(x)", "E202]: 'y' is undefined"),
        ("y = Relu(x) y = Abs(x)", "'y' is defined twice"),
        ("x = Relu(x) y = Abs(x)", "'x' is defined twice"),
        ("y = Add(x)", "input 1 (B) is missing"),
        ("y = Relu(x, x)", "takes at most 1"),
        ("y, z = Relu(x)", "gives at most 1"),
        ("y = Concat(x, x)", "attribute 'axis' is missing"),
        ("y = Softmax<axes = 0>(x)", "no attribute 'axes'"),
        ('y = Softmax<axis = "0">(x)', "has type string, not int"),
        ("[n] y = Softmax<axis = 3>(x)", "node 'n' (Softmax)"),
        ("y = Constant()", "exactly one value"),
        ("y = None(x)", "E301"),
    ],
)
def test_bad_graphs(tmp_path, body, message):
    assert message in refusal(tmp_path, parse(f"(float[4] x) => (float[4] y) {{ {body} }}"))


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("float[] x", "--shape x="),
        ("float[4294967296, 4294967296] x", "overflows"),
        ("float[1,1,1,1,1,1,1,1,1,1,1,1,1] x", "rank is 13"),
        ("map(int32, float) x", "int64 or string keys"),
        ("seq(map(int64, float)) x", "a map must stand alone"),
    ],
)
def test_bad_inputs(tmp_path, declared, cause):
    text = refusal(tmp_path, parse(f"({declared}) => (float[] y) {{ y = Identity(x) }}"))
    assert "input 'x'" in text and cause in text


def test_every_problem_at_once(tmp_path):
    text = refusal(
        tmp_path,
        parse("""(float[4] x, float[3] z) => (float[] a, float[] c, float[] d, float[] e) {
            a = my.One(x)  b = my.Two(x)  c = my.Two(b)  d = Concat(x, x)  e = Add(x, z) }"""),
    )
    for part in ["my.One", "my.Two", "2 nodes", "'axis' is missing", "node 'e' (Add)"]:
        assert part in text
    assert text.count("error[") == 4


def call_chain(depth, calls):
    """Function k calls function k + 1 `calls` times; the last one is a Relu."""
    model = parse("(float[4] x) => (float[4] y) { y = my.F0(x) }")
    for k in range(depth + 1):
        op, domain = (f"F{k + 1}", "my") if k < depth else ("Relu", "")
        nodes = [
            helper.make_node(op, [f"v{i}"], [f"v{i + 1}"], domain=domain) for i in range(calls)
        ]
        model.functions.append(
            helper.make_function("my", f"F{k}", ["v0"], [f"v{calls}"], nodes, model.opset_import)
        )
    return model


def test_function_limits(tmp_path):
    assert "nest more than 64" in refusal(tmp_path, call_chain(5000, 1))
    assert "over 1000000 nodes" in refusal(tmp_path, call_chain(40, 2))
    recursive = call_chain(2, 2)
    recursive.functions[1].node[0].op_type = "F0"
    assert "'my.F0' is recursive" in refusal(tmp_path, recursive)


def field(number, payload):
    """Python's protobuf will not nest as deep as these tests do, so they write the bytes."""

    def varint(n):
        return bytes([n & 127 | 128]) + varint(n >> 7) if n > 127 else bytes([n])

    return varint(number << 3 | 2) + varint(len(payload)) + payload


@pytest.mark.parametrize(("depth", "cause"), [(70, "nest more than 64"), (2000, "too deep")])
def test_nesting_limit(tmp_path, depth, cause):
    leaf = onnx.GraphProto(output=[{"name": "x"}])
    graph = leaf.SerializeToString()
    for _ in range(depth):
        node = helper.make_node("If", ["x"], ["y"], else_branch=leaf).SerializeToString()
        node += field(5, field(1, b"then_branch") + field(6, graph))
        graph = field(1, node) + field(12, field(1, b"y"))
    model = parse("(bool x) => (bool y) {}")
    model.graph.ClearField("output")
    assert cause in refusal(tmp_path, model.SerializeToString() + field(7, graph))


def test_names_cannot_drive_the_terminal(tmp_path):
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, q) }")
    model.graph.node[0].name = "\x1b[2J\n"
    assert "node '\\x1b[2J\\x0a'" in refusal(tmp_path, model)


def test_damaged_bytes_never_crash(tmp_path):
    original = parse(
        """(float[N,2,4,4] x) => (float[] y) {
            a = Conv<pads = [1,1,1,1], strides = [2,2]>(x, w)
            b = MaxPool<kernel_shape = [2,2]>(a)
            c = Reshape(b, s)
            y = Softmax<axis = 1>(c) }""",
        opset=11,
        w=np.ones((2, 2, 1, 1), np.float32),
        s=[0, -1],
    ).SerializeToString()
    rng, path = random.Random(0), tmp_path / "model.onnx"
    for _ in range(60):
        damaged = bytearray(original)
        damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 2, 7, 127, rng.randrange(256)])
        path.write_bytes(damaged)
        command = [compiler_path(), "doctor", path]
        done = subprocess.run(command, capture_output=True, timeout=60, check=False)
        assert done.returncode in (0, 1) and b"E901" not in done.stdout, damaged.hex()


def test_a_function_cannot_redefine_its_input(tmp_path):
    model = call_chain(0, 2)
    model.functions[0].node[0].output[0] = "v0"
    assert "node 'y/v0' (Relu): 'v0' is defined twice" in refusal(tmp_path, model)


@pytest.mark.parametrize(
    "huge",
    [
        "a = ConstantOfShape<value = float[1] {2}>(shape)",
        "a = Expand(pair, shape2)",
        "t = Tile(pair, count1)  a = Exp(t)",
        "r = Range(zero, count, one)  a = Cast<to = 1>(r)",
        "a = Pad(pair, shape)",
        "c = Expand(pair, tall)  t = Transpose(c)  a = MatMul(c, t)",
    ],
)
def test_folding_never_makes_a_small_model_huge(tmp_path, huge):
    model = parse(
        f"(float x) => (float[] y) {{ {huge}  b = Mul(a, x)  y = ReduceSum(b) }}",
        shape=[1 << 30, 4],
        shape2=[1 << 30, 2],
        tall=[1 << 15, 2],
        pair=[1.0, 2.0],
        count1=[1 << 29],
        count=1 << 30,
        zero=0,
        one=1,
    )
    onnx.save(model, tmp_path / "model.onnx")
    run_onnxc("model.onnx", "-o", "model.o", cwd=tmp_path, preexec_fn=limit_memory)
    assert (tmp_path / "model.o").stat().st_size < 1 << 20
