"""The benchmark harness. Nothing here depends on a time."""

import math
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from benchmarks import Failure, Skipped, processes
from benchmarks.accuracy import relative_error
from benchmarks.chart import chart
from benchmarks.cpu.report import CpuResults, Network, markdown
from benchmarks.measure import Engine, Round, measure
from benchmarks.results import Case, Measurement, Results, load
from benchmarks.workload import describe
from harness import Graph


def test_relative_error():
    expected = np.float32([3, 4])
    assert relative_error(np.float32([3, 4.5]), expected) == pytest.approx(0.1)
    assert relative_error(np.float32([3, np.nan]), expected) == math.inf
    assert relative_error(np.array([100, 1]), np.array([100, 2])) == math.inf
    with pytest.raises(ValueError, match=r"got float32\[1, 2\] for float32\[2\]"):
        relative_error(expected[None], expected)


def test_flops(tmp_path):
    graph = Graph()
    y = graph.Conv(graph.input([1, 4, 5, 5]), graph.weight([6, 2, 3, 3]), group=2)
    graph.output(graph.MatMul(graph.Flatten(y), graph.weight([54, 7])))
    onnx.save(graph.model(), tmp_path / "model.onnx")
    assert describe(tmp_path / "model.onnx").flops == 2 * (54 * 18 + 54 * 7)


class Scripted(Engine):
    """Gives one number, and then the seconds of each round, or raises what stands for them."""

    def __init__(self, name, log, output, *rounds):
        self.name, self.log, self.output, self.rounds = name, log, output, list(rounds)

    def outputs(self):
        return [np.float32([self.output])]

    def time_round(self):
        self.log.append(self.name)
        if isinstance(seconds := self.rounds.pop(0), Exception):
            raise seconds
        return Round(seconds)

    def close(self):
        self.log.append(self.name.upper())


def test_only_right_engines_are_timed_and_they_take_turns():
    def absent():
        raise Skipped("too large")

    log = []
    makers = {
        "a": lambda: Scripted("a", log, 1, [4, 1], [2], [9, 3]),
        "wrong": lambda: Scripted("w", log, 1.001),
        "crashing": lambda: Scripted("c", log, 1, [1], OSError("gone")),
        "absent": absent,
    }
    a, wrong, crashing, skipped = measure(Case("net", "here"), makers, [np.float32([1])], 3)
    assert "".join(log) == "acacaCWA"
    assert (a.median_ms, a.fastest_ms, a.runs, a.failure) == (3000, 1000, 5, "")
    assert (wrong.median_ms, wrong.failure) == (
        None,
        "its outputs are off by 1.0e-03, over 1.0e-04",
    )
    assert (crashing.median_ms, crashing.failure) == (None, "OSError: gone")
    assert (skipped.failure, skipped.skipped) == ("", "too large")


def timings(**engines):
    """For each engine, its milliseconds on each network."""
    return [
        Measurement(Case(network, "1 thread"), engine, median_ms=ms)
        for engine, latencies in engines.items()
        for network, ms in latencies.items()
    ]


def mean_row(latencies):
    results = CpuResults("CPU", {"onnxc": "1", "other": "2"}, peak_gflops={1: 100})
    results.networks = dict.fromkeys(latencies, Network(1, 10**8))
    results.add(timings(onnxc=latencies, other=dict.fromkeys(latencies, 8)))
    row = next(line for line in markdown(results).splitlines() if "Geometric" in line)
    return [cell.strip() for cell in row.split("|")[2:-1]]


def test_geometric_means():
    latencies = {"mlp": 99, "a": 1, "b": 4}
    assert mean_row(latencies) == ["2", "8", "4.00x", "50%"]
    assert mean_row(latencies | {"c": None}) == ["-", "8", "-", "-"]


def test_chart(tmp_path):
    measurements = timings(
        onnxc={"mlp": 2, "a<b": 2, "c": 2},
        onnxruntime={"mlp": 99, "a<b": 1, "c": 16},
        openvino={"mlp": 99, "a<b": 3, "c": None},
    )
    Results(measurements=measurements).save(tmp_path / "results", "")
    svg = ElementTree.fromstring(chart(load(tmp_path / "results.json")))
    texts = [text.text for text in svg.findall("{*}text")]
    assert "a<b" in texts
    assert "mlp" not in texts
    assert [text for text in texts if "." in text] == ["0.50", "1.50", "8.00", "2.00"]


def test_a_job_costs_only_itself():
    programs = [("__import__('os')._exit(3)",), ("1", "1 / 0"), ("2",)]
    results = {program: [] for program in programs}
    for program, result in processes.in_processes("builtins:map", [eval], programs, 2):
        results[program].append(str(result).split()[-1])
    assert list(results.values()) == [["3"], ["1", "zero"], ["2"]]


def test_a_hung_program_is_ended():
    with pytest.raises(Failure, match="sleep took more than"):
        processes.run(["sleep", "600"], timeout=0.1)


def test_a_failing_program_is_quoted():
    with pytest.raises(Failure, match="sh ended with status 3: sorry"):
        processes.run(["sh", "-c", "echo sorry >&2; exit 3"])
