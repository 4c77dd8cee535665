"""Buffers between inaccessible pages, so that a stray access ends the process."""

import ctypes
import math
import mmap

import numpy as np

from onnxc._model import Memory

_PROT_NONE = 0
_POISON = 0xFF  # NaN in every float type
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def _protect(pages, protection):
    assert _mprotect(pages.ctypes.data, pages.size, protection) == 0


class GuardedMemory(Memory):
    """Each buffer touches a guard page at its end, or else at its start.

    Inputs are read-only. Outputs and the workspace start out as NaN, and the workspace has
    exactly the size that the model asked for.
    """

    def __init__(self, at_end):
        self.at_end = at_end

    def _allocate(self, shape, dtype):
        size, page = math.prod(shape) * dtype.itemsize, mmap.PAGESIZE
        room = -(-size // page) * page
        pages = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        usable = pages[page : page + room]
        usable.fill(_POISON)
        _protect(pages[:page], _PROT_NONE)
        _protect(pages[page + room :], _PROT_NONE)
        start = page + (room - size if self.at_end else 0)
        return np.ndarray(shape, dtype, pages, start), usable

    def empty(self, shape, dtype):
        return np.empty(shape, dtype) if dtype.hasobject else self._allocate(shape, dtype)[0]

    def input(self, array):
        copy, usable = self._allocate(array.shape, array.dtype)
        copy[...] = array
        _protect(usable, mmap.PROT_READ)
        return copy

    def workspace(self, size, previous):
        return self.empty((size,), np.dtype(np.uint8))
