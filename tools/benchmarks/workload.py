"""A network's seeded inputs, its expected outputs, and the arithmetic that it needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.processes import isolated
from benchmarks.reference import session

Inputs = dict[str, NDArray[Any]]

# Multiply-adds of direct evaluation, from the shapes of the operands and of the result.
_MULTIPLY_ADDS: dict[str, Callable[..., int]] = {
    "Conv": lambda x, w, *rest, result: math.prod(result) * math.prod(w[1:]),
    "ConvTranspose": lambda x, w, *rest, result: math.prod(x) * math.prod(w[1:]),
    "MatMul": lambda a, b, result: math.prod(result) * a[-1],
    "Gemm": lambda a, b, *rest, result: math.prod(a) * result[1],
    "LSTM": lambda x, w, r, *rest, result: x[0] * x[1] * (math.prod(w) + math.prod(r)),
}


@dataclass(frozen=True)
class Workload:
    inputs: Inputs
    expected: list[NDArray[Any]]
    flops: int


def _random_input(rng: np.random.Generator, name: str, kind: str, shape: list[int]) -> NDArray[Any]:
    if kind == "tensor(float)":
        return rng.standard_normal(shape, np.float32)
    return np.ones(shape, np.int64) if "mask" in name else rng.integers(0, 1000, shape)


def describe(path: Path) -> Workload:
    """Shapes come from a run on ONNX Runtime, since ONNX's inference leaves some unknown."""
    import onnx

    model = onnx.load(path)
    count = len(model.graph.output)
    heavy = [node for node in model.graph.node if node.op_type in _MULTIPLY_ADDS]
    watched = sorted({name for node in heavy for name in (*node.input, node.output[0]) if name})
    for name in watched:
        model.graph.node.append(onnx.helper.make_node("Shape", [name], [f"shape of {name}"]))
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(f"shape of {name}"))

    loaded = session(model.SerializeToString(), optimize=False)
    rng = np.random.default_rng(0)
    inputs = {x.name: _random_input(rng, x.name, x.type, x.shape) for x in loaded.get_inputs()}
    outputs = loaded.run(None, inputs)

    shapes = {name: shape.tolist() for name, shape in zip(watched, outputs[count:], strict=True)}
    multiply_adds = sum(
        _MULTIPLY_ADDS[node.op_type](
            *map(shapes.get, node.input), result=shapes.get(node.output[0])
        )
        for node in heavy
    )
    return Workload(inputs, outputs[:count], 2 * multiply_adds)


def load_workload(path: Path) -> Workload:
    """In another process: this one's peak memory would count as the compiler's."""
    return isolated(describe, path)
