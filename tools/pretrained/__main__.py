"""Checks pretrained models against ONNX Runtime on real inputs. Each is compiled once."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnxc
from benchmarks import Failure
from benchmarks.accuracy import TOLERANCE, worst_error
from benchmarks.processes import isolated
from benchmarks.reference import as_tensor, session
from pretrained.cases import NAMES, Case, Feed


def run_all(case: Case, run: Callable[[Feed], Any], names: Sequence[str]) -> Iterator[Any]:
    """Each engine carries its own state from run to run, so that errors add up as in use."""
    carried = case.carried()
    state: Feed = {}
    for feed in case.feeds():
        outputs = run(state | feed)
        state = {into: outputs[names.index(source)] for into, source in carried.items()}
        yield outputs


def compile_case(case: Case, threads: int | None) -> onnxc.Model:
    if not case.compiled_model.exists():
        return onnxc.compile(case.model, threads=threads)
    library, packed = case.folder / "compiled.so", case.folder / "model.safetensors"
    onnxc.build(case.compiled_model, library, weights="external")
    onnxc.pack(case.model, packed, like=library.with_suffix(".safetensors"))
    return onnxc.load(library, threads=threads, weights=packed)


def check(case: Case, threads: int | None) -> tuple[bool, str]:
    theirs = session(case.model)
    names = [output.name for output in theirs.get_outputs()]
    expected = list(run_all(case, lambda feed: [*map(as_tensor, theirs.run(None, feed))], names))
    try:
        start = time.perf_counter()
        model = compile_case(case, threads)
        seconds = time.perf_counter() - start
        error = max(map(worst_error, run_all(case, model.run, names), expected))
    except (onnxc.Error, ValueError) as failure:
        return False, str(failure)
    summary = f"relative error {error:.1e} in {len(expected)} runs, compiled in {seconds:.1f} s"
    return error <= TOLERANCE, summary


def prepare_and_check(case: Case, threads: int | None) -> tuple[bool, str]:
    """Both steps have processes of their own, so that a crash fails one case."""
    if failure := case.prepare():
        return False, failure
    try:
        return isolated(check, case, threads)
    except Failure as crash:
        return False, str(crash)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pretrained", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"cases, or their prefixes: {', '.join(NAMES)}")
    parser.add_argument("--cache", type=Path, default=Path("build/pretrained"), help="for models")
    parser.add_argument("--threads", type=int, help="default: all CPUs")
    arguments = parser.parse_args()
    prefixes = tuple(arguments.names) or NAMES
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in NAMES):
            parser.error(f"no case starts with {prefix!r}; choose from {', '.join(NAMES)}")

    failures = 0
    for name in (name for name in NAMES if name.startswith(prefixes)):
        passed, detail = prepare_and_check(Case(arguments.cache / name), arguments.threads)
        print(f"{'ok    ' if passed else 'FAILED'} {name:28} {detail}", flush=True)
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
