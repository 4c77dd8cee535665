"""Times onnxc beside ONNX Runtime and OpenVINO: `make bench`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
