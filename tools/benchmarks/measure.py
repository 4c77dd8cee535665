"""What an engine is, and how engines are checked and timed."""

import contextlib
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from benchmarks import Failure, Skipped
from benchmarks.accuracy import TOLERANCE, worst_error
from benchmarks.results import Case, Measurement

Outputs = Sequence[NDArray[Any]]


@dataclass
class Round:
    """The seconds of each run in an engine's turn, and what else it can tell by then."""

    seconds: list[float]
    peak_bytes: int | None = None
    start_seconds: float | None = None


class Engine(ABC):
    """A network that is ready to run on fixed inputs."""

    @abstractmethod
    def outputs(self) -> Outputs: ...

    @abstractmethod
    def time_round(self) -> Round: ...

    def close(self) -> None:  # noqa: B027 (Most have nothing to release.)
        pass


def measure(
    case: Case,
    makers: Mapping[str, Callable[[], Engine]],
    expected: Outputs,
    rounds: int,
    tolerance: float = TOLERANCE,
) -> list[Measurement]:
    """Makes each engine, and times those whose outputs are right. No rounds is only a check.

    The engines take turns, so that drift hits all alike. One that fails costs only itself.
    """
    found = {name: Measurement(case, name) for name in makers}
    with contextlib.ExitStack() as stack:
        engines: dict[str, Engine] = {}
        for name, make in makers.items():
            with _recording_failure(found[name]):
                engine = stack.enter_context(contextlib.closing(make()))
                found[name].relative_error = error = worst_error(engine.outputs(), expected)
                if error > tolerance:
                    raise Failure(f"its outputs are off by {error:.1e}, over {tolerance:.1e}")
                engines[name] = engine

        turns: dict[str, list[Round]] = {name: [] for name in engines}
        for name in rounds * list(engines):
            if not found[name].failure:
                with _recording_failure(found[name]):
                    turns[name].append(engines[name].time_round())

    for name, taken in turns.items():
        if taken and not found[name].failure:
            _summarize(taken, found[name])
    return list(found.values())


@contextlib.contextmanager
def _recording_failure(measurement: Measurement) -> Iterator[None]:
    try:
        yield
    except Skipped as reason:
        measurement.skipped = str(reason)
    except Failure as failure:
        measurement.failure = str(failure)
    except Exception as error:  # Those of the engines' libraries have no common base.
        measurement.failure = f"{type(error).__name__}: {error}"


def _summarize(rounds: Sequence[Round], measurement: Measurement) -> None:
    seconds = [each for turn in rounds for each in turn.seconds]
    measurement.median_ms = 1e3 * statistics.median(seconds)
    measurement.fastest_ms = 1e3 * min(seconds)
    measurement.runs = len(seconds)
    measurement.peak_bytes = max((r.peak_bytes for r in rounds if r.peak_bytes), default=None)
    if starts := [turn.start_seconds for turn in rounds if turn.start_seconds]:
        measurement.start_ms = 1e3 * statistics.median(starts)
