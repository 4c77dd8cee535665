"""Runs jobs so that one which fails, crashes or hangs costs only itself."""

import contextlib
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")

_START = time.monotonic()


class JobError(Exception):
    pass


def say(text: str) -> None:
    print(f"[{time.monotonic() - _START:4.0f} s] {text}\n", end="", flush=True)


def run(command: Sequence[str | Path], timeout: float) -> str:
    """Returns all that the command prints."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise JobError(f"cannot start {command[0]}: {error.strerror}") from None
    name = Path(command[0]).name
    try:
        output = process.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        raise JobError(f"{name} took more than {timeout} s") from None
    if process.returncode:
        raise JobError(f"{name} ended with status {process.returncode}: {output[:800].strip()}")
    return output


def in_threads(job: Callable[[Item], str], items: Iterable[Item], jobs: int) -> list[str]:
    """Prints what each job returns, and returns the failures."""

    def attempt(item: Item) -> str:
        try:
            if report := job(item):
                say(f"{item}: {report}")
        except JobError as error:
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
        pipe.send(JobError(traceback.format_exc(limit=-3)))


def in_processes(
    job: str, shared: Sequence[object], items: Sequence[Item], jobs: int
) -> Iterator[tuple[Item, Any]]:
    """Calls the generator MODULE:NAME on `shared` and each item, and yields what it yields.

    One that does not finish gives a JobError. Only the processes pay for importing the module.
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
                    yield item, JobError("it ran out of time")
                elif process.exitcode:
                    yield item, JobError(f"its process ended with status {process.exitcode}")
