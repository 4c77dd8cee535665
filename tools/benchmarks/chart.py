"""Draws the benchmark's speeds: `python -m benchmarks.chart results.json chart.svg`."""

import json
import math
import statistics
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from benchmarks.results import LEFT_OUT_OF_MEANS

# For each row's title, onnxc's speed over that of each other engine.
Speeds = dict[str, dict[str, float]]

TITLES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
COLORS = {"onnxruntime": "#1f6fb2", "openvino": "#e69f00"}
INK, GRID = "#24292f", "#d8dee4"
LEFT, TOP, PANEL, BAR, ROW = 130, 84, 330, 11, 30
LABEL_ROOM = 60


def speeds(results: Any, threads: str) -> Speeds:
    """A failure leaves a gap, in the mean too."""
    rows: Speeds = {}
    for network in (n for n in results["networks"] if n["name"] != LEFT_OUT_OF_MEANS):
        timings = network["timings"][threads]
        ms = {engine: t["median_ms"] for engine, t in timings.items() if not t["failure"]}
        rows[network["name"]] = {e: ms[e] / ms["onnxc"] for e in TITLES if {e, "onnxc"} <= {*ms}}
    whole = [engine for engine in TITLES if rows and all(engine in row for row in rows.values())]
    mean = {e: statistics.geometric_mean(row[e] for row in rows.values()) for e in whole}
    return rows | {"Geometric mean": mean}


def _text(x: float, y: float, text: str, anchor: str = "start", bold: bool = False) -> str:
    weight = ' font-weight="bold"' * bold
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}"{weight}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def _panel(left: int, threads: str, rows: Speeds, limit: int) -> Iterator[str]:
    unit, height = (PANEL - LABEL_ROOM) / limit, ROW * len(rows)
    yield _text(left, TOP - 10, f"{threads} thread{'s' * (threads != '1')}", bold=True)
    for tick in range(limit + 1):
        yield _box(left + tick * unit, TOP, 1, height, GRID)
        yield _text(left + tick * unit, TOP + height + 16, f"{tick}x", "middle")
    for number, row in enumerate(rows.values()):
        for engine, speed in row.items():
            y = TOP + number * ROW + 3 + (BAR + 1) * list(TITLES).index(engine)
            yield _box(left, y, speed * unit, BAR, COLORS[engine])
            yield _text(left + max(speed, 1) * unit + 4, y + BAR - 1, f"{speed:.2f}")
    yield _box(left + unit, TOP, 1, height, INK)


def chart(results: Any) -> str:
    """It brings its own background, so that it reads the same on a dark page."""
    panels = {threads: speeds(results, threads) for threads in results["peak_gflops"]}
    values = (speed for rows in panels.values() for row in rows.values() for speed in row.values())
    limit, names = math.ceil(max([1, *values])), list(next(iter(panels.values())))
    width, height = LEFT + PANEL * len(panels), TOP + ROW * len(names) + 30
    title = "onnxc's speed relative to each engine (longer is faster)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f"<title>{title}</title>",
        _box(0, 0, width, height, "#ffffff"),
        _text(16, 24, title, bold=True),
    ]
    for number, (engine, name) in enumerate(TITLES.items()):
        parts.append(_box(16 + 150 * number, 36, BAR, BAR, COLORS[engine]))
        parts.append(_text(32 + 150 * number, 46, f"vs {name}"))
    for number, name in enumerate(names):
        parts.append(_text(LEFT - 8, TOP + number * ROW + 19, name, "end", name == names[-1]))
    for number, (threads, rows) in enumerate(panels.items()):
        parts += _panel(LEFT + number * PANEL, threads, rows, limit)
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(chart(json.loads(Path(sys.argv[1]).read_text())))
