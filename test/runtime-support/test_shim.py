"""Builds and runs the shim's C tests."""

from pathlib import Path

import pytest

from harness import ROOT, build_program, run_program

SHIM = ROOT / "runtime-support"


@pytest.mark.parametrize("name", ["cache", "pool", "weights"])
def test_shim(name, tmp_path):
    source = Path(__file__).with_name(f"{name}.c")
    program = build_program(tmp_path, "-O2", "-pthread", f"-I{SHIM}", source, *SHIM.glob("*.c"))
    run_program(program, cwd=tmp_path)
