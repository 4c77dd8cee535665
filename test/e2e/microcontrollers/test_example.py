"""The keyword spotter goes from its ONNX file to running firmware in one command."""

import pytest

from harness import ROOT, run_program
from harness.replay import require
from onnxc._paths import compiler_path


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_keyword_spotter(cpu, tmp_path):
    require("clang-22", "qemu-system-arm")
    settings = (f"ONNXC={compiler_path()}", f"OUT={tmp_path}", f"CPU={cpu}")
    done = run_program("make", "-C", ROOT / "examples/cortex-m", *settings)
    assert "heard stop\nheard go\nall correct" in done.stdout + done.stderr
