"""Builds and runs programs: the compiler, and C code that uses its output."""

import os
import subprocess
from pathlib import Path

from onnxc._paths import compiler_path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.getenv("ONNXC_BUILD_DIR") or ROOT / "build").absolute()
C99 = ("cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror")


def run_program(*command, status=0, **arguments):
    """Returns the finished process, whose `stdout` and `stderr` are text."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **arguments
    )
    assert done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def run_onnxc(*command, **arguments):
    return run_program(compiler_path(), *command, **arguments)


def build_program(folder, *inputs, compiler=C99):
    """Compiles and links in `folder`, where headers are looked for. `check.h` is at hand too."""
    includes = [f"-I{path}" for path in (folder, ROOT / "test/runtime-support")]
    program = Path(folder, "program.exe" if "mingw" in compiler[0] else "program")
    run_program(*compiler, *includes, *inputs, "-lm", "-o", program, cwd=folder)
    return program
