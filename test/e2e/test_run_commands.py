"""onnxc run, verify and bench, and the tensor files that they read and write."""

import json
import struct

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import assert_same_bits, parse, run_onnxc

A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.int64([10, 20])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    text = "(float[N,3] a, int64[N] b) => (float[N,3] y, int64[N] z) { y = Neg(a)  z = Add(b, b) }"
    onnx.save(parse(text), folder / "net.onnx")
    run_onnxc(folder / "net.onnx", "-o", folder / "net.so", "--dim", "N=1..4")
    return folder / "net.so"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)
    return tmp_path


def save_pb(path, array, name=None):
    onnx.save_tensor(numpy_helper.from_array(array, name), path)


def test_run_prints_the_outputs(library):
    done = run_onnxc("run", library.with_suffix(".onnx"), "a.npy", "b.npy", "--threads", 2)
    assert done.stdout == "y: float[2, 3] = -0 -1 -2 -3 -4 -5\nz: int64[2] = 20 40\n"


def test_input_formats(library, folder):
    np.save("fortran.npy", np.asfortranarray(A))
    np.save("big.npy", B.astype(">i8"))
    np.savez("both.npz", b=B, a=A)
    np.savez_compressed("packed.npz", b=B, a=A)
    save_pb("b.pb", B, "b")
    np.savez("unnamed.npz", A, B)
    entry = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}
    header = json.dumps({"a": entry, "__metadata__": {"note": '"' + "[" * 99}}).encode()
    (folder / "a.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + A.tobytes())
    archives = ["both.npz", "packed.npz", "unnamed.npz"]
    for files in ["b=big.npy a=fortran.npy", "b.pb a.safetensors", *archives]:
        run_onnxc("run", library, *files.split(), "-o", "out.npz")
        with np.load("out.npz") as outputs:
            assert_same_bits([outputs["y"], outputs["z"]], [-A, 2 * B], files)


def test_a_file_named_after_an_input_binds_to_it(folder):
    text = "(int64[2] input_1, int64[2] input_2) => (int64[2] y) { y = Sub(input_1, input_2) }"
    onnx.save(parse(text), "net.onnx")
    run_onnxc("net.onnx", "-o", "net.so", "--cpu=native")
    (folder / "numbered").mkdir()
    for name in "input_1.npy", "other.npy", "numbered/input_0.npy":
        np.save(name, 3 * B)
    for name in "input_2.npy", "Input-2.npy", "numbered/input_1.npy":
        np.save(name, B)
    for files in [
        "input_2.npy input_1.npy",
        "Input-2.npy other.npy",
        "b.npy input_1.npy",
        "input_2=numbered/input_1.npy other.npy",
        "numbered/input_0.npy numbered/input_1.npy",
    ]:
        assert run_onnxc("run", "net.so", *files.split()).stdout == "y: int64[2] = 20 40\n", files


@pytest.mark.parametrize(
    ("header", "array"),
    [
        ("{'descr': '<f4', 'fortran_order' : True, 'shape' : (2, 3), }", A.T),
        ('{"shape":(2,3),"fortran_order":False,"descr":"float32"}', A),
        ("{u'descr': u'>f', u'fortran_order': False, u'shape': (2L, 3L)}", A.astype(">f4")),
        (
            "{'descr': '=f8',\n 'fortran_order': (True), # 'shape': ()\n 'shape': (0x2, +3)}",
            A.T * np.float64(1),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Reading")
def test_npy_headers(library, folder, header, array):
    start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header) + 1)
    (folder / "a.npy").write_bytes(start + header.encode() + b"\n" + array.tobytes())
    assert np.array_equal(np.load("a.npy"), A)
    assert "= -0 -1 -2 -3 -4 -5\n" in run_onnxc("run", library, "a.npy", "b.npy").stdout


@pytest.mark.parametrize(
    ("code", "element", "data", "values"),
    [
        ("F8_E4M3FNUZ", "float8e4m3fnuz", b"\x40\xc8\x44\0", "1 -2 1.5 0"),
        ("F8_E5M2FNUZ", "float8e5m2fnuz", b"\x40\xc4\x42\0", "1 -2 1.5 0"),
        ("F4", "float4e2m1", b"\xc2\x03", "1 -2 1.5 0"),
    ],
)
def test_narrow_floats_in_safetensors(folder, code, element, data, values):
    onnx.save(parse(f"({element}[4] x) => (float[4] y) {{ y = Cast<to = 1>(x) }}", 23), "m.onnx")
    header = json.dumps({"x": {"dtype": code, "shape": [4], "data_offsets": [0, len(data)]}})
    (folder / "x.safetensors").write_bytes(struct.pack("<Q", len(header)) + header.encode() + data)
    assert run_onnxc("run", "m.onnx", "x.safetensors").stdout == f"y: float[4] = {values}\n"


def test_extensions_in_capitals(library, folder):
    (folder / "NET.ONNX").write_bytes(library.with_suffix(".onnx").read_bytes())
    (folder / "a.npy").rename("A.NPY")
    for source, output in (
        ("NET.ONNX", "SLIM.Onnx"),
        ("SLIM.Onnx", "IR.MLIRBC"),
        ("IR.MLIRBC", "NET.SO"),
    ):
        run_onnxc(source, "-o", output, "--cpu=native")
    run_onnxc("run", "NET.SO", "b.npy", "A.NPY", "-o", "OUT.NPZ")
    with np.load("OUT.NPZ") as outputs:
        assert_same_bits(outputs["y"], -A)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(folder, encoding):
    text = (
        '<ir_version: 8, opset_import: ["" : 17]>\ng (int64[2] b) => (int64[2] y) { y = Neg(b) }\n'
    )
    (folder / "net.onnxtxt").write_text(text, encoding, newline="\r\n")
    assert run_onnxc("run", "net.onnxtxt", "b.npy").stdout == "y: int64[2] = -10 -20\n"


def test_a_link_to_a_model_in_a_hugging_face_cache(folder):
    blobs, snapshot = folder / "models--a--b/blobs", folder / "models--a--b/snapshots/1f/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    model = parse("(int64[2] b) => (int64[2] y) { y = Mul(b, w) }", w=B)
    onnx.save(
        model, snapshot / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0
    )
    for digest, name in ("0a", "m.onnx"), ("0b", "m.data"):
        (snapshot / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
    (folder / "mine.onnx").symlink_to((snapshot / "m.onnx").relative_to(folder))
    for path in snapshot / "m.onnx", "mine.onnx":
        assert run_onnxc("run", path, "b.npy").stdout == "y: int64[2] = 100 400\n"


def test_output_formats(library, folder):
    run_onnxc("run", library, "a.npy", "b.npy", "-o", "out.safetensors")
    data = (folder / "out.safetensors").read_bytes()
    start = 8 + struct.unpack("<Q", data[:8])[0]
    entry = json.loads(data[8:start])["z"]
    assert (entry["dtype"], entry["shape"]) == ("I64", [2])
    assert data[start:][slice(*entry["data_offsets"])] == (2 * B).tobytes()

    part = ["run", library.with_suffix(".onnx"), "--inputs", "a", "--outputs", "y", "a.npy", "-o"]
    run_onnxc(*part, "y.npy")
    run_onnxc(*part, "y.pb")
    assert_same_bits([np.load("y.npy"), numpy_helper.to_array(onnx.load_tensor("y.pb"))], [-A, -A])


def test_state_that_grows():
    text = "(float[2,P] past, float[2,3] a) => (float[] now) { now = Concat<axis = 1>(past, a) }"
    onnx.save(parse(text), "cache.onnx")
    np.save("past.npy", -A[:, 1:])
    options = ["--state", "past=now", "--dim", "P=0..8"]
    run_onnxc("run", "cache.onnx", "past.npy", "a.npy", "-o", "now.npy", *options)
    assert_same_bits(np.load("now.npy"), np.concatenate([-A[:, 1:], A], 1))
    assert "past: float[2, 4]" in run_onnxc("bench", "cache.onnx", "--runs", 1, *options).stdout


def test_sequences(folder):
    text = """(seq(float[?,3]) s) => (seq(float[?,3]) t) {
        a = SequenceAt(s, i)  t = SequenceInsert(s, a) }"""
    onnx.save(parse(text, i=0), "list.onnx")
    (folder / "s.pb").write_bytes(numpy_helper.from_list([A, A[1:]], "s").SerializeToString())
    run_onnxc("run", "list.onnx", "s.pb", "-o", "t.pb")
    result = onnx.SequenceProto.FromString((folder / "t.pb").read_bytes())
    assert_same_bits(numpy_helper.to_list(result), [A, A[1:], A])
    save_pb("s.pb", A)
    assert "not an onnx.SequenceProto" in run_onnxc("run", "list.onnx", "s.pb", status=1).stderr


def test_strings():
    onnx.save(parse("(string[N] s) => (string[N] t) { t = Identity(s) }"), "text.onnx")
    np.save("s.npy", np.array(["déjà", "", "vu"]))
    run_onnxc("run", "text.onnx", "s.npy", "-o", "t.npy")
    assert np.load("t.npy").tolist() == ["déjà", "", "vu"]
    np.save("s.npy", np.array(["déjà".encode(), b"vu"]))
    assert run_onnxc("run", "text.onnx", "s.npy").stdout == 't: string[2] = "déjà" "vu"\n'


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.npy", "input 'b' is missing"),
        ("a=b.npy b=a.npy", "input 'a' is int64[2], but the model takes float[N, 3]"),
        ("a.npy three.npy", "axis 0 (N) must be 2, as axis 0 of input 'a' has the same name"),
        ("five.npy b.npy", "its axis 0 (N) must be at most 4"),
        ("q=a.npy", "no input 'q'"),
        ("a=a.npy a=a.npy", "given twice"),
        ("short.npy b.npy", "does not match its shape"),
        ("huge.npy b.npy", "element 1 is 1e+300, which is too large for the float of input 'a'"),
        ("unordered.npy b.npy", "lacks a valid 'descr', 'fortran_order' or 'shape'"),
        ("short.npz", "not a .npz"),
        ("short.safetensors", "not a safetensors"),
        ("deep.safetensors", "not a safetensors"),
        ("none.npy", "No such file"),
        ("a.npy b.npy -o out.npy", "holds one tensor"),
        ("a.npy b.npy -o b.npy", "E108"),
    ],
)
def test_bad_inputs(library, folder, arguments, cause):
    np.save("huge.npy", A.astype(np.float64) * 1e300)
    (folder / "unordered.npy").write_bytes(
        (folder / "a.npy").read_bytes().replace(b"False", b"Maybe")
    )
    np.save("three.npy", np.int64([1, 2, 3]))
    np.save("five.npy", np.zeros((5, 3), np.float32))
    (folder / "deep.safetensors").write_bytes(struct.pack("<Q", 10**6) + b"[ " * 10**6)
    for extension in ("npy", "npz", "safetensors"):
        (folder / f"short.{extension}").write_bytes((folder / "a.npy").read_bytes()[:-1])
    assert cause in run_onnxc("run", library, *arguments.split(), status=1).stderr


def test_verify(library, folder):
    assert "no test_data_set" in run_onnxc("verify", library, folder, status=1).stderr
    for index, names in enumerate([(None, None), ("b", "a")]):
        data = folder / f"test_data_set_{index}"
        data.mkdir()
        for position, array in enumerate((B, A) if names[0] else (A, B)):
            save_pb(data / f"input_{position}.pb", array, names[position])
        save_pb(data / "output_0.pb", -A)
        save_pb(data / "output_1.pb", 2 * B)
    assert run_onnxc("verify", library, folder).stdout.count(": ok") == 2

    for wrong, cause in [(-A.T, "not float[3, 2]"), (A * np.nan, "6 of 6"), (A * -1.01, "5 of 6")]:
        save_pb(data / "output_0.pb", wrong)
        text = run_onnxc("verify", library, folder, status=1).stderr
        assert "test_data_set_1: error[E502]: output 'y'" in text and cause in text
    run_onnxc("verify", library, folder, "--rtol", 0.02)


def test_bench(library):
    assert "a: float[4, 3]" in run_onnxc("bench", library, "--runs", 3).stdout
    report = json.loads(run_onnxc("bench", library, "b=b.npy", "--runs", 3, "--json").stdout)
    assert report["runs"] == 3 and 0 < report["min_ms"] <= report["median_ms"]
    assert run_onnxc("bench", library, "a.npy", "--runs", 1).stdout.startswith("a: float[2, 3]")


def test_options_for_a_library(library):
    done = run_onnxc("bench", library, "--runs=1", "--dim", "N=3", "--precision", "f16")
    assert "a: float[3, 3]" in done.stdout
    assert done.stderr.startswith("onnxc: warning: --precision has no effect")


def test_a_library_that_is_renamed_or_cut_short(library, folder):
    contents = library.read_bytes()
    (folder / "other.so").write_bytes(contents)
    run_onnxc("run", "other.so", "a.npy", "b.npy")
    assert "--name takes net" in run_onnxc("run", "other.so", "--name=x", status=1).stderr
    (folder / "other.so").write_bytes(contents[: len(contents) // 3])
    assert "E103" in run_onnxc("run", "other.so", status=1).stderr


@pytest.mark.parametrize(
    "arguments", ["run w.so a.npy -o w.safetensors", "bench w.onnx a.npy --runs=1 --trace a.npy"]
)
def test_what_a_run_reads_is_not_overwritten(folder, arguments):
    onnx.save(parse("(float[2,3] a) => (float[2,3] y) { y = Add(a, w) }", w=A), "w.onnx")
    run_onnxc("w.onnx", "-o", "w.so", "--weights=external", "--cpu=native")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "E108" in run_onnxc(*arguments.split(), status=1).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_extents_that_do_not_fit_are_named():
    onnx.save(parse("(float[n] x) => (float[?,2] y) { y = Reshape(x, s) }", s=[-1, 2]), "even.onnx")
    done = run_onnxc("verify", "even.onnx", status=1)
    assert "n=5" in done.stderr and "made up 'x' as float[5]" in done.stderr and not done.stdout
