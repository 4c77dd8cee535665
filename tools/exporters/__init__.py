"""Checks what the usual exporters write against ONNX Runtime: `make check-exporters`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
