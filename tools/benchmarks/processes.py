"""Runs jobs so that one which fails, crashes or hangs costs only itself."""

import contextlib
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import Failure

Item = TypeVar("Item")
Result = TypeVar("Result")

_START = time.monotonic()


@dataclass
class Finished:
    """All that a program printed, and what it cost."""

    output: str
    seconds: float
    peak_bytes: int


def say(text: str) -> None:
    print(f"[{time.monotonic() - _START:4.0f} s] {text}\n", end="", flush=True)


def run(command: Sequence[str | Path], timeout: float | None = None) -> Finished:
    """Raises Failure unless the program succeeds. A timeout ends its children too."""
    name, start = Path(command[0]).name, time.perf_counter()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        except OSError as error:
            raise Failure(f"cannot start {command[0]}: {error.strerror}") from None
        # Only wait4 tells the peak memory, and it has no timeout.
        with ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(os.wait4, process.pid, 0)
            try:
                _, status, usage = ended.result(timeout)
            except TimeoutError:
                raise Failure(f"{name} took more than {timeout} s") from None
            finally:
                if not ended.done():
                    os.killpg(process.pid, signal.SIGKILL)
                process.returncode = os.waitstatus_to_exitcode(ended.result()[1])
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if status:
        raise Failure(f"{name} ended with status {process.returncode}: {output[:800].strip()}")
    return Finished(output, seconds, 1024 * usage.ru_maxrss)


def isolated(function: Callable[..., Result], *arguments: object) -> Result:
    """Calls the function in a process of its own, whose crash raises Failure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool:
            raise Failure("its process crashed or ran out of time") from None


def in_threads(job: Callable[[Item], str], items: Iterable[Item], jobs: int) -> list[str]:
    """Prints what each job returns, and returns the failures."""

    def attempt(item: Item) -> str:
        try:
            if report := job(item):
                say(f"{item}: {report}")
        except Failure as error:
            say(f"FAILED {item}: {error}")
            return f"{item}: {error}"
        return ""

    with ThreadPoolExecutor(jobs) as pool:
        return [failure for failure in pool.map(attempt, items) if failure]


@contextlib.contextmanager
def deadline(seconds: int) -> Iterator[None]:
    """Ends the process when the time is up, even while it waits for the device."""
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _child(job: str, arguments: Sequence[object], pipe: Connection) -> None:
    try:
        for result in pkgutil.resolve_name(job)(*arguments):
            pipe.send(result)
    except Exception:
        pipe.send(Failure(traceback.format_exc(limit=-3)))


def in_processes(
    job: str, shared: Sequence[object], items: Sequence[Item], jobs: int
) -> Iterator[tuple[Item, Any]]:
    """Calls the generator MODULE:NAME on `shared` and each item, and yields what it yields.

    One that does not finish gives a Failure. Only the processes pay for importing the module.
    """
    context = multiprocessing.get_context("spawn")
    waiting, running = list(items), dict[Any, tuple[Item, Any]]()
    while waiting or running:
        while waiting and len(running) < jobs:
            item, (reader, writer) = waiting.pop(), context.Pipe(duplex=False)
            arguments = job, (*shared, item), writer
            running[reader] = item, context.Process(target=_child, args=arguments, daemon=True)
            running[reader][1].start()
            writer.close()
        for ready in wait(list(running)):
            assert isinstance(ready, Connection)
            item, process = running[ready]
            try:
                yield item, ready.recv()
            except EOFError:
                del running[ready]
                process.join()
                if process.exitcode == -signal.SIGALRM:
                    yield item, Failure("it ran out of time")
                elif process.exitcode:
                    yield item, Failure(f"its process ended with status {process.exitcode}")
