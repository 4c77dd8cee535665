"""What is measured on the device, and its report in Markdown."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.results import table, table_with_means
from benchmarks.gpu.settings import ENGINES, Case

_TITLES = {"eager": "PyTorch", "graphs": "PyTorch's graphs", "tensorrt": "TensorRT"}


@dataclass
class Device:
    name: str
    torch: str


@dataclass
class Accuracy:
    """Errors are relative, in the L2 norm, from PyTorch in f32."""

    case: Case
    error: float | None = None
    torch_error: float = 0
    failure: str = ""


@dataclass
class Timing:
    case: Case
    engine: str
    ms: float | None = None
    failure: str = ""


@dataclass
class KernelTime:
    """`microseconds` is for all its launches in a run, each from the end of the one before."""

    name: str
    nodes: str
    blocks: int
    threads: int
    registers: int
    launches: int = 0
    microseconds: float = 0


@dataclass
class Profile:
    case: Case
    kernels: list[KernelTime]


@dataclass
class Results:
    device: Device | None = None
    accuracies: list[Accuracy] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    format: int = 1


def profile_of(
    case: Case, runs: Sequence[Sequence[Mapping[str, Any]]], nodes: Mapping[str, str]
) -> Profile:
    """Kernels may overlap, so a launch is charged for how much later it ends than the last."""

    def cost(run: Sequence[Mapping[str, Any]], i: int) -> float:
        start = run[i - 1]["ts"] + run[i - 1]["dur"] if i else run[0]["ts"]
        return float(run[i]["ts"] + run[i]["dur"] - start)

    kernels: dict[str, KernelTime] = {}
    for i, event in enumerate(runs[0]):
        name, facts = event["name"], event.get("args", {})
        blocks, threads = (facts.get(key, [0])[0] for key in ("grid", "block"))
        registers = facts.get("registers per thread", 0)
        fresh = KernelTime(name, nodes.get(name, ""), blocks, threads, registers)
        kernel = kernels.setdefault(name, fresh)
        kernel.launches += 1
        kernel.microseconds += statistics.median(cost(run, i) for run in runs)
    return Profile(case, list(kernels.values()))


def _accuracy_table(accuracies: Sequence[Accuracy]) -> str:
    def cell(found: Accuracy | None) -> str:
        if not found or found.error is None:
            return "-"
        return f"{found.error:.1e}" + f" ({found.torch_error:.1e})" * bool(found.torch_error)

    known = {(a.case.network, a.case.precision, a.case.batch): a for a in accuracies}
    columns = sorted({key[1:] for key in known})
    return table(
        ["Network", *(f"{precision}, batch {batch}" for precision, batch in columns)],
        [
            [name, *(cell(known.get((name, *column))) for column in columns)]
            for name in sorted({key[0] for key in known})
        ],
    )


def _latency_table(timings: Sequence[Timing], networks: Sequence[str]) -> str:
    ms = {(t.case.network, t.engine): t.ms for t in timings if t.ms}
    present = [engine for engine in ENGINES if any(t.engine == engine for t in timings)]

    def speed(network: str, other: str) -> float | None:
        ours, theirs = ms.get((network, "onnxc")), ms.get((network, other))
        return theirs / ours if ours and theirs else None

    columns = [
        (f"{_TITLES.get(engine, engine)}, ms", "{:.4g}", [ms.get((n, engine)) for n in networks])
        for engine in present
    ]
    columns += [
        (f"Speed vs {_TITLES[engine]}", "{:.2f}x", [speed(n, engine) for n in networks])
        for engine in present
        if engine != "onnxc"
    ]
    return table_with_means(networks, columns)


def _profile_table(profile: Profile) -> str:
    return table(
        ["Kernel", "Launches", "us", "Blocks", "Threads", "Registers", "Nodes"],
        [
            [
                *(k.name, str(k.launches), f"{k.microseconds:.1f}"),
                *(str(k.blocks), str(k.threads), str(k.registers), k.nodes[:70]),
            ]
            for k in profile.kernels
        ],
    )


def markdown(results: Results, networks: Sequence[str]) -> str:
    parts = [f"{results.device.name}; PyTorch {results.device.torch}."] if results.device else []
    for profile in results.profiles:
        parts += [f"### Kernels of {profile.case}", _profile_table(profile)]
    if results.accuracies:
        parts += ["### Relative errors (and PyTorch's)", _accuracy_table(results.accuracies)]
    for batch in sorted({timing.case.batch for timing in results.timings}):
        timings = [timing for timing in results.timings if timing.case.batch == batch]
        parts += [f"### Latency in f16 at batch {batch}", _latency_table(timings, networks)]
    if results.failures:
        listed = (f"- {' '.join(failure.split())[:300]}" for failure in results.failures)
        parts += ["### Failures", "\n".join(listed)]
    return "\n\n".join(parts or ["Nothing failed."]) + "\n"
