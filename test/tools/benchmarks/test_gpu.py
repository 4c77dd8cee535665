"""The parts of tools/gpu_check that need no GPU. Nothing here depends on a time."""

import re
import sys

from benchmarks.gpu.report import GpuResults, markdown, profile_of
from benchmarks.gpu.settings import ENGINES, Build, Settings
from benchmarks.gpu.smoke_kernels import KERNELS
from benchmarks.gpu.toolkit import spills, tensor_core_kernels
from benchmarks.results import Case, Measurement
from harness import ROOT, emulation, run_program
from harness.gpu import emulated_only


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
    kernels = profile_of(Case("net", "f16"), [run], {}).kernels
    assert [(k.name, k.launches, k.microseconds) for k in kernels] == [("a", 2, 26), ("b", 1, 4)]


def test_a_network_that_was_not_timed_leaves_no_mean():
    def timing(network, engine, ms):
        return Measurement(Build(network, 1, "f16", "sm_90").case, engine, median_ms=ms)

    results = GpuResults()
    results.add(timing(name, "graphs", 8) for name in "abc")
    results.add([timing("a", "onnxc", 1), timing("b", "onnxc", 4)])
    for names, speed in (("ab", "4.00x"), ("abc", "-")):
        settings = Settings(networks=list(names), batches=[1], engines=ENGINES, steps=["bench"])
        last = markdown(results, settings).splitlines()[-1]
        assert last.split("|")[-2].strip() == speed


def test_it_runs_from_the_checkout():
    done = run_program(sys.executable, ROOT / "tools/gpu_check", "benhc", status=2)
    assert "benhc is not one of smoke, tests, toolkit" in done.stderr


def test_the_first_step_has_every_kind_of_kernel():
    """Each is looked for among the candidates, and would be skipped if it were not there."""
    for kernel in KERNELS.values():
        kernel.options_for("sm_90a")
    configs = (ROOT / "codegen/gpu/Config.td").read_text()
    algorithms = re.findall(r'\["\w+", "(\w+)"\]', configs)
    wanted = " ".join(kernel.wanted for kernel in KERNELS.values())
    assert [name for name in algorithms if name not in wanted] == ["fma"]


@emulated_only
def test_the_first_step_says_what_failed(tmp_path):
    """The planted fault is in a shuffle, which the one kernel has and the other has not."""
    environment = emulation.assembling_environment(", 1, 31, 0xffffffff", ", 0, 31, 0xffffffff")
    command = (sys.executable, ROOT / "tools/gpu_check", "smoke", "--folder", tmp_path)
    done = run_program(*command, "--cases=elementwise,reduction", env=environment, status=1)
    assert "elementwise: passed" in done.stdout
    assert "FAILED reduction: the relative error is" in done.stdout
    assert "1 of 2 cases failed on sm_90a" in done.stdout
