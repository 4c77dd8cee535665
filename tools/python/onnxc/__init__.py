"""Compile ONNX models to machine code and run them on NumPy arrays."""

import importlib
from typing import Any

from onnxc import _compiler
from onnxc._compiler import build, compile, pack
from onnxc._device import Binding, DeviceArray
from onnxc._errors import CompileError, CompileWarning, Error, InputError, LoadError, RunError
from onnxc._interface import Dim, TensorInfo
from onnxc._model import Model, load
from onnxc._native import free_device_memory
from onnxc._quantization import Accuracy, LayerAccuracy, accuracy, calibrate
from onnxc._verify import Divergence, verify

__all__ = [
    "Accuracy",
    "Binding",
    "CompileError",
    "CompileWarning",
    "DeviceArray",
    "Dim",
    "Divergence",
    "Error",
    "InputError",
    "LayerAccuracy",
    "LoadError",
    "Model",
    "RunError",
    "TensorInfo",
    "accuracy",
    "build",
    "calibrate",
    "compile",
    "free_device_memory",
    "load",
    "pack",
    "verify",
]


def __getattr__(name: str) -> Any:
    """`onnxc.backend` is imported on first use, since nothing else needs the onnx package."""
    if name == "backend":
        return importlib.import_module("onnxc.backend")
    if name == "__version__":
        return _compiler.version()
    raise AttributeError(f"module 'onnxc' has no attribute {name!r}")
