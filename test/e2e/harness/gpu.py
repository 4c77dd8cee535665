"""Runs what is compiled with `gpu=`: emulated, or on the device if ONNXC_TEST_DEVICE is set."""

import ctypes
import functools
import os
import shutil
import tempfile
import weakref
from pathlib import Path

import pytest

import onnxc
from harness import emulation
from harness.programs import run_program

ON_DEVICE = bool(os.getenv("ONNXC_TEST_DEVICE"))
emulated_only = pytest.mark.skipif(ON_DEVICE, reason="it needs the stand-in driver")

_DEVICE_FAILED = 10
_NOT_ON_GPU = "E310"

# A fault on a real GPU lasts as long as the process: see test/conftest.py.
device_is_lost = False


def toolkit(program):
    """The path of nvcc or ptxas. Skips the test on a machine without it."""
    home = os.getenv("CUDA_HOME", "/usr/local/cuda")
    path = shutil.which(program) or shutil.which(program, path=f"{home}/bin")
    if not path:
        pytest.skip(f"{program} is not installed: it comes with the CUDA toolkit")
    return path


def capability(gpu):
    return int(gpu.removeprefix("sm_").removesuffix("a"))


@functools.cache
def _device_capability():
    """Also holds on to the context, which each model would otherwise take a second to make."""
    driver = ctypes.CDLL("libcuda.so.1")
    major, minor = ctypes.c_int(), ctypes.c_int()
    assert driver.cuInit(0) == 0
    for attribute, value in ((75, major), (76, minor)):
        assert driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, 0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    return major.value * 10 + minor.value


def require_device_for(gpu):
    """Skips the test if the real device cannot run the code for `gpu`."""
    present = _device_capability()
    if present < capability(gpu) or (gpu.endswith("a") and present != capability(gpu)):
        pytest.skip(f"this is an sm_{present}, which cannot run the code for {gpu}")


def scratch_folder():
    """With ONNXC_TEST_KEEP=FOLDER it is made in there, and stays."""
    return Path(tempfile.mkdtemp(prefix="onnxc-gpu-", dir=os.getenv("ONNXC_TEST_KEEP")))


class GpuModel:
    """What `onnxc.load` returns, with the faults of kernels seen to."""

    def __init__(self, library, kernels, gpu, weights):
        self._kernels, self._gpu, self._runs = kernels, gpu, 0
        self._select_device()
        self._model = onnxc.load(library, threads=1, weights=weights)
        self.memory = self._model.memory

    def __getattr__(self, name):
        return getattr(self._model, name)

    def _select_device(self):
        if not ON_DEVICE:
            emulation.driver().emulation_set_capability(capability(self._gpu))
            emulation.driver().emulation_set_backwards(self._runs % 2)

    def run(self, inputs, **arguments):
        """Every other emulated run has the threads in reverse order."""
        global device_is_lost
        self._select_device()
        self._runs += 1
        self._model.memory = self.memory
        if not ON_DEVICE:
            with emulation.reporting_faults(self._kernels):
                return self._model.run(inputs, **arguments)
        try:
            return self._model.run(inputs, **arguments)
        except onnxc.RunError as error:
            device_is_lost |= error.status == _DEVICE_FAILED
            raise


def compile_for_gpu(model, *, gpu, form="so", **options):
    """`form` is "so" for machine code with PTX in it, or "cu" for source."""
    if ON_DEVICE:
        require_device_for(gpu)
    folder = scratch_folder()
    output, library, kernels = folder / f"model.{form}", folder / "model.so", None
    try:
        _build(model, output, gpu=gpu, **options)
        if ON_DEVICE and form == "cu":
            flags = (f"-arch={gpu}", "-shared", "-Xcompiler", "-fPIC")
            run_program(toolkit("nvcc"), *flags, output, "-o", library)
        elif form == "cu":
            kernels = emulation.build(output, library)
        elif not ON_DEVICE:
            kernels = emulation.build_ptx(library, folder / "kernels.so")
            ctypes.CDLL(str(kernels))
        loaded = GpuModel(library, kernels, gpu, options.get("weights_file"))
    except BaseException:
        _discard(folder)
        raise
    weakref.finalize(loaded, _discard, folder)
    return loaded


def _build(model, output, **options):
    try:
        onnxc.build(model, output, **options)
    except onnxc.CompileError as error:
        if _NOT_ON_GPU in str(error) and "gpu=" in os.getenv("ONNXC_TEST_OPTIONS", ""):
            pytest.skip(f"refused for a GPU: {str(error).splitlines()[0]}")
        raise


def _discard(folder):
    if not os.getenv("ONNXC_TEST_KEEP"):
        shutil.rmtree(folder, ignore_errors=True)
