"""What the benchmark measures, and its report in Markdown."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchmarks.cpu import emx

# This one runs in microseconds, so its time is that of each engine's Python binding.
LEFT_OUT_OF_MEANS = "mlp"


@dataclass
class Timing:
    """One engine on one network at one thread count. Without a `failure`, the rest is set."""

    failure: str | None = None
    relative_error: float = 0
    median_ms: float = 0
    fastest_ms: float = 0
    runs: int = 0
    peak_bytes: int = 0


@dataclass
class Compilation:
    seconds: float
    peak_bytes: int
    binary_bytes: int


@dataclass
class Network:
    name: str
    file_bytes: int
    flops: int
    compilation: Compilation | None = None
    timings: dict[int, dict[str, Timing]] = field(default_factory=dict)


@dataclass
class Quantized:
    """By engine: onnxc, onnxruntime, and onnxc-f32 for the float network. Errors are from float."""

    name: str
    timings: dict[str, Timing] = field(default_factory=dict)
    binary_bytes: dict[str, int] = field(default_factory=dict)


@dataclass
class Results:
    cpu: str
    versions: dict[str, str]
    peak_gflops: dict[int, float]
    networks: list[Network] = field(default_factory=list)
    quantized: list[Quantized] = field(default_factory=list)
    format: int = 1

    def failures(self) -> list[str]:
        """A network that emx-onnx-cgen cannot take is none."""
        return [
            f"{engine} on {network.name}, {threads} thread(s): {timing.failure}"
            for network in self.networks
            for threads, timings in network.timings.items()
            for engine, timing in timings.items()
            if timing.failure and engine != emx.NAME
        ] + [
            f"{engine} on {case.name}: {timing.failure}"
            for case in self.quantized
            for engine, timing in case.timings.items()
            if timing.failure
        ]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _mean(values: Sequence[float | None]) -> float | None:
    """A mean that left out the failures would flatter."""
    known = [value for value in values if value]
    return statistics.geometric_mean(known) if known and len(known) == len(values) else None


def table_with_means(
    networks: Sequence[str], columns: Sequence[tuple[str, str, Sequence[float | None]]]
) -> str:
    """A column is a title, a format and a value for each network."""
    cells = [[*networks, f"Geometric mean, no {LEFT_OUT_OF_MEANS}"]]
    for _, form, values in columns:
        counted = [v for v, name in zip(values, networks, strict=True) if name != LEFT_OUT_OF_MEANS]
        cells.append([form.format(value) if value else "-" for value in [*values, _mean(counted)]])
    return table(["Network", *(title for title, _, _ in columns)], zip(*cells, strict=True))


def _latency_table(results: Results, threads: int) -> str:
    def ms(network: Network, engine: str, count: int = threads) -> float | None:
        timing = network.timings[count][engine]
        return None if timing.failure else timing.median_ms

    def ratio(top: float | None, bottom: float | None) -> float | None:
        return top / bottom if top and bottom else None

    networks, (first, *others) = results.networks, results.versions
    floor_ms = [1e-6 * network.flops / results.peak_gflops[threads] for network in networks]
    own = [ms(network, first) for network in networks]
    columns = [(f"{e}, ms", "{:.4g}", [ms(n, e) for n in networks]) for e in results.versions]
    for other in others:
        speedups = [ratio(ms(network, other), ms(network, first)) for network in networks]
        columns.append((f"Speed vs {other}", "{:.2f}x", speedups))
    columns.append((f"{first}'s share of peak", "{:.0%}", list(map(ratio, floor_ms, own))))
    if threads != 1 and 1 in results.peak_gflops:
        scaling = [ratio(ms(network, first, 1), ms(network, first)) for network in networks]
        columns.append(("Speed vs 1 thread", "{:.2f}x", scaling))

    return table_with_means([network.name for network in networks], columns)


def _footprint_table(results: Results) -> str:
    def megabytes(size: int) -> str:
        return f"{size / 1e6:.{0 if size >= 1e7 else 2}f}" if size else "-"

    def row(network: Network) -> list[str]:
        built, timings = network.compilation, next(iter(network.timings.values()))
        return [
            network.name,
            f"{network.flops / 1e9:.3g}",
            megabytes(network.file_bytes),
            megabytes(built.binary_bytes if built else 0),
            f"{built.seconds:.2f}" if built else "-",
            megabytes(built.peak_bytes if built else 0),
            *(megabytes(timings[engine].peak_bytes) for engine in results.versions),
        ]

    header = ["Network", "GFLOP", ".onnx, MB", ".so, MB", "Compile, s", "Compiler's peak, MB"]
    peaks = [f"{engine}'s peak, MB" for engine in results.versions]
    return table(header + peaks, map(row, results.networks))


def _quantized_table(cases: Sequence[Quantized]) -> str:
    def row(case: Quantized) -> list[str]:
        ours, theirs, floats = (case.timings[e] for e in ("onnxc", "onnxruntime", "onnxc-f32"))
        return [
            case.name,
            f"{ours.median_ms:.4g}",
            f"{theirs.median_ms:.4g}",
            f"{theirs.median_ms / ours.median_ms:.2f}x",
            f"{floats.median_ms / ours.median_ms:.2f}x",
            f"{case.binary_bytes['onnxc'] / case.binary_bytes['onnxc-f32']:.2f}x",
            f"{ours.relative_error:.3g}",
            f"{theirs.relative_error:.3g}",
        ]

    header = ["Network", "onnxc, ms", "onnxruntime, ms", "Speed vs onnxruntime", "Speed vs f32"]
    header += ["Size vs f32", "onnxc's error", "onnxruntime's error"]
    whole = [case for case in cases if not any(t.failure for t in case.timings.values())]
    return table(header, map(row, whole))


def markdown(results: Results) -> str:
    versions = ", ".join(f"{engine} {version}" for engine, version in results.versions.items())
    parts = [f"{results.cpu}; {versions}. Median latencies, in float32."]
    for threads, peak in results.peak_gflops.items() if results.networks else ():
        parts.append(f"### {threads} thread{'s' * (threads != 1)}, FMA peak {peak:.0f} GFLOP/s")
        parts.append(_latency_table(results, threads))
    if results.networks:
        parts += ["### Size and memory", _footprint_table(results)]
        parts.append("An engine's peak is that of its whole process, Python included.")
    if results.quantized:
        parts += ["### Quantized, 1 thread", _quantized_table(results.quantized)]
        parts.append("Errors are relative to the float network's outputs, in the L2 norm.")
    if failures := results.failures():
        parts += ["### Failures", "\n".join(f"- {failure}" for failure in failures)]
    return "\n\n".join(parts) + "\n"
