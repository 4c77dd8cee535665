"""One AArch64 build on several of QEMU's CPUs."""

import re
import subprocess

import numpy as np
import pytest

import onnxc
from harness import ROOT, Graph, build_program, parse, reference
from harness.quantized import full_range_inputs, weights
from harness.replay import replay_program, require

PROGRAMS = ROOT / "test/e2e/programs"
CLANG = ("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static")
BEST_INSTRUCTION = {"cortex-a53": None, "cortex-a76": "sdot", "max": "smmla"}
# The bits that tell each of these from other instructions, and their values.
ENCODINGS = {"smmla": (0xFFE0FC00, 0x4E80A400), "sdot": (0xBFE0FC00, 0x0E809400)}


def best_instruction_in(log):
    """QEMU's log lists the code that has run, as `0x00212345:  4e80a400  ...`."""
    words = {int(word, 16) for word in re.findall(r"(?m)^0x\w+: +(\w{8}) ", log.read_text())}
    assert words
    found = (name for name, (mask, bits) in ENCODINGS.items() if bits in {w & mask for w in words})
    return next(found, None)


def check_on_each_cpu(model, feeds, folder, *inputs):
    program = build_program(folder, PROGRAMS / "replay.c", *inputs, compiler=CLANG)
    data_sets = [(inputs, reference(model)(inputs)) for inputs in feeds]
    for cpu, instruction in BEST_INSTRUCTION.items():
        qemu = ["qemu-aarch64", "-cpu", cpu, "-d", "in_asm", "-D", folder / "log"]
        replay_program([*qemu, program], model, data_sets)
        assert best_instruction_in(folder / "log") == instruction


def add_product(graph, rows, depth, columns):
    x, w = graph.input([rows, depth], np.uint8), weights(graph.rng, [depth, columns], "wide")
    graph.output(graph.MatMulInteger(x, w, np.uint8(graph.rng.integers(256))))


def test_the_default_build_suits_each_cpu(tmp_path):
    require("clang-22", "qemu-aarch64")
    graph = Graph()
    for sizes in (23, 131, 37), (1, 70, 18), ("N", 45, 3):
        add_product(graph, *sizes)
    x, w = graph.input([1, 14, 7, 9], np.uint8), weights(graph.rng, [21, 14, 3, 2], "wide")
    graph.output(graph.ConvInteger(x, w, np.uint8(7), pads=[1, 0, 2, 1]))
    model = graph.model()
    onnxc.build(model, tmp_path / "net.o", target="aarch64-linux-gnu")
    feeds = [full_range_inputs(model, {"N": rows}) for rows in (1, 19)]
    check_on_each_cpu(model, feeds, tmp_path, "net.o")


@pytest.mark.parametrize("target", ["arm64-apple-ios", "aarch64-pc-windows-msvc"])
def test_other_systems_are_asked_in_their_own_way(target, tmp_path):
    """Their LLVM IR is compiled for Linux."""
    require("clang-22", "qemu-aarch64")
    graph = Graph()
    add_product(graph, 8, 64, 12)
    model, code = graph.model(), tmp_path / "net.ll"
    onnxc.build(model, code, target=target, cpu="generic,+dotprod,+i8mm", header=tmp_path / "net.h")
    code.write_text(re.sub(r"(?m)^target .*", "", code.read_text()))
    sources = ("net.ll", PROGRAMS / "arm_features.c")
    check_on_each_cpu(model, [full_range_inputs(model)], tmp_path, *sources)


def test_a_lesser_cpu_is_refused(tmp_path):
    require("clang-22", "qemu-aarch64")
    model = parse("(float[3] x) => (float[3] y) { y = Relu(x) }")
    onnxc.build(model, tmp_path / "net.o", target="aarch64-linux-gnu", cpu="cortex-a76")
    program = build_program(tmp_path, PROGRAMS / "replay.c", "net.o", compiler=CLANG)
    request = np.int64(12).tobytes() + bytes(12) + np.int64(12).tobytes()
    unsupported_cpu = 5
    for cpu, status in ("cortex-a53", unsupported_cpu), ("cortex-a76", 0):
        done = subprocess.run(
            ["qemu-aarch64", "-cpu", cpu, program], input=request, capture_output=True
        )
        assert done.returncode == status
