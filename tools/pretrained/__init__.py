"""Checks pretrained models against ONNX Runtime on real inputs: `make check-models`."""
