"""Exports small programs with the usual exporters, and compares onnxc with ONNX Runtime on them."""

import argparse
import hashlib
import re
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from exporters.cases import Case
from exporters.compare import find_fault

PACKAGE = Path(__file__).parent
MANUAL = PACKAGE.parents[1] / "docs" / "operators.md"
KNOWN_HEADING = "## Exported programs that fail"
FRAMEWORKS = ("torch", "tensorflow", "sklearn")


def known_failures() -> list[str]:
    """The patterns in the first column of the manual's table."""
    section = MANUAL.read_text().split(KNOWN_HEADING)[1].split("\n## ")[0]
    return re.findall(r"`([^`]+)`", " ".join(re.findall(r"(?m)^\|([^|]*)", section)))


def export(framework: str, folder: Path, python: str) -> None:
    """Brings a framework's cases up to date. It is not even imported if its files are unchanged."""
    sources = sorted(PACKAGE.rglob(f"*{framework}*.py"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    stamp, log = folder / "sources.sha256", folder / "export.log"
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Exporting from {framework} into {folder}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        command = [python, "-m", f"exporters.from_{framework}", str(folder)]
        if subprocess.run(command, stdout=output, stderr=output, check=False).returncode != 0:
            sys.exit(f"The export failed; see {log}")
    stamp.write_text(digest)


def judge(case: Case, is_known: bool) -> tuple[str, str]:
    """A verdict, and the reason for it."""
    if not case.runs():
        return "skipped", case.refusal().splitlines()[0]
    if fault := find_fault(case):
        case.passed.unlink(missing_ok=True)
        return "known" if is_known else "FAILED", fault
    case.passed.touch()
    return ("FAILED", f"passes, but {MANUAL.name} lists it as failing") if is_known else ("ok", "")


def main() -> int:
    parser = argparse.ArgumentParser(prog="exporters", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*/*"], help="such as 'torch/lstm*' or 'sklearn/*'"
    )
    parser.add_argument("--cache", type=Path, default=Path("build/exporters"), help="for models")
    parser.add_argument("--tensorflow-python", default=".venv-tensorflow/bin/python")
    parser.add_argument("--failed", action="store_true", help="leave out what passed last time")
    parser.add_argument("--verbose", action="store_true", help="print every case")
    arguments = parser.parse_args()

    known = known_failures()
    verdicts: Counter[str] = Counter()
    for framework in FRAMEWORKS:
        if not any(fnmatch(framework, pattern.split("/")[0]) for pattern in arguments.patterns):
            continue
        python = arguments.tensorflow_python if framework == "tensorflow" else sys.executable
        export(framework, arguments.cache / framework, python)
        for folder in sorted((arguments.cache / framework).glob("*/")):
            name, case = f"{framework}/{folder.name}", Case(folder)
            if not any(fnmatch(name, pattern) for pattern in arguments.patterns):
                continue
            if arguments.failed and case.passed.exists():
                verdicts["passed before"] += 1
                continue
            verdict, reason = judge(case, any(fnmatch(name, entry) for entry in known))
            verdicts[verdict] += 1
            if verdict == "FAILED" or arguments.verbose:
                print(f"{verdict:7} {name} {reason}", flush=True)
    if not verdicts:
        parser.error("no case matches; a name has the form FRAMEWORK/PROGRAM.EXPORTER")
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return 1 if verdicts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
