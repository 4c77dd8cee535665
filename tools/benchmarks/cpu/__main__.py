"""Times onnxc beside ONNX Runtime and OpenVINO, after checking that their outputs agree."""

import argparse
import dataclasses
import importlib.metadata
import json
import platform
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import measure
from benchmarks.cpu import emx, quantized
from benchmarks.cpu.engines import C_COMPILERS, DEFAULT_ENGINES, ENGINES
from benchmarks.networks import NETWORKS, OTHER_NETWORKS, export_missing
from benchmarks.results import Network, Results, Timing, markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    everything = [*NETWORKS, *quantized.CASES]
    add(
        "networks",
        nargs="*",
        default=everything,
        help=f"default: {' '.join(everything)}; also: {' '.join(OTHER_NETWORKS)}",
    )
    add("--engines", type=lambda text: text.split(","), default=[*DEFAULT_ENGINES], help="A,B,...")
    arguments = measure.parse_arguments(parser)
    if not set(arguments.engines) <= set(ENGINES):
        parser.error(f"the engines are {', '.join(ENGINES)}")
    for name in arguments.networks:
        if (
            name not in (*everything, *OTHER_NETWORKS)
            and not (arguments.zoo / f"{name}.onnx").exists()
        ):
            parser.error(f"there is no network {name}")
    return arguments


def cpu_name() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def version(engine: str) -> str:
    if not engine.startswith("onnxc"):
        return importlib.metadata.version(engine)
    command = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def measure_network(name: str, arguments: argparse.Namespace) -> Network:
    path = arguments.zoo / f"{name}.onnx"
    workload = measure.load_workload(path)
    network = Network(name, path.stat().st_size, workload.flops)
    files = dict.fromkeys(arguments.engines, path)
    failed = {}
    if "onnxc" in files:
        files["onnxc"] = arguments.folder / f"{name}.so"
        network.compilation = measure.compile_network(path, files["onnxc"], arguments.flags)
        if not network.compilation:
            del files["onnxc"]
            failed["onnxc"] = Timing(failure="does not compile")
    for engine in C_COMPILERS.keys() & files.keys():
        files[engine] = arguments.folder / f"{name}-{engine}.so"
        if not measure.compile_through_c(path, files[engine], arguments.flags, C_COMPILERS[engine]):
            del files[engine]
            failed[engine] = Timing(failure="does not compile")
    if emx.NAME in files:
        files[emx.NAME] = arguments.folder / f"{name}-emx" / "model.so"
        if reason := emx.build(path, files[emx.NAME], workload):
            del files[emx.NAME]
            failed[emx.NAME] = Timing(failure=reason)
    for threads in arguments.threads:
        timings = measure.time_engines(files, workload, threads, arguments.rounds)
        network.timings[threads] = failed | timings
        summary = (f"{e} {t.failure or f'{t.median_ms:.4g} ms'}" for e, t in timings.items())
        print(f"{name}, {threads} thread(s): {', '.join(summary)}", file=sys.stderr)
    return network


def main() -> int:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    cases = [name for name in arguments.networks if name in quantized.CASES]
    floats = [name for name in arguments.networks if name not in cases]
    export_missing(arguments.zoo, [*floats, *map(quantized.network_of, cases)])

    versions = {engine: version(engine) for engine in arguments.engines}
    results = Results(cpu_name(), versions, measure.fma_peaks(arguments.folder, arguments.threads))
    results.networks = [measure_network(name, arguments) for name in floats]
    results.quantized = [quantized.measure_case(case, arguments) for case in cases]

    report = markdown(results)
    (arguments.folder / "results.md").write_text(report)
    (arguments.folder / "results.json").write_text(
        json.dumps(dataclasses.asdict(results), indent=1)
    )
    print(report, end="")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
