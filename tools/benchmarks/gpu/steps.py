"""The steps, in the order in which they run."""

import dataclasses
import functools
import json
import os
import subprocess
import sys

from benchmarks.gpu import toolkit as compiling
from benchmarks.processes import JobError, in_processes, in_threads, say
from benchmarks.gpu.report import Accuracy, Device, Profile, Results, Timing, markdown
from benchmarks.gpu.settings import ROOT, Case, Settings, parse, set_up

TESTS = (
    "test/gpu",
    "test/e2e/kernels",
    "test/e2e/test_traps.py::test_trap",
    "test/e2e/test_backend.py::test_case",
)


def run_tests(settings: Settings) -> list[str]:
    """Paths among the arguments take the place of the usual ones."""
    has_paths = any(argument.startswith("test/") for argument in settings.pytest)
    command = [sys.executable, "-m", "pytest", "-q", "-n", str(settings.jobs), "--tb=line"]
    command += ["-p", "no:cacheprovider", *settings.pytest, *(() if has_paths else TESTS)]
    options = f"gpu={settings.gpu} {os.getenv('ONNXC_TEST_OPTIONS', '')}"
    environment = {"ONNXC_TEST_DEVICE": "1", "ONNXC_TEST_OPTIONS": options, "OMP_NUM_THREADS": "1"}
    status = subprocess.run(command, cwd=ROOT, env=os.environ | environment, check=False).returncode
    return [f"pytest ended with status {status}"] if status else []


def export_networks(settings: Settings) -> list[str]:
    missing = [n for n in settings.networks if not settings.network_file(n, ".onnx").exists()]
    failures = []
    for name, error in in_processes(
        "benchmarks.gpu.networks:export", [settings], missing, settings.jobs
    ):
        say(f"FAILED to export {name}: {error}" if error else f"exported {name}")
        failures += [f"exporting {name}: {error}"] if error else []
    return failures


def check_with_toolkit(settings: Settings) -> list[str]:
    gpus = sorted({"sm_80", "sm_90", settings.gpu} - {""})
    cases = [case for gpu in gpus for case in settings.cases(settings.precisions, gpu)]
    failures = in_threads(functools.partial(compiling.assemble, settings), cases, settings.jobs)
    sources = settings.cases(settings.precisions[-1:], gpus[-1])
    build = functools.partial(compiling.build_source, settings)
    return failures + in_threads(build, sources, settings.jobs)


def sanitize(settings: Settings) -> list[str]:
    cases = settings.cases(settings.precisions)
    return in_threads(functools.partial(compiling.sanitize, settings), cases, settings.jobs)


def measure_networks(settings: Settings, results: Results) -> None:
    precisions = list(settings.precisions) if "zoo" in settings.steps else []
    if "bench" in settings.steps and "f16" not in precisions:
        precisions.append("f16")

    def prepare(case: Case) -> str:
        compiling.compile_case(settings, case, ".so")
        if settings.kernels and case.precision == "f16":
            compiling.kernel_nodes(settings, case)
        return ""

    # The large networks come last, and should start first.
    results.failures += in_threads(prepare, settings.cases(precisions)[::-1], settings.jobs)
    say("compiled")

    job, shared = "benchmarks.gpu.measure:measure", [settings, precisions]
    for name, result in in_processes(job, shared, settings.networks, settings.jobs):
        if failure := _record(results, name, result):
            say(f"FAILED {failure}")
            results.failures.append(failure)
        _save(settings, results)


def _record(results: Results, network: str, result: object) -> str:
    """Returns the failure, if it is one."""
    match result:
        case JobError():
            return f"{network}: {result}"
        case Device():
            results.device = result
        case Profile():
            results.profiles.append(result)
        case Accuracy(case=case, failure=failure):
            results.accuracies.append(result)
            if failure:
                return f"{case}: {failure}"
            say(f"{case}: error {result.error:.1e}")
        case Timing(case=case, failure=failure):
            results.timings.append(result)
            if failure:
                return f"{case}, {result.engine}: {failure}"
            say(f"{case}: {result.engine} {result.ms:.4g} ms")
    return ""


def _save(settings: Settings, results: Results) -> str:
    report = markdown(results, settings.networks)
    (settings.folder / "results.md").write_text(report)
    (settings.folder / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=1))
    return report


def main() -> int:
    settings, results = parse(), Results()
    set_up(settings)
    steps = set(settings.steps)
    if "tests" in steps:
        results.failures += run_tests(settings)
    if steps - {"tests"}:
        results.failures += export_networks(settings)
    if steps & {"zoo", "bench"}:
        measure_networks(settings, results)
    if "toolkit" in steps:
        results.failures += check_with_toolkit(settings)
    if "sanitizer" in steps:
        results.failures += sanitize(settings)
    print(_save(settings, results), end="", flush=True)
    return 1 if results.failures else 0
