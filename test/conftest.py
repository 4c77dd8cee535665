"""Settings for every pytest run."""

import faulthandler
import os
import sys

# ONNX Runtime reports its use unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_runtest_setup():
    """Nothing else gets a worker out of a kernel that hangs."""
    if os.getenv("ONNXC_TEST_DEVICE"):
        faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)


def pytest_runtest_teardown():
    """A worker whose GPU has faulted makes way for a fresh one, having reported its test."""
    faulthandler.cancel_dump_traceback_later()
    gpu = sys.modules.get("harness.gpu")
    if gpu and gpu.device_is_lost and os.getenv("PYTEST_XDIST_WORKER"):
        os._exit(1)
