"""emx-onnx-cgen, another generator of C: its output as a library that can be timed."""

import ctypes
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import Skipped
from benchmarks.cpu.worker import Run
from benchmarks.workload import Inputs, Workload

NAME = "emx-onnx-cgen"

# Its loops are scalar, so a larger network would take minutes.
MOST_FLOPS = 1e9


def build(model: Path, library: Path, workload: Workload) -> None:
    """Fills the library's folder. A network that it cannot take is skipped."""
    if workload.flops > MOST_FLOPS:
        raise Skipped("too large to time")
    library.parent.mkdir(exist_ok=True)
    source = library.with_suffix(".c")
    commands: list[list[str | Path]] = [
        [Path(sys.executable).with_name(NAME), "compile", model, source, "--model-name", "model"],
        ["gcc", "-O2", "-march=native", "-shared", "-fPIC", source, "-lm", "-o", library],
    ]
    for command in commands:
        if subprocess.run(command, capture_output=True, check=False).returncode != 0:
            raise Skipped("does not compile")
    library.with_suffix(".json").write_text(json.dumps([y.shape for y in workload.expected]))


def load(library: Path, threads: int, inputs: Inputs) -> Run:
    """It has one thread, whatever is asked for."""
    code = ctypes.CDLL(str(library.resolve()))
    code.model_load(bytes(library.with_name("model.bin")))
    shapes = json.loads(library.with_suffix(".json").read_text())
    outputs = [np.empty(shape, np.float32) for shape in shapes]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*inputs.values(), *outputs)]

    def run() -> Any:
        code.model(*pointers)
        return outputs

    return run
