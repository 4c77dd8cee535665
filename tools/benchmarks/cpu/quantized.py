"""Quantized networks, on one thread: their speed, and how far they are from float."""

import functools
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.compiling import compile_model
from benchmarks.cpu import engines
from benchmarks.cpu.options import Options
from benchmarks.cpu.report import QUANTIZED, CpuResults
from benchmarks.cpu.worker import Worker
from benchmarks.measure import measure
from benchmarks.processes import isolated, run
from benchmarks.results import Case
from benchmarks.workload import Inputs, load_workload
from onnxc._paths import compiler_path

CASES = (
    *("resnet50-qdq", "mobilenet_v2-qdq", "minilm-dynamic", "bert_base-dynamic"),
    *("distilgpt2-nbits", "resnet50-int8", "distilgpt2-w4"),
)
# For each of onnxc's own schemes, the file that ONNX Runtime runs beside it.
OWN_SCHEMES = {"int8": "qdq", "w4": "nbits"}
CALIBRATION_SAMPLES = 4
BLOCK_SIZE = 32


def network_of(case: str) -> str:
    return case.rpartition("-")[0]


def _samples(inputs: Inputs) -> Iterator[Inputs]:
    rng = np.random.default_rng(1)
    for _ in range(CALIBRATION_SAMPLES):
        yield {name: rng.standard_normal(x.shape, np.float32) for name, x in inputs.items()}


def _quantize(scheme: str, source: Path, target: Path, inputs: Inputs) -> None:
    """With ONNX Runtime's own tools."""
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    if scheme == "dynamic":
        quantization.quantize_dynamic(source, target)
    elif scheme == "qdq":
        reader = SimpleNamespace(get_next=functools.partial(next, _samples(inputs), None))
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, target, reader, per_channel=True, activation_type=unsigned
        )
    else:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(str(source), block_size=BLOCK_SIZE, is_symmetric=True)
        quantizer.process()
        quantizer.model.save_model_to_file(str(target))


def _quantized_file(source: Path, scheme: str, folder: Path, inputs: Inputs) -> Path:
    target = folder / f"{source.stem}-{scheme}.onnx"
    if not target.exists():
        partial = target.with_suffix(".partial.onnx")
        isolated(_quantize, scheme, source, partial, inputs)
        partial.replace(target)
    return target


def _own_flags(source: Path, scheme: str, folder: Path, inputs: Inputs) -> list[str]:
    if scheme != "int8":
        return ["--quantize", scheme, "--block-size", str(BLOCK_SIZE)]
    data, profile = folder / f"{source.stem}-samples", folder / f"{source.stem}.profile"
    data.mkdir(exist_ok=True)
    for number, sample in enumerate(_samples(inputs)):
        np.savez(data / f"{number}.npz", allow_pickle=False, **sample)
    run([compiler_path(), "calibrate", source, data, "-o", profile])
    return ["--quantize", scheme, "--calibration", str(profile)]


def measure_case(name: str, given: Options, results: CpuResults) -> None:
    network, _, scheme = name.rpartition("-")
    source, folder = given.zoo / f"{network}.onnx", given.folder
    workload = load_workload(source)
    theirs = _quantized_file(source, OWN_SCHEMES.get(scheme, scheme), folder, workload.inputs)
    sizes = results.quantized_bytes.setdefault(name, {})

    def compiled(engine: str, model: Path, flags: list[str]) -> Worker:
        library = folder / f"{name}-{engine}.so".replace("-", "_")
        sizes[engine] = compile_model(model, library, [*flags, *given.flags]).binary_bytes
        return Worker(engines.load_onnxc, library, 1, workload.inputs)

    def ours() -> Worker:
        if scheme in OWN_SCHEMES:
            return compiled("onnxc", source, _own_flags(source, scheme, folder, workload.inputs))
        return compiled("onnxc", theirs, [])

    makers = {
        "onnxc": ours,
        "onnxruntime": lambda: Worker(engines.load_onnxruntime, theirs, 1, workload.inputs),
        "f32": lambda: compiled("f32", source, []),
    }
    # Seeded weights magnify rounding, so the error is reported, and only a NaN fails.
    tolerance = math.nextafter(math.inf, 0)
    results.add(measure(Case(name, QUANTIZED), makers, workload.expected, given.rounds, tolerance))
