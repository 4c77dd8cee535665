"""The command line, and what follows from it: the compiler, the GPU and the files."""

import argparse
import ctypes
import gzip
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.networks import NETWORKS
from benchmarks.results import Case
from onnxc._paths import compiler_path

ROOT = Path(__file__).resolve().parents[3]
STEPS = ("smoke", "tests", "toolkit", "zoo", "sanitizer", "bench")
ENGINES = ("onnxc", "eager", "graphs", "tensorrt")
PRECISIONS = ("f32", "tf32", "f16", "bf16")
TIMED_PRECISION = "f16"

_HELP = """Checks and times onnxc on this machine's GPU.

  smoke      each kind of kernel and each host call, once (needs only NumPy and onnx)
  tests      ONNX's backend tests, the traps and the kernel tests, on the device
  toolkit    ptxas spills nothing, nvcc builds the .cu, products use tensor cores (needs no GPU)
  zoo        the benchmark's networks give PyTorch's results
  sanitizer  compute-sanitizer finds nothing in them
  bench      their latency in f16, beside PyTorch and, where installed, TensorRT"""


def setting_of(precision: str, batch: int) -> str:
    return f"{precision}, batch {batch}"


@dataclass(frozen=True)
class Build:
    """One compilation of a network."""

    network: str
    batch: int
    precision: str
    gpu: str

    @property
    def case(self) -> Case:
        return Case(self.network, setting_of(self.precision, self.batch))

    def __str__(self) -> str:
        return f"{self.network}-{self.batch}-{self.precision}-{self.gpu}"


class Settings(argparse.Namespace):
    steps: list[str]
    onnxc: Path | None
    folder: Path
    gpu: str
    networks: list[str]
    batches: list[int]
    precisions: list[str]
    engines: list[str]
    tools: list[str]
    flags: list[str]
    pytest: list[str]
    cases: list[str]
    kernels: bool
    jobs: int
    timeout: int

    def builds(self, precisions: list[str], gpu: str = "") -> list[Build]:
        return [
            Build(network, batch, precision, gpu or self.gpu)
            for network in self.networks
            for batch in self.batches
            for precision in precisions
        ]

    def network_file(self, network: str, suffix: str) -> Path:
        return self.folder / "zoo" / (network + suffix)

    def output(self, build: Build, suffix: str) -> Path:
        return self.folder / "compiled" / f"{build}{suffix}"


def parse() -> Settings:
    def names(text: str) -> list[str]:
        return text.split(",")

    def numbers(text: str) -> list[int]:
        return [int(item) for item in names(text)]

    parser = argparse.ArgumentParser(
        prog="gpu_check", description=_HELP, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", default=list(STEPS), help="default: all")
    add("--onnxc", type=Path, default=os.getenv("ONNXC"), help="the compiler, gzipped or not")
    add("--folder", type=Path, default=ROOT / "build/gpu-check", help="for files and results")
    add("--gpu", default="", help="default: the device's kind")
    add("--networks", type=names, default=list(NETWORKS), help=",".join(NETWORKS))
    add("--batches", type=numbers, default=[1, 32], help="default: 1,32")
    add("--precisions", type=names, default=["f32", "f16"], help="default: f32,f16")
    add("--engines", type=names, default=list(ENGINES), help=",".join(ENGINES))
    add("--tools", type=names, default=["memcheck", "racecheck"], help="compute-sanitizer's")
    add("--flags", type=shlex.split, default=[], help="for onnxc: --flags='--io-type f16'")
    add("--pytest", type=shlex.split, default=[], help="for the tests: --pytest='-k conv'")
    add("--cases", type=names, default=[""], help="of smoke, by parts of their names")
    add("--kernels", action="store_true", help="with bench, list the time of each of our kernels")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each CPU")
    add("--timeout", type=int, default=300, help="seconds for any one job (default: 300)")
    settings = parser.parse_args(namespace=Settings())

    for given, known in [
        (settings.steps, STEPS),
        (settings.networks, NETWORKS),
        (settings.precisions, PRECISIONS),
        (settings.engines, ENGINES),
    ]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    try:
        (settings.onnxc or compiler_path()).stat()
    except OSError as error:
        parser.error(f"--onnxc must name a built compiler: {error}")
    settings.folder = settings.folder.absolute()
    settings.gpu = settings.gpu or _present_gpu()
    if not settings.gpu and settings.steps != ["toolkit"]:
        parser.error("there is no GPU here, and only the step `toolkit` does without one")
    return settings


def _present_gpu() -> str:
    try:
        driver, major, minor = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    except OSError:
        return ""
    if driver.cuInit(0) != 0:
        return ""
    driver.cuDeviceGetAttribute(ctypes.byref(major), 75, 0)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0)
    capability = 10 * major.value + minor.value
    return "sm_90a" if capability == 90 else f"sm_{min(capability, 90)}"


def toolkit_program(name: str) -> str:
    home = os.getenv("CUDA_HOME", "/usr/local/cuda")
    return shutil.which(name) or shutil.which(name, path=f"{home}/bin") or name


def set_up(settings: Settings) -> None:
    """With `--onnxc`, makes a build folder of that compiler and this checkout's shim."""
    for name in ("zoo", "compiled"):
        (settings.folder / name).mkdir(parents=True, exist_ok=True)
    os.environ |= {"PYTHONPATH": os.pathsep.join(sys.path[:2]), "ORT_DISABLE_TELEMETRY": "1"}
    if not settings.onnxc:
        return
    build = settings.folder / "build"
    os.environ["ONNXC_BUILD_DIR"] = str(build)
    shutil.rmtree(build, ignore_errors=True)
    for name in ("bin", "lib"):
        (build / name).mkdir(parents=True)

    compiler, contents = build / "bin/onnxc", settings.onnxc.read_bytes()
    compiler.write_bytes(gzip.decompress(contents) if settings.onnxc.suffix == ".gz" else contents)
    compiler.chmod(0o755)

    sources = shlex.join(map(str, (ROOT / "runtime-support").glob("*.c")))
    commands = [
        f"cc -O2 -fPIC -pthread -c {sources}",
        "cc -shared -pthread *.o -lm -ldl -Wl,-soname,libonnxc-shim.so -o libonnxc-shim.so",
        "ar rcs libonnxc-shim.a *.o",
    ]
    subprocess.run(" && ".join(commands), shell=True, cwd=build / "lib", check=True)
