"""Gradient-boosted trees, beside ONNX Runtime and, where it is installed, the compiler lleaves."""

import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import reference
from benchmarks.compiling import compile_model
from benchmarks.cpu import engines
from benchmarks.cpu.options import Options
from benchmarks.cpu.worker import Loader, Run, Worker
from benchmarks.measure import Engine, Outputs, measure
from benchmarks.processes import isolated
from benchmarks.results import Case, Results, on_threads
from benchmarks.tables import latencies, table
from benchmarks.workload import Inputs

TREES_AND_LEAVES = ((100, 31), (200, 63))
FEATURES = 30
BATCH = 10_000


def _samples(count: int, seed: int) -> NDArray[np.float32]:
    """On a grid, so that none lies between a threshold and its rounding to float32."""
    x = np.random.default_rng(seed).standard_normal((count, FEATURES))
    return np.asarray(np.round(x * 1024) / 1024, np.float32)


def _train(trees: int, leaves: int, model: Path) -> None:
    """Writes the ONNX file, and LightGBM's own beside it."""
    import lightgbm
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    rng, x = np.random.default_rng(0), _samples(10_000, seed=1)
    y = x @ rng.standard_normal(FEATURES) + rng.standard_normal(len(x))
    y += 3 * np.sin(2 * x[:, 0]) * x[:, 1] + 2 * x[:, 2] * x[:, 3]
    settings = {"num_leaves": leaves, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, y), trees)
    booster.save_model(model.with_suffix(".txt"))
    types = [("x", FloatTensorType([None, FEATURES]))]
    model.write_bytes(
        onnxmltools.convert_lightgbm(booster, initial_types=types).SerializeToString()
    )


def _load_lleaves(path: Path, threads: int, inputs: Inputs) -> Run:
    """It computes in doubles, and is given those. The first load compiles `path`."""
    import lleaves

    model, x = lleaves.Model(str(path.with_suffix(".txt"))), inputs["x"].astype(np.float64)
    model.compile(cache=str(path))
    return lambda: [model.predict(x, n_jobs=threads).astype(np.float32)[:, None]]


def _expected(model: Path, inputs: Inputs) -> Outputs:
    return list(reference.session(model).run(None, inputs))


def _prepare(trees: int, leaves: int, given: Options) -> dict[str, tuple[Loader, Path]]:
    """Each engine's file."""
    model = given.folder / f"trees{trees}x{leaves}.onnx"
    library, cache = model.with_suffix(".so"), model.with_suffix(".lleaves")
    isolated(_train, trees, leaves, model)
    compile_model(model, library, given.flags)
    files: dict[str, tuple[Loader, Path]] = {
        "onnxc": (engines.load_onnxc, library),
        "onnxruntime": (engines.load_onnxruntime, model),
    }
    if importlib.util.find_spec("lleaves"):
        cache.unlink(missing_ok=True)
        files["lleaves"] = _load_lleaves, cache
    return files


def boosted_trees(given: Options, results: Results) -> str:
    cases: list[Case] = []
    for trees, leaves in TREES_AND_LEAVES:
        files = _prepare(trees, leaves, given)
        for rows, threads in [(1, 1), *((BATCH, threads) for threads in given.threads)]:
            inputs = {"x": _samples(rows, seed=2)}
            expected = isolated(_expected, files["onnxruntime"][1], inputs)
            makers: dict[str, Callable[[], Engine]] = {
                engine: functools.partial(Worker, *file, threads, inputs)
                for engine, file in files.items()
            }
            cases.append(Case(f"{trees} x {leaves}, batch {rows}", on_threads(threads)))
            results.add(measure(cases[-1], makers, expected, given.rounds))
    return table("Trees x leaves", cases, latencies(results, cases, list(files)))
