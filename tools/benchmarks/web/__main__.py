"""Checks and times models as ES modules in Node, beside machine code with vectors as wide."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from benchmarks import networks, processes, tables
from benchmarks.compiling import compile_model
from benchmarks.cpu import engines, options, shipped
from benchmarks.cpu.worker import SECONDS_PER_ROUND, Worker
from benchmarks.measure import Engine, Outputs, Round, measure
from benchmarks.results import Case, Results, on_threads
from benchmarks.tables import Column
from benchmarks.web.node import NodeModel
from benchmarks.workload import Inputs, load_workload

NETWORKS = ("mobilenet_v2", "minilm")
NODE, NATIVE = "node", "x86-64-v2"


class InNode(Engine):
    def __init__(self, module: Path, inputs: Inputs, flags: list[str]) -> None:
        self._model, self._inputs = NodeModel(module, flags), inputs

    def outputs(self) -> Outputs:
        return self._model.run(self._inputs)

    def time_round(self) -> Round:
        return Round(self._model.time(self._inputs, SECONDS_PER_ROUND))

    def close(self) -> None:
        self._model.close()


def prepare(name: str, zoo: Path) -> tuple[Path, Inputs, Outputs]:
    if name in shipped.MODELS:
        return shipped.prepare(name, zoo)
    networks.export_missing(zoo, [name])
    workload = load_workload(zoo / f"{name}.onnx")
    return zoo / f"{name}.onnx", workload.inputs, workload.expected


def measure_model(name: str, given: options.Options, results: Results) -> int:
    """Returns the bytes that the module and its WebAssembly take beside the weights."""
    model, inputs, expected = prepare(name, given.zoo)
    module, library = given.folder / f"{name}.mjs", given.folder / f"{name}-{NATIVE}.so"
    header = given.folder / f"{name}-web.h"
    compile_model(model, module, [*given.flags, "--header", str(header)])
    compile_model(model, library, [*given.flags, "--cpu", NATIVE])
    makers = {
        NODE: lambda: InNode(module, inputs, given.node_flags),
        NATIVE: lambda: Worker(engines.load_onnxc, library, 1, inputs),
    }
    found = measure(Case(name, on_threads(1)), makers, expected, given.rounds)
    print(*found, sep="\n", file=sys.stderr)
    results.add(found)
    (weights,) = re.findall(r"_WEIGHTS_BYTES (\d+)", header.read_text())
    return module.stat().st_size + module.with_suffix(".wasm").stat().st_size - int(weights)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench-web", description=__doc__)
    parser.add_argument("networks", nargs="*", default=[*NETWORKS, *shipped.MODELS])
    parser.add_argument("--node-flags", type=shlex.split, default=[])
    given = options.parse(parser)
    version = processes.run(["node", "--version"]).output.strip()
    results = Results(options.cpu_name(), {NODE: version})
    sizes = [measure_model(name, given, results) / 1000 for name in given.networks]

    cases = results.cases(on_threads(1))
    columns = [
        *tables.latencies(results, cases, [NODE, NATIVE]),
        Column("Error", "{:.1e}", [results.of(case, NODE).relative_error for case in cases]),
        Column("Beside the weights, KB", "{:.0f}", sizes),
    ]
    report = tables.document(results, [tables.table("Network", given.networks, columns)])
    results.save(given.folder / "web", report)
    print(report, end="")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
