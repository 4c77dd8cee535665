"""Whole C programs, one for each engine: how soon they answer, in what memory, and how fast."""

import functools
import importlib.metadata
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import Failure, Skipped
from benchmarks.compiling import compile_model
from benchmarks.cpu.options import Options
from benchmarks.measure import Engine, Outputs, Round, measure
from benchmarks.networks import export_missing
from benchmarks.processes import run
from benchmarks.results import Case, Results, ratio
from benchmarks.tables import Column, table
from benchmarks.workload import Workload, load_workload

# For each field of a Measurement: its title, and the factor that gives that unit.
FIGURES = {
    "start_ms": ("process start to first result, ms", 1),
    "peak_bytes": ("peak memory by then, MB", 1e-6),
    "median_ms": ("a later call, µs", 1e3),
}
NETWORKS = ("mlp", "mobilenet_v2")
SOURCES = Path(__file__).parent
# The wheel has the library but no header. A library serves every earlier version of the C API.
HEADER_PACKAGE = "onnxruntime-cpp=1.24.2=*_cpu"


def _onnxruntime_flags(given: Options) -> list[str]:
    prefix = given.folder.absolute() / "onnxruntime-cpp"
    if not given.ort_include and not prefix.exists() and shutil.which("micromamba"):
        command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p"]
        subprocess.run([*command, str(prefix), HEADER_PACKAGE], stdout=sys.stderr, check=False)
    header = next((given.ort_include or prefix).rglob("onnxruntime_c_api.h"), None)
    if not header and given.ort_include:
        raise Failure(f"{given.ort_include} has no onnxruntime_c_api.h")
    if not header:
        raise Skipped(
            "ONNX Runtime's wheel lacks onnxruntime_c_api.h. Name its folder with --ort-include, "
            "or put micromamba on the PATH to have it fetched from conda-forge."
        )
    wheel = importlib.metadata.distribution("onnxruntime")
    library = wheel.locate_file(f"onnxruntime/capi/libonnxruntime.so.{wheel.version}")
    link = given.folder.absolute() / "libonnxruntime.so.1"  # The name that the loader seeks.
    link.unlink(missing_ok=True)
    link.symlink_to(str(library))
    return [f"-I{header.parent}", str(link), f"-Wl,-rpath,{link.parent}"]


class Program(Engine):
    """program.c, linked with with_ENGINE.c. Each round starts it anew."""

    def __init__(
        self, engine: str, model: Path, workload: Workload, flags: Sequence[str], folder: Path
    ) -> None:
        (x,), (y,) = workload.inputs.values(), workload.expected
        sizes = [f"-DINPUT_COUNT={x.size}", f"-DINPUT_SHAPE={','.join(map(str, x.shape))}"]
        sizes += [f"-DOUTPUT_COUNT={y.size}", f"-DOUTPUT_SHAPE={','.join(map(str, y.shape))}"]
        program = folder.absolute() / f"with_{engine}"
        sources = SOURCES / "program.c", SOURCES / f"with_{engine}.c"
        run(["cc", "-O2", *sizes, *sources, *flags, "-lm", "-o", program])
        x.tofile(folder / "input.bin")
        self._expected, self._output = y, folder / "output.bin"
        self._command = [program, model, folder / "input.bin", self._output]

    def outputs(self) -> Outputs:
        run(self._command)
        return [np.fromfile(self._output, self._expected.dtype).reshape(self._expected.shape)]

    def time_round(self) -> Round:
        # The start takes under a millisecond, so nothing else may come between it and the clock.
        start = time.monotonic()
        answered, peak_bytes, seconds = map(float, subprocess.check_output(self._command).split())
        return Round([seconds], int(peak_bytes), answered - start)


def calls(given: Options, results: Results) -> str:
    folder, code = given.folder, given.folder / "net.o"
    flags = {"onnxc": [f"-I{folder}", str(code)], "onnxruntime": _onnxruntime_flags(given)}
    export_missing(given.zoo, NETWORKS)
    cases = [Case(name, "from C") for name in NETWORKS]
    for case in cases:
        model = given.zoo / f"{case.network}.onnx"
        workload = load_workload(model)
        compile_model(model, code, given.flags)
        makers = {
            e: functools.partial(Program, e, model, workload, flags[e], folder) for e in flags
        }
        results.add(measure(case, makers, workload.expected, given.rounds))
    return _table(results, cases)


def _table(results: Results, cases: Sequence[Case]) -> str:
    def figures(engine: str) -> Iterator[float | None]:
        for case in cases:
            for field, (_, factor) in FIGURES.items():
                value = getattr(results.of(case, engine), field)
                yield value and factor * value

    ours, theirs = list(figures("onnxc")), list(figures("onnxruntime"))
    columns = [Column("onnxc", "{:.4g}", ours), Column("onnxruntime", "{:.4g}", theirs)]
    columns.append(Column("Ratio", "{:.2f}x", list(map(ratio, theirs, ours))))
    rows = [f"{case.network}: {title}" for case in cases for title, _ in FIGURES.values()]
    return table("Figure", rows, columns)
