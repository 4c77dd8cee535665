"""Pretrained language models, whose extents change from call to call."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks import measure
from benchmarks.results import table
from benchmarks.scenarios import ScenarioError
from benchmarks.workload import Inputs, Workload
from pretrained.cases import Case

BATCHES_AND_LENGTHS = ((1, 16), (1, 128), (8, 45))
CONTEXTS = (16, 128, 1000)


def _prepared(name: str, arguments: argparse.Namespace) -> Case:
    case = Case(arguments.cache / name)
    if failure := case.prepare():
        raise ScenarioError(f"{name} {failure}")
    return case


def _build(case: Case, library: Path, flags: list[str], arguments: argparse.Namespace) -> Path:
    if not measure.compile_network(case.model, library, [*flags, *arguments.flags]):
        raise ScenarioError(f"{case.model} does not compile")
    return library


def _latencies(
    case: Case, files: Mapping[str, Path], inputs: Inputs, arguments: argparse.Namespace
) -> Iterator[tuple[int, list[float]]]:
    """For each number of threads, each engine's median in milliseconds."""
    import onnxruntime

    workload = Workload(inputs, onnxruntime.InferenceSession(case.model).run(None, inputs), 0)
    for threads in arguments.threads:
        timings = measure.time_engines(files, workload, threads, arguments.rounds)
        for engine, timing in timings.items():
            if timing.failure:
                raise ScenarioError(f"{engine}: {timing.failure}")
        yield threads, [timing.median_ms for timing in timings.values()]


def dynamic_shapes(arguments: argparse.Namespace) -> str:
    case, folder = _prepared("minilm", arguments), arguments.folder
    dynamic = _build(case, folder / "dynamic.so", [], arguments)
    rows = []
    for shape in BATCHES_AND_LENGTHS:
        inputs = {name: np.resize(value, shape) for name, value in case.feeds()[0].items()}
        dims = ["--dim", f"batch_size={shape[0]}", "--dim", f"sequence_length={shape[1]}"]
        pinned = _build(case, folder / "pinned.so", dims, arguments)
        files = {"onnxc": dynamic, "onnxc-pinned": pinned, "onnxruntime": case.model}
        for threads, ms in _latencies(case, files, inputs, arguments):
            ratios = f"{ms[0] / ms[1] - 1:+.0%}", f"{ms[2] / ms[0]:.2f}x"
            rows.append([f"{shape[0]} x {shape[1]}", str(threads), *map("{:.4g}".format, ms)])
            rows[-1] += ratios
    header = ["Batch x length", "Threads", "Dynamic, ms", "Pinned, ms", "onnxruntime, ms"]
    return table([*header, "Time over pinned", "Speed vs onnxruntime"], rows)


def _step(case: Case, context: int) -> Inputs:
    """The inputs for the token after `context` others."""
    rng, (prompt, token, *_) = np.random.default_rng(0), case.feeds()
    inputs = {
        "input_ids": token["input_ids"],
        "attention_mask": np.ones((1, context + 1), np.int64),
        "position_ids": np.full((1, 1), context, np.int64),
    }
    for name in case.carried():
        batch, heads, _, width = prompt[name].shape
        inputs[name] = rng.standard_normal((batch, heads, context, width), np.float32)
    return inputs


def decoding(arguments: argparse.Namespace) -> str:
    case = _prepared("distilgpt2-torchscript", arguments)
    flags = ["--dim", "batch=1", "--dim", "sequence=1", "--dim", f"past=0..{max(CONTEXTS) + 1}"]
    for past, present in case.carried().items():
        flags += ["--state", f"{past}={present}"]
    library = _build(case, arguments.folder / "decoder.so", flags, arguments)
    files = {"onnxc-in-place": library, "onnxruntime-bound": case.model}
    rows = [
        [str(context), str(threads), f"{ours:.4g}", f"{theirs:.4g}", f"{theirs / ours:.2f}x"]
        for context in CONTEXTS
        for threads, (ours, theirs) in _latencies(case, files, _step(case, context), arguments)
    ]
    header = ["Earlier tokens", "Threads", "onnxc, ms", "onnxruntime, ms", "Speed vs onnxruntime"]
    return table(header, rows)
