"""The wheel, in an environment of its own and outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib

from harness import ROOT, run_program
from harness.programs import BUILD

USE = """
import numpy, onnxc
assert "site-packages" in onnxc.__file__
(probabilities,) = onnxc.compile("digits/digits.onnx").run([numpy.ones((1, 8, 8), "float32")])
assert abs(probabilities.sum() - 1) < 1e-5
"""


def test_wheel(tmp_path):
    """With ONNXC_TEST_ALL, pip builds it all again from a git URL."""
    clean = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "ONNXC_BUILD_DIR")}
    if os.getenv("ONNXC_TEST_ALL"):
        fresh = [sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+file://{ROOT}"]
        subprocess.run(fresh, cwd=tmp_path, env=clean, check=True)
    else:
        built = clean | {"ONNXC_BUILD_DIR": str(BUILD)}
        run_program(sys.executable, ROOT / "tools/build_wheel.py", tmp_path, env=built)
    (wheel,) = tmp_path.glob("onnxc-*.whl")
    assert wheel.stat().st_size < 60e6

    home = tmp_path / "venv"
    run_program(sys.executable, "-m", "venv", "--without-pip", home)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    run_program(*pip, "install", "--no-deps", "--no-index", wheel, env=clean)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "numpy.pth").write_text(sysconfig.get_path("platlib"))
    for name in ("digits", "two-models"):
        shutil.copytree(ROOT / "examples" / name, tmp_path / name)

    def run(*command, path=f"{home}/bin:{os.environ['PATH']}"):
        return run_program(*command, cwd=tmp_path, env=clean | {"PATH": path}).stdout

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert version in run("onnxc", "--version")
    needed = run("ldd", home / "bin/onnxc")
    assert not [name for name in ("LLVM", "MLIR", "protobuf", "libz", "stdc++") if name in needed]
    run("python", "-c", USE, path=str(home / "bin"))  # No compiler is at hand.
    run("cmake", "-S", "two-models", "-B", "build")
    run("cmake", "--build", "build")
    assert run(tmp_path / "build/two-models") == "0 1 2 3 4 5 6 7 8 9\n"
