"""The benchmark harness, and the suites `cpu`, `scenarios` and `gpu` that are built on it.

A suite says what to run: for each `Case`, some `Engine`s and the outputs that they must give.
`measure` checks and times them, which gives a `Measurement` of each. `Results` collects those,
and `tables` prints them.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Failure(Exception):
    """Something cannot be built, run or timed, or its outputs are wrong."""


class Skipped(Exception):
    """Something is left out, through no fault of onnxc's."""
