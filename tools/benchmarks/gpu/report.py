"""What is measured on the device, and its report in Markdown."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.gpu.settings import PRECISIONS, TIMED_PRECISION, Settings, setting_of
from benchmarks.results import Case, Results
from benchmarks.tables import Column, document, latencies, table, table_with_means


@dataclass
class Device:
    name: str
    torch: str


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
class GpuResults(Results):
    profiles: list[Profile] = field(default_factory=list)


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


def _accuracy_table(results: Results, settings: Settings) -> str:
    def cell(case: Case) -> str | None:
        ours, theirs = (results.of(case, engine).relative_error for engine in ("onnxc", "eager"))
        if ours is None:
            return None
        return f"{ours:.1e} ({theirs:.1e})" if theirs else f"{ours:.1e}"

    titles = [setting_of(precision, size) for precision in PRECISIONS for size in settings.batches]
    columns = [
        Column(title, "{}", [cell(Case(network, title)) for network in settings.networks])
        for title in titles
        if results.cases(title)
    ]
    return table("Network", settings.networks, columns)


def _latency_table(results: Results, settings: Settings, batch: int) -> str:
    cases = [Case(network, setting_of(TIMED_PRECISION, batch)) for network in settings.networks]
    tried = {measurement.engine for measurement in results.measurements}
    others = [engine for engine in settings.engines if engine != "onnxc" and engine in tried]
    return table_with_means(cases, latencies(results, cases, ["onnxc", *others]))


def _profile_table(kernels: Sequence[KernelTime]) -> str:
    columns = [
        Column("Launches", "{}", [kernel.launches for kernel in kernels]),
        Column("us", "{:.1f}", [kernel.microseconds for kernel in kernels]),
        Column("Blocks", "{}", [kernel.blocks for kernel in kernels]),
        Column("Threads", "{}", [kernel.threads for kernel in kernels]),
        Column("Registers", "{}", [kernel.registers for kernel in kernels]),
        Column("Nodes", "{:.70}", [kernel.nodes for kernel in kernels]),
    ]
    return table("Kernel", (kernel.name for kernel in kernels), columns)


def markdown(results: GpuResults, settings: Settings) -> str:
    parts = []
    for profile in results.profiles:
        parts += [f"### Kernels of {profile.case}", _profile_table(profile.kernels)]
    if results.measurements:
        parts += ["### Relative errors (and PyTorch's)", _accuracy_table(results, settings)]
    if results.measurements and "bench" in settings.steps:
        parts.append("`eager` is PyTorch, and `graphs` is PyTorch replayed as a CUDA graph.")
        for batch in settings.batches:
            parts.append(f"### Latency in {TIMED_PRECISION} at batch {batch}")
            parts.append(_latency_table(results, settings, batch))
    return document(results, parts)
