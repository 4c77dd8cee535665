"""Writing outputs without room, in oddly named folders, and when interrupted."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

import onnxc
from harness import Graph, assert_close, networks, run_onnxc
from onnxc._paths import compiler_path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, which is TMPDIR too."""
    folder = tmp_path / "100% sure"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(folder))
    graph = Graph()
    graph.output(graph.MatMul(graph.input([4, 40]), np.eye(40, dtype=np.float32)))
    onnx.save(graph.model(), "m.onnx")
    np.save("x.npy", np.ones([4, 40], np.float32))
    run_onnxc("m.onnx", "-o", "m.so", "--cpu=native")
    return folder


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def run_with_limit(size, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return run_onnxc(*arguments, status=1, preexec_fn=limit)


def test_a_limit_on_the_size_of_files(folder):
    before = contents(folder)
    forms = ["o", "a", "so", "c", "cu", "ptx", "onnx", "ll", "s", "mlir", "mlirbc"]
    for arguments in [
        *(f"m.onnx -o m2.{form}" for form in forms),
        "m.onnx -o m2.o --weights=external",
        "m.onnx -o m2.onnx --weights=external",
        "run m.so x.npy -o m2.npz",
        "inspect m.onnx -o m2.json",
        "inspect m.onnx -o m2.dot",
    ]:
        message = run_with_limit(100, *arguments.split()).stderr
        assert message.startswith("m2.") and "[E107]: cannot write: File too large" in message
    for arguments in (
        "run m.onnx x.npy",
        "verify m.onnx",
        "bench m.onnx",
        "calibrate m.onnx x.npy -o p",
    ):
        assert "E107" in run_with_limit(100, *arguments.split()).stderr
    assert contents(folder) == before


def test_a_limit_that_only_the_linker_reaches(folder):
    before = contents(folder)
    done = run_with_limit(len(before["m.so"]) - 1, "m.onnx", "-o", "m.so", "--cpu=native")
    assert done.stderr.startswith("m.so: error[E107]")
    assert contents(folder) == before


@pytest.mark.parametrize("arguments", ["--help", "run m.so x.npy", "doctor m.onnx --json"])
def test_a_full_standard_output(arguments):
    with open("/dev/full", "w") as full:
        command = [compiler_path(), *arguments.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.startswith("standard output: error[E107]")


def test_a_percent_sign_in_a_folder(folder):
    x = np.load("x.npy")
    run_onnxc("m.onnx", "-o", folder / "net.so", "--cpu=native")
    assert_close(onnxc.load(folder / "net.so").run([x]), [x])
    run_onnxc("run", "m.onnx", "x.npy", "-o", folder / "y.npy")
    assert_close(np.load("y.npy"), x)
    assert sorted(os.listdir()) == ["m.h", "m.onnx", "m.so", "net.h", "net.so", "x.npy", "y.npy"]


def interrupt(folder, arguments, number, disposition=signal.SIG_DFL):
    """Sends the signal while the object is being written, and returns the exit status."""
    command = [compiler_path(), *arguments.split()]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(number, disposition)
    ) as process:
        while process.poll() is None and not any(folder.rglob(".*.o")):
            time.sleep(0.001)
        process.send_signal(number)
    return process.returncode


def test_an_interrupt_leaves_nothing(folder):
    onnx.save(networks.cnn(), "big.onnx")
    before = contents(folder)
    assert interrupt(folder, "big.onnx -o m.so", signal.SIGINT) == -signal.SIGINT
    assert interrupt(folder, "bench big.onnx", signal.SIGTERM) == -signal.SIGTERM
    assert contents(folder) == before


def test_an_ignored_hangup_does_no_harm(folder):
    assert interrupt(folder, "m.onnx -o net.so", signal.SIGHUP, signal.SIG_IGN) == 0
    x = np.load("x.npy")
    assert_close(onnxc.load(folder / "net.so").run([x]), [x])
