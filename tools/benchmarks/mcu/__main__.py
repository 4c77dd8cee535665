"""Counts the instructions of each network on each core, and lists its flash and RAM.

Every result is first compared, bit for bit, with that of a build for this machine.
"""

import argparse
from pathlib import Path

import numpy as np

import onnxc
from benchmarks import Failure
from benchmarks.mcu import firmware
from benchmarks.mcu.networks import NETWORKS, make_model
from benchmarks.tables import Column, table

CAVEAT = (
    "Instructions are not cycles. On a board, loads, branches and the flash's wait states take"
    " longer, and a Helium instruction takes at least two cycles on a Cortex-M55."
)


def measure(network: str, arguments: argparse.Namespace, core: str) -> firmware.Run:
    model, board = make_model(network), firmware.BOARDS[core]
    here = onnxc.compile(model, threads=1)
    shape = [extent.dim_value for extent in model.graph.input[0].type.tensor_type.shape.dim]
    sample = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
    expected = here.run([sample])
    compiler = {"gcc": board.gcc(), "clang": board.clang()}.get(arguments.source, [])
    folder = arguments.folder / core / network
    done = firmware.run(
        model, [sample], expected, board, folder, source_compiler=compiler, ram=arguments.ram
    )
    if not np.array_equal(done.outputs[0], expected[0]):
        raise Failure(f"{network} gives other results on {core}")
    return done


def columns(runs: list[firmware.Run]) -> list[Column]:
    def kibibytes(name: str) -> list[float | None]:
        return [run.stated[name] / 1024 if name in run.stated else None for run in runs]

    return [
        Column("Instructions, M", "{:.3f}", [run.instructions / 1e6 or None for run in runs]),
        Column("Weights, KiB", "{:.1f}", kibibytes("WEIGHTS")),
        Column("Flash, KiB", "{:.1f}", kibibytes("FLASH")),
        Column("RAM, KiB", "{:.1f}", kibibytes("RAM")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)} (default: all)")
    parser.add_argument(
        "--cores",
        default="cortex-m0plus,cortex-m4,cortex-m55",
        help=f"of {', '.join(firmware.BOARDS)} (default: %(default)s)",
    )
    parser.add_argument("--source", choices=["gcc", "clang"], help="build C source with this")
    parser.add_argument("--ram", help="onnxc's --ram")
    parser.add_argument("--folder", type=Path, default=Path("build/bench-mcu"))
    arguments = parser.parse_args()
    networks, cores = arguments.networks or list(NETWORKS), arguments.cores.split(",")
    if unknown := {*networks} - {*NETWORKS} | {*cores} - {*firmware.BOARDS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    for core in cores:
        runs = [measure(network, arguments, core) for network in networks]
        print(table(core, networks, columns(runs)), end="\n\n")
    print(CAVEAT)


if __name__ == "__main__":
    main()
