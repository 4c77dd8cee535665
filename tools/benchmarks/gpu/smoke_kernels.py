"""A small model for each kind of GPU kernel, which must give what onnxc's code for the CPU does."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from numpy.typing import NDArray

import onnxc
from benchmarks import Failure, Skipped
from benchmarks.accuracy import TOLERANCE, worst_error

Array = NDArray[Any]

_OPSETS = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
_MOST_CANDIDATES = 200


def model_of(graph: str, **constants: Array) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f"{_OPSETS} g {graph}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in constants.items())
    return model


def random(*shape: int, dtype: Any = np.float32) -> Array:
    """Floats below 1, or integers below 20."""
    values = np.random.default_rng(shape).random(shape)
    return np.asarray(values * (1 if np.dtype(dtype).kind == "f" else 20), dtype)


def compare(actual: list[Any], expected: list[Any], tolerance: float = TOLERANCE) -> None:
    if (error := worst_error(actual, expected)) > tolerance:
        raise Failure(f"the relative error is {error:.2g}")


@dataclass
class Kernel:
    """`wanted` matches the configuration to try, whichever the cost model would choose."""

    graph: str
    wanted: str
    precision: str | None = None
    constants: Mapping[str, Array] = field(default_factory=dict)

    def options_for(self, gpu: str) -> dict[str, Any]:
        """Those with which the model has the wanted kernel."""
        model, seen = model_of(self.graph, **self.constants), set()
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "model.mlir")
            for candidate in range(_MOST_CANDIDATES):
                options = {"gpu": gpu, "precision": self.precision, "candidate": candidate}
                onnxc.build(model, saved, stop_after="configure", **options)
                configs = tuple(re.findall(r"#gpu.config<.*?>", saved.read_text()))
                if any(re.search(self.wanted, config) for config in configs):
                    return options
                if configs in seen:
                    break
                seen.add(configs)
        raise Skipped(f"{gpu} has no such kernel")

    def __call__(self, gpu: str) -> None:
        model = model_of(self.graph, **self.constants)
        on_gpu, on_cpu = onnxc.compile(model, **self.options_for(gpu)), onnxc.compile(model)
        inputs = [random(*cast(tuple[int, ...], x.shape), dtype=x.dtype) for x in on_cpu.inputs]
        compare(on_gpu.run(inputs), on_cpu.run(inputs), 1e-2 if self.precision else TOLERANCE)


def _product(wanted: str, precision: str | None, rows: int = 70, depth: int = 200) -> Kernel:
    graph = f"(float[{rows},{depth}] x) => (y) {{ z = MatMul(x, w)  y = Sqrt(z) }}"
    return Kernel(graph, wanted, precision, {"w": random(depth, 24)})


def _four_bits(wanted: str, rows: int) -> Kernel:
    graph = f"""(float[{rows},128] x) => (y) {{
        y = com.microsoft.MatMulNBits<K=128, N=24, bits=4, block_size=32>(x, codes, scales) }}"""
    constants = {"codes": random(24, 4, 16, dtype=np.uint8) * 13, "scales": random(96)}
    return Kernel(graph, wanted, "f16", constants)


def _attention(wanted: str, precision: str | None, queries: int) -> Kernel:
    graph = f"""(float[1,4,{queries},32] q, float[1,2,300,32] k, float[1,2,300,32] v) => (y) {{
        y = Attention(q, k, v) }}"""
    return Kernel(graph, wanted, precision)


def _routine(inputs: str, nodes: str, **constants: Array) -> Kernel:
    return Kernel(f"({inputs}) => (y) {{ {nodes} }}", "routine", None, constants)


_CONV = "(float[1,16,9,9] x) => (y) {{ y = Conv<pads=[1,1,1,1], group={}>(x, w) }}"
_BYTES = "(int8[70,96] x) => (y) { y = MatMulInteger(x, w) }"
_SCATTER = """(float[20,9] x, int64[7,9] at, float[7,9] new) => (y) {
    y = ScatterElements<reduction="add">(x, at, new) }"""

KERNELS = {
    "elementwise": Kernel("(float[999] x) => (y) { y = Erf(x) }", "elementwise"),
    "transposition": Kernel("(float[40,24] x) => (y) { y = Transpose(x) }", "thread_axis"),
    "reduction": Kernel("(float[5,999] x) => (y) { y = ReduceSum(x) }", "reduce, team = 128"),
    "softmax": Kernel("(float[5,999] x) => (y) { y = Softmax(x) }", "rows, team = 64"),
    "scatter": Kernel(_SCATTER, "scatter"),
    "depthwise convolution": Kernel(
        _CONV.format(16), "window, run = 2", None, {"w": random(16, 1, 3, 3)}
    ),
    "convolution": Kernel(_CONV.format(1), "tiles", "f16", {"w": random(24, 16, 3, 3)}),
    "product by fma": _product("tiles", None),
    "product by mma in f16": _product("= mma", "f16"),
    "product by mma in bf16": _product("= mma", "bf16"),
    "product by mma in tf32": _product("= mma", "tf32"),
    "product of bytes": Kernel(_BYTES, "tiles", None, {"w": random(96, 24, dtype=np.int8)}),
    "product by wgmma": _product("= wgmma", "f16"),
    "split-K": _product("split", "f16", rows=9, depth=1100),
    "dot products": _product("dot_products.*team = 8", "f16", rows=1),
    "4-bit dot products": _four_bits("dot_products, columns = 4, team = 8", rows=1),
    "4-bit tiles": _four_bits("tiles", rows=9),
    "4-bit weights expanded first": _four_bits("expands", rows=9),
    "attention in f16": _attention("attention", "f16", queries=40),
    "attention in f32": _attention("attention", None, queries=40),
    "attention in pieces": _attention("attention.*split", "f16", queries=1),
    "scan": _routine("float[5000] x", "y = CumSum(x, axis)", axis=np.array(0)),
    "sort": _routine("float[2,999] x", "best, y = TopK(x, k)", k=np.array([20])),
    "suppression": _routine(
        "float[1,300,4] boxes, float[1,2,300] scores",
        "y = NonMaxSuppression(boxes, scores, most, overlap)",
        most=np.array([50]),
        overlap=np.array([0.2], np.float32),
    ),
}
