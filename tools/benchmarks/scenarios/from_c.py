"""Whole C programs, one for each engine: how soon they answer, in what memory, and how fast."""

import argparse
import importlib.metadata
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import measure
from benchmarks.accuracy import TOLERANCE, relative_error
from benchmarks.networks import export_missing
from benchmarks.results import table
from benchmarks.scenarios import ScenarioError, ScenarioSkipped
from benchmarks.workload import Workload

NETWORKS = ("mlp", "mobilenet_v2")
SOURCES = Path(__file__).parent
# The wheel has the library but no header. A library serves every earlier version of the C API.
HEADER_PACKAGE = "onnxruntime-cpp=1.24.2=*_cpu"


def _onnxruntime_flags(arguments: argparse.Namespace) -> list[str]:
    prefix = arguments.folder.absolute() / "onnxruntime-cpp"
    if not arguments.ort_include and not prefix.exists() and shutil.which("micromamba"):
        command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p", prefix]
        subprocess.run([*command, HEADER_PACKAGE], stdout=sys.stderr, check=False)
    header = next((arguments.ort_include or prefix).rglob("onnxruntime_c_api.h"), None)
    if not header and arguments.ort_include:
        raise ScenarioError(f"{arguments.ort_include} has no onnxruntime_c_api.h")
    if not header:
        raise ScenarioSkipped(
            "ONNX Runtime's wheel lacks onnxruntime_c_api.h. Name its folder with --ort-include, "
            "or put micromamba on the PATH to have it fetched from conda-forge."
        )
    wheel = importlib.metadata.distribution("onnxruntime")
    library = wheel.locate_file(f"onnxruntime/capi/libonnxruntime.so.{wheel.version}")
    link = arguments.folder.absolute() / "libonnxruntime.so.1"  # The name that the loader seeks.
    link.unlink(missing_ok=True)
    link.symlink_to(str(library))
    return [f"-I{header.parent}", str(link), f"-Wl,-rpath,{link.parent}"]


def _link(engine: str, workload: Workload, flags: Sequence[str], folder: Path) -> Path:
    (x,), (y,) = workload.inputs.values(), workload.expected
    sizes = [f"-DINPUT_COUNT={x.size}", f"-DINPUT_SHAPE={','.join(map(str, x.shape))}"]
    sizes += [f"-DOUTPUT_COUNT={y.size}", f"-DOUTPUT_SHAPE={','.join(map(str, y.shape))}"]
    program = folder.absolute() / f"with_{engine}"
    sources = SOURCES / "program.c", SOURCES / f"with_{engine}.c"
    subprocess.run(["cc", "-O2", *sizes, *sources, *flags, "-lm", "-o", program], check=True)
    return program


def _run(program: Path, model: Path, workload: Workload) -> tuple[float, float, float]:
    """Milliseconds to the first result, peak megabytes by then, and microseconds a later call."""
    given, taken = program.with_name("input.bin"), program.with_name("output.bin")
    (x,), (y,) = workload.inputs.values(), workload.expected
    x.tofile(given)
    start = time.monotonic()
    done = subprocess.run([program, model, given, taken], stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        raise ScenarioError(f"{program.name} ended with status {done.returncode}")
    if (error := relative_error(np.fromfile(taken, y.dtype).reshape(y.shape), y)) > TOLERANCE:
        raise ScenarioError(f"the outputs of {program.name} differ by {error:.1e}")
    answered, peak_bytes, call_seconds = map(float, done.stdout.split())
    return 1e3 * (answered - start), peak_bytes / 1e6, 1e6 * call_seconds


def calls(arguments: argparse.Namespace) -> str:
    folder, rows = arguments.folder, []
    code = folder / "net.o"
    flags = {"onnxc": [f"-I{folder}", str(code)], "onnxruntime": _onnxruntime_flags(arguments)}
    export_missing(arguments.zoo, NETWORKS)
    for name in NETWORKS:
        model = arguments.zoo / f"{name}.onnx"
        workload = measure.load_workload(model)
        if not measure.compile_network(model, code, arguments.flags):
            raise ScenarioError(f"{name} does not compile")
        programs = [_link(engine, workload, flags[engine], folder) for engine in flags]
        rounds = [[_run(p, model, workload) for p in programs] for _ in range(arguments.rounds)]
        titles = "process start to first result, ms", "peak memory by then, MB", "a later call, µs"
        for figure, title in enumerate(titles):
            ours, theirs = (statistics.median(r[e][figure] for r in rounds) for e in (0, 1))
            rows.append([f"{name}: {title}", f"{ours:.4g}", f"{theirs:.4g}"])
            rows[-1].append(f"{theirs / ours:.2f}x")
    return table(["Figure", *flags, "Ratio"], rows)
