"""The benchmark's arithmetic. Nothing here depends on a time."""

import dataclasses
import json
import math
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from benchmarks.accuracy import relative_error
from benchmarks.chart import chart
from benchmarks.results import Network, Results, Timing, markdown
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


def mean_row(latencies):
    networks = [
        Network(name, 1, 10**8, timings={1: {"onnxc": ours, "other": Timing(median_ms=8)}})
        for name, ours in latencies.items()
    ]
    report = markdown(Results("CPU", {"onnxc": "1", "other": "2"}, {1: 100}, networks))
    row = next(line for line in report.splitlines() if "Geometric" in line)
    return [cell.strip() for cell in row.split("|")[2:-1]]


def test_geometric_means():
    latencies = {"mlp": Timing(median_ms=99), "a": Timing(median_ms=1), "b": Timing(median_ms=4)}
    assert mean_row(latencies) == ["2", "8", "4.00x", "50%"]
    assert mean_row(latencies | {"c": Timing(failure="wrong")}) == ["-", "8", "-", "-"]


def test_chart():
    def network(name, onnxruntime, openvino):
        timings = {"onnxc": Timing(median_ms=2), "onnxruntime": Timing(median_ms=onnxruntime)}
        return Network(name, 1, 1, timings={1: timings | {"openvino": openvino}})

    networks = [
        network("mlp", 99, Timing(median_ms=99)),
        network("a<b", 1, Timing(median_ms=3)),
        network("c", 16, Timing(failure="wrong")),
    ]
    results = dataclasses.asdict(Results("CPU", {}, {1: 100}, networks))
    svg = ElementTree.fromstring(chart(json.loads(json.dumps(results))))
    texts = [text.text for text in svg.findall("{*}text")]
    assert "a<b" in texts
    assert "mlp" not in texts
    assert [text for text in texts if "." in text] == ["0.50", "1.50", "8.00", "2.00"]
