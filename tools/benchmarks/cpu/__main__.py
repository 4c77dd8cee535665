"""Times onnxc beside ONNX Runtime and OpenVINO, after checking that their outputs agree."""

import argparse
import functools
import importlib.metadata
import subprocess
import sys
from pathlib import Path

from benchmarks import networks, processes
from benchmarks.compiling import compile_model
from benchmarks.cpu import emx, engines, options, quantized, shipped
from benchmarks.cpu.options import Options
from benchmarks.cpu.report import CpuResults, Network, markdown
from benchmarks.cpu.worker import Loader, Worker
from benchmarks.measure import measure
from benchmarks.results import Case, on_threads
from benchmarks.workload import load_workload

DEFAULT_ENGINES = ("onnxc", "onnxruntime", "openvino")
# These engines are onnxc's C output, through each compiler.
C_COMPILERS = {"onnxc-gcc": "gcc", "onnxc-clang": "clang-22"}
LOADERS: dict[str, Loader] = {
    "onnxc": engines.load_onnxc,
    "onnxruntime": engines.load_onnxruntime,
    "openvino": engines.load_openvino,
    **dict.fromkeys(C_COMPILERS, engines.load_onnxc),
    emx.NAME: emx.load,
}


def parse_arguments() -> Options:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    usual = [*networks.NETWORKS, *shipped.MODELS, *quantized.CASES]
    others = networks.OTHER_NETWORKS
    names = f"default: {' '.join(usual)}; also: {' '.join(others)}"
    add("networks", nargs="*", default=usual, help=names)
    add("--engines", type=lambda text: text.split(","), default=[*DEFAULT_ENGINES], help="A,B,...")
    given = options.parse(parser)
    if not set(given.engines) <= set(LOADERS):
        parser.error(f"the engines are {', '.join(LOADERS)}")
    for name in given.networks:
        if name not in (*usual, *others) and not (given.zoo / f"{name}.onnx").exists():
            parser.error(f"there is no network {name}")
    return given


def version(engine: str) -> str:
    if not engine.startswith("onnxc"):
        return importlib.metadata.version(engine)
    command = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def fma_peaks(given: Options) -> dict[int, float]:
    """The machine's GFLOP/s for each number of threads."""
    program, source = given.folder.absolute() / "fma_peak", Path(__file__).with_name("fma_peak.c")
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
    processes.run(["cc", *flags, source, "-o", program])
    return {n: float(processes.run([program, str(n)]).output) for n in given.threads}


def compile_through_c(model: Path, library: Path, flags: list[str], compiler: str) -> None:
    """The weights are external, so that a large network takes the compiler no longer."""
    source = library.with_suffix(".c")
    compile_model(model, source, [*flags, "--weights", "external"])
    processes.run(
        [compiler, "-O2", "-march=native", "-shared", "-fPIC", source, "-lm", "-o", library]
    )


def measure_network(name: str, given: Options, results: CpuResults) -> None:
    model = given.zoo / f"{name}.onnx"
    workload = load_workload(model)
    network = results.networks[name] = Network(model.stat().st_size, workload.flops)

    @functools.cache
    def file_for(engine: str) -> Path:
        if engine == "onnxc":
            library = given.folder / f"{name}.so"
            network.compilation = compile_model(model, library, given.flags)
        elif engine in C_COMPILERS:
            library = given.folder / f"{name}-{engine}.so"
            compile_through_c(model, library, given.flags, C_COMPILERS[engine])
        elif engine == emx.NAME:
            library = given.folder / f"{name}-emx" / "model.so"
            emx.build(model, library, workload)
        else:
            return model
        return library

    def start(engine: str, threads: int) -> Worker:
        return Worker(LOADERS[engine], file_for(engine), threads, workload.inputs)

    for threads in given.threads:
        makers = {engine: functools.partial(start, engine, threads) for engine in given.engines}
        found = measure(Case(name, on_threads(threads)), makers, workload.expected, given.rounds)
        print(*found, sep="\n", file=sys.stderr)
        results.add(found)


def main() -> int:
    given = parse_arguments()
    quantized_cases = [name for name in given.networks if name in quantized.CASES]
    shipped_models = [name for name in given.networks if name in shipped.MODELS]
    floats = [name for name in given.networks if name not in (*quantized_cases, *shipped_models)]
    networks.export_missing(given.zoo, [*floats, *map(quantized.network_of, quantized_cases)])

    versions = {engine: version(engine) for engine in given.engines}
    results = CpuResults(options.cpu_name(), versions, peak_gflops=fma_peaks(given))
    for name in floats:
        measure_network(name, given, results)
    rivals = {engine: LOADERS[engine] for engine in given.engines if engine in DEFAULT_ENGINES}
    for name in shipped_models:
        shipped.measure_model(name, rivals, given, results)
    for name in quantized_cases:
        quantized.measure_case(name, given, results)

    report = markdown(results)
    results.save(given.folder / "results", report)
    print(report, end="")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
