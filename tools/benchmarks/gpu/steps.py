"""The steps, in the order in which they run."""

import functools
import os
import subprocess
import sys

from benchmarks import Failure
from benchmarks.gpu import smoke, toolkit
from benchmarks.gpu.report import Device, GpuResults, Profile, markdown
from benchmarks.gpu.settings import ROOT, TIMED_PRECISION, Build, Settings, parse, set_up
from benchmarks.processes import in_processes, in_threads, say
from benchmarks.results import Measurement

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
    builds = [build for gpu in gpus for build in settings.builds(settings.precisions, gpu)]
    failures = in_threads(functools.partial(toolkit.assemble, settings), builds, settings.jobs)
    sources = settings.builds(settings.precisions[-1:], gpus[-1])
    nvcc = functools.partial(toolkit.build_source, settings)
    return failures + in_threads(nvcc, sources, settings.jobs)


def sanitize(settings: Settings) -> list[str]:
    builds = settings.builds(settings.precisions)
    return in_threads(functools.partial(toolkit.sanitize, settings), builds, settings.jobs)


def measure_networks(settings: Settings, results: GpuResults) -> None:
    precisions = list(settings.precisions) if "zoo" in settings.steps else []
    if "bench" in settings.steps and TIMED_PRECISION not in precisions:
        precisions.append(TIMED_PRECISION)

    def prepare(build: Build) -> str:
        toolkit.compile_build(settings, build, ".so")
        if settings.kernels and build.precision == TIMED_PRECISION:
            toolkit.kernel_nodes(settings, build)
        return ""

    # The large networks come last, and should start first.
    results.other_failures += in_threads(prepare, settings.builds(precisions)[::-1], settings.jobs)
    say("compiled")

    job, shared = "benchmarks.gpu.measure:measure_network", [settings, precisions]
    for name, result in in_processes(job, shared, settings.networks, settings.jobs):
        _record(results, name, result)
        _save(settings, results)


def _record(results: GpuResults, network: str, result: object) -> None:
    match result:
        case Failure():
            say(f"FAILED {network}: {result}")
            results.other_failures.append(f"{network}: {result}")
        case Device():
            results.machine, results.versions = result.name, {"PyTorch": result.torch}
        case Profile():
            results.profiles.append(result)
        case Measurement():
            say(str(result))
            results.add([result])


def _save(settings: Settings, results: GpuResults) -> str:
    report = markdown(results, settings)
    results.save(settings.folder / "results", report)
    return report


def main() -> int:
    settings, results = parse(), GpuResults()
    set_up(settings)
    steps = set(settings.steps)
    if "smoke" in steps:
        results.other_failures += smoke.run_smoke(settings)
    if "tests" in steps:
        results.other_failures += run_tests(settings)
    if steps - {"smoke", "tests"}:
        results.other_failures += export_networks(settings)
    if steps & {"zoo", "bench"}:
        measure_networks(settings, results)
    if "toolkit" in steps:
        results.other_failures += check_with_toolkit(settings)
    if "sanitizer" in steps:
        results.other_failures += sanitize(settings)
    print(_save(settings, results), end="", flush=True)
    return 1 if results.failures() else 0
