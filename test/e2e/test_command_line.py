"""Exit statuses, the files that a compile writes, saved IR and the doctor."""

import json
import re

import numpy as np
import onnx
import pytest

from harness import ROOT, parse, run_onnxc

PHASES = ["import", "simplify", "lower", "optimize", "configure", "codegen", "schedule"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    weights = np.arange(1200, dtype=np.float32).reshape(40, 30)
    model = parse("(float[N,40] x) => (float[N,30] y) { a = MatMul(x, w)  y = Relu(a) }", w=weights)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="my weights.o")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "m.onnx",
        "m.onnx -o",
        "m.onnx -o net.txt",
        "m.onnx other.onnx -o net.o",
        "m.onnx -o net.o --dims N=1",
        "m.onnx -o net.o --dim N",
        "m.onnx -o net.o --dim N=4..2",
        "m.onnx -o net.o --dim N=-1",
        "m.onnx -o net.o --shape x=1xx4",
        "m.onnx -o net.o --layout chwn",
        "m.onnx -o net.o --name 2fast",
        "m.onnx -o net.o --stop-after lower",
        "m.onnx -o net.mlir --stop-after never",
        "m.onnx -o net.o --threads 2",
        "m.onnx -o net.o --header --portable",
        "m.onnx -o net.o --shape x=[1,40",
        "m.onnx -o net.o --shape x=1,,40",
        "m.onnx -o net.o --dim N=1,000",
        "run m.onnx x.csv",
        "bench m.onnx --threads many",
        "doctor",
    ],
)
def test_usage_errors(folder, arguments):
    assert run_onnxc(*arguments.split(), status=2).stderr.startswith("onnxc: error: ")


@pytest.mark.parametrize(
    ("flag", "text", "shapes"),
    [
        ("--dim", "N=2,M=3", [[2, 4], [3]]),
        ("--dim", "N = 2, M = 3\r", [[2, 4], [3]]),
        ("--shape", "a=2,4,b=3", [[2, 4], [3]]),
        ("--shape", "a=[2, 4], b=(3,)", [[2, 4], [3]]),
        ("--shape", "a=2 \u00d7 4,b=", [[2, 4], []]),
        ("--shape", "a=2X4", [[2, 4], ["M"]]),
        ("--shape", "a=indexxmax_len", [["index", "max_len"], ["M"]]),
        ("--shape", "a=hxw,b=context,", [["h", "w"], ["context"]]),
        ("--inputs", "b, a", [["M"], ["N", 4]]),
    ],
)
def test_lists_as_people_type_them(folder, flag, text, shapes):
    graph = "(float[N,4] a, float[M] b) => (float[] y, float[] z) { y = Neg(a)  z = Neg(b) }"
    onnx.save(parse(graph), "two.onnx")
    found = json.loads(run_onnxc("inspect", "two.onnx", flag, text, "--json", "-O2").stdout)
    assert [tensor["shape"] for tensor in found["inputs"]] == shapes


