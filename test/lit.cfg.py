"""Sets up lit: every .mlir, .onnxtxt and .test file below this folder is a test."""

import os
from typing import Any

import lit.formats

config: Any = globals()["config"]

config.name = "onnxc"
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.suffixes = [".mlir", ".onnxtxt", ".test"]
config.excludes = ["Inputs", "e2e"]
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])
config.substitutions.append(("%python", config.python))
