"""The parts of tools/gpu_check that need no GPU. Nothing here depends on a time."""

import sys

import pytest

from benchmarks import processes as jobs
from benchmarks.gpu.toolkit import spills, tensor_core_kernels
from benchmarks.gpu.report import Results, Timing, markdown, profile_of
from benchmarks.gpu.settings import Case
from harness import ROOT, run_program


def case(network):
    return Case(network, 1, "f16", "sm_90")


def test_spills_are_found():
    log = "".join(
        f"ptxas info    : Function properties for {name}\n"
        f"    8 bytes stack frame, {size} bytes spill stores, {size} bytes spill loads\n"
        for name, size in (("lean", 0), ("heavy", 24))
    )
    assert spills(log) == {"heavy": 24}


def test_tensor_cores_are_found():
    ptx = (
        ".entry a() { fma.rn.f32 }\n.entry b() { mma.sync.aligned }\n.entry c() { wgmma.mma_async }"
    )
    assert tensor_core_kernels(ptx) == {"b", "c"}


def test_overlapping_kernels_are_not_counted_twice():
    run = [
        {"name": name, "ts": start, "dur": 10} for name, start in (("a", 0), ("b", 4), ("a", 20))
    ]
    kernels = profile_of(case("net"), [run], {}).kernels
    assert [(k.name, k.launches, k.microseconds) for k in kernels] == [("a", 2, 26), ("b", 1, 4)]


def test_a_failure_leaves_no_mean():
    timings = [Timing(case(name), "graphs", 8) for name in "abc"]
    timings += [Timing(case("a"), "onnxc", 1), Timing(case("b"), "onnxc", 4)]
    for names, speed in (("ab", "4.00x"), ("abc", "-")):
        last = markdown(Results(timings=timings), list(names)).splitlines()[-1]
        assert last.split("|")[-2].strip() == speed


def test_a_job_costs_only_itself():
    programs = [("__import__('os')._exit(3)",), ("1", "1 / 0"), ("2",)]
    results = {program: [] for program in programs}
    for program, result in jobs.in_processes("builtins:map", [eval], programs, 2):
        results[program].append(str(result).split()[-1])
    assert list(results.values()) == [["3"], ["1", "zero"], ["2"]]


def test_a_hung_program_is_ended():
    with pytest.raises(jobs.JobError, match="sleep took more than"):
        jobs.run(["sleep", "600"], timeout=0.1)


def test_it_runs_from_the_checkout():
    done = run_program(sys.executable, ROOT / "tools/gpu_check", "benhc", status=2)
    assert "benhc is not one of tests, toolkit" in done.stderr
