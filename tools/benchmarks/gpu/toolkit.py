"""Compiles the networks, and asks NVIDIA's tools what they make of the result."""

import json
import re
import sys
from pathlib import Path

from benchmarks import Failure
from benchmarks.compiling import compile_model
from benchmarks.gpu.settings import Build, Settings, toolkit_program
from benchmarks.processes import run
from onnxc._paths import compiler_path

_PRODUCT = re.compile(r"\b(Conv|ConvTranspose|MatMul|Gemm|LSTM) ")

# It imports no more than it must, since all of it runs under the sanitizer.
_RUN_ONCE = """
import sys, numpy, onnxc
model = onnxc.load(sys.argv[1], threads=1, weights=sys.argv[1] + ".safetensors")
model.run([numpy.ones(info.shape, info.dtype) for info in model.inputs])
"""


def compile_build(settings: Settings, build: Build, suffix: str) -> Path:
    """Does nothing if the same compiler has run the same command on the same model."""
    output, model = settings.output(build, suffix), settings.network_file(build.network, ".onnx")
    if not model.exists():
        raise Failure("it was not exported")
    flags = ["--name", "net"]
    flags += ["--gpu", build.gpu, "--dim", f"batch={build.batch}", "--weights", "external"]
    flags += ["--weights-file", f"{output}.safetensors"]
    if build.precision != "f32":
        flags += ["--precision", build.precision]
    flags += settings.flags

    times = [path.stat().st_mtime_ns for path in (settings.onnxc or compiler_path(), model)]
    stamp, recipe = Path(f"{output}.stamp"), repr((flags, times))
    if not (output.exists() and stamp.exists() and stamp.read_text() == recipe):
        compile_model(model, output, flags, settings.timeout)
        stamp.write_text(recipe)
    return output


def kernel_nodes(settings: Settings, build: Build) -> dict[str, str]:
    """The ONNX nodes that each kernel was made for, from the launch plan."""
    plan = json.loads(compile_build(settings, build, ".ptx").with_suffix(".json").read_text())
    return {kernel["name"]: kernel["nodes"] for kernel in plan["kernels"]}


def spills(log: str) -> dict[str, int]:
    """The bytes that each kernel spills, if any, from what `ptxas -v` prints."""
    found = re.findall(r"properties for (\w+)\s+\d+ bytes stack frame, (\d+) bytes spill st", log)
    return {name: int(size) for name, size in found if size != "0"}


def tensor_core_kernels(ptx: str) -> set[str]:
    entries = ptx.split(".entry ")[1:]
    return {text.partition("(")[0] for text in entries if re.search(r"mma\.sync|wgmma\.mma", text)}


def assemble(settings: Settings, build: Build) -> str:
    ptx, nodes = compile_build(settings, build, ".ptx"), kernel_nodes(settings, build)
    ptxas = [toolkit_program("ptxas"), "-v", f"-arch={build.gpu}"]
    log = run([*ptxas, ptx, "-o", ptx.with_suffix(".cubin")], settings.timeout).output
    if spilled := spills(log):
        listed = (f"{name} ({nodes[name][:60]}) {size} bytes" for name, size in spilled.items())
        raise Failure(f"registers spill: {'; '.join(listed)}")
    if warning := re.search(".*Potential Performance Loss.*", log):
        raise Failure(warning[0])

    registers = max(map(int, re.findall(r"Used (\d+) registers", log)))
    report = f"{len(nodes)} kernels, at most {registers} registers, no spills"
    if build.precision == "f32":
        return report
    # Depthwise convolutions and products with a vector rightly use none.
    using = tensor_core_kernels(ptx.read_text())
    others = [name for name in nodes if _PRODUCT.search(nodes[name]) and name not in using]
    if not using and build.batch >= 16:
        raise Failure("no kernel uses tensor cores")
    return f"{report}; {len(using)} use tensor cores, {len(others)} with a product's node do not"


def build_source(settings: Settings, build: Build) -> str:
    source = compile_build(settings, build, ".cu")
    nvcc = [toolkit_program("nvcc"), f"-arch={build.gpu}", "-Werror", "all-warnings", "-c"]
    run([*nvcc, source, "-o", source.with_suffix(".o")], settings.timeout)
    return "nvcc builds it"


def sanitize(settings: Settings, build: Build) -> str:
    library = compile_build(settings, build, ".so")
    for tool in settings.tools:
        sanitizer = [toolkit_program("compute-sanitizer"), "--tool", tool, "--error-exitcode", "9"]
        run([*sanitizer, sys.executable, "-c", _RUN_ONCE, library], settings.timeout)
    return f"clean under {', '.join(settings.tools)}"
