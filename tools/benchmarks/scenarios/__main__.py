"""Times dynamic shapes, decoding, trees, calls from C and compilation, with checked outputs."""

import argparse
import sys
from pathlib import Path

from benchmarks import Failure, Skipped
from benchmarks.cpu import options
from benchmarks.cpu.options import Options
from benchmarks.results import Results
from benchmarks.scenarios import compile_time, from_c, text, trees
from benchmarks.tables import document

SCENARIOS = {
    "dynamic": ("MiniLM with dynamic batch and length", text.dynamic_shapes),
    "decoding": ("DistilGPT2, one token", text.decoding),
    "trees": ("LightGBM models", trees.boosted_trees),
    "c": ("From a C program, 1 thread", from_c.calls),
    "compiling": ("Compiling for one CPU level", compile_time.compiling),
}


def parse_arguments() -> Options:
    parser = argparse.ArgumentParser(prog="bench-scenarios", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="*", default=[*SCENARIOS], help=f"default: {' '.join(SCENARIOS)}")
    add("--cache", type=Path, default=Path("build/pretrained"), help="for pretrained models")
    add("--ort-include", type=Path, help="has onnxruntime_c_api.h (default: from conda-forge)")
    given = options.parse(parser)
    if not set(given.scenarios) <= set(SCENARIOS):
        parser.error(f"the scenarios are {', '.join(SCENARIOS)}")
    return given


def main() -> int:
    given, results, parts = parse_arguments(), Results(options.cpu_name()), []
    for name in given.scenarios:
        title, scenario = SCENARIOS[name]
        print(f"Measuring: {title}", file=sys.stderr)
        try:
            parts += [f"### {title}", scenario(given, results)]
        except Skipped as reason:
            parts += [f"### {title}", f"Skipped: {reason}"]
        except Failure as failure:
            results.other_failures.append(f"{name}: {failure}")
    report = document(results, parts)
    results.save(given.folder / "scenarios", report)
    print(report, end="")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
