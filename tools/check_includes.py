"""Checks that each folder includes only the folders beneath it in the architecture."""

import re
import sys
from collections.abc import Iterator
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


def violations(root: Path) -> Iterator[str]:
    for folder, allowed in MAY_USE.items():
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".c", ".cpp", ".h", ".def", ".td"):
                continue
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                if not (include := _INCLUDE.match(line)):
                    continue
                where, used = f"{path.relative_to(root)}:{number}", folder_of(include[1])
                if ".." in include[1].split("/"):
                    yield f"{where}: include {include[1]} by its path from the root"
                elif used not in (None, folder, *allowed):
                    yield f"{where}: {folder}/ may not use {used}/ ({include[1]})"


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or 0)
