"""ONNX Runtime, which gives the outputs that onnxc's are compared with."""

from pathlib import Path
from typing import Any

import numpy as np


def session(model: Path | bytes, *, threads: int = 0, optimize: bool = True) -> Any:
    """On the CPU, and silent. 0 threads means one for each core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def as_tensor(output: Any) -> Any:
    """ONNX Runtime gives ZipMap's result as a list of dicts, and onnxc as a tensor."""
    if isinstance(output, list) and output and isinstance(output[0], dict):
        return np.array([list(row.values()) for row in output], np.float32)
    return output
