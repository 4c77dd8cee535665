"""A few calls of the CUDA driver, real or emulated, for tests that launch kernels themselves."""

import contextlib
import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

from harness import emulation, gpu


class _LaunchConfiguration(ctypes.Structure):
    _fields_ = [
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    ]


class DriverError(Exception):
    pass


class Driver:
    """`driver.cuInit(0)` raises if it fails. Within `with`, the first device is current."""

    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1") if gpu.ON_DEVICE else emulation.driver()
        self._cleanup = contextlib.ExitStack()

    def __getattr__(self, name):
        def call(*arguments):
            if error := getattr(self.library, name)(*arguments):
                raise DriverError(f"{name} returned {error}")

        return call

    def make(self, function, *arguments):
        """Calls a function whose first parameter is its result."""
        result = c_void_p()
        getattr(self, function)(byref(result), *arguments)
        return result

    def __enter__(self):
        self.cuInit(0)
        self.cuCtxPushCurrent_v2(self.make("cuDevicePrimaryCtxRetain", 0))
        self._cleanup.callback(self.cuDevicePrimaryCtxRelease_v2, 0)
        self._cleanup.callback(self.make, "cuCtxPopCurrent_v2")
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def upload(self, array):
        memory = self.make("cuMemAlloc_v2", c_size_t(array.nbytes))
        self._cleanup.callback(self.cuMemFree_v2, memory)
        self.cuMemcpyHtoDAsync_v2(memory, array.tobytes(), c_size_t(array.nbytes), None)
        return memory

    def download(self, memory, like):
        array = np.empty_like(like, order="C")
        self.cuMemcpyDtoHAsync_v2(c_void_p(array.ctypes.data), memory, c_size_t(array.nbytes), None)
        self.cuStreamSynchronize(None)
        return array

    def launch(self, function, arguments, *, blocks=1, threads, shared_bytes=0, dependent=False):
        """An argument is device memory or an int."""
        values = [c_int(x) if isinstance(x, int) else x for x in arguments]
        programmatic = (c_uint64 * 9)(6, 1)
        configuration = _LaunchConfiguration(
            (blocks, 1, 1),
            (threads, 1, 1),
            shared_bytes,
            None,
            ctypes.addressof(programmatic),
            dependent,
        )
        addresses = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.cuLaunchKernelEx(byref(configuration), function, addresses, None)
