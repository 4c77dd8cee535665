"""Pretrained language models, whose extents change from call to call."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks import Failure, reference
from benchmarks.compiling import compile_model
from benchmarks.cpu import engines
from benchmarks.cpu.options import Options
from benchmarks.cpu.worker import Loader, Worker
from benchmarks.measure import Outputs, measure
from benchmarks.processes import isolated
from benchmarks.results import Case, Results, on_threads
from benchmarks.tables import latencies, table
from benchmarks.workload import Inputs
from pretrained.cases import Case as Pretrained

BATCHES_AND_LENGTHS = ((1, 16), (1, 128), (8, 45))
CONTEXTS = (16, 128, 1000)


def _prepared(name: str, given: Options) -> Pretrained:
    model = Pretrained(given.cache / name)
    if failure := model.prepare():
        raise Failure(f"{name} {failure}")
    return model


def _expected(model: Path, inputs: Inputs) -> Outputs:
    return list(reference.session(model).run(None, inputs))


def _measure(
    title: str,
    model: Pretrained,
    files: Mapping[str, tuple[Loader, Path]],
    inputs: Inputs,
    given: Options,
    results: Results,
) -> Iterator[Case]:
    """Times each engine's file for each number of threads, and yields those cases."""
    expected = isolated(_expected, model.model, inputs)
    for threads in given.threads:
        case = Case(title, on_threads(threads))
        makers = {e: functools.partial(Worker, *file, threads, inputs) for e, file in files.items()}
        results.add(measure(case, makers, expected, given.rounds))
        yield case


def dynamic_shapes(given: Options, results: Results) -> str:
    model = _prepared("minilm", given)
    dynamic, pinned = given.folder / "dynamic.so", given.folder / "pinned.so"
    files = {
        "dynamic": (engines.load_onnxc, dynamic),
        "pinned": (engines.load_onnxc, pinned),
        "onnxruntime": (engines.load_onnxruntime, model.model),
    }
    compile_model(model.model, dynamic, given.flags)
    cases: list[Case] = []
    for batch, length in BATCHES_AND_LENGTHS:
        dims = ["--dim", f"batch_size={batch}", "--dim", f"sequence_length={length}"]
        compile_model(model.model, pinned, [*dims, *given.flags])
        inputs = {name: np.resize(x, (batch, length)) for name, x in model.feeds()[0].items()}
        cases += _measure(f"{batch} x {length}", model, files, inputs, given, results)
    return table("Batch x length", cases, latencies(results, cases, list(files)))


def _step(model: Pretrained, context: int) -> Inputs:
    """The inputs for the token after `context` others."""
    rng, (prompt, token, *_) = np.random.default_rng(0), model.feeds()
    inputs = {
        "input_ids": token["input_ids"],
        "attention_mask": np.ones((1, context + 1), np.int64),
        "position_ids": np.full((1, 1), context, np.int64),
    }
    for name in model.carried():
        batch, heads, _, width = prompt[name].shape
        inputs[name] = rng.standard_normal((batch, heads, context, width), np.float32)
    return inputs


def decoding(given: Options, results: Results) -> str:
    model, library = _prepared("distilgpt2-torchscript", given), given.folder / "decoder.so"
    flags = ["--dim", "batch=1", "--dim", "sequence=1", "--dim", f"past=0..{max(CONTEXTS) + 1}"]
    for past, present in model.carried().items():
        flags += ["--state", f"{past}={present}"]
    compile_model(model.model, library, [*flags, *given.flags])
    files = {
        "onnxc": (engines.load_onnxc_in_place, library),
        "onnxruntime": (engines.load_onnxruntime_bound, model.model),
    }
    cases: list[Case] = []
    for context in CONTEXTS:
        cases += _measure(f"{context} tokens", model, files, _step(model, context), given, results)
    return table("Earlier tokens", cases, latencies(results, cases, list(files)))
