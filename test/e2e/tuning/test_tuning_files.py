"""What `--tuning` makes of a file. The picks in version1.json are ones that no cost model takes."""

import json
import platform
import re
from pathlib import Path

import onnx
import pytest

import onnxc
from harness import Graph, check, run_onnxc

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the picks are for x86")

FILE = Path(__file__).with_name("version1.json")
CONV, MATMUL = 0, 1
DIMS = [{"H": 1, "N": 1}, {"H": 16, "N": 100}, {"H": 37, "N": 3}]


def network(seed=0, height="H", rows="N"):
    graph = Graph(seed=seed)
    image, x = graph.input([1, 32, height, 16]), graph.input([rows, 256])
    for _ in range(seed):  # Renames the nodes that follow.
        x = graph.Identity(x)
    for _ in range(2):
        image = graph.Relu(graph.Conv(image, graph.weight([32, 32, 3, 3], 288), pads=[1] * 4))
    graph.output(image, graph.MatMul(x, graph.weight([256, 96], 256)))
    return graph.model()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(network(), "m.onnx")


def edited(change):
    contents = json.loads(FILE.read_text())
    change(contents)
    Path("edited.json").write_text(json.dumps(contents))
    return "edited.json"


def configure(*flags, cpu="x86-64-v3"):
    """The variants of each kernel with a product, as text; and the warnings."""
    done = run_onnxc("m.onnx", "-o", "m.mlir", "--stop-after=configure", "--cpu", cpu, *flags)
    kernels = [line for line in Path("m.mlir").read_text().splitlines() if "microkernel" in line]
    variants = [re.findall(r"#nn.variant<(.*?\])>", kernel) for kernel in kernels]
    convs = [each for kernel, each in zip(kernels, variants, strict=True) if "x96x" not in kernel]
    (matmul,) = [each for each in variants if each not in convs]
    return convs, matmul, done.stderr


@pytest.mark.parametrize("model", [network(), network(3, "height", "batch")], ids=["same", "new"])
def test_picks_outlast_new_weights_and_names(model):
    onnx.save(model, "m.onnx")
    convs, matmul, warnings = configure("--tuning", FILE)
    assert not warnings
    assert len(convs) == 2
    for conv in convs:
        assert all("edge = 2" in variant for variant in conv)
        assert any("winograd, rows = 8, columns = 8," in variant for variant in conv)
    assert "rows = 2, columns = 40," in matmul[-1]


def test_a_pick_is_for_the_variant_that_serves_its_rows():
    def tiles(matmul):
        return [re.search(r"(rows = \d+, )?columns = \d+", variant)[0] for variant in matmul]

    usual, picked = tiles(configure()[1]), "rows = 2, columns = 40"
    assert len(usual) > 1
    assert picked not in usual
    assert tiles(configure("--tuning", FILE)[1]) == [*usual[:-1], picked]
    one_row = edited(lambda file: file["picks"][MATMUL].update(rows=1))
    assert tiles(configure("--tuning", one_row)[1]) == [picked, *usual[1:]]


def test_a_pick_is_for_its_own_level():
    levels = "x86-64-v2,x86-64-v3,x86-64-v4"
    usual = configure(cpu=levels)[1]
    convs, matmul, warnings = configure("--tuning", FILE, cpu=levels)
    assert not warnings
    (changed,) = [variant for variant in matmul if variant not in usual]
    assert "level = 1, rows = 2, columns = 40," in changed
    assert all("edge = 2" in variant for variant in convs[0])


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v2,x86-64-v3,x86-64-v4"])
def test_results_are_right_at_every_size(cpu):
    check(network(), dims=DIMS, cpu=cpu, tuning=FILE, threads=(1, 3))


