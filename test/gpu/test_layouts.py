"""The emulation's tensor-core instructions, with operands laid out as NVIDIA's CuTe says.

Without a source of its own, the emulation could share a mistake with the kernel generators.
"""

import ctypes
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from harness import emulation, run_program
from harness.gpu import emulated_only

pytestmark = emulated_only

PROGRAMS = Path(__file__).with_name("programs")
FORMATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "s8": np.int8}
MMAS = [*FORMATS, "f16_k8"]
LOADS = ["x1", "x1_trans", "x2", "x2_trans", "x4", "x4_trans"]
SHARED_BYTES = 16384

# The little that CuTe's layouts need of the toolkit's headers.
VECTORS = "int4 uint4 float4 long4 ulong4 longlong2 ulonglong2 longlong4 ulonglong4 double2 double4"
TOOLKIT = {
    "cuda/std/utility": "#include <utility>\nnamespace cuda { namespace std = ::std; }",
    "cuda_runtime_api.h": "",
    "vector_types.h": "".join(f"struct {name};" for name in VECTORS.split()),
}


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    """Each layout's offsets, indexed by its first mode (mostly the thread) and then the rest."""
    folder = tmp_path_factory.mktemp("cute")
    for name, text in TOOLKIT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    headers = Path(sys.prefix, "headers/cutlass_library/source/include")  # from tools/setup.sh
    run_program(
        *(emulation.llvm_tool("clang++"), "-std=c++17", "-w", "-I.", f"-I{headers}"),
        *("-include", "vector_types.h", "-x", "c++", PROGRAMS / "cute_layouts.cu", "-o", "layouts"),
        cwd=folder,
    )
    lines = map(str.split, run_program(folder / "layouts").stdout.splitlines())
    return {name: np.int64(rest).reshape(-1, int(first)).T for name, first, *rest in lines}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return emulation.build(PROGRAMS / "fragments.cu", tmp_path_factory.mktemp("mma") / "mma.so")


@pytest.fixture
def run(driver, library):
    def run(kernel, result, first, second, form):
        function = driver.make("cudaGetFuncBySymbol", getattr(ctypes.CDLL(str(library)), kernel))
        memory = [driver.upload(array) for array in (result, first, second)]
        driver.launch(function, [*memory, form], threads=len(result), shared_bytes=SHARED_BYTES)
        with emulation.reporting_faults(library):
            return driver.download(memory[0], result)

    return run


def operands(name, rows, columns, depth):
    """A, B and C, and the result: small integers, which every format holds exactly."""
    rng = np.random.default_rng(0)
    shapes = [(rows, depth), (columns, depth), (rows, columns)]
    a, b, c = (rng.integers(-99, 100, shape) for shape in shapes)
    element, total = FORMATS[name], np.int32 if name == "s8" else np.float32
    return a.astype(element), b.astype(element), c.astype(total), (a @ b.T + c).astype(total)


def registers(matrix, layout):
    """32 bytes for each thread. CuTe's offsets are column-major."""
    values = np.zeros((len(layout), 32 // matrix.itemsize), matrix.dtype)
    values[:, : layout.shape[1]] = matrix.ravel("F")[layout]
    return values


@pytest.mark.parametrize("name", MMAS)
def test_mma(cute, run, name):
    a, b, c, expected = operands(name.removesuffix("_k8"), 16, 8, cute[f"{name}.a"].size // 16)
    inputs = [registers(x, cute[f"{name}.{part}"]) for x, part in ((c, "c"), (a, "a"), (b, "b"))]
    result = run("mma", *inputs, MMAS.index(name))
    np.testing.assert_array_equal(result, registers(expected, cute[f"{name}.c"]))


@pytest.mark.parametrize("name", LOADS)
def test_load_matrices(cute, run, name):
    # These layouts count bits. The rows are moved apart, since each has an address of its own.
    source, target = (cute[f"{name}.{part}"][:, ::16] // 16 for part in ("source", "target"))
    image = np.zeros(SHARED_BYTES // 2, np.uint16)
    image[source // 8 * 24 + source % 8] = source
    offsets = np.int32(source[:, 0] // 8 * 48)
    result = run("load", np.zeros((32, 16), np.uint16), image, offsets, LOADS.index(name))
    np.testing.assert_array_equal(result[:, : target.shape[1]], target)


@pytest.mark.parametrize("step", range(4))
@pytest.mark.parametrize("name", FORMATS)
def test_group_mma(cute, run, name, step):
    """A tile's rows have 128 bytes, of which each step multiplies 32."""
    a, b, c, expected = operands(name, 64, 16, 32 // np.dtype(FORMATS[name]).itemsize)
    start, stride, swizzle = cute["group.descriptor"].ravel()
    places = cute["group.bytes"][:, 32 * step : 32 * step + 32]
    image, descriptors = np.full(SHARED_BYTES, 0xFF, np.uint8), []
    for matrix, base in ((a, 0), (b, SHARED_BYTES // 2)):
        image[base + places[: len(matrix)]] = matrix.view(np.uint8)
        first, ninth = base + places[0, 0], base + places[8, 0]
        descriptors.append(first // 16 * start + (ninth - first) // 16 * stride + swizzle)
    sums = registers(c, cute["group.c"])
    result = run("group", sums, image, np.int64(descriptors), list(FORMATS).index(name))
    np.testing.assert_array_equal(result, registers(expected, cute["group.c"]))
