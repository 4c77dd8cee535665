"""What the emulation counts of each launch, with the occupancy that follows from ptxas's registers.

test/gpu/emulation/Counters.h explains sectors and wavefronts.
"""

import contextlib
import ctypes
import json
import math
import re
from dataclasses import dataclass

from benchmarks.gpu.toolkit import spills
from harness import emulation
from harness.gpu import toolkit
from harness.programs import run_program

ALL_BLOCKS = 2**31 - 1

# An H100's multiprocessors, and what each has room for.
MULTIPROCESSORS, REGISTERS, THREADS, BLOCKS, SHARED_BYTES = 132, 65536, 2048, 32, 228 << 10


@dataclass
class Launch:
    """The counts are those of `blocks_run` of its blocks."""

    kernel: str
    blocks: int
    blocks_run: int
    threads: int
    shared_bytes: int
    # What all warps ask for; the different sectors of each block, which it fetches from the
    # second-level cache; and those of the whole launch, which come from memory.
    bytes_read: int
    bytes_into_blocks: int
    bytes_into_launch: int
    bytes_written: int
    sectors: int
    fewest_sectors: int
    wavefronts: int
    fewest_wavefronts: int
    tensor_core_instructions: int

    @property
    def multiplies(self):
        return bool(re.search("Conv|MatMul|Gemm|Attention", self.kernel))

    @property
    def wasted_sectors(self):
        return 1 - self.fewest_sectors / self.sectors if self.sectors else 0

    @property
    def bank_conflicts(self):
        return 1 - self.fewest_wavefronts / self.wavefronts if self.wavefronts else 0

    def in_all_blocks(self, count):
        return count * self.blocks / self.blocks_run

    def resident_blocks(self, registers):
        """Registers are given out in eights, and each block takes 1 KiB more of shared memory."""
        by_registers = REGISTERS // (math.ceil(registers / 8) * 8 * self.threads)
        by_memory = SHARED_BYTES // (self.shared_bytes + 1024)
        return min(by_registers, by_memory, THREADS // self.threads, BLOCKS)

    def occupancy(self, registers):
        return self.resident_blocks(registers) * self.threads / THREADS

    def waves(self, registers):
        return self.blocks / (MULTIPROCESSORS * self.resident_blocks(registers))


@contextlib.contextmanager
def counting(most_blocks=ALL_BLOCKS):
    """Gives a list, which afterwards holds the launches. Fewer blocks give wrong results."""
    driver, launches = emulation.driver(), []
    driver.emulation_stop_counting.restype = ctypes.c_char_p
    driver.emulation_start_counting(most_blocks)
    try:
        yield launches
    finally:
        lines = driver.emulation_stop_counting().splitlines()
        launches += [Launch(**json.loads(line)) for line in lines]


def assemble(ptx, gpu):
    """By kernel: the registers of each thread, and the bytes that it spills, if any."""
    command = (toolkit("ptxas"), "-v", f"-arch={gpu}", ptx, "-o", ptx.with_suffix(".cubin"))
    done = run_program(*command)
    log = done.stdout + done.stderr
    used = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", log, re.DOTALL)
    return {name: int(count) for name, count in used}, spills(log)
