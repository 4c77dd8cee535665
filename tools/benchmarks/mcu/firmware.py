"""Builds a model into firmware, and runs that under QEMU."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import onnxc
from benchmarks import Failure

HERE = Path(__file__).parent
# C source includes the C library's headers, though it calls none of its functions here.
HEADERS = ("-isystem", "/usr/include/newlib")
STRICT = ("-O2", "-Wall", "-Wextra", "-Werror", "-ffreestanding")


@dataclass(frozen=True)
class Board:
    triple: str
    cpu: str
    machine: str = ""
    """QEMU's. Without one, the firmware is a Linux process, which counts nothing."""
    flash: int = 0
    ram: int = 0x20000000

    def clang(self) -> list[str]:
        cpu = f"-mcpu={self.cpu}" if self.machine else "-march=rv32imc"
        return ["clang-22", f"--target={self.triple}", cpu]

    def gcc(self) -> list[str]:
        abi = "hard" if self.triple.endswith("hf") else "soft"
        return ["arm-none-eabi-gcc", f"-mcpu={self.cpu}", f"-mfloat-abi={abi}"]

    def linker_flags(self) -> list[str]:
        if not self.machine:
            return ["-Wl,--entry=reset,--no-relax"]
        # For the arithmetic that the core lacks.
        helpers = execute(*self.gcc(), "-print-libgcc-file-name").strip()
        memory = f"-Wl,--defsym=FLASH={self.flash},--defsym=RAM={self.ram}"
        return [helpers, memory, "-T", str(HERE / "board.ld")]

    def emulator(self) -> list[str]:
        if not self.machine:
            return ["qemu-riscv32"]
        # The micro:bit is QEMU's one board with ARMv6-M. It gets the memory of the others.
        sizes = [f"nrf51-soc.{memory}-size=524288" for memory in ("flash", "sram")]
        larger = ["-global", sizes[0], "-global", sizes[1]] if self.machine == "microbit" else []
        counting = ["-display", "none", "-icount", "shift=0", "-semihosting"]
        return ["qemu-system-arm", "-machine", self.machine, *larger, *counting, "-kernel"]


BOARDS = {
    "cortex-m0plus": Board("thumbv6m-none-eabi", "cortex-m0plus", "microbit"),
    "cortex-m3": Board("thumbv7m-none-eabi", "cortex-m3", "mps2-an385"),
    "cortex-m4": Board("thumbv7em-none-eabihf", "cortex-m4", "mps2-an386"),
    "cortex-m7": Board("thumbv7em-none-eabihf", "cortex-m7", "mps2-an500"),
    "cortex-m33": Board(
        "thumbv8m.main-none-eabihf", "cortex-m33", "mps2-an505", 0x10000000, 0x38000000
    ),
    "cortex-m55": Board("thumbv8.1m.main-none-eabihf", "cortex-m55", "mps3-an547"),
    "rv32imc": Board("riscv32-unknown-elf", "generic-rv32"),
}


@dataclass(frozen=True)
class Run:
    outputs: list[NDArray[Any]]
    instructions: int
    stack: int
    """The bytes of stack that were written."""
    stated: dict[str, int]
    """The header's `NET_..._BYTES`, such as `FLASH`."""


def execute(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise Failure(f"{command[0]} failed with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout + done.stderr


def describe_tensors(inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]]) -> str:
    """The definitions that firmware.c includes."""

    def entry(array: NDArray[Any], data: str) -> str:
        return f"{{{array.nbytes}, {array.itemsize}, {data}}}"

    texts = ["".join(f"\\{byte:o}" for byte in x.tobytes()) for x in inputs]
    entries = [entry(x, f'"{text}"') for x, text in zip(inputs, texts, strict=True)]
    entries += [entry(y, "0") for y in outputs]
    total = sum(x.nbytes for x in (*inputs, *outputs))
    return f"#define TENSORS {{{', '.join(entries)}}}\n#define TENSOR_BYTES {total}\n"


def run(
    model: onnx.ModelProto,
    inputs: Sequence[NDArray[Any]],
    like: Sequence[NDArray[Any]],
    board: Board,
    folder: Path,
    *,
    source_compiler: Sequence[str] = (),
    dims: Sequence[int] = (),
    **options: Any,
) -> Run:
    """The outputs have the shapes and types of `like`. Given a compiler, it builds C source."""
    folder.mkdir(parents=True, exist_ok=True)
    code = folder / ("net.c" if source_compiler else "net.o")
    onnxc.build(model, code, target=board.triple, cpu=board.cpu, **options)
    if source_compiler:
        execute(*source_compiler, *STRICT, *HEADERS, "-c", code, "-o", folder / "net.o")
    extents = f"#define DIMS {{{', '.join(map(str, [*dims, 0]))}}}\n"
    (folder / "tensors.h").write_text(describe_tensors(inputs, like) + extents)
    execute(
        *(*board.clang(), *STRICT, "-nostdlib", "-fuse-ld=lld", f"-I{folder}"),
        *(HERE / "firmware.c", folder / "net.o", *board.linker_flags(), "-o", folder / "net.elf"),
    )
    *lines, last = execute(*board.emulator(), folder / "net.elf").splitlines()
    status, strays, stack, ticks, ticks_per_million = np.frombuffer(bytes.fromhex(last), "<u4")
    if status or strays:
        raise Failure(f"the run gave status {status}, and wrote {strays} bytes outside its buffers")
    stated = re.findall(r"NET_([A-Z]+)_BYTES (\d+)", (folder / "net.h").read_text())
    return Run(
        [
            np.frombuffer(bytes.fromhex(line), y.dtype).reshape(y.shape)
            for line, y in zip(lines, like, strict=True)
        ],
        round(1e6 * int(ticks) / max(int(ticks_per_million), 1)),
        int(stack),
        {name: int(size) for name, size in stated},
    )
