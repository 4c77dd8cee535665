"""How each engine loads a network for a Worker. All are held to float32.

Each imports its own library only, so that a process's memory is that of one engine.
"""

import sys
from pathlib import Path
from typing import Any

from benchmarks import reference
from benchmarks.cpu.worker import Run
from benchmarks.workload import Inputs


def load_onnxc(path: Path, threads: int, inputs: Inputs) -> Run:
    import onnxc

    model = onnxc.load(path, threads=threads)
    return lambda: model.run(inputs)


def load_onnxc_in_place(path: Path, threads: int, inputs: Inputs) -> Run:
    """Every run starts from the same states, which stay in the buffers of the first."""
    import onnxc

    model = onnxc.load(path, threads=threads)
    outputs, feed = model.run(inputs), dict(inputs)
    for info in model.inputs:
        if info.partner is not None:
            feed[info.name] = outputs[info.partner][*map(slice, inputs[info.name].shape)]
    return lambda: model.run(feed, in_place=True)


def load_onnxruntime(path: Path, threads: int, inputs: Inputs) -> Run:
    session = reference.session(path, threads=threads)
    return lambda: session.run(None, inputs)


def load_onnxruntime_bound(path: Path, threads: int, inputs: Inputs) -> Run:
    """With I/O binding, so that a run neither converts an input nor allocates an output."""
    session = reference.session(path, threads=threads)
    binding, outputs = session.io_binding(), session.run(None, inputs)
    for name, x in inputs.items():
        binding.bind_cpu_input(name, x)
    for info, y in zip(session.get_outputs(), outputs, strict=True):
        y.fill(0)
        binding.bind_output(info.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run() -> Any:
        session.run_with_iobinding(binding)
        return outputs

    return run


def load_openvino(path: Path, threads: int, inputs: Inputs) -> Run:
    # Importing the model converter sends a usage report. OpenVINO does without it.
    for module in ("openvino.tools.ovc", "openvino_telemetry"):
        sys.modules[module] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
