"""Owners of native resources: a model's library, a thread pool, mapped files, a GPU's handle."""

import collections
import ctypes
import errno
import functools
import os
import re
import struct
import threading
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from onnxc import _abi
from onnxc._errors import LoadError, RunError
from onnxc._paths import shim_path

_SYMBOL_TABLE_REACH = 1 << 16
_ELF_HEADER = struct.Struct("<40xQ10xHH2x")  # e_shoff, e_shentsize and e_shnum, in 64 bits


@functools.cache
def _shim() -> ctypes.CDLL:
    shim = ctypes.CDLL(str(shim_path()), use_errno=True)
    signatures: dict[str, tuple[Any, ...]] = {
        "onnxc_describe_status": (c_char_p, c_int32),
        "onnxc_cuda_capability": (c_int32,),
        "onnxc_cuda_device": (c_int32, c_void_p),
        "onnxc_pool_create": (c_void_p, c_size_t),
        "onnxc_pool_executor": (POINTER(_abi.Executor), c_void_p),
        "onnxc_pool_destroy": (None, c_void_p),
        "onnxc_cache_create": (c_void_p,),
        "onnxc_cache_allocator": (c_void_p, c_void_p),
        "onnxc_cache_destroy": (None, c_void_p),
        "onnxc_map_weights": (c_int32, POINTER(_abi.Context), c_char_p),
        "onnxc_unmap_weights": (None, POINTER(_abi.Context)),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(shim, name)
        function.restype, function.argtypes = result, arguments
    return shim


def _release_with(owner: object, release: Callable[[Any], object], resource: object) -> None:
    # Not at exit: a daemon thread may still be inside a run.
    weakref.finalize(owner, release, resource).atexit = False


def has_gpu() -> bool:
    return bool(_shim().onnxc_cuda_capability())


def device_of(pointer: int) -> int | None:
    """The number of the GPU that holds this memory, if the driver knows of one."""
    number = _shim().onnxc_cuda_device(pointer) if pointer else -1
    return number if number >= 0 else None


# Freeing device memory waits for the GPU, which ruins any CUDA graph that is being captured. The
# garbage collector runs at any time, so it only leaves the work here.
_pending_frees: collections.deque[Callable[[], object]] = collections.deque()


def _free_later(owner: object, free: Callable[..., object], *arguments: object) -> None:
    _release_with(owner, _pending_frees.append, functools.partial(free, *arguments))


def free_device_memory() -> None:
    """Frees the GPU memory of the models and arrays that are gone. Do not call it in a capture.

    onnxc does this itself whenever it loads a model on a GPU or allocates an array there.
    """
    while True:
        try:
            free = _pending_frees.popleft()
        except IndexError:
            return
        free()
        del free  # That may be the last reference to a handle, which then joins the queue.


class Pool:
    def __init__(self, threads: int | None) -> None:
        if threads is not None and threads < 0:
            raise ValueError(f"threads must not be negative, but is {threads}")
        pool = _shim().onnxc_pool_create(threads or 0)
        if not pool:
            raise LoadError(f"cannot start {threads or 'the'} threads")
        _release_with(self, _shim().onnxc_pool_destroy, pool)
        self.executor = _shim().onnxc_pool_executor(pool)
        self.workers: int = self.executor.contents.workers


class Cache:
    """An allocator that keeps its memory from one run to the next."""

    def __init__(self) -> None:
        cache = _shim().onnxc_cache_create()
        if not cache:
            raise MemoryError
        _release_with(self, _shim().onnxc_cache_destroy, cache)
        self.allocator: int = _shim().onnxc_cache_allocator(cache)


class MappedFile:
    """Outlasts the file's name, and is the `weights` of its `context`."""

    def __init__(self, path: Path, contents: str) -> None:
        self.context = _abi.Context()
        if _shim().onnxc_map_weights(self.context, os.fsencode(path)) != _abi.OK:
            cause = ctypes.get_errno()
            if cause == errno.EBADMSG:
                raise LoadError(f"{path} is damaged: the {contents} do not match their checksum")
            raise LoadError(f"cannot map the {contents} in {path}: {os.strerror(cause)}")
        _release_with(self, _shim().onnxc_unmap_weights, self.context)

    def read(self) -> bytes:
        return bytes(
            (ctypes.c_char * self.context.weights_bytes).from_address(self.context.weights)
        )


class Library:
    """A loaded model. The loader caches by path, so `private` must be one never used before."""

    def __init__(self, private: Path, name: str | None, origin: Path) -> None:
        if _is_cut_short(private):
            raise LoadError(f"cannot load {origin}: the file is truncated")
        try:
            library = ctypes.CDLL(str(private))
        except OSError as error:
            cause = str(error).removeprefix(f"{private}: ")
            raise LoadError(f"cannot load {origin}: {cause}") from None
        _release_with(self, ctypes.CDLL(None).dlclose, c_void_p(library._handle))
        self.file = MappedFile(private, "library")

        exported = [n for n in _model_names(private) if hasattr(library, f"{n}_model")]
        name = name or (exported[0] if len(exported) == 1 else origin.stem)
        describe = getattr(library, f"{name}_model", None)
        if describe is None:
            hint = f"pass name= one of {exported}" if exported else "is it onnxc's output?"
            raise LoadError(f"{origin} holds no model named {name!r}: {hint}")
        describe.restype = POINTER(_abi.Model)
        self.descriptor: _abi.Model = describe().contents
        if self.descriptor.abi_version != _abi.VERSION:
            raise LoadError(
                f"{origin} has ABI version {self.descriptor.abi_version}, "
                f"but this package runs version {_abi.VERSION}"
            )

    def error(self, status: int) -> RunError:
        """For a call that has just failed on this thread."""
        text = _shim().onnxc_describe_status(status)
        if cause := self.descriptor.gpu and self.descriptor.gpu.contents.error():
            text += b": " + cause
        return RunError(text.decode(errors="replace"), status)


class Handle:
    """A model's place on the GPU. Its `context` is a copy of the one given, with that place."""

    def __init__(self, library: Library, context: _abi.Context, share: "Handle | None") -> None:
        self._library, self._calls = library, library.descriptor.gpu.contents
        self.context = _abi.Context.from_buffer_copy(context)
        self._address = ctypes.addressof(self.context)
        self._lock = threading.Lock()
        free_device_memory()
        self.call("open", share and share._address)
        self.device: int = share.device if share else _shim().onnxc_cuda_device(None)
        # The library must stay loaded until then.
        _free_later(self, self._close, library, self.context)

    @staticmethod
    def _close(library: Library, context: _abi.Context) -> None:
        library.descriptor.gpu.contents.close(ctypes.addressof(context))

    def call(self, name: str, *arguments: object, seed: int | None = None) -> None:
        """Calls a member of onnxc_gpu_calls, and raises if it fails."""
        with self._lock:
            self.context.seed = _abi.context_seed(seed)
            status = getattr(self._calls, name)(self._address, *arguments)
        if status != _abi.OK:
            raise self._library.error(status)

    def free(self, tensor: _abi.Tensor) -> None:
        self._library.descriptor.free_tensor(self._address, ctypes.addressof(tensor))

    def allocate(self, size: int) -> "DeviceMemory":
        free_device_memory()
        with self._lock:
            pointer = self._calls.allocate(self._address, size)
        if not pointer:
            raise self._library.error(_abi.NO_MEMORY)
        memory = DeviceMemory(pointer)
        _free_later(memory, self._release, pointer)
        return memory

    def _release(self, pointer: int) -> None:
        self._calls.release(self._address, pointer)


class DeviceMemory:
    def __init__(self, pointer: int) -> None:
        self.pointer = pointer


def _is_cut_short(path: Path) -> bool:
    """The loader would crash on such a file. An ELF file ends with its table of sections."""
    with path.open("rb") as file:
        header = file.read(_ELF_HEADER.size)
    if len(header) < _ELF_HEADER.size or not header.startswith(b"\x7fELF\x02\x01"):
        return False
    offset, size, count = _ELF_HEADER.unpack(header)
    return bool(path.stat().st_size < offset + size * count)


def _model_names(path: Path) -> list[str]:
    """Candidates from the dynamic symbols' names, which linkers put near the file's start."""
    with path.open("rb") as file:
        found = re.findall(rb"(?<=\0)(\w+)_model(?=\0)", file.read(_SYMBOL_TABLE_REACH))
    return sorted({name.decode() for name in found})
