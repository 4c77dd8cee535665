"""The engines, each held to float32 and run in a process of its own."""

import multiprocessing
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.cpu import emx
from benchmarks.workload import Inputs

Run = Callable[[], Any]

MIN_RUNS_PER_ROUND = 2


def _onnxc(path: Path, threads: int, inputs: Inputs) -> Run:
    import onnxc

    model = onnxc.load(path, threads=threads)
    return lambda: model.run(inputs)


def _onnxc_in_place(path: Path, threads: int, inputs: Inputs) -> Run:
    """Every run starts from the same states, which stay in the buffers of the first."""
    import onnxc

    model = onnxc.load(path, threads=threads)
    outputs, feed = model.run(inputs), dict(inputs)
    for info in model.inputs:
        if info.partner is not None:
            feed[info.name] = outputs[info.partner][*map(slice, inputs[info.name].shape)]
    return lambda: model.run(feed, in_place=True)


def _session(path: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _onnxruntime(path: Path, threads: int, inputs: Inputs) -> Run:
    session = _session(path, threads)
    return lambda: session.run(None, inputs)


def _onnxruntime_bound(path: Path, threads: int, inputs: Inputs) -> Run:
    """With I/O binding, so that a run neither converts an input nor allocates an output."""
    session = _session(path, threads)
    binding, outputs = session.io_binding(), session.run(None, inputs)
    for name, x in inputs.items():
        binding.bind_cpu_input(name, x)
    for info, y in zip(session.get_outputs(), outputs, strict=True):
        y.fill(0)
        binding.bind_output(info.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run() -> Any:
        session.run_with_iobinding(binding)
        return outputs

    return run


def _openvino(path: Path, threads: int, inputs: Inputs) -> Run:
    # Importing the model converter sends a usage report. OpenVINO does without it.
    for module in ("openvino.tools.ovc", "openvino_telemetry"):
        sys.modules[module] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


# These engines are onnxc's C output, through each compiler.
C_COMPILERS = {"onnxc-gcc": "gcc", "onnxc-clang": "clang-22"}
DEFAULT_ENGINES = {"onnxc": _onnxc, "onnxruntime": _onnxruntime, "openvino": _openvino}
ENGINES = {
    **DEFAULT_ENGINES,
    **dict.fromkeys([*C_COMPILERS, "onnxc-f32", "onnxc-pinned"], _onnxc),
    "onnxc-in-place": _onnxc_in_place,
    "onnxruntime-bound": _onnxruntime_bound,
    emx.NAME: emx.load,
}


def _time_round(run: Run, seconds: float) -> list[float]:
    run()  # Another engine has had the caches.
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < MIN_RUNS_PER_ROUND or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def _peak_bytes() -> int:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(peak[1]) if peak else 0


def _serve(pipe: Connection, engine: str, path: Path, threads: int, inputs: Inputs) -> None:
    run = ENGINES[engine](path, threads, inputs)
    pipe.send(list(run()))
    while True:
        pipe.send((_time_round(run, pipe.recv()), _peak_bytes()))


class EngineError(Exception):
    """An engine cannot be timed on a network."""


class Worker:
    """An engine's process. It is stopped between its turns, so that its threads cannot spin."""

    def __init__(self, engine: str, path: Path, threads: int, inputs: Inputs) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pipe, far_end = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(far_end, engine, path, threads, inputs))
        self._process.start()
        far_end.close()

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise EngineError(f"ended with status {self._process.exitcode}") from None
        self._signal(signal.SIGSTOP)
        return reply

    def first_outputs(self) -> Any:
        """To be called once, before any round."""
        return self._receive()

    def time_round(self, seconds: float) -> tuple[list[float], int]:
        """The seconds that each run took, and the process's peak memory so far."""
        self._signal(signal.SIGCONT)
        self._pipe.send(seconds)
        times, peak_bytes = self._receive()
        return times, peak_bytes

    def close(self) -> None:
        self._process.kill()
        self._process.join()
