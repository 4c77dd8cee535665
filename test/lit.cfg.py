"""Sets up lit: every .mlir, .onnxtxt and .test file below this folder is a test."""

import os
import shutil
from typing import Any

import lit.formats

config: Any = globals()["config"]

config.name = "onnxc"
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.suffixes = [".mlir", ".onnxtxt", ".test"]
config.excludes = ["Inputs", "e2e", "rust"]
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])
config.substitutions.append(("%python", config.python))

# NVIDIA's installer leaves its tools off the path.
config.environment["PATH"] += os.pathsep + "/usr/local/cuda/bin"
if shutil.which("nvcc", path=config.environment["PATH"]):
    config.available_features.add("cuda-toolkit")
