"""Compiles the networks, and asks NVIDIA's tools what they make of the result."""

import json
import re
import sys
from pathlib import Path

from benchmarks.processes import JobError, run
from benchmarks.gpu.settings import Case, Settings, toolkit_program
from onnxc._paths import compiler_path

_PRODUCT = re.compile(r"\b(Conv|ConvTranspose|MatMul|Gemm|LSTM) ")

# It imports no more than it must, since all of it runs under the sanitizer.
_RUN_ONCE = """
import sys, numpy, onnxc
model = onnxc.load(sys.argv[1], threads=1, weights=sys.argv[1] + ".safetensors")
model.run([numpy.ones(info.shape, info.dtype) for info in model.inputs])
"""


def compile_case(settings: Settings, case: Case, suffix: str) -> Path:
    """Does nothing if the same compiler has run the same command on the same model."""
    output, model = settings.output(case, suffix), settings.network_file(case.network, ".onnx")
    if not model.exists():
        raise JobError("it was not exported")
    command: list[str | Path] = [compiler_path(), model, "-o", output, "--name", "net"]
    command += ["--gpu", case.gpu, "--dim", f"batch={case.batch}", "--weights", "external"]
    command += ["--weights-file", f"{output}.safetensors"]
    if case.precision != "f32":
        command += ["--precision", case.precision]
    command += settings.flags

    times = [path.stat().st_mtime_ns for path in (settings.onnxc or compiler_path(), model)]
    stamp, recipe = Path(f"{output}.stamp"), repr((command, times))
    if not (output.exists() and stamp.exists() and stamp.read_text() == recipe):
        output.unlink(missing_ok=True)
        run(command, settings.timeout)
        stamp.write_text(recipe)
    return output


def kernel_nodes(settings: Settings, case: Case) -> dict[str, str]:
    """The ONNX nodes that each kernel was made for, from the launch plan."""
    plan = json.loads(compile_case(settings, case, ".ptx").with_suffix(".json").read_text())
    return {kernel["name"]: kernel["nodes"] for kernel in plan["kernels"]}


def spills(log: str) -> dict[str, int]:
    """The bytes that each kernel spills, if any, from what `ptxas -v` prints."""
    found = re.findall(r"properties for (\w+)\s+\d+ bytes stack frame, (\d+) bytes spill st", log)
    return {name: int(size) for name, size in found if size != "0"}


def tensor_core_kernels(ptx: str) -> set[str]:
    entries = ptx.split(".entry ")[1:]
    return {text.partition("(")[0] for text in entries if re.search(r"mma\.sync|wgmma\.mma", text)}


def assemble(settings: Settings, case: Case) -> str:
    ptx, nodes = compile_case(settings, case, ".ptx"), kernel_nodes(settings, case)
    ptxas = [toolkit_program("ptxas"), "-v", f"-arch={case.gpu}"]
    log = run([*ptxas, ptx, "-o", ptx.with_suffix(".cubin")], settings.timeout)
    if spilled := spills(log):
        listed = (f"{name} ({nodes[name][:60]}) {size} bytes" for name, size in spilled.items())
        raise JobError(f"registers spill: {'; '.join(listed)}")
    if warning := re.search(".*Potential Performance Loss.*", log):
        raise JobError(warning[0])

    registers = max(map(int, re.findall(r"Used (\d+) registers", log)))
    report = f"{len(nodes)} kernels, at most {registers} registers, no spills"
    if case.precision == "f32":
        return report
    # Depthwise convolutions and products with a vector rightly use none.
    using = tensor_core_kernels(ptx.read_text())
    others = [name for name in nodes if _PRODUCT.search(nodes[name]) and name not in using]
    if not using and case.batch >= 16:
        raise JobError("no kernel uses tensor cores")
    return f"{report}; {len(using)} use tensor cores, {len(others)} with a product's node do not"


def build_source(settings: Settings, case: Case) -> str:
    source = compile_case(settings, case, ".cu")
    nvcc = [toolkit_program("nvcc"), f"-arch={case.gpu}", "-Werror", "all-warnings", "-c"]
    run([*nvcc, source, "-o", source.with_suffix(".o")], settings.timeout)
    return "nvcc builds it"


def sanitize(settings: Settings, case: Case) -> str:
    library = compile_case(settings, case, ".so")
    for tool in settings.tools:
        sanitizer = [toolkit_program("compute-sanitizer"), "--tool", tool, "--error-exitcode", "9"]
        run([*sanitizer, sys.executable, "-c", _RUN_ONCE, library], settings.timeout)
    return f"clean under {', '.join(settings.tools)}"
