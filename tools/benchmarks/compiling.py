"""Runs onnxc, and records what that costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import run
from onnxc._paths import compiler_path


@dataclass
class Compilation:
    seconds: float
    peak_bytes: int
    binary_bytes: int


def compile_model(
    model: Path, output: Path, flags: Sequence[str], timeout: float | None = None
) -> Compilation:
    """Raises Failure if the model does not compile, and then leaves no stale output."""
    output.unlink(missing_ok=True)
    done = run([compiler_path(), model, "-o", output, *flags], timeout)
    return Compilation(done.seconds, done.peak_bytes, output.stat().st_size)
