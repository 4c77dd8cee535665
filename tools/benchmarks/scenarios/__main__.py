"""Times dynamic shapes, decoding, calls from C and compilation, after checking the outputs."""

import argparse
import sys
from pathlib import Path

from benchmarks import measure
from benchmarks.networks import NETWORKS, export_missing
from benchmarks.results import table
from benchmarks.scenarios import ScenarioError, ScenarioSkipped, from_c, text


def compiling(arguments: argparse.Namespace) -> str:
    export_missing(arguments.zoo, NETWORKS)
    rows = []
    for name in NETWORKS:
        model, library = arguments.zoo / f"{name}.onnx", arguments.folder / "one_level.so"
        built = measure.compile_network(model, library, ["--cpu", "native"])
        if not built:
            raise ScenarioError(f"{name} does not compile")
        rows.append([name, f"{built.seconds:.2f}"])
    return table(["Network", "Compile, s"], rows)


SCENARIOS = {
    "dynamic": ("MiniLM with dynamic batch and length", text.dynamic_shapes),
    "decoding": ("DistilGPT2, one token", text.decoding),
    "c": ("From a C program, 1 thread", from_c.calls),
    "compiling": ("Compiling for one CPU level", compiling),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks.scenarios", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="*", default=[*SCENARIOS], help=f"default: {' '.join(SCENARIOS)}")
    add("--cache", type=Path, default=Path("build/pretrained"), help="for pretrained models")
    add("--ort-include", type=Path, help="has onnxruntime_c_api.h (default: from conda-forge)")
    arguments = measure.parse_arguments(parser)
    if not set(arguments.scenarios) <= set(SCENARIOS):
        parser.error(f"the scenarios are {', '.join(SCENARIOS)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    failures = 0
    for title, scenario in map(SCENARIOS.__getitem__, arguments.scenarios):
        try:
            report = scenario(arguments)
        except ScenarioSkipped as cause:
            report = f"Skipped: {cause}"
        except ScenarioError as failure:
            report = f"Failed: {failure}"
            failures += 1
        print(f"### {title}\n\n{report}\n", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
