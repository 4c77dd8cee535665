"""Draws the benchmark's speeds: `python -m benchmarks.chart results.json chart.svg`."""

import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from benchmarks.cpu.report import QUANTIZED
from benchmarks.results import Results, load
from benchmarks.tables import LEFT_OUT_OF_MEANS, geometric_mean

# For each row's title, onnxc's speed over that of each other engine.
Speeds = dict[str, dict[str, float]]

TITLES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
COLORS = {"onnxruntime": "#1f6fb2", "openvino": "#e69f00"}
INK, GRID = "#24292f", "#d8dee4"
LEFT, TOP, PANEL, BAR, ROW = 130, 84, 330, 11, 30
LABEL_ROOM = 60


def speeds(results: Results, setting: str) -> Speeds:
    """A failure leaves a gap, in the mean too."""
    cases = [case for case in results.cases(setting) if case.network != LEFT_OUT_OF_MEANS]
    rows: Speeds = {case.network: {} for case in cases} | {"Geometric mean": {}}
    for engine in TITLES:
        column = [results.speed(case, "onnxc", engine) for case in cases]
        for row, speed in zip(rows.values(), [*column, geometric_mean(column)], strict=True):
            if speed:
                row[engine] = speed
    return rows


def _text(x: float, y: float, text: str, anchor: str = "start", bold: bool = False) -> str:
    weight = ' font-weight="bold"' * bold
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}"{weight}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def _panel(left: int, setting: str, rows: Speeds, limit: int) -> Iterator[str]:
    unit, height = (PANEL - LABEL_ROOM) / limit, ROW * len(rows)
    yield _text(left, TOP - 10, setting, bold=True)
    for tick in range(limit + 1):
        yield _box(left + tick * unit, TOP, 1, height, GRID)
        yield _text(left + tick * unit, TOP + height + 16, f"{tick}x", "middle")
    for number, row in enumerate(rows.values()):
        for engine, speed in row.items():
            y = TOP + number * ROW + 3 + (BAR + 1) * list(TITLES).index(engine)
            yield _box(left, y, speed * unit, BAR, COLORS[engine])
            yield _text(left + max(speed, 1) * unit + 4, y + BAR - 1, f"{speed:.2f}")
    yield _box(left + unit, TOP, 1, height, INK)


def chart(results: Results) -> str:
    """It brings its own background, so that it reads the same on a dark page."""
    settings = dict.fromkeys(each.case.setting for each in results.measurements)
    panels = {setting: speeds(results, setting) for setting in settings if setting != QUANTIZED}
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
    for number, (setting, rows) in enumerate(panels.items()):
        parts += _panel(LEFT + number * PANEL, setting, rows, limit)
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(chart(load(Path(sys.argv[1]))))
