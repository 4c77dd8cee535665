"""Large graphs: their code grows in proportion to them, and compiles in parallel."""

import os
import platform
import re

import onnx
import pytest

import onnxc
from harness import Graph, check, onnxruntime, random_inputs, run_onnxc, run_program
from harness.replay import replay, require


def layers():
    """No two layers are alike, so that their code fills several partitions."""
    graph = Graph()
    x = graph.input(["batch", 20])
    for width in range(20, 40):
        x = graph.Tanh(graph.MatMul(x, graph.weight([width, width + 1], fan_in=width)))
    graph.output(x)
    return graph.model()


def symbols(path, kind):
    """The names of an object's symbols of one kind, such as FUNC GLOBAL."""
    listing = run_program("readelf", "--wide", "--symbols", path).stdout
    return re.findall(kind.replace(" ", " +") + r" +\w+ +\w+ (\w+)$", listing, re.M)


def count_partitions(path):
    return len(symbols(path, "FILE LOCAL"))


@pytest.mark.parametrize("suffix", [".o", ".a", ".so"])
def test_bytes_do_not_depend_on_the_cores(suffix, tmp_path):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    onnx.save(layers(), tmp_path / "net.onnx")
    output = tmp_path / f"net{suffix}"

    def compiled_on(allowed):
        command = (tmp_path / "net.onnx", "-o", output, "--cpu", "native")
        run_onnxc(*command, preexec_fn=lambda: os.sched_setaffinity(0, allowed))
        return output.read_bytes()

    assert compiled_on({min(cores)}) == compiled_on(cores)
    assert count_partitions(output) > 1
    assert {path.name for path in tmp_path.iterdir()} == {"net.onnx", "net.h", output.name}


@pytest.mark.parametrize("weights", ["embed", "external"])
def test_partitions_run_as_a_library(weights):
    check(layers(), dims=[{"batch": 1}, {"batch": 37}], threads=(1, 2), weights=weights)


@pytest.mark.parametrize(
    ("target", "emulator"),
    [
        (f"{platform.machine()}-linux-gnu", "env"),
        ("aarch64-linux-gnu", "qemu-aarch64"),
        ("armv7-linux-gnueabihf", "qemu-arm"),
        ("riscv64-linux-gnu", "qemu-riscv64"),
    ],
)
def test_partitions_merge_into_one_object(target, emulator, tmp_path):
    require("clang-22", emulator)
    model = layers()
    feeds = random_inputs(model, {"batch": 9}, 0)
    replay(
        model,
        [(feeds, onnxruntime(model)(feeds))],
        tmp_path,
        suffix=".o",
        compiler=("clang-22", f"--target={target}", "-fuse-ld=lld", "-static"),
        runner=[emulator],
        target=target,
    )
    assert count_partitions(tmp_path / "net.o") > 1
    exported = {"net_run", "net_free", "net_model", "net_output_shape", "net_workspace_bytes"}
    assert set(symbols(tmp_path / "net.o", "FUNC GLOBAL")) == exported


@pytest.mark.parametrize("target", ["x86_64-pc-windows-msvc", "arm64-apple-macos", "wasm32"])
def test_other_formats_are_one_partition(target, tmp_path):
    onnxc.build(layers(), tmp_path / "net.o", target=target)
    data = (tmp_path / "net.o").read_bytes()
    assert not data.startswith(b"\x7fELF") and b"net_run" in data


def deep(count):
    graph = Graph()
    x = graph.input(["batch", 8])
    for _ in range(count):
        x = graph.Add(x, graph.Tanh(graph.MatMul(x, graph.weight([8, 8], fan_in=8 * count))))
    graph.output(x)
    return graph.model()


def many_names(count):
    graph = Graph()
    graph.output(*(graph.Relu(graph.input([f"n{i}", 8])) for i in range(count)))
    return graph.model()


def wide_sum(count):
    graph = Graph()
    graph.output(graph.Sum(*(graph.input([f"n{i}", 8]) for i in range(count))))
    return graph.model()


def named_parts(count, axis=0):
    graph = Graph()
    parts = [graph.input([3, f"n{i}", 5][1 - axis :]) for i in range(count)]
    graph.output(graph.Concat(*parts, axis=axis))
    return graph.model()


def columns(count):
    graph = Graph()
    x = graph.input(["batch", count])
    parts = [graph.Tanh(graph.Mul(graph.Gather(x, [i], axis=1), 1 / (i + 2))) for i in range(count)]
    graph.output(graph.Concat(*parts[:21], x, *parts[21:], axis=1))
    return graph.model()


@pytest.mark.parametrize("axis", [0, 1])
def test_concat_of_many_named_parts(axis):
    check(named_parts(40, axis), dims=[{f"n{i}": i * 7 % 11 for i in range(40)}], threads=(1, 2))


def test_concat_of_many_columns():
    check(columns(54), dims=[{"batch": 1}, {"batch": 70}])


def test_long_host_program():
    check(deep(400), dims=[{"batch": 1}, {"batch": 50}], threads=(1, 2))


def test_many_buffers_live_at_once():
    graph = Graph()
    x = graph.input([2, 4])
    kept = [x := graph.Softmax(graph.MatMul(x, graph.weight([4, 4]))) for _ in range(700)]
    for earlier in reversed(kept):
        x = graph.Softmax(graph.Add(x, earlier))
    graph.output(graph.Mean(x, *kept[::50]))
    check(graph.model())


@pytest.mark.parametrize("build", [deep, many_names, wide_sum, named_parts, columns])
def test_code_grows_in_proportion(build, tmp_path):
    def size(count):
        onnxc.build(build(count), tmp_path / "net.c", weights="external")
        return (tmp_path / "net.c").stat().st_size

    small, medium, large = map(size, (40, 80, 160))
    # The growth would double if it were linear, and quadruple if it were quadratic.
    assert large - medium < 2.5 * (medium - small)
