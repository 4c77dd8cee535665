"""Scans, sorts and suppression give a long row to many threads, and keep their results."""

import re

import numpy as np
import pytest

import onnxc
from harness import Graph, check, parse

LENGTHS = (1, 32, 33, 257, 1100, 4200)


def threads_of_routines(model, length, folder):
    """The most that any routine is launched with."""
    saved = folder / "net.mlir"
    onnxc.build(model, saved, gpu="sm_80", dim={"n": length}, stop_after="codegen")
    blocks = re.findall(r"call<@routine_\d+ symbols <[^>]*> items <(\d+)>", saved.read_text())
    return 128 * max(map(int, blocks))


@pytest.mark.parametrize(
    "nodes", ["y = CumSum(x, zero)", "y, i = TopK(x, five)", "y = NonZero(x)", "y = Unique(x)"]
)
def test_a_long_row_has_many_threads(nodes, tmp_path):
    model = parse(f"(float[n] x) => (y) {{ {nodes} }}", zero=0, five=[5])
    assert threads_of_routines(model, 1 << 20, tmp_path) >= 1 << 15


def test_scans_and_positions():
    graph = Graph()
    x, columns = graph.input(["n"], np.int32), graph.input([2, "m", 3])
    graph.output(graph.CumSum(x, 0), graph.CumSum(columns, 1, exclusive=1, reverse=1))
    graph.output(graph.NonZero(graph.Less(x, np.int32(0))))
    rng = np.random.default_rng(0)
    feeds = [
        {"x0": rng.integers(-2, 9, n, np.int32), "x1": np.float32(rng.integers(-9, 9, (2, m, 3)))}
        for n, m in [*zip(LENGTHS, (1, 31, 64, 65, 2, 1030), strict=True), (33000, 1), (0, 1)]
    ]
    check(graph.model(), *feeds, gpu="sm_90")


def test_sorting_keeps_ties_in_order():
    graph = Graph()
    x, k = graph.input([2, "n"]), graph.input([1], np.int64)
    graph.output(*graph.TopK(x, k, outputs=2))
    graph.output(*graph.Unique(graph.input([300], np.int64), outputs=4))
    rng = np.random.default_rng(0)
    feeds = [
        {
            "x0": np.float32(rng.integers(-50, 50, (2, n))),
            "x1": np.int64([k]),
            "x2": rng.integers(-40, 40, 300),
        }
        for n, k in zip(LENGTHS, (1, 0, 33, 257, 20, 3), strict=True)
    ]
    check(graph.model(), *feeds, gpu="sm_80", guard=False)


@pytest.mark.parametrize("form", ["so", "cu"])
def test_suppression(form):
    """Candidates for several rounds of a block, which ends by the score, the count or the boxes."""
    model = parse(
        """(float[2,n,4] boxes, float[2,2,n] scores, int64[1] most, float[1] least)
        => (int64[?,3] y) { y = NonMaxSuppression(boxes, scores, most, overlap, least) }""",
        overlap=[0.3],
    )
    rng, feeds = np.random.default_rng(0), []
    for n, most, least in [(300, 300, -1), (256, 40, -1), (300, 200, 0.5), (5, 9, 2)]:
        corners = rng.random((2, n, 2), np.float32)
        boxes = np.concatenate([corners, corners + np.float32(0.15)], 2)
        scores = np.float32(rng.integers(0, 90, (2, 2, n)) / 90)
        settings = {"most": np.int64([most]), "least": np.float32([least])}
        feeds.append({"boxes": boxes, "scores": scores, **settings})
    check(model, *feeds, gpu="sm_90", form=form, guard=form == "so")
