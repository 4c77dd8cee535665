"""The options of every suite that runs on the CPU."""

import argparse
import os
import platform
import re
import shlex
from pathlib import Path


class Options(argparse.Namespace):
    folder: Path
    zoo: Path
    threads: list[int]
    rounds: int
    flags: list[str]


def _counts(text: str) -> list[int]:
    counts = [int(item) for item in text.split(",")]
    if min(counts) < 1:
        raise ValueError(text)
    return counts


def parse(parser: argparse.ArgumentParser) -> Options:
    """Adds these options to a suite's own, and makes the folder."""
    all_threads = sorted({1, len(os.sched_getaffinity(0))})
    add = parser.add_argument
    add("--folder", type=Path, default=Path("build/bench"), help="for binaries and results")
    add("--zoo", type=Path, help="has NETWORK.onnx, or gets it (default: FOLDER/zoo)")
    add("--threads", type=_counts, default=all_threads, help="N,M,... (default: 1 and all)")
    add("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    add("--flags", type=shlex.split, default=[], help="for the compiler: --flags='--cpu native'")
    options = parser.parse_args(namespace=Options())
    options.zoo = options.zoo or options.folder / "zoo"
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.folder.mkdir(parents=True, exist_ok=True)
    return options


def cpu_name() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()
