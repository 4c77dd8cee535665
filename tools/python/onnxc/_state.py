"""The buffer that a state's input and output share."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxc._elements import Array, Shape, address
from onnxc._interface import Dim, TensorInfo

Allocate = Callable[[Shape, np.dtype[Any]], Array]


class State:
    """An axis that grows takes the room of its bound, so the tensor is a corner of its buffer."""

    def __init__(self, before: TensorInfo, after: TensorInfo) -> None:
        self._element = before.element
        axes = zip(before.shape or (), after.shape or (), strict=True)
        # For each axis of the input, its dim if the output has another extent there.
        self.growing = tuple(
            old if isinstance(old, Dim) and new is not old else None for old, new in axes
        )
        # The last result, and its address. A decoder hands dozens back for each token, and this
        # spares looking at them again.
        self._latest: tuple[Callable[[], object], int] = (object, 0)

    def layout(self, shape: Shape) -> Shape:
        """The shape of the buffer for a tensor of `shape`."""
        return _layout(self.growing, shape)

    def place(
        self, value: Array, in_place: bool, allocate: Allocate, keep: list[object]
    ) -> tuple[Array, int]:
        """A buffer that holds `value`, and its address. With `in_place` it may be its own."""
        whole: Any = value.base
        latest, known_address = self._latest
        if in_place and latest() is value and whole.flags.writeable:
            return whole, known_address
        shape = self.layout(value.shape)
        if not (in_place and _is_corner_of(value, whole, shape)):
            whole = allocate(shape, self._element.dtype)
            if whole.dtype == object:
                whole.fill("")
            whole[_corner(value.shape)] = value
        stored = self._element.encode(whole, keep)
        return stored, address(stored)

    def result(self, stored: Array, its_address: int, shape: Shape) -> Array:
        """The output, which a run has left in `stored`."""
        value: Array = self._element.decode(stored, self.layout(shape))[_corner(shape)]
        if value.base is stored:
            self._latest = (weakref.ref(value), its_address)
        return value


@functools.lru_cache(maxsize=16)
def _layout(growing: tuple[Dim | None, ...], shape: Shape) -> Shape:
    return tuple(dim.max if dim else size for size, dim in zip(shape, growing, strict=True))


@functools.lru_cache(maxsize=16)
def _corner(shape: Shape) -> tuple[Any, ...]:
    return (*map(slice, shape), ...)


def _is_corner_of(value: Array, whole: object, shape: Shape) -> bool:
    return (
        isinstance(whole, np.ndarray)
        and whole.flags.writeable
        and (whole.shape, whole.strides, whole.dtype) == (shape, value.strides, value.dtype)
        and whole.ctypes.data == value.ctypes.data
    )
