"""What the benchmarks measure, and the files that hold it."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """A network in a setting, such as `resnet50` on `2 threads`."""

    network: str
    setting: str

    def __str__(self) -> str:
        return f"{self.network}, {self.setting}"


def on_threads(count: int) -> str:
    """The setting of a case on a CPU."""
    return f"{count} thread{'s' * (count != 1)}"


@dataclass
class Measurement:
    """One engine on one case. A figure that was not measured is None."""

    case: Case
    engine: str
    failure: str = ""
    skipped: str = ""
    relative_error: float | None = None
    median_ms: float | None = None
    fastest_ms: float | None = None
    runs: int = 0
    # Of the engine's whole process: its memory, and the time from its start to its first result.
    peak_bytes: int | None = None
    start_ms: float | None = None

    def __str__(self) -> str:
        if self.median_ms:
            outcome = f"{self.median_ms:.4g} ms"
        elif self.failure:
            outcome = f"FAILED: {self.failure}"
        else:
            outcome = self.skipped or f"error {self.relative_error:.1e}"
        return f"{self.engine} on {self.case}: {outcome}"


@dataclass
class Results:
    """A suite derives from this to record more."""

    machine: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    measurements: list[Measurement] = field(default_factory=list)
    # Those that belong to no measurement, such as a network that cannot be exported.
    other_failures: list[str] = field(default_factory=list)
    format: int = 2

    def add(self, measurements: Iterable[Measurement]) -> None:
        """Each takes the place of an earlier one of the same engine and case."""
        known = {(m.case, m.engine): m for m in (*self.measurements, *measurements)}
        self.measurements = list(known.values())

    def of(self, case: Case, engine: str) -> Measurement:
        """One without figures, if there is none."""
        found = (m for m in self.measurements if (m.case, m.engine) == (case, engine))
        return next(found, Measurement(case, engine))

    def cases(self, setting: str) -> list[Case]:
        return list(dict.fromkeys(m.case for m in self.measurements if m.case.setting == setting))

    def speed(self, case: Case, engine: str, other: str) -> float | None:
        """How many times as fast as `other` the engine is."""
        return ratio(self.of(case, other).median_ms, self.of(case, engine).median_ms)

    def failures(self) -> list[str]:
        failed = [f"{m.engine} on {m.case}: {m.failure}" for m in self.measurements if m.failure]
        return failed + self.other_failures

    def save(self, stem: Path, report: str) -> None:
        """Writes STEM.json, and the report as STEM.md."""
        stem.with_suffix(".json").write_text(json.dumps(dataclasses.asdict(self), indent=1))
        stem.with_suffix(".md").write_text(report)


def load(path: Path) -> Results:
    """Reads what all suites have in common."""
    saved = json.loads(path.read_text())
    measurements = [Measurement(**m | {"case": Case(**m["case"])}) for m in saved["measurements"]]
    return Results(saved["machine"], saved["versions"], measurements, saved["other_failures"])


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None
