"""`onnxc tune --gpu`, and its files. The emulation's times mean nothing, so nothing here asks."""

import json
import re
from pathlib import Path

import onnx
import pytest

import onnxc
from harness import check, emulation, gpu, parse, run_onnxc
from harness.exact import ExactGraph, tolerance


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@gpu.emulated_only
def test_a_wrong_candidate_is_reported_and_never_picked():
    """The planted fault is in the shuffle that only a team of two threads makes."""
    onnx.save(parse("(float[3,8] x) => (y) { y = ReduceSum(x, one) }", one=[1]), "m.onnx")
    onnxc.build("m.onnx", "m.mlir", gpu="sm_90", stop_after="configure")
    usual = "team = 2" in Path("m.mlir").read_text()
    environment = emulation.assembling_environment(", 1, 31, 0xffffffff", ", 0, 31, 0xffffffff")
    done = run_onnxc(
        "tune", "m.onnx", "--gpu=sm_90", "--budget=900", "-o", "m.tuning", env=environment
    )
    assert "timed 1 of 1 candidates on the GPU" in done.stdout
    other = "reduce" if usual else "reduce, team=2"
    assert re.search(rf"'{other}' is not picked for reduce .* changes output 'y'", done.stderr)
    stored = json.loads(Path("m.tuning").read_text())
    assert (stored["gpu"], stored["picks"]) == ("sm_90", [])


def tuned_product():
    graph = ExactGraph()
    graph.output(graph.Relu(graph.MatMul(graph.input(["n", 1024]), graph.weight([1024, 24], 1024))))
    pick = {
        "op": "matmul f16[s0,1024] const f16[1024,24] -> f32[s0,24]",
        "rows": 1 << 20,
        "algorithm": "tiles",
        "configuration": "rows=32 columns=32 stages=6 split=2",
    }
    return graph, {"format": "onnxc tuning", "version": 1, "gpu": "sm_80", "picks": [pick]}


@pytest.mark.filterwarnings("error")
def test_a_pick_replaces_the_variant_for_its_size():
    """This one has no upper limit, so the split gets one, past which its sums would not fit."""
    graph, stored = tuned_product()
    Path("m.tuning").write_text(json.dumps(stored))
    options = {"gpu": "sm_80", "precision": "f16", "tuning": "m.tuning"}
    onnxc.build(graph.model(), "m.mlir", stop_after="configure", **options)
    *_, picked, last = re.findall(r"#nn.variant<.*?\]>", Path("m.mlir").read_text())
    assert re.search(r"when <.*rows = 32, columns = 32.*split = 2", picked)
    assert "when" not in last and "split" not in last

    stored["picks"][0]["rows"] = 1
    Path("m.tuning").write_text(json.dumps(stored))
    check(graph.model(), *graph.feeds([{"n": 1}]), rtol=tolerance("f16"), guard=False, **options)


@pytest.mark.parametrize(("options", "name"), [({"gpu": "sm_90"}, "sm_90"), ({}, "a CPU")])
def test_a_file_serves_only_its_own_gpu(options, name):
    graph, stored = tuned_product()
    Path("m.tuning").write_text(json.dumps(stored))
    with pytest.warns(onnxc.CompileWarning, match=f"on sm_80, and this build is for {name}"):
        onnxc.build(graph.model(), "m.mlir", stop_after="configure", tuning="m.tuning", **options)
