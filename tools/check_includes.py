"""Checks that each folder includes only the folders beneath it in the architecture.

The top-level folders are ordered by a table. Below them, sibling folders may use one another, but
not in a circle.
"""

import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_BELOW_COMPILER = {"support", "proto", "runtime-support", "dialects", "lowering", "codegen"}
MAY_USE = {
    "proto": set(),
    "runtime-support": set(),
    "support": set(),
    "dialects": {"support", "proto", "runtime-support"},
    "lowering": {"support", "dialects"},
    "codegen": {"support", "dialects", "runtime-support"},
    "compiler": _BELOW_COMPILER,
    "tools": {*_BELOW_COMPILER, "compiler"},
}

_INCLUDE = re.compile(r'\s*#?\s*include\s*["<]([^">]+)[">]')


def folder_of(header: str) -> str | None:
    """The project's folder that provides a header, if one does."""
    if header.startswith(("onnx/", "google/protobuf/")):
        return "proto"
    if header.startswith("onnxc_"):
        return "runtime-support"
    top = header.partition("/")[0]
    return top if top in MAY_USE else None


@dataclass(frozen=True)
class Include:
    file: Path
    line: int
    header: str

    def where(self) -> str:
        return f"{self.file}:{self.line}"


def includes(root: Path) -> Iterator[Include]:
    for folder in MAY_USE:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".c", ".cpp", ".h", ".def", ".td"):
                continue
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                if include := _INCLUDE.match(line):
                    yield Include(path.relative_to(root), number, include[1])


def forbidden(found: list[Include]) -> Iterator[str]:
    for include in found:
        folder, used = include.file.parts[0], folder_of(include.header)
        if ".." in include.header.split("/"):
            yield f"{include.where()}: include {include.header} by its path from the root"
        elif used not in (None, folder, *MAY_USE[folder]):
            yield f"{include.where()}: {folder}/ may not use {used}/ ({include.header})"


def siblings(include: Include) -> tuple[Path, Path] | None:
    """The folders at which the paths part: a/b and a/c, if a/b/x/X.cpp includes a/c/Y.h.

    There are none if they part at the top, or if one file's folder contains the other file.
    """
    ours, theirs = include.file.parent.parts, Path(include.header).parent.parts
    for depth, (our, their) in enumerate(zip(ours, theirs, strict=False)):
        if our != their:
            return (Path(*ours[:depth], our), Path(*ours[:depth], their)) if depth else None
    return None


def circles(found: list[Include]) -> Iterator[str]:
    """Shows each step of a circle by one of its includes."""
    uses: dict[Path, dict[Path, Include]] = {}
    for include in found:
        if pair := siblings(include):
            uses.setdefault(pair[0], {}).setdefault(pair[1], include)
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = [uses[user].pop(used) for user, used in itertools.pairwise(circle)]
        listed = "".join(f"\n  {step.where()} includes {step.header}" for step in steps)
        yield f"these folders use one another in a circle:{listed}"


def violations(root: Path) -> list[str]:
    found = list(includes(root))
    return [*forbidden(found), *circles(found)]


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or 0)
