"""The tools that look inside a run: bench --profile, and verify without data."""

import json
import os
import pty

import numpy as np
import onnx
import pytest

import onnxc
from harness import parse, run_onnxc, run_program
from onnxc._paths import compiler_path

# All but the convolution is exact, and Winograd's rounding is not that of a direct sum.
CNN = parse(
    """(float[batch,32,12,12] image) => (float[batch,32,12,12] y) {
        a = Relu(image)  b = Neg(a)  side = Abs(image)
        [middle] c = Conv<pads=[1,1,1,1]>(b, w)
        d = Neg(c)  e = Max(d, side)  y = Neg(e) }""",
    w=np.random.default_rng(0).standard_normal((32, 32, 3, 3), np.float32),
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(CNN, "cnn.onnx")
    return tmp_path


def test_profile(folder):
    text = """(float[n,40] x, int64[3] ids) => (float[n,40] y, float[3,40] rows) {
        rows = Gather(table, ids)
        y = Loop(trips, "", x) <body = step (int64 i, bool c, float[n,40] v)
            => (bool more, float[n,40] next) { more = Identity(c)  next = MatMul(v, w) }> }"""
    ones = np.ones((1000, 40), np.float32)
    onnx.save(parse(text, table=ones, w=ones[:40] / 40, trips=np.array(70)), "m.onnx")
    command = ("bench", "m.onnx", "--dim=n=1..6", "--runs=2", "--threads=1")
    report = json.loads(run_onnxc(*command, "--json", "--trace=trace.json").stdout)
    kernels = report["kernels"]
    (product,) = (kernel for kernel in kernels if kernel["kind"] == "matmul")
    assert product["nodes"] == [{"op": "MatMul", "name": "next"}]
    assert (product["calls"], product["operations"]) == (70, 70 * 2 * 6 * 40 * 40)
    assert product["gflop_s"] == pytest.approx(product["operations"] / product["ms"] / 1e6)
    assert product["of_roofline"] > 0 and report["peak_gflop_s"] > 0
    gathers = [k["bytes"] for k in kernels if k["nodes"] == [{"op": "Gather", "name": "rows"}]]
    assert 2 * 3 * 160 <= max(gathers) < 3 * 3 * 160
    assert report["total_ms"] == pytest.approx(sum(kernel["ms"] for kernel in kernels))

    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(kernel["calls"] for kernel in kernels)
    assert [event["name"] for event in events if event["cat"] == "matmul"] == 70 * ["MatMul next"]


def test_profile_as_text(folder):
    lines = run_onnxc("bench", "cnn.onnx", "--profile", "--runs=1").stdout.splitlines()
    assert "GFLOP/s" in lines[0] and lines[-1].startswith("Roofline")
    assert any("conv" in line and "Conv middle" in line for line in lines)
    assert "cannot take a .so" in run_onnxc("bench", "cnn.so", "--profile", status=2).stderr


def test_verify_without_data():
    assert run_onnxc("verify", "cnn.onnx").stdout == "cnn.onnx against -O0: ok\n"
    np.save("x.npy", np.random.default_rng(1).standard_normal((2, 32, 12, 12), np.float32))
    done = run_onnxc("verify", "cnn.onnx", "--input=x.npy", "--rtol=0", "--atol=0", status=1)
    assert "output 'y'" in done.stderr
    assert "node 'middle' (Conv): this is the first node to diverge" in done.stderr


def test_verify_against_onnx_runtime():
    assert onnxc.verify("cnn.onnx") is None
    assert onnxc.verify("cnn.onnx", precision="bf16") is None
    assert onnxc.verify("cnn.onnx", precision="bf16", rtol=1e-3).node
    found = onnxc.verify(CNN, rtol=0, atol=0, dim={"batch": 1})
    assert (found.node, found.op_type, found.tensor) == ("middle", "Conv", "c")


def test_verify_takes_every_kind_of_input():
    model = parse(
        """(seq(float[2]) rows, optional(float[2]) extra, int64[1] at, string[N] words)
            => (float[2] row, seq(float[2]) more, bool has, string[N] twice) {
            place = Squeeze(at)  row = SequenceAt(rows, place)  more = SequenceInsert(rows, row)
            has = OptionalHasElement(extra)  twice = StringConcat(words, words) }"""
    )
    rows = [[1, 2], np.float32([3, 4])]
    assert onnxc.verify(model, {"rows": rows}) is None
    assert onnxc.verify(model, {"rows": rows, "extra": None, "at": [0], "words": ["é", ""]}) is None
    with pytest.raises(onnxc.RunError) as raised:
        onnxc.verify(model, {"rows": rows, "at": [2]})
    with pytest.raises(onnxc.RunError) as expected:
        onnxc.compile(model).run({"rows": rows, "at": [2], "words": []})
    assert raised.value.status == expected.value.status
    for wrong in {"row": rows}, {"at": [0.5]}, {"at": [0, 1]}:
        with pytest.raises(onnxc.InputError, match=f"input '{next(iter(wrong))}'"):
            onnxc.verify(model, wrong)


@pytest.mark.parametrize(
    ("arguments", "status", "meant"),
    [
        ("cnn.onnx -o x.o --dim bacth=1", 1, "batch"),
        ("cnn.onnx -o x.o --shape Image=1", 1, "image"),
        ("cnn.onnx -o x.o --outputs sid", 1, "side"),
        ("cnn.onnx -o x.o --state imag=y", 1, "image"),
        ("cnn.onnx -o x.o --precison f16", 2, "--precision"),
        ("cnn.onnx -o x.o --precision fp16", 2, "f16"),
        ("cnn.onnx -o x.o --io-layout NHWC", 2, "nhwc"),
        ("benhc cnn.onnx", 2, "bench"),
        ("cnn.onnx -o x.o --outputs logits", 1, None),
    ],
)
def test_suggestions(arguments, status, meant):
    text = run_onnxc(*arguments.split(), status=status).stderr
    assert f"did you mean '{meant}'?" in text if meant else "did you mean" not in text


def test_progress_is_shown_on_a_terminal_and_erased():
    reader, terminal = pty.openpty()
    script = f'TERM=xterm "$0" cnn.onnx -o x.o --cpu native 2>{os.ttyname(terminal)}'
    run_program("sh", "-c", script, compiler_path())
    shown = b""
    os.close(terminal)
    while not shown.endswith(b"emit\r\033[K"):
        shown += os.read(reader, 4096)
    os.close(reader)
    assert b"[3/8] lower" in shown and b"\n" not in shown
