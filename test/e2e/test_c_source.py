"""`-o model.c`. These are samples: ONNXC_TEST_ALL=1 takes every trap, and docs/targets.md has the
command that runs all other tests through C."""

import pytest

import onnxc
from harness import Graph, check, parse, run_program
from harness.replay import replay, require, sample
from harness.traps import TRAPS, unpack_trap

STRICT = ("-Wall", "-Wextra", "-Werror")
SANITIZED = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
WAYS = {
    "gcc": ({}, ("gcc", "-std=c99", *STRICT, *SANITIZED)),
    "g++": ({}, ("g++", "-O2", *STRICT)),
    "clang": ({}, ("clang-22", "-O2", *STRICT)),
    "levels": ({"cpu": "x86-64,x86-64-v3,x86-64-v4"}, ("gcc", "-O1", *STRICT)),
    "portable": ({"portable": True}, ("gcc", "-std=c99", "-pedantic", *STRICT, *SANITIZED)),
    "portable-c++": ({"portable": True}, ("clang++-22", "-xc++", "-O1", *STRICT)),
    "tcc": ({"portable": True}, ("tcc", "-Wall", "-Werror")),
}
CASES = [(way, trap) for way in WAYS for trap in sample(TRAPS, 3, seed=way)]


@pytest.mark.parametrize(("way", "trap"), CASES, ids=lambda x: getattr(x, "stem", x))
def test_trap(way, trap, tmp_path):
    options, compiler = WAYS[way]
    require(compiler[0])
    replay(*unpack_trap(trap, tmp_path), tmp_path, suffix=".c", compiler=compiler, **options)


@pytest.mark.parametrize("portable", [False, True])
def test_weights_of_many_rows_on_several_threads(portable):
    graph = Graph()
    graph.output(graph.MatMul(graph.Tanh(graph.input([37, 700])), graph.weight([700, 401])))
    check(graph.model(), threads=(1, 3), portable=portable, cc="cc -O1 -Wall -Wextra -Werror")


def test_kernels_are_named_and_described(tmp_path):
    model = parse('(float[N,3] x) => (float[N,3] y) { ["a*/b"] t = Exp(x) [last] y = Softmax(t) }')
    onnxc.build(model, tmp_path / "net.c", portable=True)
    source = (tmp_path / "net.c").read_text()
    assert 'Exp "a*\\057b"' in source and 'Softmax "last"' in source
    assert "p0: float[N, 3]" in source and "static void net_k0_" in source
    assert "__attribute__" not in source and "__builtin" not in source


def test_source_tiled_for_one_architecture_builds_for_another(tmp_path):
    require("clang-22", "qemu-aarch64")
    (trap,) = [path for path in TRAPS if path.stem == "lc0_style_tower"]
    compiler = ("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static", "-O1", *STRICT)
    replay(
        *unpack_trap(trap, tmp_path),
        tmp_path,
        suffix=".c",
        compiler=compiler,
        runner=["qemu-aarch64"],
        target="x86_64-linux-gnu",
        cpu="x86-64-v4",
    )


def test_fast_math_is_refused(tmp_path):
    onnxc.build(parse("(float[3] x) => (float[3] y) { y = Exp(x) }"), tmp_path / "net.c")
    done = run_program("cc", "-ffast-math", "-fsyntax-only", tmp_path / "net.c", status=1)
    assert "-ffast-math" in done.stderr