def test_a_better_level_is_right_with_the_packing_of_a_lesser():
    def for_sse(file):
        file["cpu"]["vector_bytes"] = 16
        file["picks"][CONV]["configuration"] = "rows=8 columns=4 microkernel=fma"
        del file["picks"][MATMUL]

    options = {"cpu": "x86-64-v2,x86-64-v3", "tuning": edited(for_sse)}
    convs, _, warnings = configure("--tuning", options["tuning"], cpu=options["cpu"])
    assert not warnings
    assert all("edge = 2" in variant for variant in convs[0])
    check(network(), dims=DIMS, **options)


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v3,x86-64-v4"])
@pytest.mark.parametrize(
    "fields",
    [
        {"configuration": "rows=99 columns=8 microkernel=fma"},
        {"algorithm": "winograd edge=6"},
        {"algorithm": "window", "configuration": "rows=8"},
        {"op": "conv f32[1,7,7,8]"},
    ],
    ids=str,
)
def test_a_pick_that_is_no_candidate_is_ignored(fields, cpu):
    stale = edited(lambda file: file["picks"][CONV].update(fields))
    convs, matmul, warnings = configure("--tuning", stale, cpu=cpu)
    assert convs == configure(cpu=cpu)[0]
    assert "rows = 2, columns = 40," in matmul[-1]
    assert "edited.json: warning[W106]: ignoring 1 of the tuning file's 2 picks" in warnings
    assert "onnxc tune" in warnings


def test_no_winograd_overrules_a_pick():
    convs, _, warnings = configure("--tuning", FILE, "--no-winograd")
    assert "winograd" not in str(convs)
    assert "ignoring 1 of" in warnings


@pytest.mark.parametrize("fields", [{"architecture": "aarch64"}, {"vector_bytes": 64}], ids=str)
def test_a_file_for_another_cpu_is_ignored(fields):
    foreign = edited(lambda file: file["cpu"].update(fields))
    *kernels, warnings = configure("--tuning", foreign)
    assert kernels == list(configure()[:2])
    assert "edited.json: warning[W106]: the tuning file is ignored" in warnings
    with pytest.warns(onnxc.CompileWarning, match="measured on znver3"):
        onnxc.build("m.onnx", "m.mlir", cpu="x86-64-v3", stop_after="configure", tuning=foreign)


TEXT = FILE.read_bytes()
DAMAGE = {
    "empty": (b"", "E103"),
    "cut short": (TEXT[:300], "E103"),
    "binary": (bytes(range(256)), "E103"),
    "deep": (b"[" * 1_000_000, "E103"),
    "other JSON": (b'{"version": 1}', "E403"),
    "later version": (TEXT.replace(b'"version": 1', b'"version": 2'), "E109"),
    "no cpu": (TEXT.replace(b'"cpu"', b'"gpu"'), "E103"),
    "no picks": (TEXT.replace(b'"picks"', b'"kernels"'), "E103"),
    "wrong type": (TEXT.replace(b'"rows": 100', b'"rows": "many"'), "E103"),
    "repeated op": (re.sub(rb'"op": ".*"', b'"op": "a"', TEXT), "E103"),
    "missing": (None, "E101"),
}


@pytest.mark.parametrize(("contents", "code"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_an_error(contents, code):
    if contents is not None:
        Path("bad.json").write_bytes(contents)
    done = run_onnxc("m.onnx", "-o", "m.o", "--tuning", "bad.json", status=1)
    assert done.stderr.startswith(f"bad.json: error[{code}]")
    assert "onnxc tune" in done.stderr
    assert not Path("m.o").exists()


def test_a_file_from_a_windows_editor():
    Path("saved.json").write_bytes(b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"))
    assert configure("--tuning", "saved.json") == configure("--tuning", FILE)


def test_the_file_is_a_dependency_and_goes_with_saved_ir():
    flags = ["--cpu", "x86-64-v3", "--tuning", FILE]
    run_onnxc("m.onnx", "-o", "m.c", "--depfile", "m.d", *flags)
    assert FILE.name in Path("m.d").read_text()
    direct = Path("m.c").read_text()
    run_onnxc("m.onnx", "-o", "saved.mlirbc", "--stop-after", "lower", *flags)
    run_onnxc("saved.mlirbc", "-o", "m.c")
    assert Path("m.c").read_text() == direct


def test_a_gpu_ignores_it():
    done = run_onnxc("m.onnx", "-o", "m.ptx", "--tuning", FILE)
    assert "W106" in done.stderr and "this build is for sm_80" in done.stderr
