"""Settings for every pytest run."""

import os
import sys

# ONNX Runtime reports its use unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_runtest_teardown():
    """A worker whose GPU has faulted makes way for a fresh one, having reported its test."""
    gpu = sys.modules.get("harness.gpu")
    if gpu and gpu.device_is_lost and os.getenv("PYTEST_XDIST_WORKER"):
        os._exit(1)
