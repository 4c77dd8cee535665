"""The emulation must catch planted faults, or the tests that rest on it prove little."""

import ctypes
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import emulation, run_program
from harness.driver import DriverError
from harness.gpu import emulated_only

pytestmark = emulated_only

DATA = np.arange(1024, dtype=np.float32)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = Path(__file__).with_name("programs") / "faults.cu"
    return emulation.build(source, tmp_path_factory.mktemp("faults") / "faults.so")


@pytest.fixture
def function(driver, library):
    kernels = ctypes.CDLL(str(library))
    return lambda name: driver.make("cudaGetFuncBySymbol", getattr(kernels, name))


@pytest.fixture
def run(driver, library, function):
    def run(name, fault, backwards=False, **options):
        driver.library.emulation_set_backwards(backwards)
        data = driver.upload(DATA)
        driver.launch(function(name), [data, fault], threads=128, shared_bytes=16384, **options)
        with emulation.reporting_faults(library):
            return driver.download(data, DATA)

    return run


@pytest.mark.parametrize("backwards", [False, True])
def test_sound_kernels_pass(run, backwards):
    assert (run("copy", 0, backwards)[512:] == DATA[:512]).all()
    assert (run("reverse", 0, backwards)[:128] == DATA[127::-1]).all()
    assert (run("stage", 0, backwards)[512:640] == [0] * 64 + list(DATA[252::-4])).all()
    assert (run("multiply", 0, backwards)[:128] == 32).all()
    assert (run("follow", 0, backwards, dependent=True)[:128] == DATA[1:129]).all()


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("kernel", "fault", "report"),
    [
        ("copy", 1, "misaligned: an access"),
        ("copy", 2, "thread 127: out of range: writes 16 bytes at 4096 of an allocation of 4096"),
        ("copy", 3, r"reads 4 bytes at -4 .*\n.*faults.cu:\d+: data\[0\] = data\[-1\];"),
        ("reverse", 2, "out of range: .* of shared memory"),
        ("reverse", 3, "race: "),
        ("reverse", 4, "race: "),
        ("reverse", 5, "divergent barrier"),
        ("reverse", 6, "divergent warp instruction"),
        ("stage", 1, "misaligned: the shared address"),
        ("stage", 2, "misaligned: the source of a copy"),
        ("stage", 3, "out of range: reads 16 bytes"),
        ("stage", 4, "a copy that was not awaited"),
        ("stage", 5, "race: "),
        ("stage", 6, "a copy that was not awaited"),
        ("multiply", 1, "did not publish"),
        ("multiply", 2, "misaligned: the descriptor"),
        ("multiply", 3, "no wgmma.fence"),
        ("multiply", 4, "a wgmma is still reading"),
        ("follow", 1, "before it has awaited the previous kernel"),
    ],
)
def test_fault_is_reported(run, kernel, fault, report, backwards):
    with pytest.raises(AssertionError, match=f"^{kernel}, block 0, .*{report}"):
        run(kernel, fault, backwards, dependent=kernel == "follow")


def test_unwritten_shared_memory_is_nan(run):
    assert np.flatnonzero(np.isnan(run("reverse", 1))).tolist() == [122]


def test_a_race_in_global_memory_changes_with_the_order(run):
    assert [run("collide", 0, backwards, blocks=2)[0] for backwards in (False, True)] == [255, 0]


def test_work_waits_until_it_is_synchronized(driver, function):
    before = emulation.count("kernels run")
    driver.launch(function("copy"), [driver.upload(DATA), 0], threads=128)
    assert emulation.count("kernels run") == before
    driver.cuStreamSynchronize(None)
    assert emulation.count("kernels run") == before + 1


@pytest.mark.parametrize(
    "geometry",
    [{"threads": 256}, {"threads": 128, "blocks": 0}, {"threads": 128, "shared_bytes": 49153}],
)
def test_launches_that_a_gpu_refuses(driver, function, geometry):
    with pytest.raises(DriverError, match="returned 1$"):
        driver.launch(function("copy"), [driver.upload(DATA), 0], **geometry)


def test_host_code_cannot_touch_device_memory():
    script = f"""
import ctypes as c
cuda, handle = c.CDLL({str(emulation.DRIVER)!r}), c.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(c.byref(handle), 0)
assert not cuda.cuCtxPushCurrent_v2(handle)
assert not cuda.cuMemAlloc_v2(c.byref(handle), c.c_size_t(4))
c.string_at(handle, 4)
"""
    run_program(sys.executable, "-c", script, status=-signal.SIGSEGV)
