"""What `make bench` records besides latencies, and its tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.compiling import Compilation
from benchmarks.results import Case, Results, on_threads, ratio
from benchmarks.tables import Column, document, latencies, table, table_with_means

# The setting of a quantized network. Its engines are onnxc, onnxruntime, and f32, which is onnxc
# on the float network.
QUANTIZED = "quantized"
# The engine that is onnxc, on a shipped model whose shapes have been pinned.
PINNED = "pinned"


def shipped_setting(threads: int) -> str:
    return f"as shipped, {on_threads(threads)}"


@dataclass
class Network:
    file_bytes: int
    flops: int
    compilation: Compilation | None = None


@dataclass
class CpuResults(Results):
    # By the number of threads.
    peak_gflops: dict[int, float] = field(default_factory=dict)
    networks: dict[str, Network] = field(default_factory=dict)
    # The bytes of each quantized network's library, by engine.
    quantized_bytes: dict[str, dict[str, int]] = field(default_factory=dict)


def _latency_table(results: CpuResults, threads: int) -> str:
    cases, engines = results.cases(on_threads(threads)), list(results.versions)
    own_ms = [results.of(case, engines[0]).median_ms for case in cases]
    peak = results.peak_gflops[threads]
    ms_at_peak = [1e-6 * results.networks[case.network].flops / peak for case in cases]

    columns = latencies(results, cases, engines)
    shares = list(map(ratio, ms_at_peak, own_ms))
    columns.append(Column(f"{engines[0]}'s share of peak", "{:.0%}", shares))
    if threads != 1 and 1 in results.peak_gflops:
        alone = [results.of(Case(c.network, on_threads(1)), engines[0]).median_ms for c in cases]
        columns.append(Column("Speed vs 1 thread", "{:.2f}x", list(map(ratio, alone, own_ms))))
    return table_with_means(cases, columns)


def _shipped_table(results: CpuResults, cases: list[Case]) -> str:
    engines = dict.fromkeys(m.engine for m in results.measurements if m.case in cases)
    return table_with_means(cases, latencies(results, cases, list(engines)))


def _megabytes(title: str, sizes: Iterable[int | None]) -> Column:
    texts = [f"{size / 1e6:.{0 if size >= 1e7 else 2}f}" if size else None for size in sizes]
    return Column(f"{title}, MB", "{}", texts)


def _footprint_table(results: CpuResults) -> str:
    cases = results.cases(on_threads(next(iter(results.peak_gflops))))
    networks = [results.networks[case.network] for case in cases]
    built = [network.compilation for network in networks]
    columns = [
        Column("GFLOP", "{:.3g}", [network.flops / 1e9 for network in networks]),
        _megabytes(".onnx", (network.file_bytes for network in networks)),
        _megabytes(".so", (b.binary_bytes if b else None for b in built)),
        Column("Compile, s", "{:.2f}", [b.seconds if b else None for b in built]),
        _megabytes("Compiler's peak", (b.peak_bytes if b else None for b in built)),
    ]
    for engine in results.versions:
        peaks = [results.of(case, engine).peak_bytes for case in cases]
        columns.append(_megabytes(f"{engine}'s peak", peaks))
    return table("Network", (case.network for case in cases), columns)


def _quantized_table(results: CpuResults) -> str:
    cases, engines = results.cases(QUANTIZED), ("onnxc", "onnxruntime")
    sizes = [results.quantized_bytes[case.network] for case in cases]
    columns = [
        *latencies(results, cases, engines),
        Column("Speed vs f32", "{:.2f}x", [results.speed(case, "onnxc", "f32") for case in cases]),
        Column("Size vs f32", "{:.2f}x", [ratio(s.get("onnxc"), s.get("f32")) for s in sizes]),
    ]
    for engine in engines:
        errors = [results.of(case, engine).relative_error for case in cases]
        columns.append(Column(f"{engine}'s error", "{:.3g}", errors))
    return table("Network", (case.network for case in cases), columns)


def markdown(results: CpuResults) -> str:
    parts = []
    if results.networks:
        parts.append("Median latencies, in float32.")
        for threads, peak in results.peak_gflops.items():
            parts.append(f"### {on_threads(threads)}, FMA peak {peak:.0f} GFLOP/s")
            parts.append(_latency_table(results, threads))
        parts += ["### Size and memory", _footprint_table(results)]
        parts.append("An engine's peak is that of its whole process, Python included.")
    for threads in results.peak_gflops:
        if cases := results.cases(shipped_setting(threads)):
            parts += [f"### Models {shipped_setting(threads)}", _shipped_table(results, cases)]
    if results.cases(QUANTIZED):
        parts += ["### Quantized, 1 thread", _quantized_table(results)]
        parts.append("Errors are relative to the float network's outputs, in the L2 norm.")
    return document(results, parts)
