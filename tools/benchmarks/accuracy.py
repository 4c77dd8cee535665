"""How far one engine's outputs are from another's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 1e-4


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """In the L2 norm. Anything but floats must be equal, and a NaN is infinitely wrong."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise ValueError(
            f"got {actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
        )
    if np.array_equal(actual, expected):
        return 0
    if expected.dtype.kind != "f" or not expected.any():
        return math.inf
    exact = expected.astype(np.float64)
    error = math.sqrt(np.square(actual - exact).sum() / np.square(exact).sum())
    return math.inf if math.isnan(error) else error


def worst_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    return max(relative_error(*pair) for pair in zip(actual, expected, strict=True))
