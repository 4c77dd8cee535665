"""Builds and runs the shim's C tests."""

from pathlib import Path

import pytest

from harness import ROOT, build_program, run_program
from harness.windows import MINGW, WINE, needs_wine

HERE, SHIM = Path(__file__).parent, ROOT / "runtime-support"
POOL = [f"-I{SHIM}", HERE / "pool.c", SHIM / "onnxc_pool.c", SHIM / "onnxc_threads.c", "-pthread"]


@pytest.mark.parametrize("name", ["cache", "pool", "weights"])
def test_shim(name, tmp_path):
    sources = (HERE / f"{name}.c", *SHIM.glob("*.c"))
    run_program(build_program(tmp_path, "-O2", "-pthread", f"-I{SHIM}", *sources), cwd=tmp_path)


def test_the_pool_of_macos_needs_no_semaphore(tmp_path):
    program = build_program(tmp_path, "-D__APPLE__", *POOL)
    assert "sem_" not in run_program("nm", "-u", program).stdout
    run_program(program)


@needs_wine
@pytest.mark.parametrize("flags", [[], ["-U__ATOMIC_RELAXED"]], ids=["builtins", "interlocked"])
def test_pool_on_windows(flags, tmp_path):
    run_program(WINE, build_program(tmp_path, "-static", *flags, *POOL, compiler=MINGW))


@needs_wine
def test_weights_on_windows(tmp_path):
    sources = (f"-I{SHIM}", HERE / "weights.c", SHIM / "onnxc_weights.c")
    run_program(WINE, build_program(tmp_path, *sources, compiler=MINGW), cwd=tmp_path)


@needs_wine
def test_driver_on_windows(tmp_path):
    source = (f"-I{SHIM}", HERE / "driver.c")
    program = build_program(tmp_path, *source, SHIM / "onnxc_cuda_driver.c", compiler=MINGW)
    assert run_program(WINE, program).stdout.startswith("0 cannot load the CUDA driver: nvcuda.dll")
    run_program(*MINGW, "-shared", "-DSTAND_IN", *source, "-o", tmp_path / "nvcuda.dll")
    assert run_program(WINE, program).stdout == "86 "
