"""The first step on a new GPU: each kind of kernel and each host call, once.

It needs only NumPy and onnx. A fault on the device spoils its process, so each case has its own.
"""

import time
from collections.abc import Callable, Iterator

import onnxc
from benchmarks import Failure, Skipped
from benchmarks.gpu.settings import Settings
from benchmarks.gpu.smoke_host import HOST_CALLS
from benchmarks.gpu.smoke_kernels import KERNELS
from benchmarks.processes import deadline, in_processes, say

CASES: dict[str, Callable[[str], None]] = {**KERNELS, **HOST_CALLS}

# However many cases hang, the step is over in five minutes.
SECONDS_FOR_EACH, SECONDS_TO_START_ALL = 60, 230


def try_case(gpu: str, last_start: float, name: str) -> Iterator[str | Failure]:
    try:
        if time.time() > last_start:
            raise Failure("the cases before it have used up the time")
        with deadline(SECONDS_FOR_EACH):
            CASES[name](gpu)
        yield "passed"
    except Skipped as reason:
        yield f"skipped, as {reason}"
    except (Failure, onnxc.Error) as error:
        yield Failure(str(error))


def run_smoke(settings: Settings) -> list[str]:
    names = [name for name in CASES if any(word in name for word in settings.cases)]
    shared, failures = [settings.gpu, time.time() + SECONDS_TO_START_ALL], []
    for name, outcome in in_processes(f"{__name__}:try_case", shared, names[::-1], settings.jobs):
        if isinstance(outcome, Failure):
            say(f"FAILED {name}: {outcome}")
            failures.append(f"{name}: {outcome}")
        else:
            say(f"{name}: {outcome}")
    say(f"{len(failures)} of {len(names)} cases failed on {settings.gpu}")
    return failures
