"""How an exported program is kept, with ONNX Runtime's results for it."""

import pickle
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import reference

Feed = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """One program through one exporter. `write` saves the model, and returns its runs' inputs."""

    name: str
    source: str
    write: Callable[[Path], Sequence[Feed]]


@dataclass(frozen=True)
class Case:
    """The folder of one export."""

    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def passed(self) -> Path:
        """A file that exists if the last check of this export passed."""
        return self.folder / "passed"

    def runs(self) -> list[tuple[Feed, list[Any]]]:
        """Inputs and expected outputs. Empty if the exporter or ONNX Runtime refused it."""
        return list(pickle.loads((self.folder / "runs.pickle").read_bytes()))

    def refusal(self) -> str:
        return (self.folder / "refusal.txt").read_text()

    def update(self, export: Export) -> None:
        """Exports the program, unless its source is the same as last time."""
        source = self.folder / "source.txt"
        if source.exists() and source.read_text() == export.source:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        self.passed.unlink(missing_ok=True)
        runs, refusal = [], ""
        try:
            runs = self._record(export.write(self.model))
        except Exception as error:  # Each exporter has exceptions of its own.
            refusal = f"{type(error).__name__}: {error}"
        (self.folder / "runs.pickle").write_bytes(pickle.dumps(runs))
        (self.folder / "refusal.txt").write_text(refusal)
        source.write_text(export.source)

    def _record(self, feeds: Sequence[Feed]) -> list[tuple[Feed, list[Any]]]:
        """ONNX Runtime must take the first feed. Later ones may be too small for the program."""
        session = reference.session(self.model, threads=1, optimize=False)
        runs = []
        for feed in feeds:
            used = {given.name: feed[given.name] for given in session.get_inputs()}
            try:
                runs.append((used, session.run(None, used)))
            except Exception:
                if not runs:
                    raise
        return runs


def update_cases(folder: Path, exports: Iterable[Export]) -> None:
    """Leaves one case in `folder` for each of `exports`, and no others."""
    stale = set(folder.glob("*/"))
    for export in exports:
        Case(folder / export.name).update(export)
        stale.discard(folder / export.name)
    for case in stale:
        shutil.rmtree(case)
