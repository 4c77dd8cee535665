"""The wheel, in an environment of its own and outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import numpy as np
import pytest

from harness import ROOT, onnxruntime, run_program
from harness.manual import blocks, commands
from harness.programs import BUILD

README = ROOT / "README.md"
CLEAN = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "ONNXC_BUILD_DIR")}


def install(folder):
    """Returns the environment. With ONNXC_TEST_ALL, pip builds it all again from a git URL."""
    if os.getenv("ONNXC_TEST_ALL"):
        fresh = [sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+file://{ROOT}"]
        subprocess.run(fresh, cwd=folder, env=CLEAN, check=True)
    else:
        built = CLEAN | {"ONNXC_BUILD_DIR": str(BUILD)}
        run_program(sys.executable, ROOT / "tools/build_wheel.py", folder, env=built)
    (wheel,) = folder.glob("onnxc-*.whl")
    assert wheel.stat().st_size < 60e6

    home = folder / "my venv"
    run_program(sys.executable, "-m", "venv", "--without-pip", home)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    run_program(*pip, "install", "--no-deps", "--no-index", wheel, env=CLEAN)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "numpy.pth").write_text(sysconfig.get_path("platlib"))
    return home


def follow_quick_start(folder, run, home):
    """Each of its four programs prints the probability that a stroke is a 1."""
    (folder / "examples").symlink_to(home / "share/onnxc/examples")
    image = np.zeros((1, 8, 8), np.float32)
    image[:, :, 3:5] = 16
    (expected,) = onnxruntime(folder / "examples/digits/digits.onnx")({"image": image})

    printed = [run("sh", "-ec", blocks(README, "sh")[1])]
    there = folder / "build/digits"
    (there / "CMakeLists.txt").write_text(*blocks(README, "cmake"))
    printed.append(run("sh", "-c", "cmake -B build && cmake --build build && build/app", cwd=there))
    (script,) = blocks(README, "python")
    script += "assert 'my venv' in onnxc.__file__"
    alone = {"cwd": there, "path": str(home / "bin")}  # No compiler or linker is at hand.
    printed.append(run("python", "-c", script, **alone))
    run("onnxc", "digits.onnx", "-o", "net.mjs", **alone)
    (there / "app.mjs").write_text(*blocks(README, "js"))
    printed.append(run("node", "app.mjs", cwd=there))
    assert expected[0, 1] > 0.9
    assert [float(text.split()[-1]) for text in printed] == pytest.approx(
        [expected[0, 1]] * 4, 1e-5
    )


def test_wheel(tmp_path):
    """One test, since each worker would make the wheel again."""
    home, folder = install(tmp_path), tmp_path / "empty"
    folder.mkdir()

    def run(*command, path=f"{home}/bin:{os.environ['PATH']}", cwd=folder):
        return run_program(*command, cwd=cwd, env=CLEAN | {"PATH": path}).stdout

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("onnxc", "--version") == run("python", "-m", "onnxc", "--version")
    assert run("python", "-c", "import onnxc; print(onnxc.__version__)").strip() == version
    needed = run("ldd", home / "bin/onnxc")
    assert not [name for name in ("LLVM", "MLIR", "protobuf", "libz", "stdc++") if name in needed]
    follow_quick_start(folder, run, home)
    (line,) = [line for line in commands(ROOT / "docs/cmake.md") if "PKG_CONFIG_PATH" in line]
    assert "venv/bin/../lib/pkgconfig/../../lib/libonnxc-shim.a" in run("sh", "-c", line)

    run("cmake", "-S", home / "share/onnxc/examples/two-models", "-B", "two")
    run("cmake", "--build", "two")
    assert run(folder / "two/two-models") == "0 1 2 3 4 5 6 7 8 9\n"


@pytest.mark.skipif(not shutil.which("apt-get"), reason="there is no apt")
def test_missing_packages_are_named(tmp_path):
    """On a machine without LLVM, for a user who may not install it."""
    for name, script in {"id": "echo 1000", "sudo": "exit 1", "dpkg-query": "exit 1"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = CLEAN | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "MLIR_DIR": ""}
    build = (sys.executable, ROOT / "tools/build_wheel.py", tmp_path)
    text = run_program(*build, env=environment, status=1).stderr
    assert "apt-get install libmlir-22-dev" in text and "Traceback" not in text
