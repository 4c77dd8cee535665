"""Runs this folder's crate, which tests the one in tools/rust."""

import os
from pathlib import Path

from harness import run_program
from harness.replay import require
from onnxc._paths import compiler_path


def test_crate(tmp_path):
    require("cargo")
    settings = {"ONNXC": str(compiler_path()), "RUSTFLAGS": "-Dwarnings -Cdebuginfo=0"}
    command = ("cargo", "test", "--offline", "--locked", "--target-dir", tmp_path)
    done = run_program(*command, cwd=Path(__file__).parent, env=os.environ | settings)
    assert "6 passed" in done.stdout
