"""The generated header and machine code, as C and C++ programs use them."""

import platform
from pathlib import Path

import numpy as np
import pytest

import onnxc
from harness import (
    ROOT,
    Graph,
    assert_close,
    build_program,
    onnxruntime,
    parse,
    run_onnxc,
    run_program,
)
from harness.programs import C99
from harness.traps import TRAPS, unpack_trap

PROGRAMS = Path(__file__).with_name("programs")
SHIM = [f"-I{ROOT}/runtime-support", ROOT / "runtime-support/onnxc_weights.c"]
CXX = ("c++", "-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror")
OK, UNSUPPORTED_CPU, WRONG_WEIGHTS = "0", "5", "6"


def network(batch, seed=0):
    graph = Graph(seed=seed)
    y = graph.input([batch, 70], name="x")
    for _ in range(3):
        y = graph.Softmax(graph.MatMul(y, graph.weight([70, 70])))
    graph.output(graph.Gather(y, graph.input([2], np.int64, name="picks"), axis=1))
    graph.proto.node[-1].output[0] = graph.proto.output[0].name = "y"
    return graph.model()


def build_pair(folder, suffix):
    outputs = [folder / f"net{suffix}", folder / f"dyn{suffix}"]
    onnxc.build(network(3), outputs[0])
    onnxc.build(network("batch", seed=1), outputs[1], dim={"batch": (0, 8)})
    return outputs


def run_interface(program, test, folder):
    run_program(program, test, cwd=folder)
    x = (np.arange(210, dtype=np.float32) % 7 - 3).reshape(3, 70)
    inputs = {"x": x, "picks": np.array([4, -1])}
    expected = [onnxruntime(network(3, seed))(inputs)[0] for seed in (0, 1)]
    assert_close(list(np.fromfile(folder / "results", np.float32).reshape(2, 3, 2)), expected)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return build_pair(tmp_path_factory.mktemp("objects"), ".o")


@pytest.fixture(scope="module")
def program(objects):
    folder = objects[0].parent
    return build_program(folder, PROGRAMS / "interface.c", *objects, "-pthread")


@pytest.mark.parametrize(
    "test", ["workspace", "allocator", "failures", "dims", "descriptor", "executor", "threads"]
)
def test_from_c(program, test, tmp_path):
    run_interface(program, test, tmp_path)


def test_from_cxx(objects, tmp_path):
    source = ["-x", "c++", PROGRAMS / "interface.c", "-x", "none", f"-I{objects[0].parent}"]
    program = build_program(tmp_path, *source, *objects, "-pthread", compiler=CXX)
    run_interface(program, "descriptor", tmp_path)


@pytest.mark.parametrize("suffix", [".a", ".so"])
def test_libraries(suffix, tmp_path):
    libraries = build_pair(tmp_path, suffix)
    flags = ["-pthread", f"-Wl,-rpath,{tmp_path}"]
    program = build_program(tmp_path, PROGRAMS / "interface.c", *libraries, *flags)
    run_interface(program, "workspace", tmp_path)


def test_no_allocation_given_a_workspace(objects, tmp_path):
    flags = [f"-I{objects[0].parent}", "-Wl,--wrap=malloc"]
    run_program(build_program(tmp_path, PROGRAMS / "no_allocation.c", objects[0], *flags))


def symbols(path, *flags):
    return {line.split()[-1] for line in run_program("nm", *flags, path).stdout.splitlines()}


def test_needs_little_of_libc(objects):
    allowed = {"malloc", "free", "memcpy", "memmove", "memset", "memcmp", "_GLOBAL_OFFSET_TABLE_"}
    assert symbols(objects[1], "--undefined-only") <= allowed


def test_every_global_symbol_has_the_prefix(objects, tmp_path):
    onnxc.build(network(3), tmp_path / "other.so", name="net")
    for path, table in [(objects[0], "--extern-only"), (tmp_path / "other.so", "--dynamic")]:
        names = symbols(path, table, "--defined-only")
        assert "net_run" in names and all(name.startswith("net_") for name in names)


def test_object_links_into_a_shared_library(objects, tmp_path):
    build_program(tmp_path, "-shared", "-Wl,-z,text,--no-undefined,--fatal-warnings", *objects)


def test_output_sized_by_values(tmp_path):
    onnxc.build(parse("(float[5] x) => (int64[1,?] y) { y = NonZero(x) }"), tmp_path / "net.o")
    run_program(build_program(tmp_path, PROGRAMS / "boxed.c", "net.o"))


def test_weights_from_another_build(tmp_path):
    onnxc.build(network(3, seed=1), tmp_path / "other.o", name="net", weights="external")
    onnxc.build(network(3), tmp_path / "net.o", weights="external")
    (tmp_path / "short").write_bytes((tmp_path / "net.safetensors").read_bytes()[:-1])
    program = build_program(tmp_path, PROGRAMS / "print_status.c", "net.o", *SHIM)

    assert run_program(program, "net.safetensors", cwd=tmp_path).stdout == OK
    for arguments in [[], ["other.safetensors"], ["short"]]:
        assert run_program(program, *arguments, cwd=tmp_path).stdout == WRONG_WEIGHTS


@pytest.mark.parametrize("options", [{"cpu": "native"}, {"gpu": "sm_80"}], ids=["cpu", "gpu"])
def test_damaged_weights(tmp_path, options):
    library, weights = tmp_path / "net.so", tmp_path / "net.safetensors"
    onnxc.build(network(3), library, weights="external", **options)
    damaged = bytearray(weights.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    weights.write_bytes(damaged)

    with pytest.raises(onnxc.LoadError, match="net.safetensors is damaged"):
        onnxc.load(library)
    assert "safetensors: error[E103]" in run_onnxc("bench", library, status=1).stderr
    program = build_program(tmp_path, PROGRAMS / "read_weights.c", library, *SHIM)
    assert run_program(program, weights).stdout.split() == [WRONG_WEIGHTS] * (
        1 + ("gpu" in options)
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_cpu_that_lacks_the_instructions(tmp_path):
    if "fma4" in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has FMA4")
    onnxc.build(network(3), tmp_path / "net.o", cpu="bdver1")
    program = build_program(tmp_path, PROGRAMS / "print_status.c", "net.o", *SHIM)
    assert run_program(program).stdout == UNSUPPORTED_CPU


@pytest.mark.parametrize("suffix", [".o", ".a", ".so"])
def test_same_bytes_twice(suffix, tmp_path):
    def build(folder):
        folder.mkdir()
        (folder / "model.onnx").write_bytes(network("batch").SerializeToString())
        onnxc.build(folder / "model.onnx", folder / f"net{suffix}")
        return [(folder / name).read_bytes() for name in (f"net{suffix}", "net.h")]

    assert build(tmp_path / "first") == build(tmp_path / "second")


def test_header_with_awkward_names(tmp_path):
    path, _ = unpack_trap(next(trap for trap in TRAPS if trap.stem == "awkward_names"), tmp_path)
    onnxc.build(path, tmp_path / "net.o")
    for compiler, language in [(C99, "c"), (CXX, "c++")]:
        run_program(*compiler, "-fsyntax-only", "-x", language, tmp_path / "net.h")
