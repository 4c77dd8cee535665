"""Prints what the emulation counts of a model's kernels, and fails if a product falls short.

    make check-gpu-counts ARGS="resnet50.onnx --gpu sm_90a --precision f16"

Other flags go to onnxc. A few blocks of each launch run, and their counts are scaled to all.
"""

import argparse
import collections
import ctypes
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import onnxc
from benchmarks.tables import Column, table
from harness import counts, emulation, gpu, run_onnxc

MOST_WASTE = 0.1
# A launch that reads less is over before more blocks could help.
LARGE_BYTES = 1 << 20


def launches_of(folder, kind, most_blocks):
    kernels = emulation.build_ptx(folder / "net.so", folder / "kernels.so")
    ctypes.CDLL(str(kernels))
    emulation.driver().emulation_set_capability(gpu.capability(kind))
    model = onnxc.load(folder / "net.so", weights=folder / "weights.safetensors")
    with counts.counting(most_blocks) as launches, emulation.reporting_faults(kernels):
        model.run([np.ones(info.shape, info.dtype) for info in model.inputs])
    return launches


def shortcomings(launch, spilled):
    """Of a product or attention."""
    is_large = launch.in_all_blocks(launch.bytes_into_blocks) >= LARGE_BYTES
    found = {
        "spills": launch.kernel in spilled,
        "wastes sectors": launch.wasted_sectors > MOST_WASTE,
        "has bank conflicts": launch.bank_conflicts > MOST_WASTE,
        "leaves half of the GPU idle": is_large and 2 * launch.blocks < counts.MULTIPROCESSORS,
    }
    return [f"{launch.kernel} {fault}" for fault, holds in found.items() if holds]


def report(launches, registers):
    times = collections.Counter(launch.kernel for launch in launches)
    rows = list({launch.kernel: launch for launch in launches}.values())
    cells = [
        ("Launches", "{}", lambda x: times[x.kernel]),
        ("Blocks", "{}", lambda x: x.blocks),
        ("Threads", "{}", lambda x: x.threads),
        ("Registers", "{}", lambda x: registers[x.kernel]),
        ("Occupancy", "{:.0%}", lambda x: x.occupancy(registers[x.kernel])),
        ("Waves", "{:.2f}", lambda x: x.waves(registers[x.kernel])),
        ("KB fetched", "{:.0f}", lambda x: x.in_all_blocks(x.bytes_into_blocks) / 1e3),
        ("KB written", "{:.0f}", lambda x: x.in_all_blocks(x.bytes_written) / 1e3),
        ("Wasted sectors", "{:.0%}", lambda x: x.wasted_sectors),
        ("Bank conflicts", "{:.0%}", lambda x: x.bank_conflicts),
        ("mma", "{:.0f}", lambda x: x.in_all_blocks(x.tensor_core_instructions)),
    ]
    columns = [Column(title, form, list(map(cell, rows))) for title, form, cell in cells]
    return table("Kernel", [row.kernel for row in rows], columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", help="an ONNX file; pin its extents with --dim")
    parser.add_argument("--blocks", type=int, default=3, help="to run of each launch")
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_onnxc(given.model, *flags, "--name=net", "-o", folder / "net.ptx")
        kind = json.loads((folder / "net.json").read_text())["gpu"]
        flags += [f"--gpu={kind}", "--name=net", "--weights=external"]
        flags += ["--weights-file", folder / "weights.safetensors"]
        run_onnxc(given.model, *flags, "-o", folder / "net.so")
        registers, spilled = counts.assemble(folder / "net.ptx", kind)
        launches = [x for x in launches_of(folder, kind, given.blocks) if x.kernel in registers]
        entries = (folder / "net.ptx").read_text().split(".entry ")
    # A kernel that only lays out a product's input is named after that product too.
    adding = {text.partition("(")[0] for text in entries if re.search(r"\s(fma|mma|wgmma)\.", text)}
    products = [x for x in launches if x.multiplies and x.kernel in adding]
    print(report(launches, registers))
    faults = {fault for x in products for fault in shortcomings(x, spilled)}
    print(*sorted(faults), sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
