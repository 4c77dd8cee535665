"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.results import Case, Results

# This one runs in microseconds, so its time is that of each engine's Python binding.
LEFT_OUT_OF_MEANS = "mlp"


@dataclass(frozen=True)
class Column:
    """A value for each row, in a format such as `{:.2f}`. None is shown as a dash."""

    title: str
    form: str
    values: Sequence[float | str | None]


def latencies(results: Results, cases: Sequence[Case], engines: Sequence[str]) -> list[Column]:
    """Each engine's median, and then the first one's speed against each of the others."""
    first, *others = engines
    times = [
        Column(f"{engine}, ms", "{:.4g}", [results.of(case, engine).median_ms for case in cases])
        for engine in engines
    ]
    speeds = [
        Column(f"Speed vs {other}", "{:.2f}x", [results.speed(c, first, other) for c in cases])
        for other in others
    ]
    return times + speeds


def geometric_mean(values: Sequence[float | str | None]) -> float | None:
    """None if a value is missing: a mean that left out the failures would flatter."""
    known = [float(value) for value in values if value]
    return statistics.geometric_mean(known) if known and len(known) == len(values) else None


def table(corner: str, rows: Iterable[object], columns: Iterable[Column]) -> str:
    """`corner` is the title of the first column, which has the names of the rows."""
    names = [corner, *map(str, rows)]
    width = max(map(len, names))
    cells = [[name.ljust(width) for name in names]]
    rule = ["-" * width]
    for column in columns:
        texts = [
            column.title,
            *("-" if v is None else column.form.format(v) for v in column.values),
        ]
        width = max(map(len, texts))
        cells.append([text.rjust(width) for text in texts])
        rule.append("-" * (width - 1) + ":")
    header, *body = zip(*cells, strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body))


def table_with_means(cases: Sequence[Case], columns: Iterable[Column]) -> str:
    """A row for each case's network, and one of their means."""

    def with_mean(column: Column) -> Column:
        pairs = zip(cases, column.values, strict=True)
        counted = [value for case, value in pairs if case.network != LEFT_OUT_OF_MEANS]
        return Column(column.title, column.form, [*column.values, geometric_mean(counted)])

    names = [case.network for case in cases]
    mean = "Geometric mean" + f", no {LEFT_OUT_OF_MEANS}" * (LEFT_OUT_OF_MEANS in names)
    return table("Network", [*names, mean], map(with_mean, columns))


def document(results: Results, paragraphs: Iterable[str]) -> str:
    """The paragraphs, after a line on the machine and before a list of the failures."""
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    facts = "; ".join(filter(None, (results.machine, versions)))
    parts = [f"{facts}.", *paragraphs] if facts else [*paragraphs]
    if failures := results.failures():
        lines = (f"- {' '.join(failure.split())[:300]}" for failure in failures)
        parts += ["### Failures", "\n".join(lines)]
    return "\n\n".join(parts or ["Nothing failed."]) + "\n"
