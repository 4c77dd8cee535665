"""The inputs that programs can ask for by name, and the sizes at which they are run."""

import inspect
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Program = Callable[..., Any]
Draw = Callable[[np.random.Generator, list[int], Mapping[str, int]], Any]

# Programs are exported at the first of these sizes, and run at all.
SIZES = (
    {"batch": 2, "length": 7, "height": 12, "width": 10, "count": 9},
    {"batch": 1, "length": 1, "height": 7, "width": 9, "count": 1},
    {"batch": 3, "length": 19, "height": 23, "width": 32, "count": 37},
    {"batch": 1, "length": 4, "height": 14, "width": 14, "count": 0},
)


def normal(random: np.random.Generator, shape: list[int], sizes: Mapping[str, int]) -> Any:
    return random.standard_normal(shape, np.float32)


def special(random: np.random.Generator, shape: list[int], sizes: Mapping[str, int]) -> Any:
    values = np.array([0, 0.5, -0.5, 1, 2.5, -3, np.inf, -np.inf, np.nan], np.float32)
    return random.choice(values, shape)


def corners(random: np.random.Generator, shape: list[int], sizes: Mapping[str, int]) -> Any:
    """Boxes as x1, y1, x2, y2."""
    first, size = random.uniform(0.5, 5, (2, shape[0], 2)).astype(np.float32)
    return np.hstack([first, first + size])


def integers(low: int, end: int | str, dtype: type = np.int64) -> Draw:
    """`end` may be the name of an extent."""
    return lambda random, shape, sizes: random.integers(
        low, max(sizes[end], low + 1) if isinstance(end, str) else end, shape
    ).astype(dtype)


def prefixes(random: np.random.Generator, shape: list[int], sizes: Mapping[str, int]) -> Any:
    """A padding mask: each row starts with at least one True."""
    return np.arange(shape[1]) <= random.integers(0, shape[1], (shape[0], 1))


@dataclass(frozen=True)
class Input:
    shape: Sequence[int | str]
    draw: Draw = normal

    def dynamic_axes(self) -> dict[int, str]:
        return {axis: name for axis, name in enumerate(self.shape) if isinstance(name, str)}


INPUTS = {
    "x": Input(["batch", "length", 8]),
    "y": Input(["batch", "length", 8]),
    "signal": Input(["batch", 4, "width"]),
    "audio": Input(["batch", "width"]),
    "image": Input(["batch", 4, "height", "width"]),
    "volume": Input([1, 2, 5, "height", "width"]),
    "nhwc": Input(["batch", "height", "width", 4]),
    "photo": Input(["batch", "height", "width", 3], integers(0, 256, np.uint8)),
    "grid": Input(["batch", 5, "length", 2]),
    "rows": Input(["count", 6]),
    "squares": Input(["batch", 3, 3]),
    "v": Input(["count"]),
    "w": Input(["count"]),
    "odd": Input(["count"], special),
    "boxes": Input(["count", 4], corners),
    "ids": Input(["batch", "length"], integers(0, 10)),
    "mask": Input(["batch", "length"], prefixes),
    "lengths": Input(["batch"], lambda *given: 1 + integers(0, "length")(*given)),
    "labels": Input(["count"], integers(0, 6)),
    "index": Input(["count"], integers(0, "count")),
    "ints": Input(["count"], integers(-20, 20)),
    "k": Input([], integers(1, 4)),
}


def inputs_of(program: Program) -> list[str]:
    """Parameters that have a default hold layers and weights instead."""
    parameters = inspect.signature(program).parameters.values()
    return [parameter.name for parameter in parameters if parameter.default is parameter.empty]


def feeds_for(names: Sequence[str]) -> list[dict[str, NDArray[Any]]]:
    """Seeded values at each of `SIZES`."""

    def sample(name: str, run: int) -> NDArray[Any]:
        shape = [SIZES[run][e] if isinstance(e, str) else e for e in INPUTS[name].shape]
        random = np.random.default_rng([zlib.crc32(name.encode()), run])
        return np.asarray(INPUTS[name].draw(random, shape, SIZES[run]))

    return [{name: sample(name, run) for name in names} for run in range(len(SIZES))]
