"""The time to compile each network, and how the time grows with a graph's size."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.compiling import compile_model
from benchmarks.cpu.options import Options
from benchmarks.networks import NETWORKS, export_missing
from benchmarks.results import Results
from benchmarks.tables import Column, table

# A graph of ten times the size may take this many times as long.
MOST_GROWTH = 15


def _model(
    nodes: Sequence[onnx.NodeProto],
    inputs: dict[str, list[int | str]],
    constants: dict[str, np.ndarray],
) -> onnx.ModelProto:
    """The last node gives the output."""
    graph = helper.make_graph(
        nodes,
        "synthetic",
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in inputs.items()],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def computed_columns(count: int) -> onnx.ModelProto:
    """Scales each column of a table by itself and joins them again, as feature pipelines do."""
    nodes, constants = [], {}
    for i in range(count):
        constants[f"index{i}"] = np.array([i], np.int64)
        constants[f"scale{i}"] = np.array(1 / (i + 2), np.float32)
        nodes += [
            helper.make_node("Gather", ["x", f"index{i}"], [f"column{i}"], axis=1),
            helper.make_node("Mul", [f"column{i}", f"scale{i}"], [f"scaled{i}"]),
            helper.make_node("Tanh", [f"scaled{i}"], [f"part{i}"]),
        ]
    nodes.append(helper.make_node("Concat", [f"part{i}" for i in range(count)], ["y"], axis=1))
    return _model(nodes, {"x": ["batch", count]}, constants)


def named_extents(count: int) -> onnx.ModelProto:
    """Joins inputs whose lengths have a name each."""
    inputs: dict[str, list[int | str]] = {f"x{i}": [f"n{i}", 8] for i in range(count)}
    return _model([helper.make_node("Concat", [*inputs], ["y"], axis=0)], inputs, {})


def dense_layers(node_count: int) -> onnx.ModelProto:
    rng, nodes, constants = np.random.default_rng(0), [], {}
    for i in range(node_count // 3):
        constants[f"weights{i}"] = rng.standard_normal((16, 16), np.float32)
        constants[f"bias{i}"] = rng.standard_normal(16, np.float32)
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"weights{i}"], [f"product{i}"]),
            helper.make_node("Add", [f"product{i}", f"bias{i}"], [f"sum{i}"]),
            helper.make_node("Tanh", [f"sum{i}"], [f"x{i + 1}"]),
        ]
    return _model(nodes, {"x0": ["batch", 16]}, constants)


# Each with the smaller of its two sizes.
GRAPHS: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
    "Concat of computed columns": (computed_columns, 30),
    "Concat of differently named extents": (named_extents, 10),
    "MatMul, Add and Tanh nodes": (dense_layers, 1000),
}


def _seconds(model: Path, folder: Path) -> float:
    return compile_model(model, folder / "one_level.so", ["--cpu", "native"]).seconds


def growth(folder: Path, results: Results) -> str:
    def measure(model: onnx.ModelProto) -> float:
        onnx.save(model, folder / "synthetic.onnx")
        return min(_seconds(folder / "synthetic.onnx", folder) for _ in range(3))

    small = [measure(build(size)) for build, size in GRAPHS.values()]
    large = [measure(build(10 * size)) for build, size in GRAPHS.values()]
    ratios = [after / before for before, after in zip(small, large, strict=True)]
    for name, ratio in zip(GRAPHS, ratios, strict=True):
        if ratio > MOST_GROWTH:
            results.other_failures.append(f"{name}: ten times the size takes {ratio:.0f}x as long")
    columns = [
        Column("Size", "{}", [size for _, size in GRAPHS.values()]),
        Column("Compile, s", "{:.2f}", small),
        Column("Ten times the size, s", "{:.2f}", large),
        Column("Ratio", "{:.1f}x", ratios),
    ]
    return table("Graph", GRAPHS, columns)


def compiling(given: Options, results: Results) -> str:
    export_missing(given.zoo, NETWORKS)
    seconds = [_seconds(given.zoo / f"{name}.onnx", given.folder) for name in NETWORKS]
    networks = table("Network", NETWORKS, [Column("Compile, s", "{:.2f}", seconds)])
    return f"{networks}\n\n{growth(given.folder, results)}"
