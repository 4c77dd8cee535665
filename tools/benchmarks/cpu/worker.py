"""An engine on the CPU, in a process of its own."""

import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks import Failure
from benchmarks.measure import Engine, Outputs, Round
from benchmarks.workload import Inputs

SECONDS_PER_ROUND = 0.2
MIN_RUNS_PER_ROUND = 2

# Runs a network once, and returns its outputs.
Run = Callable[[], Any]
# Loads a file for so many threads, and for these inputs.
Loader = Callable[[Path, int, Inputs], Run]


class Worker(Engine):
    """The process is stopped between its turns, so that its threads cannot spin."""

    def __init__(self, load: Loader, path: Path, threads: int, inputs: Inputs) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pipe, far_end = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(far_end, load, path, threads, inputs))
        self._process.start()
        far_end.close()
        self._outputs: Outputs = self._receive()

    def outputs(self) -> Outputs:
        return self._outputs

    def time_round(self) -> Round:
        self._signal(signal.SIGCONT)
        self._pipe.send(SECONDS_PER_ROUND)
        return Round(*self._receive())

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise Failure(f"its process ended with status {self._process.exitcode}") from None
        self._signal(signal.SIGSTOP)
        return reply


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


def _serve(pipe: Connection, load: Loader, path: Path, threads: int, inputs: Inputs) -> None:
    run = load(path, threads, inputs)
    pipe.send(list(run()))
    while True:
        pipe.send((_time_round(run, pipe.recv()), _peak_bytes()))
