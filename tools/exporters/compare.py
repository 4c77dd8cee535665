"""Runs a case with onnxc, and says how the outputs differ from ONNX Runtime's."""

import signal
import warnings
from typing import Any

import numpy as np

import onnxc
from benchmarks import Failure
from benchmarks.processes import isolated
from benchmarks.reference import as_tensor
from exporters.cases import Case

# A float may be off by this share of its own size plus this share of its tensor's typical size.
TOLERANCES = {"float64": 1e-6, "float32": 1e-4, "float16": 2e-3}
TIME_LIMIT_SECONDS = 300


def difference(actual: Any, expected: Any) -> str:
    """Compares tensors, or lists of them. Empty if they agree."""
    expected = as_tensor(expected)
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return f"has {len(actual)} elements, not {len(expected)}"
        texts = enumerate(map(difference, actual, expected))
        return next((f"[{index}] {text}" for index, text in texts if text), "")
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if share := TOLERANCES.get(expected.dtype.name):
        sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        typical = np.quantile(sizes, 0.75, method="lower") if sizes.size else 0
        floor = share * float(np.clip(typical, 0.01, 100))
        wrong = ~np.isclose(actual, expected, share, floor, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return ""
    at = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"differs in {np.count_nonzero(wrong)} of {wrong.size} elements: "
        f"at {list(at)} it is {actual[at]}, not {expected[at]}"
    )


def _first_fault(case: Case) -> str:
    signal.alarm(TIME_LIMIT_SECONDS)
    warnings.simplefilter("ignore", onnxc.CompileWarning)
    try:
        model = onnxc.compile(case.model, threads=1)
    except onnxc.Error as error:
        return f"is refused: {error}"
    for feed, expected in case.runs():
        inputs = ", ".join(f"{name}{list(np.shape(value))}" for name, value in feed.items())
        try:
            if text := difference(model.run(feed), expected):
                return f"for {inputs}, output {text}"
        except onnxc.Error as error:
            return f"for {inputs}, the run fails: {error}"
    return ""


def find_fault(case: Case) -> str:
    """Empty if all runs agree. They have a process of their own, so that a crash fails one case."""
    try:
        return isolated(_first_fault, case)
    except Failure:
        return "crashes or does not end"
