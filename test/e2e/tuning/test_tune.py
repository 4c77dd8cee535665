"""`onnxc tune`. Which candidates win depends on the machine, so nothing here asks."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import Graph, check, run_onnxc
from onnxc._paths import compiler_path

AMPLE = ("--budget", "500", "--threads", "1")


def layers(count):
    graph = Graph()
    x = graph.input(["N", 64], name="x")
    for _ in range(count):
        x = graph.MatMul(x, graph.weight([64, 64], 64))
        graph.output(x)
    return graph.model()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(layers(1), "m.onnx")
    np.save("x.npy", np.random.default_rng(0).standard_normal((50, 64), np.float32))


def counts(done):
    return tuple(map(int, re.search(r"timed (\d+) of (\d+) candidates", done.stdout).groups()))


def picks():
    return json.loads(Path("m.tuning").read_text())["picks"]


@pytest.mark.filterwarnings("error")
def test_it_tries_all_candidates_and_writes_a_file_that_fits():
    done = run_onnxc("tune", "m.onnx", "x.npy", "-o", "m.tuning", *AMPLE)
    assert not done.stderr
    assert "x: float[50, 64]" in done.stdout
    tried, candidates = counts(done)
    assert tried == candidates > 1
    assert all(pick["rows"] == 50 for pick in picks())
    check(layers(1), dims=[{"N": 1}, {"N": 50}], tuning="m.tuning")


def test_kernels_that_are_alike_are_timed_once():
    onnx.save(layers(3), "three.onnx")
    one, three = (
        counts(run_onnxc("tune", model, "x.npy", "-o", "m.tuning", "--budget", "1e-9"))
        for model in ("m.onnx", "three.onnx")
    )
    assert one == three


def test_a_spent_budget_leaves_the_defaults():
    done = run_onnxc("tune", "m.onnx", "-o", "m.tuning", "--budget", "1e-9")
    assert counts(done)[0] == 0
    assert "a larger --budget" in done.stdout
    assert picks() == []


def test_a_candidate_that_changes_the_outputs_is_named_and_never_picked():
    """With no tolerance, the rounding of another algorithm is such a change."""
    graph = Graph()
    image = graph.input([1, 8, 12, 12])
    graph.output(graph.Conv(image, graph.weight([8, 8, 3, 3], 72), pads=[1] * 4))
    graph.output(graph.MatMul(graph.input([50, 64]), graph.weight([64, 64], 64)))
    onnx.save(graph.model(), "m.onnx")
    done = run_onnxc("tune", "m.onnx", "-o", "m.tuning", "--rtol=0", "--atol=0", *AMPLE)
    faults = re.findall(r"'(.*?)' is not picked for (.*?), because it changes output", done.stderr)
    assert any(choice.startswith("winograd") for choice, _ in faults)
    assert all(op.startswith("conv") for _, op in faults)
    for pick in picks():
        assert (f"{pick['algorithm']}, {pick['configuration']}", pick["op"]) not in faults


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [compiler_path(), "tune", "m.onnx", "-o", "m.tuning", *AMPLE]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\r\[#+ *\] \d+ of 500 s, \d+ of \d+ candidates", shown)
    assert shown.endswith("\r\033[K")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("m.onnx", 2, "no output"),
        ("m.onnx -o m.tuning -O0", 2, "nothing to tune"),
        ("m.onnx -o m.tuning --budget 0", 2, "not valid for --budget"),
        ("m.onnx -o m.tuning --tuning old.tuning", 2, "does not apply"),
        ("m.onnx -o m.tuning --cpu x86-64-v2,x86-64-v3", 2, "one CPU level"),
        ("m.so -o m.tuning", 2, "cannot take a .so"),
        ("m.onnx -o m.onnx", 1, "E108"),
        ("m.onnx x.npy -o x.npy --budget 1e-9", 1, "E108"),
        ("m.onnx -o nowhere/m.tuning", 1, "E107"),
        ("m.onnx y=x.npy -o m.tuning", 1, "E110"),
    ],
)
def test_refusals(arguments, status, message):
    assert message in run_onnxc("tune", *arguments.split(), status=status).stderr
    assert sorted(os.listdir()) == ["m.onnx", "x.npy"]
