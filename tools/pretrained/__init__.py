"""Checks pretrained models against ONNX Runtime on real inputs: `make check-models`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
