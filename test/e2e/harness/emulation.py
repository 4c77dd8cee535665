"""Builds CUDA source or PTX for the emulation in test/gpu/emulation, and controls its driver."""

import contextlib
import ctypes
import functools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from harness import ptx
from harness.programs import BUILD, ROOT, run_program

SOURCES = ROOT / "test/gpu/emulation"
DRIVER = BUILD / "test/gpu/emulation/libcuda.so.1"

# The sanitizer serves only to put a call before each access: see Accesses.cpp.
_FLAGS = (
    *("-std=c++17", "-w", "-fPIC", "-fno-exceptions", "-fno-strict-aliasing", "-gline-tables-only"),
    *("-fsanitize=thread", "-fno-sanitize-link-runtime"),
    *("-fno-sanitize-thread-func-entry-exit", "-fno-sanitize-thread-atomics"),
    *("-shared", "-nostdinc++", "-nostdlib++", "-fuse-ld=lld", "-Wl,-Bsymbolic"),
)
_KERNEL = re.compile(rb"__global__\s+void\s+__launch_bounds__\((\d+)[^)]*\)\s*(\w+)")
_PTX = re.compile(rb"\.version \d+\.\d+\n\.target [^\0]*")


def llvm_tool(name):
    return shutil.which(f"{name}-22") or name


@functools.cache
def driver():
    """Once this is loaded, it is the process's libcuda.so.1. Controls.h has its extras."""
    library = ctypes.CDLL(str(DRIVER))
    library.emulation_count.restype = ctypes.c_long
    library.emulation_fail.argtypes = [ctypes.c_char_p, ctypes.c_long, ctypes.c_int]
    library.emulation_take_fault.restype = ctypes.c_char_p
    return library


def count(name):
    return driver().emulation_count(name.encode())


def build(source, library, *, has_wgmma=True):
    """Loading the library, with LD_PRELOAD too, brings in the driver and gives it the kernels."""
    kernels = _KERNEL.findall(Path(source).read_bytes())
    unit = "#define __CUDA_ARCH_FEAT_SM90_ALL\n" * has_wgmma
    unit += f'#include "{SOURCES}/Device.h"\n#include "{source}"\n'
    unit += "".join(f"EMULATE({name.decode()}, {int(threads)})\n" for threads, name in kernels)
    run_program(
        *(llvm_tool("clang++"), *_FLAGS, os.getenv("ONNXC_TEST_EMULATION_FLAG", "-O0")),
        *(DRIVER, f"-Wl,-rpath,{DRIVER.parent}", "-x", "c++", "-", "-o", library),
        input=unit,
    )
    return library


def build_ptx(holder, library):
    """The same for the PTX in the file `holder`, which may be machine code."""
    source = Path(library).with_suffix(".cu")
    source.write_text(ptx.to_cuda(_PTX.search(Path(holder).read_bytes())[0].decode()))
    return build(source, library)


def assembling_environment(*edit):
    """For a program that compiles models itself, whose PTX is then built as it is loaded.

    `edit` is a text in the PTX and what to put in its place, to plant a fault.
    """
    script = SOURCES.parent / "programs/assemble.py"
    command = shlex.join(["env", f"ONNXC_BUILD_DIR={BUILD}", sys.executable, str(script), *edit])
    return os.environ | {
        "LD_LIBRARY_PATH": str(DRIVER.parent),
        "ONNXC_EMULATION_ASSEMBLER": command,
    }


def take_fault(library):
    """What a kernel of `library` did wrong and on which line, or ""."""
    fault = driver().emulation_take_fault().decode()
    cause, at, place = fault.rpartition(" at /")
    if not at:
        return fault
    offset = place.rpartition("+")[2]
    frames = run_program(llvm_tool("llvm-addr2line"), "-i", "-e", library, offset).stdout
    # The last frame is the kernel's own.
    path, _, number = frames.splitlines()[-1].partition(" (")[0].rpartition(":")
    if not Path(path).is_file():
        return fault
    line = Path(path).read_text(errors="replace").split("\n")[int(number) - 1]
    return f"{cause}\n{path}:{number}: {line.strip()}"


@contextlib.contextmanager
def reporting_faults(library):
    try:
        yield
    finally:
        if fault := take_fault(library):
            raise AssertionError(fault)
