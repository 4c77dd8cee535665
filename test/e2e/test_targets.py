"""Machine code for other machines, run under QEMU. ONNXC_TEST_ALL=1 takes every trap."""

import platform
import re

import pytest

import onnxc
from harness import ROOT, Graph, check, onnxruntime, random_inputs, run_onnxc, run_program
from harness.replay import replay, require, sample
from harness.traps import TRAPS, unpack_trap
from onnxc._paths import compiler_path

DIGITS = ROOT / "examples/digits"
LEVELS = "x86-64-v2,x86-64-v3,x86-64-v4"
EMULATORS = {
    "aarch64-linux-gnu": "qemu-aarch64",
    "armv7-linux-gnueabihf": "qemu-arm",
    "riscv64-linux-gnu": "qemu-riscv64",
}
CASES = [(target, trap) for target in EMULATORS for trap in sample(TRAPS, 6, seed=target)]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 machine")


def network():
    graph = Graph()
    x = graph.Relu(graph.Conv(graph.input([1, 32, 12, 12]), graph.weight([64, 32, 3, 3])))
    x = graph.Conv(x, graph.weight([72, 64, 1, 1]))
    graph.output(graph.MatMul(x, graph.Softmax(graph.input([10, 75]))))
    return graph.model()


@pytest.mark.parametrize(("target", "trap"), CASES, ids=lambda x: getattr(x, "stem", x))
def test_trap(target, trap, tmp_path):
    require("clang-22", EMULATORS[target])
    replay(
        *unpack_trap(trap, tmp_path),
        tmp_path,
        suffix=".o",
        compiler=("clang-22", f"--target={target}", "-fuse-ld=lld", "-static"),
        runner=[EMULATORS[target]],
        target=target,
    )


@on_x86
@pytest.mark.parametrize("cpu", ["Nehalem", "Haswell"])
def test_each_cpu_runs_its_level(cpu, tmp_path):
    require("qemu-x86_64")
    model = network()
    feeds = random_inputs(model, {}, 0)
    data_sets = [(feeds, onnxruntime(model)(feeds))]
    runner = ["qemu-x86_64", "-cpu", cpu]
    replay(
        model,
        data_sets,
        tmp_path,
        suffix=".o",
        compiler=["cc"],
        runner=runner,
        atol=None,
        cpu=LEVELS,
    )


@on_x86
def test_levels_share_their_weights(tmp_path):
    check(network(), threads=(1, 3), cpu=LEVELS)
    sizes = []
    for cpu in LEVELS, "x86-64-v4":
        onnxc.build(network(), tmp_path / "net.o", cpu=cpu)
        sizes += re.findall(r"WEIGHTS_BYTES (\d+)", (tmp_path / "net.h").read_text())
    assert int(sizes[0]) <= int(sizes[1])  # Narrow panels need less padding.


@pytest.mark.parametrize(
    ("target", "magic"),
    [
        ("x86_64-pc-windows-msvc", b"\x64\x86"),
        ("aarch64-pc-windows-msvc", b"\x64\xaa"),
        ("x86_64-apple-macos", b"\xcf\xfa\xed\xfe\x07"),
        ("arm64-apple-macos", b"\xcf\xfa\xed\xfe\x0c"),
        ("i686-linux-gnu", b"\x7fELF\x01"),
        ("riscv32-unknown-elf", b"\x7fELF\x01"),
        ("thumbv6m-none-eabi", b"\x7fELF\x01"),
    ],
)
def test_object_format(target, magic, tmp_path):
    run_onnxc(DIGITS / "digits.onnx", "-o", tmp_path / "net.o", "--target", target)
    data = (tmp_path / "net.o").read_bytes()
    assert data.startswith(magic) and b"net_run" in data and b"puts the weights" not in data


def test_bare_metal_needs_no_heap_and_states_its_size(tmp_path):
    onnxc.build(network(), tmp_path / "net.o", target="thumbv7em-none-eabihf", cpu="cortex-m4")
    assert not re.search(r"alloc|free", run_program("nm", "-u", tmp_path / "net.o").stdout)
    header = (tmp_path / "net.h").read_text()
    size = {name: int(value) for name, value in re.findall(r"NET_(\w+)_BYTES (\d+)", header)}
    assert size["WEIGHTS"] < size["FLASH"] < (tmp_path / "net.o").stat().st_size
    assert 0 < size["STACK"] < 4096 and size["RAM"] == size["STACK"] + size["WORKSPACE"]


def test_wasm_example(tmp_path):
    require("clang-22", "node")
    compiler = f"ONNXC={compiler_path()}"
    done = run_program("make", "-C", ROOT / "examples/wasm", compiler, f"OUT={tmp_path}")
    assert "10 of 10 correct" in done.stdout + done.stderr