def test_success_is_silent_and_writes_only_the_outputs(folder):
    before = set(folder.iterdir())
    done = run_onnxc("m.onnx", "-o", "net.o", "--depfile=net.d")
    assert done.stdout + done.stderr == ""
    assert {path.name for path in set(folder.iterdir()) - before} == {"net.o", "net.h", "net.d"}
    assert (folder / "net.d").read_text() == "net.o: m.onnx my\\ weights.o\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "mine.o"],
        ["-o", "my weights.o"],
        ["-o", "net.o", "--header", "./m.onnx"],
        ["-o", "net.o", "--header", "net.o"],
        ["-o", "net.o", "--depfile", "m.onnx"],
        ["-o", "net.o", "--weights", "external", "--weights-file", "mine.h"],
    ],
)
def test_users_files_are_never_overwritten(folder, arguments):
    (folder / "mine.h").write_text("int mine;\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "E108" in run_onnxc("m.onnx", *arguments, status=1).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_generated_files_are_overwritten(folder):
    for pinned in (1, 2):
        run_onnxc("m.onnx", "-o", "net.o", "--weights", "external", "--dim", f"N={pinned}")
    assert "NET_X_COUNT 80" in " ".join((folder / "net.h").read_text().split())


def test_missing_folder(folder):
    assert "none/net.o: error[E107]" in run_onnxc("m.onnx", "-o", "none/net.o", status=1).stderr


@pytest.mark.parametrize("extension", ["mlir", "mlirbc"])
def test_resuming_after_any_phase_gives_the_same_bytes(folder, extension):
    run_onnxc("m.onnx", "-o", "net.o")
    expected = (folder / "net.o").read_bytes()
    for phase in PHASES:
        run_onnxc("m.onnx", "-o", f"ir.{extension}", "--stop-after", phase)
        run_onnxc(f"ir.{extension}", "-o", "net.o")
        assert (folder / "net.o").read_bytes() == expected, phase


@pytest.mark.parametrize("phase", ["import", "optimize"])
def test_saved_ir_carries_its_options(folder, phase):
    text = (
        "(float[N,9] past, float[9,9] x) => (float[N,9] now) { a = MatMul(past, x) now = Exp(a) }"
    )
    onnx.save(parse(text), "s.onnx")
    options = "-O0 --state past=now --dim N=1..7 --precision f16 --name own --visibility default"
    run_onnxc("s.onnx", *options.split(), "-o", "net.o")
    expected = (folder / "net.o").read_bytes()
    run_onnxc("s.onnx", *options.split(), "-o", "ir.mlir", "--stop-after", phase)
    for repeated in ([], options.split()):
        run_onnxc("ir.mlir", *repeated, "-o", "other.o")
        assert (folder / "other.o").read_bytes() == expected
    assert "too late" in run_onnxc("ir.mlir", "--dim=N=2", "-o", "net.o", status=1).stderr

    saved = (folder / "ir.mlir").read_text()
    (folder / "ir.mlir").write_text(saved.replace('onnxc.release = "', 'onnxc.release = "9'))
    done = run_onnxc("ir.mlir", "-o", "net.o", status=int(phase != "import"))
    assert phase == "import" or "E109" in done.stderr


@pytest.mark.parametrize(
    ("phase", "before", "after"),
    [
        ("lower", "--target aarch64-linux-gnu", "-o net.o"),
        ("import", "--target aarch64-linux-gnu", "-o net.o --cpu cortex-a76"),
        ("optimize", "", "-o net.c --portable"),
    ],
)
def test_resuming_heeds_the_target(folder, phase, before, after):
    text = """(int8[4,40] x) => (float[4,30] y) {
        a = DequantizeLinear(x, s)  b = DequantizeLinear(w, s)  y = MatMul(a, b) }"""
    onnx.save(parse(text, s=0.5, w=np.arange(1200).astype(np.int8).reshape(40, 30)), "q.onnx")
    output = folder / after.split()[1]
    run_onnxc("q.onnx", *before.split(), *after.split())
    expected = output.read_bytes()
    run_onnxc("q.onnx", *before.split(), "-o", "ir.mlirbc", "--stop-after", phase)
    run_onnxc("ir.mlirbc", *after.split())
    assert output.read_bytes() == expected


@pytest.mark.parametrize("name", ["version1.mlir", "version1.mlirbc", "options.mlir"])
def test_saved_ir_of_earlier_releases_still_runs(folder, name):
    np.save("x.npy", np.float32([[-1, 2]]))
    done = run_onnxc("run", ROOT / "test/compiler/Inputs" / name, "x.npy", "--cpu", "native")
    assert done.stdout == "y: float[1, 2] = 0 4\n"


def test_saved_ir_is_checked(folder):
    run_onnxc("m.onnx", "-o", "ir.mlir", "--stop-after", "lower")
    assert "too late" in run_onnxc("ir.mlir", "-o", "net.o", "--dim", "N=1", status=1).stderr
    text = (folder / "ir.mlir").read_text()
    for damaged, code in [
        (text.replace("version = 1", "version = 99"), "E109"),
        (re.sub('onnxc.release = "[^"]*",', "", text), "E109"),
        (text[:99], "E103"),
        (text.replace("@main", "@other"), "E103"),
    ]:
        (folder / "ir.mlir").write_text(damaged)
        assert code in run_onnxc("ir.mlir", "-o", "net.o", status=1).stderr


def test_a_long_chain_of_nodes_in_reverse_order(folder):
    count = 20_000
    nodes = " ".join(f"v{i + 1} = Neg(v{i})" for i in reversed(range(count)))
    onnx.save(parse(f"(float[2] v0) => (float[2] v{count}) {{ {nodes} }}"), "long.onnx")
    run_onnxc("long.onnx", "-o", "ir.mlir", "--stop-after", "simplify")
    assert (folder / "ir.mlir").read_text().count("onnx.Neg") == count


def test_doctor_gives_advice(folder):
    text = """(float[N,4] x, float[M,4] z, float[1] spare) => (float[N,5] y) {
        a = Add(x, z)  y = Gelu(a) }"""
    onnx.save(parse(text, opset=13), "odd.onnx")
    report = json.loads(run_onnxc("doctor", "odd.onnx", "--json").stdout)
    nodes = {finding["code"]: finding["nodes"][0]["name"] for finding in report["findings"]}
    assert report["compiles"]
    assert nodes.items() >= {
        ("W101", "y"),
        ("W103", "output 'y'"),
        ("N101", "input 'z'"),
        ("N102", "a"),
        ("N104", "input 'spare'"),
    }
    assert "warning[W101]: node 'y' (Gelu)" in run_onnxc("doctor", "odd.onnx").stdout


def test_doctor_finds_slow_paths(folder):
    text = """(float[1,8,H,9] x, float[8,8,1,1] w, double[H,64] d) => (float[] y, double[] z) {
        fast = Conv(x, fixed)  y = Conv(fast, w)  t = Transpose(d)  z = MatMul(d, t) }"""
    onnx.save(parse(text, fixed=np.ones((8, 8, 1, 1), np.float32)), "slow.onnx")
    findings = json.loads(run_onnxc("doctor", "slow.onnx", "--json").stdout)["findings"]
    slow = [node["name"] for f in findings if f["code"] == "W102" for node in f["nodes"]]
    assert sorted(slow) == ["y", "z"]


def test_doctor_fails_with_the_model(folder):
    onnx.save(parse("(float[N] x) => (float[N] y) { y = my.Odd(x) }"), "odd.onnx")
    report = json.loads(run_onnxc("doctor", "odd.onnx", "--json", status=1).stdout)
    assert not report["compiles"]
    assert [finding["code"] for finding in report["findings"]] == ["E301", "N101"]


@pytest.mark.parametrize(
    ("flag", "page"), [("--list-options", "command-line.md"), ("--list-codes", "diagnostics.md")]
)
def test_the_manual_has_the_current_table(flag, page):
    assert run_onnxc(flag).stdout in (ROOT / "docs" / page).read_text(), f"paste `onnxc {flag}`"
