"""Shared libraries for Windows, Apple's systems and Android, linked with no SDK."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import onnxc
from benchmarks import accuracy, reference
from benchmarks.cpu import shipped
from harness import ROOT, Graph, networks, onnxruntime, random_inputs, run_onnxc, run_program
from harness.replay import build_replay, replay, require, run_replay, sample
from harness.traps import TRAPS, unpack_trap
from harness.windows import MINGW, WINE, needs_wine

DIGITS = ROOT / "examples/digits/digits.onnx"
SHIM = ROOT / "runtime-support"
EXPORTS = {f"net_{name}" for name in ("run", "workspace_bytes", "output_shape", "free", "model")}
UNDER_WINE = {"compiler": MINGW, "runner": [WINE]}
WITH_POOL = (*MINGW, "-DTHREADS=3", f"-I{SHIM}", SHIM / "onnxc_pool.c", SHIM / "onnxc_threads.c")
WITH_EXTERN = """<ir_version: 8, opset_import: ["" : 17, "my" : 1]>
g (float[2] x) => (float[2] y) { y = my.Scale(x) }"""


def calling_the_system():
    """A model that calls each function of the C library that a model may, and its data."""
    graph, x, outputs = Graph(), np.linspace(0.1, 0.9, 7), []
    functions = {"Exp": np.exp, "Log": np.log, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint}
    for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"):
        functions[name] = getattr(np, name.lower())
        if name != "Cosh":
            functions[f"A{name.lower()}"] = getattr(np, f"arc{name.lower()}")
    for dtype in np.float32, np.float64:
        value = graph.input([7], dtype)
        noise = graph.Mul(graph.RandomUniformLike(value), dtype(0))  # It reads the clock.
        results = [(getattr(graph, name)(value), f(x)) for name, f in functions.items()]
        results += [(graph.Pow(value, value), x**x), (graph.Add(value, noise), x)]
        results += [(graph.Acosh(graph.Add(value, dtype(1))), np.arccosh(x + 1))]
        results += [(graph.Mod(value, dtype(0.35), fmod=1), np.fmod(x, 0.35))]
        graph.output(graph.Concat(*(result for result, _ in results), axis=0))
        outputs.append(np.concatenate([wanted for _, wanted in results]).astype(dtype))
    model = graph.model()
    names = [value.name for value in model.graph.input]
    return model, [(dict(zip(names, [np.float32(x), x], strict=True)), outputs)]


def dump(*command):
    require("llvm-objdump-22")
    return run_program("llvm-objdump-22", *command).stdout


@needs_wine
@pytest.mark.parametrize("trap", sample(TRAPS, 2, seed="dll"), ids=lambda path: path.stem)
def test_trap_in_a_dll(trap, tmp_path):
    replay(*unpack_trap(trap, tmp_path), tmp_path, suffix=".dll", **UNDER_WINE)


@needs_wine
def test_a_dll_runs_on_the_pool(tmp_path):
    model = networks.cnn(size=32)
    feeds = random_inputs(model, {"batch": 2}, 0)
    data_sets = [(feeds, onnxruntime(model)(feeds))]
    options = {"compiler": WITH_POOL, "runner": [WINE], "atol": None, "cpu": "native"}
    replay(model, data_sets, tmp_path, suffix=".dll", **options)


@needs_wine
@pytest.mark.skipif(not os.getenv("ONNXC_TEST_SHIPPED"), reason="needs downloaded models")
@pytest.mark.parametrize("name", shipped.MODELS)
def test_shipped_model_in_a_dll(name, tmp_path):
    path = Path(os.environ["ONNXC_TEST_SHIPPED"], f"{name}.onnx")
    feeds = shipped.MODELS[name].make_inputs(np.random.default_rng(0))
    expected = reference.session(path, optimize=False).run(None, feeds)
    program = build_replay(path, tmp_path, suffix=".dll", compiler=WITH_POOL)
    infos = onnxc.compile(path, threads=1, O0=True).inputs
    outputs = run_replay([WINE, program], infos, feeds, expected)
    assert accuracy.worst_error(outputs, expected) < accuracy.TOLERANCE


@needs_wine
@pytest.mark.parametrize(("suffix", "target"), [(".dll", "msvc"), (".o", "gnu")])
def test_windows_has_what_models_call(suffix, target, tmp_path):
    options = {"target": f"x86_64-pc-windows-{target}", "cpu": "x86-64"}
    replay(*calling_the_system(), tmp_path, suffix=suffix, **UNDER_WINE, **options)


@pytest.mark.parametrize(
    ("target", "machine"), [("aarch64-pc-windows-msvc", "arm64"), ("x86_64-w64-mingw32", "x86-64")]
)
def test_dll(target, machine, tmp_path):
    folder = tmp_path / "100% mine"
    folder.mkdir()
    versions = set()
    for output in folder / "net.dll", tmp_path / "net.dll":
        run_onnxc(DIGITS, "-o", output, "--target", target)
        versions.add(output.read_bytes() + output.with_suffix(".lib").read_bytes())
    assert len(versions) == 1
    assert {path.name for path in folder.iterdir()} == {"net.dll", "net.lib", "net.h"}
    text = dump("-p", folder / "net.dll")
    assert f"coff-{machine}" in text and "DLL name: net.dll" in text
    assert set(re.findall(r"\bnet_\w+", text)) == EXPORTS
    assert set(re.findall(r"DLL Name: (\S+)", text)) <= {"ucrtbase.dll", "kernel32.dll"}


def test_a_dll_for_a_gpu_imports_the_shim(tmp_path):
    run_onnxc(DIGITS, "-o", tmp_path / "net.dll", "--gpu", "sm_80")
    assert "DLL Name: onnxc-shim.dll" in dump("-p", tmp_path / "net.dll")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("", ["mach-o arm64", "platform macos", "minos 11.0", "LC_CODE_SIGNATURE"]),
        ("x86_64-apple-darwin22", ["x86-64", "platform macos", "minos 13"]),
        ("arm64-apple-ios15", ["platform ios\n", "minos 15"]),
        ("arm64-apple-ios-simulator", ["platform iossimulator", "minos 14"]),
    ],
)
def test_dylib(target, expected, tmp_path):
    library = tmp_path / "net.dylib"
    run_onnxc(DIGITS, "-o", library, *(["--target", target] if target else []))
    text = dump("-p", library)
    for part in *expected, "name @rpath/net.dylib", "name /usr/lib/libSystem.B.dylib":
        assert part in text
    assert set(re.findall(r" _(net_\w+)", dump("--macho", "--exports-trie", library))) == EXPORTS


def test_a_dylib_leaves_external_operators_to_the_program(tmp_path):
    (tmp_path / "net.onnxtxt").write_text(WITH_EXTERN)
    run_onnxc("net.onnxtxt", "-o", "net.dylib", "--extern-op", "my.Scale", cwd=tmp_path)
    bindings = dump("--macho", "--lazy-bind", tmp_path / "net.dylib")
    assert re.search(r"flat-namespace +_onnxc_op_my_Scale", bindings)
    assert re.search(r"libSystem +_free", bindings)


def test_android(tmp_path):
    """glibc stands in for Android's C library, under that one's names."""
    require("clang-22", "qemu-aarch64")
    for name in "libc.so", "libm.so":
        (tmp_path / name).symlink_to(f"/usr/aarch64-linux-gnu/lib/{name}.6")
    replay(
        *calling_the_system(),
        tmp_path,
        suffix=".so",
        compiler=("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"),
        runner=[
            "qemu-aarch64",
            "-L",
            "/usr/aarch64-linux-gnu",
            "-E",
            f"LD_LIBRARY_PATH={tmp_path}",
        ],
        target="aarch64-linux-android21",
    )
    assert "timespec_get" not in dump("-T", tmp_path / "net.so")  # It came with Android 10.


@pytest.mark.parametrize("target", ["armv7-linux-androideabi", "x86_64-linux-android"])
def test_android_wants_a_name_and_large_pages(target, tmp_path):
    run_onnxc(DIGITS, "-o", tmp_path / "libnet.so", "--target", target)
    text = dump("-p", tmp_path / "libnet.so")
    assert re.search(r"SONAME +libnet.so", text) and "TEXTREL" not in text
    assert set(re.findall(r"LOAD .* align (\S+)", text)) == {"2**14"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o net.so --target x86_64-w64-mingw32", "must end in .dll"),
        ("-o net.dll --target arm64-apple-macos", "must end in .dylib"),
        ("-o net.dylib --target x86_64-linux-gnu", "must end in .so"),
        ("-o net.dll --target i686-pc-windows-msvc", "but not for i686"),
        ("-o net.dll", "a DLL cannot leave onnxc_op_my_Scale"),
    ],
)
def test_refusals(flags, message, tmp_path):
    (tmp_path / "net.onnxtxt").write_text(WITH_EXTERN)
    done = run_onnxc("net.onnxtxt", "--extern-op=my.Scale", *flags.split(), cwd=tmp_path, status=1)
    assert message in done.stderr and os.listdir(tmp_path) == ["net.onnxtxt"]
