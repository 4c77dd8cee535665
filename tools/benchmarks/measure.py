"""Measures the machine, the compiler and the engines."""

import argparse
import contextlib
import multiprocessing
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.accuracy import TOLERANCE, worst_error
from benchmarks.cpu.engines import EngineError, Worker
from benchmarks.results import Compilation, Timing
from benchmarks.workload import Workload, describe
from onnxc._paths import compiler_path

SECONDS_PER_ROUND = 0.2


def _counts(text: str) -> list[int]:
    counts = [int(item) for item in text.split(",")]
    if min(counts) < 1:
        raise ValueError(text)
    return counts


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that every measurement takes."""
    all_threads = sorted({1, len(os.sched_getaffinity(0))})
    add = parser.add_argument
    add("--folder", type=Path, default=Path("build/bench"), help="for binaries and results")
    add("--zoo", type=Path, help="has NETWORK.onnx, or gets it (default: FOLDER/zoo)")
    add("--threads", type=_counts, default=all_threads, help="N,M,... (default: 1 and all)")
    add("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    add("--flags", type=shlex.split, default=[], help="for the compiler: --flags='--cpu native'")
    arguments = parser.parse_args()
    arguments.zoo = arguments.zoo or arguments.folder / "zoo"
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def fma_peaks(folder: Path, thread_counts: Sequence[int]) -> dict[int, float]:
    program, source = folder.absolute() / "fma_peak", Path(__file__).parent / "cpu/fma_peak.c"
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
    subprocess.run(["cc", *flags, source, "-o", program], check=True)
    return {n: float(subprocess.check_output([program, str(n)])) for n in thread_counts}


def load_workload(path: Path) -> Workload:
    """In another process: this one's peak memory would count as the compiler's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(describe, path).result()


def compile_network(path: Path, library: Path, flags: Sequence[str]) -> Compilation | None:
    library.unlink(missing_ok=True)
    command = [str(compiler_path()), str(path), "-o", str(library), *flags]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    return None if status else Compilation(seconds, 1024 * usage.ru_maxrss, library.stat().st_size)


def compile_through_c(path: Path, library: Path, flags: Sequence[str], compiler: str) -> bool:
    """The weights are external, so that a large network takes the compiler no longer."""
    source = library.with_suffix(".c")
    if not compile_network(path, source, [*flags, "--weights", "external"]):
        return False
    command = [compiler, "-O2", "-march=native", "-shared", "-fPIC", str(source), "-lm"]
    return subprocess.run([*command, "-o", library], check=False).returncode == 0


def _check_outputs(worker: Worker, workload: Workload, tolerance: float) -> Timing:
    try:
        error = worst_error(worker.first_outputs(), workload.expected)
    except (EngineError, ValueError) as failure:
        return Timing(failure=str(failure))
    if error > tolerance:
        return Timing(failure=f"outputs differ from the expected by {error:.1e}")
    return Timing(relative_error=error)


def time_engines(
    files: Mapping[str, Path],
    workload: Workload,
    threads: int,
    rounds: int,
    tolerance: float = TOLERANCE,
) -> dict[str, Timing]:
    """Times each engine whose outputs are right. They take turns, so that drift hits all alike."""
    with contextlib.ExitStack() as stack:
        workers = {}
        for engine, path in files.items():
            workers[engine] = Worker(engine, path, threads, workload.inputs)
            stack.callback(workers[engine].close)
        timings = {
            engine: _check_outputs(worker, workload, tolerance)
            for engine, worker in workers.items()
        }

        samples: dict[str, list[float]] = {engine: [] for engine in files}
        for engine in (e for _ in range(rounds) for e in files if not timings[e].failure):
            timing = timings[engine]
            try:
                times, timing.peak_bytes = workers[engine].time_round(SECONDS_PER_ROUND)
            except EngineError as failure:
                timing.failure = str(failure)
                continue
            samples[engine] += times
            timing.median_ms = 1e3 * statistics.median(samples[engine])
            timing.fastest_ms = 1e3 * min(samples[engine])
            timing.runs = len(samples[engine])
    return timings
