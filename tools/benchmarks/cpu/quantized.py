"""Quantized networks, on one thread: their speed, and how far they are from float."""

import argparse
import functools
import logging
import math
import multiprocessing
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks import measure
from benchmarks.results import Quantized, Timing
from benchmarks.workload import Inputs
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
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(_quantize, scheme, source, partial, inputs).result()
        partial.replace(target)
    return target


def _own_flags(source: Path, scheme: str, folder: Path, inputs: Inputs) -> list[str]:
    if scheme != "int8":
        return ["--quantize", scheme, "--block-size", str(BLOCK_SIZE)]
    data, profile = folder / f"{source.stem}-samples", folder / f"{source.stem}.profile"
    data.mkdir(exist_ok=True)
    for number, sample in enumerate(_samples(inputs)):
        np.savez(data / f"{number}.npz", allow_pickle=False, **sample)
    subprocess.run([compiler_path(), "calibrate", source, data, "-o", profile], check=True)
    return ["--quantize", scheme, "--calibration", str(profile)]


def measure_case(case: str, arguments: argparse.Namespace) -> Quantized:
    network, _, scheme = case.rpartition("-")
    source, folder = arguments.zoo / f"{network}.onnx", arguments.folder
    workload = measure.load_workload(source)
    theirs = _quantized_file(source, OWN_SCHEMES.get(scheme, scheme), folder, workload.inputs)
    builds: dict[str, tuple[Path, list[str]]] = {"onnxc": (theirs, []), "onnxc-f32": (source, [])}
    if scheme in OWN_SCHEMES:
        builds["onnxc"] = source, _own_flags(source, scheme, folder, workload.inputs)

    result, files = Quantized(case), {"onnxruntime": theirs}
    for engine, (model, flags) in builds.items():
        library = folder / f"{case}-{engine}.so".replace("-", "_")
        if built := measure.compile_network(model, library, [*flags, *arguments.flags]):
            files[engine], result.binary_bytes[engine] = library, built.binary_bytes
        else:
            result.timings[engine] = Timing(failure="does not compile")
    # Seeded weights magnify rounding, so the error is reported, and only a NaN fails.
    tolerance = math.nextafter(math.inf, 0)
    result.timings |= measure.time_engines(files, workload, 1, arguments.rounds, tolerance)
    return result
