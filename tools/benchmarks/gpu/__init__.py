"""Checks and times onnxc on a machine with a GPU: `python3 tools/gpu_check --help`."""
